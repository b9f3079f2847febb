"""No page shows a secret until the switch is thrown."""

import pytest
from leaky import PASSWORD, leaked, leaky_log
from streamlit.testing.v1 import AppTest

from inview.ingest.store.query import QueryResult
from inview.viewer.web.frame import SCREENS

from logs import write
from stores import add_log


def draw(path, name):
    from unittest.mock import patch

    import streamlit as st

    from inview.ingest.store.library import Store
    from inview.viewer.web.frame import main
    from inview.viewer.web.state.site import Site

    navigation = st.navigation

    def only_this_page(sections, **options):
        pages = [page for section in sections.values() for page in section if page.title == name]
        return navigation(pages, **options)

    with patch.object(st, "navigation", only_this_page):
        main(Site(Store(path)))


def shown(app):
    assert not app.exception
    return " ".join(
        str(element.proto) for kind in ("html", "plotly_chart", "selectbox", "multiselect") for element in app.get(kind)
    )


@pytest.fixture
def app_for(store, tmp_path):
    add_log(store, write(tmp_path / "other", leaky_log("other", "later")))
    add_log(store, write(tmp_path / "log", leaky_log()))

    def make(name):
        app = AppTest.from_function(draw, args=(store.path, name), default_timeout=60)
        app.query_params.update(text="db.example", col=["leaky", "other"], trace="leaky", step="three")
        app.session_state["sql-outcome"] = QueryResult(["cut"], ["VARCHAR"], [[f"//app:{PASSWORD[:5]}"]], False)
        return app.run()

    return make


def test_no_page_shows_part_of_a_secret_until_it_is_asked_to(app_for):
    names = [name.title() for section in SCREENS.values() for name, _, _ in section]
    for name in (*names, "Traces", "Compare", "Find text", "SQL"):
        app = app_for(name)
        assert (leaked(shown(app)), "[masked]" in shown(app)) == ([], True), name
        if name in ("Step", "Overview", "Find text", "SQL"):
            assert leaked(shown(app.sidebar.toggle[0].set_value(True).run())), name
