"""No page shows a secret until the switch is thrown."""

from urllib.parse import urlencode

import pytest
from leaky import PASSWORD, leaked, leaky_log

from inview.viewer.web.frame import TRACE_PLACES

from drawing import opened
from logs import block, invocation, native, write
from stores import add_log


def shown(app):
    assert not app.exception
    return " ".join(
        str(element.proto) for kind in ("html", "plotly_chart", "selectbox", "multiselect") for element in app.get(kind)
    )


@pytest.fixture
def app_for(store, tmp_path):
    add_log(store, write(tmp_path / "other", leaky_log("other", "later")))
    add_log(store, write(tmp_path / "log", leaky_log()))

    query = f"SELECT '//app:{PASSWORD[:5]}' AS cut"
    parameters = {"text": "db.example", "col": ["leaky", "other"], "trace": "leaky", "step": "three"}

    def open_at(path):
        return opened(store, f"{path}?{urlencode({'query': query} if path == 'sql' else parameters, doseq=True)}")

    return open_at


def test_no_page_shows_part_of_a_secret_until_it_is_asked_to(app_for):
    paths = [view.path for place in TRACE_PLACES for view in place.views]
    for path in (*paths, "", "compare", "find", "sql"):
        app = app_for(path)
        assert (leaked(shown(app)), "[masked]" in shown(app)) == ([], True), path
        if path in ("step", "overview", "find", "sql"):
            assert leaked(shown(app.toggle("show-secrets").set_value(True).run())), path


def test_a_link_on_the_fleet_page_gives_no_secret_away(store, tmp_path):
    page = block("f", "file", "x", artifact=f"https://app:{PASSWORD}@db.example/a.txt", tokens=2000)
    add_log(store, write(tmp_path / "log", native(page, invocation("c", "f"))))
    fleet = shown(opened(store, "fleet"))
    assert ("db.example" in fleet, leaked(fleet)) == (True, [])
