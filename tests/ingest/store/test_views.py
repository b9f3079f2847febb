"""The documented views: querying them within limits, and dumping them."""

import re
import shutil
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from inview.ingest.store import sandbox
from inview.ingest.store.database import connect
from inview.ingest.store.dump import dump_views
from inview.ingest.store.library import Store
from inview.ingest.store.notes import Note
from inview.ingest.store.query import QueryError, QueryLimits, run_query
from inview.ingest.store.tags import add_tags
from inview.ingest.store.views import EXAMPLES, attachment, views
from inview.models.facts.errors import InviewError

from noting import keep_note

READS = [
    "FROM read_csv('{folder}/private.csv')",
    "FROM '{folder}/private.csv'",
    "FROM read_text('{folder}/private.csv')",
    "FROM read_blob('{store}')",
    "FROM glob('{folder}/*')",
    "SELECT (SELECT content FROM system.main.READ_TEXT('{folder}/private.csv'))",
    "FROM query('FROM read_csv(''{folder}/private.csv'')')",
    "DESCRIBE '{folder}/private.csv'",
    "SELECT getenv('INVIEW_STORE')",
]
WRITES = [
    "DELETE FROM store.tags",
    "COPY (SELECT 1) TO '{folder}/private.csv'",
    "COPY (SELECT 1) TO '{store}' (FORMAT csv, USE_TMP_FILE false)",
    "COPY (SELECT 1) TO '{store}.wal' (FORMAT csv)",
    "ATTACH '{folder}/new.duckdb'",
    "EXPORT DATABASE '{folder}/export'",
    "SET enable_external_access = true",
    "SET log_query_path = '{folder}/queries.log'",
    "PRAGMA profiling_output = '{folder}/profile.json'",
    "CREATE PERSISTENT SECRET made_up (TYPE http, BEARER_TOKEN 'made up')",
]
OTHERS = [
    "INSTALL '{folder}/made_up.duckdb_extension'",
    "LOAD '{folder}/made_up.duckdb_extension'",
    "CREATE TABLE mine AS SELECT 1",
    "WITH gone AS (DELETE FROM store.tags RETURNING *) FROM gone",
    "WITH done AS (COPY (SELECT 1) TO '{folder}/new.csv') SELECT 1",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO '{folder}/new.csv'",
    "FROM enable_logging(storage = 'file', storage_path = '{folder}/logs')",
    "FROM enable_profiling(save_location = '{folder}/profile.json')",
    "FROM duckdb_secrets()",
    "SELECT 1; SELECT 2",
    "SELECT 1; COPY (SELECT 1) TO '{folder}/new.csv'",
    "-- nothing",
]


@pytest.fixture(scope="module")
def original(samples, tmp_path_factory):
    store = Store(Path(shutil.copy(samples.path, tmp_path_factory.mktemp("original"))))
    add_tags(store.path, ["sample-incident", "not stored"], ["x"])
    keep_note(store.path, "sample-incident", Note("c1", "step 1", None, "A note."))
    return store.path


@pytest.fixture
def full(original, tmp_path):
    folder = tmp_path / "it's [here]"
    folder.mkdir()
    return Store(Path(shutil.copy(original, folder)))


@pytest.fixture
def guarded(original, tmp_path):
    """A store beside a private file. Nothing in the folder, the home folder included, may change."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*") if path.suffix != ".lock"}

    store = Store(Path(shutil.copy(original, tmp_path)))
    (tmp_path / "private.csv").write_text("hidden_column\nhidden_value\n")
    before = contents()
    yield store
    assert contents() == before


def rows(store, query, **limits):
    return run_query(store, query, QueryLimits(**limits)).rows


def test_every_view_and_column_is_documented(full):
    query = """SELECT table_name, list(column_name ORDER BY ordinal_position) FROM information_schema.columns
               WHERE table_catalog = 'memory' GROUP BY ALL"""
    assert dict(rows(full, query)) == {name: list(view.columns) for name, view in views().items()}


def test_the_examples_find_something(full):
    with attachment(full) as setup, sandbox.sealed(setup, 200) as connection:
        for query in EXAMPLES.values():
            assert sandbox.answer(connection, query, 10)["rows"], query


def test_the_views_agree_with_each_other(full):
    query = """SELECT (SELECT sum(input_tokens) FROM traces) = (SELECT sum(input_tokens) FROM calls),
                      (SELECT sum(estimated_tokens) FROM calls) = (SELECT sum(tokens) FROM composition),
                      (SELECT list(trace_id) FROM tags)"""
    assert rows(full, query) == [[True, True, ["sample-incident"]]]


def assert_is_a_refusal(error):
    assert re.search("only a SELECT|not allowed|one statement|Permission Error|getenv does not", str(error))
    assert "hidden" not in str(error)


def test_a_query_cannot_write_or_reach_a_file(guarded):
    with attachment(guarded) as setup, sandbox.sealed(setup, 200) as connection:
        for query in READS + WRITES + OTHERS:
            with pytest.raises((sandbox.RefusedError, duckdb.Error)) as refusal:
                sandbox.answer(connection, query.format(folder=guarded.path.parent, store=guarded.path), 10)
            assert_is_a_refusal(refusal.value)


@pytest.mark.parametrize("query", ["FROM '{folder}/private.csv'", "COPY (SELECT 1) TO '{folder}/private.csv'"])
def test_a_refusal_by_the_database_or_by_the_check_reaches_the_caller(guarded, query):
    with pytest.raises(QueryError) as refusal:
        rows(guarded, query.format(folder=guarded.path.parent))
    assert_is_a_refusal(refusal.value)


def test_the_database_refuses_them_even_without_the_check_of_the_syntax(guarded):
    with attachment(guarded) as setup, sandbox.sealed(setup, 200) as connection:
        for query in READS + WRITES:
            with pytest.raises(duckdb.Error):
                connection.execute(query.format(folder=guarded.path.parent, store=guarded.path)).fetchall()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(hash(range)) FROM range(1e15::BIGINT)",
        "SELECT levenshtein(repeat('a', 999999), repeat('b', 999999))",
    ],
)
def test_a_slow_query_is_stopped_and_frees_the_store(full, query):
    with pytest.raises(QueryError, match=r"ran for more than 0\.5 s"):
        rows(full, query, seconds=0.5)
    with connect(full.path, write=True) as connection:
        assert connection.execute("DELETE FROM notes").fetchall() == [(1,)]


def test_a_hungry_query_is_stopped_and_spills_nowhere(guarded):
    with pytest.raises(QueryError, match="more than 50 MB"):
        rows(guarded, "SELECT count(DISTINCT range) FROM range(1e10::BIGINT)", megabytes=50, seconds=100)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits what a process allocates")
def test_so_is_one_that_duckdb_does_not_account_for(full):
    with pytest.raises(QueryError, match="memory"):
        rows(full, "SELECT md5(repeat('xxxxxxxxxx', range::INT + 100000000)) FROM range(1)", megabytes=50, seconds=100)


def test_rows_are_limited(full):
    endless, exact = (run_query(full, f"FROM range({n})", QueryLimits(rows=2)) for n in (10**15, 2))
    assert [(one.rows, one.truncated) for one in (endless, exact)] == [([[0], [1]], True), ([[0], [1]], False)]


def test_values_keep_their_kind(full):
    query = """SELECT sum(9007199254740993) AS a, 1.5 AS a, true, NULL, [1, 2], {'k': 'é;'}, DATE '2026-01-02',
                      TIMESTAMPTZ '2026-01-02 03:04:05+01'; -- the end"""
    result = run_query(full, query, QueryLimits())
    assert result.columns[:2] == ["a", "a_1"]
    assert result.rows == [[2**53 + 1, 1.5, True, None, [1, 2], {"k": "é;"}, "2026-01-02", "2026-01-02 02:04:05+00"]]


def test_derived_tables_that_are_out_of_date_are_rebuilt_first(full):
    with connect(full.path, write=True) as connection:
        connection.execute("UPDATE traces SET analysis_version = 0; DELETE FROM totals")
    assert rows(full, "SELECT count(*) FROM traces") == [[4]]


def test_a_dump_has_every_view_and_replaces_an_earlier_dump(full):
    folder = full.path.parent / "new" / "dump"
    dump_views(full, folder)
    full.remove("sample-recovery")
    counts = dump_views(full, folder)
    assert sorted(path.name for path in folder.iterdir()) == sorted(f"{name}.parquet" for name in views())
    for name, view in views().items():
        table = pq.read_table(folder / f"{name}.parquet")
        assert table.column_names == list(view.columns)
        assert len(table) == counts[folder / f"{name}.parquet"] > 0
    assert counts[folder / "traces.parquet"] == 3


@pytest.mark.parametrize("obstacle", ["the store", "a link to it", "another file", "a folder"])
def test_a_dump_replaces_nothing_else(full, obstacle):
    folder = full.path.parent
    target = folder / "notes.parquet"
    match obstacle:
        case "the store":
            full = Store(full.path.rename(target))
        case "a link to it":
            target.symlink_to(full.path)
        case "another file":
            duckdb.sql("SELECT 1").write_parquet(str(target))
        case "a folder":
            target.mkdir()
    before = {path: path.is_file() and path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InviewError, match="will not replace it"):
        dump_views(full, folder)
    assert {path: path.is_file() and path.read_bytes() for path in folder.iterdir()} == before


def test_the_store_is_no_folder_to_dump_into(guarded):
    with pytest.raises(InviewError, match="File exists"):
        dump_views(guarded, guarded.path)
