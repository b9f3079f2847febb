import csv
import io
import json
import shutil
import sys

import pytest

from inview.ingest.store.library import Store
from inview.ingest.store.query import QueryResult
from inview.viewer.report.query_results import result_csv

from logs import block, invocation, native, write
from stores import add_log


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    """The path of a store, which is built once."""
    folder = tmp_path_factory.mktemp("two-runs")
    store = Store(folder / "store.duckdb")
    for name, sent in (("run-one", "qa"), ("run-two", "q")):
        blocks = block("q", "user_message", "=1+1"), block("a", "tool_result", "[red]a needle\x1b[2J")
        add_log(store, write(folder / "log", native(*blocks, invocation("c", sent), id=name)))
    return store.path


@pytest.fixture
def filled(store, two_runs):
    shutil.copy(two_runs, store.path)


def test_search(inview, filled):
    run = inview("search", "-i", "NEEDLE")
    assert run.out.startswith("The text was in a call's input in 1 of 2 traces, and only in the log of 1 more.")
    assert "run-two: only in the log" in run.out and "[red]a needle" in run.out and "\x1b" not in run.out
    assert "and 1 more trace;" in inview("search", "needle", "--limit", 1).out
    found = json.loads(inview("search", "needle", "--json").out)["traces"]
    assert [(one["id"], one["in_input"], one["invocation"]) for one in found] == [
        ("run-one", True, "c"),
        ("run-two", False, "c"),
    ]


def test_sql_prints_a_table_json_and_csv(inview, filled, monkeypatch):
    query = "SELECT text AS \"[/x]\", -1 AS n, 'nan'::DOUBLE AS f FROM texts ORDER BY text"
    shown = inview("sql", query).out
    assert "[/x]" in shown and "[red]a needle" in shown and "\x1b" not in shown
    run = inview("sql", query, "--json", "--limit", 1)
    report = json.loads(run.out)
    assert (report["rows"], report["truncated"]) == ([{"[/x]": "=1+1", "n": -1, "f": "NaN"}], True)
    assert "rows after the first 1 were left out" in run.err
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(query.encode())))
    assert inview("sql", "-", "--csv").out.splitlines()[1] == '"\'=1+1",-1,nan'
    assert "tags: Your tags" in inview("sql").out


@pytest.mark.parametrize(
    "text", ["=A1", "+1", "-1+2", "@SUM(1)", "\tx", "\r=1", "  =1", "＝1", "0012", "12e345", "1-2"]
)
def test_text_stays_text_in_a_spreadsheet(text):
    written = result_csv(QueryResult([text], ["VARCHAR"], [[text]], False))
    assert list(csv.reader(io.StringIO(written, newline=""))) == [["'" + text.replace("\r", " ")]] * 2


def test_other_values_are_left_as_they_are():
    row = ['a "b",\nc', -1.5, "2026-01-02", None, ["é"]]
    written = result_csv(
        QueryResult(list("abcde"), ["VARCHAR", "DOUBLE", "DATE", "VARCHAR", "VARCHAR[]"], [row], False)
    )
    assert list(csv.reader(io.StringIO(written)))[1] == [row[0], "-1.5", "2026-01-02", "", '["é"]']


def test_tag(inview, filled):
    assert inview("tag", "run-o", "run-two", "--add", "a", "--add", "b").out == "run-one: a, b\nrun-two: a, b\n"
    run = inview("tag", "absent", "run-one", "--remove", "a", "--add", "c")
    assert (run.status, run.out) == (2, "run-one: b, c\n")
    assert inview("tag", "run-two", "--add", "d", "--remove", " ").status == 2
    assert inview("tag", "run-two").out == "run-two: a, b\n"


def test_dump(inview, filled, tmp_path):
    assert inview("dump", "out", "--view", "calls").out == "out/calls.parquet: 2 rows\n"
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["calls.parquet"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["sql", "SELECT nothing FROM traces"], '"nothing" not found'),
        (["sql", "SELEC 1"], "syntax error"),
        (["sql", "SELECT 1", "--json", "--csv"], "choose one"),
        (["dump", "out", "--view", "store.texts"], "there is no view"),
        (["tag", "run-one", "--add", "a", "--remove", "a"], "both added and removed"),
        (["search", ""], "1 to 10,000"),
    ],
)
def test_a_mistake_is_an_error_line(inview, filled, arguments, said):
    run = inview(*arguments)
    assert (run.status, run.out, said in run.err) == (2, "", True)


def test_none_of_them_makes_a_store(inview, store):
    assert "The store is empty" in inview("search", "x").out
    assert json.loads(inview("search", "x", "--json").out)["traces"] == []
    assert "no store yet" in inview("sql", "SELECT 1").err
    assert [inview(*words).status for words in (["dump", "out"], ["tag", "abcd", "--add", "x"])] == [2, 2]
    assert not store.path.exists()
