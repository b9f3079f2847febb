"""The pages about all traces."""

import re
import shutil
from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest

from inview.ingest.store.tags import add_tags, read_tags

from drawing import html, links, opened, press, verdict
from formats import each_format
from logs import block, invocation, native, write
from stores import add_log

HOSTILE = "<img src=x>![a](b)"
LOGS = each_format() | {"nothing recorded": native(invocation("c", [], fidelity="usage_only"))}


@pytest.fixture
def samples(samples, store):
    shutil.copy(samples.path, store.path)
    return store


@pytest.mark.parametrize("page", ["fleet", "find", "sql"])
def test_an_empty_store_offers_a_next_step(store, page):
    app = opened(store, page)
    assert verdict(app).startswith("No trace is stored yet.")
    assert (links(app), store.path.exists()) == (["./"], False)


@pytest.mark.parametrize("name", LOGS)
def test_the_fleet_draws_for_any_one_trace(store, tmp_path, name):
    add_log(store, write(tmp_path / "log", LOGS[name]))
    assert verdict(opened(store, "fleet")).startswith("1 trace took")


def test_every_kind_of_row_leads_to_traces_within_the_filters(samples):
    rows = [url for url in links(opened(samples, "fleet?model=claude-sonnet-4-5")) if url.startswith("fleet?")]
    kinds = {parse_qs(urlsplit(url).query)["by"][0]: url for url in rows}
    assert set(kinds) == {"source", "rule", "tool", "file", "payload"}
    for kind, url in kinds.items():
        back, member = links(opened(samples, url))
        assert back == "fleet?model=claude-sonnet-4-5"
        assert member.startswith(f"{'overview' if kind == 'source' else 'transcript'}?trace=sample-compaction")


def test_filters_live_in_the_url(samples):
    app = opened(samples, "fleet?since=nonsense&by=nonsense")
    assert verdict(app).startswith("4 traces")
    assert verdict(app.multiselect("url-model").select("gpt-4.1-mini").run()).startswith("1 trace")
    assert verdict(app.date_input("url-until").set_value(date(2020, 1, 2)).run()).startswith("No stored trace fits")
    assert "'gpt-4.1-mini'" in str(app.query_params) and "'2020-01-02'" in str(app.query_params)
    assert verdict(opened(samples, "fleet?tag=unheard-of")).startswith("No stored trace fits")


def test_tagging_takes_only_the_traces_shown(samples):
    app, pair = opened(samples, "fleet?model=gpt-4.1-mini"), ["sample-support", "sample-incident"]
    assert "is not a tag" in html(press(app, "Add tag"))
    app.text_input[0].set_value("mini")
    assert "Added “mini” to 1 trace." in html(press(app, "Add tag"))
    assert read_tags(samples.path, pair) == {"sample-support": ["mini"], "sample-incident": []}
    assert "Nothing changed" in html(press(app, "Add tag"))
    app.text_input[0].set_value("other")
    assert "Nothing changed" in html(press(app, "Take it off"))
    app = opened(samples, "fleet?tag=mini")
    app.text_input[0].set_value("mini")
    assert verdict(press(app, "Take it off")).startswith("No stored trace fits")


def test_a_hit_opens_its_step(samples):
    app = opened(samples, "find?text=kb-221")
    assert verdict(app) == "The text is not in what 4 traces recorded."
    app.checkbox("url-case").check()
    assert verdict(press(app, "Find")) == "The text was in a call's input in 1 of 4 traces."
    assert re.fullmatch(r"transcript\?trace=sample-support&step=c\d+&block=.+", links(app)[0])


@pytest.mark.parametrize(("text", "differs_in"), [("kb-221", "case"), ("KB-221%20%20", "white space")])
def test_a_near_miss_is_named_and_leads_to_its_hits(samples, text, differs_in):
    app = opened(samples, f"find?text={text}")
    assert f"differs only in {differs_in} is in" in html(app)
    assert verdict(opened(samples, links(app)[0])).startswith("The text was in a call's input in 1 ")


def test_the_sql_page_runs_an_example_and_shows_a_refusal(samples):
    app = press(opened(samples, "sql"), "Errors that nobody dismissed")
    assert {"overview?trace=sample-incident", "transcript?trace=sample-incident&step=c11"} <= set(links(app))
    app.text_area("sql-query").set_value("DROP VIEW traces")
    assert "only a SELECT can be run" in html(press(app, "Run"))


def test_trace_text_is_never_markup(store, tmp_path):
    blocks = block("f", "file", HOSTILE, artifact=HOSTILE, tokens=2000), block("t", "tool_definition", tool=HOSTILE)
    header = dict.fromkeys(("id", "title", "project", "outcome"), HOSTILE)
    add_log(store, write(tmp_path / "log", native(*blocks, invocation("c", "ft", model=HOSTILE), **header)))
    add_tags(store.path, [HOSTILE], [HOSTILE])
    sql = opened(store, "sql")
    sql.text_area("sql-query").set_value(f'SELECT *, title AS "{HOSTILE}" FROM traces')
    pages = [opened(store, url) for url in ("fleet", f"fleet?by=tool&name={HOSTILE}", "find?text=img")]
    for app in (*pages, press(sql, "Run")):
        assert "&lt;" in html(app) and "<img" not in html(app)
        assert not app.markdown
