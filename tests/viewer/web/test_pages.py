"""Every page draws for every sample and format."""

import pytest
from streamlit.testing.v1 import AppTest

from inview.ingest import load
from inview.models.facts.taxonomy import SOURCES, TIERS
from inview.sample_traces import sample_paths
from inview.viewer.web.frame import SCREENS
from inview.viewer.wording import palette
from inview.viewer.wording.glossary import MEANINGS

from formats import each_format
from logs import invocation, native, write
from stores import add_log, add_trace

LOGS = each_format() | {"nothing recorded": native(invocation("c", [], fidelity="usage_only"))}


def draw(path):
    import streamlit as st

    from inview.ingest.store.library import Store
    from inview.viewer.web.frame import SCREENS
    from inview.viewer.web.state.selection import selection_from_url

    store = Store(path)
    st.session_state["sought"] = "the"
    screens = {name: show for section in SCREENS.values() for name, _, show in section}
    screens[st.session_state["screen"]](selection_from_url(store, store.traces()))


@pytest.mark.parametrize("log", [*sample_paths(), *LOGS], ids=lambda log: getattr(log, "stem", log))
def test_every_page_opens_with_a_verdict(log, store, tmp_path):
    add_log(store, write(tmp_path / "log", LOGS[log]) if log in LOGS else log)
    views = [(name, "Input") for section in SCREENS.values() for name, _, _ in section if name != "cost"]
    views += [("step", view) for view in ("Changes", "Response", "Budget")]
    views += [("cost", view) for view in ("What to change", "Tools", "Working set", "Externalising", "Cache and money")]
    for screen, view in views:
        app = AppTest.from_function(draw, args=(store.path,), default_timeout=60)
        app.session_state["screen"], app.session_state["cost-view" if screen == "cost" else "view"] = screen, view
        app.run()
        assert not app.exception, (screen, view)
        assert any('class="verdict"' in element.proto.body for element in app.get("html")), screen


def name_the_selection(path):
    import streamlit as st

    from inview.ingest.store.library import Store
    from inview.viewer.web.state.selection import selection_from_url

    store = Store(path)
    selection = selection_from_url(store, store.traces())
    st.text(selection.trace.id if selection else "none")


@pytest.mark.parametrize(
    ("name", "opened"), [("run-1", "run-1"), ("run-12", "run-123"), ("run-", "none"), ("run-9", "none")]
)
def test_a_link_takes_an_id_or_a_start_that_only_one_id_has(name, opened, store):
    (trace,) = load(sample_paths()[0])
    for identity in ("run-1", "run-123"):
        add_trace(store, trace.model_copy(update={"id": identity}), shown_as=identity)
    app = AppTest.from_function(name_the_selection, args=(store.path,), default_timeout=60)
    app.query_params["trace"] = name
    assert app.run().text[0].value == opened


def test_each_source_and_tier_has_its_own_colour_and_a_meaning():
    assert {*SOURCES, *TIERS} <= MEANINGS.keys()
    assert (tuple(palette.SOURCES), tuple(palette.TIERS)) == (SOURCES, TIERS)
    assert len({*palette.SOURCES.values(), *palette.TIERS.values()}) == 18
