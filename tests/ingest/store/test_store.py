import subprocess
import sys
import time
from dataclasses import replace

import duckdb
import pytest

from inview.ingest import load
from inview.ingest.loading.formats import readers_by_name
from inview.ingest.store import writing
from inview.ingest.store.database import VERSION, StoreError
from inview.ingest.store.notes import Note, read_notes
from inview.models.results import analysis
from inview.models.rules.policy import Policy
from inview.sample_traces import sample_paths

from logs import Session, assistant, chat_log, user, write
from noting import keep_note
from stores import add_log, add_trace, query

MINE = Policy.model_validate({"rules": [{"kind": "user_message", "pattern": "^Turn", "source": "plan"}]})


@pytest.fixture
def copies(tmp_path):
    """One session: as it began, grown, and grown with its subagent."""
    session, child = Session(), Session(agent="a1")
    for who in (session, session, child):
        who.user(f"Turn {len(who.records)} of {who.prefix}")
        who.assistant("ok")
    write(tmp_path / "full/session-1/subagents/agent-a1.jsonl", child.records)
    logs = {"short": session.records[:2], "grown": session.records, "full": session.records}
    return {name: load(write(tmp_path / name / f"{name}.jsonl", records))[0] for name, records in logs.items()}


def test_a_fuller_copy_replaces_and_a_lesser_one_never_does(store, copies):
    outcomes = [
        add_trace(store, copies[name], shown_as=name).outcome
        for name in ("short", "short", "grown", "short", "full", "grown")
    ]
    assert outcomes == ["added", "unchanged", "replaced", "kept", "replaced", "kept"]
    assert [(stored.path, stored.summary.calls, stored.summary.agents) for stored in store.traces()] == [("full", 3, 2)]


def test_the_same_log_under_another_name_changes_nothing(store, tmp_path):
    records = chat_log([user("Hi"), assistant("ok")])
    assert [add_log(store, write(tmp_path / name, records), shown_as=name).outcome for name in "ab"] == [
        "added",
        "unchanged",
    ]


def test_a_changed_reader_may_find_fewer_blocks(store, copies, monkeypatch):
    def outcome(trace, version):
        readers = readers_by_name()
        monkeypatch.setitem(readers, "native", replace(readers["native"], version=version))
        return add_trace(store, trace).outcome

    stored = copies["grown"]
    extra = stored.blocks[0].model_copy(update={"id": "extra"})
    outcome(stored.model_copy(update={"blocks": (*stored.blocks, extra)}), version=1)
    assert [outcome(stored, version) for version in (1, 2)] == ["kept", "replaced"]
    assert outcome(copies["short"], version=3) == "kept"


def test_a_trace_keeps_its_policy_until_it_is_given_another(store, copies):
    add_trace(store, copies["short"])
    assert [add_trace(store, copies["short"], MINE).outcome for _ in "ab"] == ["reanalysed", "unchanged"]
    add_trace(store, copies["grown"])
    assert store.open("session-1")[1] == MINE
    assert query(store.path, "SELECT count(*) FROM labels WHERE source = 'plan'") == [(2,)]


def test_derived_tables_are_rebuilt_for_a_new_analysis_and_notes_are_not(store, copies, monkeypatch):
    add_trace(store, copies["grown"])
    note = Note("finding", "A finding that is gone", "dismissed", "Known.")
    keep_note(store.path, "session-1", note)
    query(store.path, "UPDATE summaries SET calls = 99")
    monkeypatch.setattr(analysis, "VERSION", analysis.VERSION + 1)
    assert store.traces()[0].summary.calls == 2
    add_trace(store, copies["full"])
    assert read_notes(store.path, "session-1") == {"finding": note}


def test_a_text_is_stored_once_and_goes_with_its_last_trace(store, tmp_path):
    one, two = (load(write(tmp_path / ask, chat_log([user(ask), assistant("Shared.")])))[0] for ask in "ab")
    for trace in (one, two):
        add_trace(store, trace)
    store.remove(one.id)
    assert query(store.path, "SELECT text FROM texts ORDER BY text") == [("Shared.",), ("b",)]
    assert store.open(two.id)[0] == two


def test_a_failed_load_leaves_the_store_as_it_was(store, copies, monkeypatch):
    add_trace(store, copies["short"])
    before = store.traces()

    def full_disk(*arguments):
        raise duckdb.IOException("No space left on device")

    monkeypatch.setattr(writing, "insert", full_disk)
    with pytest.raises(StoreError, match="No space"):
        add_trace(store, copies["grown"])
    assert (store.traces(), store.open("session-1")[0]) == (before, copies["short"])


@pytest.mark.parametrize("kind", ["newer", "foreign database", "not a database"])
def test_a_file_that_is_not_this_versions_store_is_refused_untouched(store, copies, kind):
    if kind == "newer":
        add_trace(store, copies["short"])
        query(store.path, f"UPDATE inview_store SET version = {VERSION + 1}")
    elif kind == "foreign database":
        query(store.path, "CREATE TABLE other (x INTEGER)")
    else:
        store.path.write_text("a,b\n1,2\n")
    before = store.path.read_bytes()
    with pytest.raises(StoreError, match=r"newer inview|not an inview store"):
        add_trace(store, copies["grown"])
    assert store.path.read_bytes() == before


@pytest.mark.cluster
def test_two_loads_and_a_reader_share_the_store(store, tmp_path):
    for number in range(8):
        write(tmp_path / f"logs{number % 2}" / str(number), chat_log([user(f"Ask {number}"), assistant("ok")]))
    command = [sys.executable, "-c", "from inview.viewer.cli.app import main; main()", "ingest"]
    loads = [subprocess.Popen([*command, f"logs{side}"], stdout=subprocess.DEVNULL) for side in (0, 1)]
    counts = []
    while any(process.poll() is None for process in loads):
        counts.append(len(store.traces()))
        time.sleep(0.02)
    assert [process.returncode for process in loads] == [0, 0]
    assert counts == sorted(counts)
    assert len(store.traces()) == 8


def test_reads_share_an_engine_that_keeps_no_hold_on_the_file(store, copies, monkeypatch):
    add_trace(store, copies["short"])
    assert store.traces()[0].summary.calls == 1
    query(store.path, "UPDATE summaries SET calls = 99")
    monkeypatch.setattr(duckdb, "connect", None)
    assert store.traces()[0].summary.calls == 99


def test_an_empty_file_becomes_a_store(store, copies):
    store.path.touch()
    assert (store.traces(), add_trace(store, copies["short"]).outcome) == ([], "added")


def test_a_dismissed_finding_is_not_counted_in_the_list(store):
    (trace,) = load(sample_paths()[-1])
    add_trace(store, trace)
    before = store.traces()[0].summary
    error = next(finding for finding in analysis.Analysis(trace).findings if finding.severity == "error")
    keep_note(store.path, trace.id, Note(error.id, "It", "dismissed", ""))
    after = store.traces()[0].summary
    assert (before.error_findings - after.error_findings, before.warning_findings) == (1, after.warning_findings)
