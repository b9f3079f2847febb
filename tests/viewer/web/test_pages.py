"""Every page draws for every sample and format."""

import pytest
from streamlit.testing.v1 import AppTest

from inview.ingest import load
from inview.models.facts.taxonomy import SOURCES, TIERS
from inview.sample_traces import sample_paths
from inview.viewer.web.frame import TRACE_PLACES
from inview.viewer.wording import palette
from inview.viewer.wording.glossary import MEANINGS

from drawing import opened, verdict
from formats import each_format
from logs import invocation, native, write
from stores import add_log, add_trace

LOGS = each_format() | {"nothing recorded": native(invocation("c", [], fidelity="usage_only"))}


@pytest.mark.parametrize("log", [*sample_paths(), *LOGS], ids=lambda log: getattr(log, "stem", log))
def test_every_page_opens_with_a_verdict(log, store, tmp_path):
    add_log(store, write(tmp_path / "log", LOGS[log]) if log in LOGS else log)
    urls = [f"{view.path}?text=the" for place in TRACE_PLACES for view in place.views if view.path != "transcript"]
    urls.append("step?view=Changes")
    urls += [f"cost?view={view}" for view in ("Tools", "Working set", "Externalising", "Cache and money")]
    for url in urls:
        assert verdict(opened(store, url)), url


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
