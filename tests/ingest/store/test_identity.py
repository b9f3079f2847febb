"""Which loads give one trace and which give two, and where each says that it is from."""

from dataclasses import replace

import pytest

from inview.ingest import load
from inview.ingest.loading import scan
from inview.ingest.loading.formats import readers_by_name
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.store import writing
from inview.ingest.store.library import OUTDATED
from inview.ingest.store.notes import Note, read_notes
from inview.ingest.store.tags import add_tags, read_tags
from inview.models.facts.trace import Usage

from logs import Session, assistant, chat_log, user, write
from noting import keep_note
from stores import add_log, add_trace, folder_of_logs, query


def load_from_disk(store, path):
    return add_log(store, path, shown_as=None)


def listed(store):
    return [(stored.summary.id, stored.summary.calls) for stored in store.traces()]


@pytest.fixture
def family(tmp_path):
    """The logs of a session and of its two subagents, each in a folder of its own."""
    logs = {}
    for name, who in {"main": Session(), "a1": Session(agent="a1"), "a2": Session(agent="a2")}.items():
        who.user(f"Work for {name}")
        who.assistant(f"Done by {name}")
        logs[name] = write(tmp_path / name / f"{name}.jsonl", who.records)
    return logs


def test_each_stored_path_is_the_traces_own_log(store, tmp_path):
    folder = folder_of_logs(tmp_path / "runs/deep", 2).parent
    list(ingest_path(store, folder))
    found = sorted((stored.path, stored.loaded_from) for stored in store.traces())
    assert found == [(str(log), str(folder)) for log in sorted(folder.rglob("*.jsonl"))]


@pytest.mark.parametrize("names", [("a", "b"), ("same", "same")])
def test_the_same_words_from_another_model_are_another_run(store, tmp_path, names):
    def outcomes():
        for name, model in zip(names, ("gpt-4o", "o3"), strict=True):
            log = write(tmp_path / name, [{"model": model, "messages": [user("Ready?"), assistant("Yes.")]}])
            yield load_from_disk(store, log).outcome

    assert [*outcomes(), *outcomes()] == ["added", "added", "unchanged", "unchanged"]


@pytest.mark.parametrize("differs_in", ["reward", "usage", "text"])
def test_runs_with_the_same_ids_that_differ_are_both_kept(store, tmp_path, differs_in):
    (trace,) = load(write(tmp_path / "log", chat_log([user("Ready?"), assistant("Yes.")])))
    for number in (1, 2):
        changes = {
            "reward": {"reward": float(number)},
            "usage": {"invocations": (trace.invocations[0].model_copy(update={"usage": Usage(input_tokens=number)}),)},
            "text": {"blocks": (trace.blocks[0].model_copy(update={"text": f"Ask {number}"}), *trace.blocks[1:])},
        }
        assert add_trace(store, trace.model_copy(update=changes[differs_in]), shown_as=f"{number}").outcome == "added"


def test_runs_that_open_alike_are_looked_up_together(store, tmp_path, monkeypatch):
    for number in range(12):
        turns = [user("Go."), assistant("Looking."), user("And?"), assistant(f"Answer {number}")]
        write(tmp_path / f"runs/{number}.jsonl", chat_log(turns))
    lookups = []
    look_up = writing._stored_copies
    monkeypatch.setattr(writing, "_stored_copies", lambda *given: lookups.append(1) or look_up(*given))
    assert len({receipt.id for receipt in ingest_path(store, tmp_path / "runs")}) == 12
    assert len(lookups) < 8


@pytest.mark.parametrize("order", [("main", "a1", "a2"), ("a1", "main", "a2"), ("a1", "a2", "main")])
def test_subagents_that_are_loaded_apart_join_their_session_once(store, family, order):
    for name in order:
        load_from_disk(store, family[name])
    assert listed(store) == [("session-1", 3)]
    assert {load_from_disk(store, log).outcome for log in family.values()} == {"unchanged"}
    assert [stored.path for stored in store.traces()] == [str(family["main"])]


def test_a_part_that_had_other_call_ids_when_it_was_read_alone_is_not_left_beside_its_session(store, family):
    load_from_disk(store, family["a1"])
    query(store.path, "UPDATE invocations SET id = 'as read alone'")
    load_from_disk(store, family["main"])
    assert listed(store) == [("session-1", 2)]


def test_a_log_that_a_trace_only_draws_on_stays_a_trace_of_its_own(store, tmp_path, monkeypatch):
    readers = readers_by_name()
    plain = readers["api-log"]
    forking = replace(plain, read=lambda files: plain.read(files[:1]), group=lambda files: [files[::-1]])
    monkeypatch.setitem(readers, "api-log", forking)
    monkeypatch.setattr(scan, "recognise", lambda file: forking)
    folder = folder_of_logs(tmp_path / "runs", 2)
    assert [load_from_disk(store, path).outcome for path in (folder / "0000.jsonl", folder)] == ["added", "added"]
    assert len(store.traces()) == 2


def test_a_subagent_that_joins_its_session_brings_its_notes_and_tags(store, family):
    alone = load_from_disk(store, family["a1"]).id
    note = Note(store.open(alone)[0].invocations[0].id, "step 1", None, "Odd.")
    keep_note(store.path, alone, note)
    add_tags(store.path, [alone], ["odd"])
    load_from_disk(store, family["main"])
    assert read_notes(store.path, "session-1") == {note.target: note}
    assert read_tags(store.path, ["session-1"]) == {"session-1": ["odd"]}


def test_a_subagent_is_not_stored_twice_when_its_sessions_log_is_gone(store, family):
    for name in ("main", "a1"):
        load_from_disk(store, family[name])
    family["main"].unlink()
    moved = family["a1"].rename(family["a1"].with_name("moved.jsonl"))
    assert (load_from_disk(store, moved).outcome, listed(store)) == ("kept", [("session-1", 2)])


def test_a_trace_of_an_older_reader_says_so_until_it_is_loaded_again(store, tmp_path, inview):
    folder = folder_of_logs(tmp_path / "runs", 1)
    trace_id = load_from_disk(store, folder).id
    note = Note("finding", "A finding", "dismissed", "Known.")
    keep_note(store.path, trace_id, note)
    query(store.path, "UPDATE traces SET reader = NULL, reader_version = 0, path = loaded_from; DELETE FROM origins")
    assert store.open(trace_id)[0].warnings == (OUTDATED,)
    assert "Load them again" in " ".join(inview("list").err.split())
    assert load_from_disk(store, folder).outcome == "replaced"
    assert (store.open(trace_id)[0].warnings, read_notes(store.path, trace_id)) == ((), {"finding": note})


def test_a_changed_reader_may_find_other_calls_in_a_log_that_has_not_changed(store, tmp_path, monkeypatch):
    log = write(tmp_path / "log", chat_log([user("Go."), assistant("One."), user("And?"), assistant("Two.")]))
    receipt = load_from_disk(store, log)
    query(store.path, "UPDATE invocations SET id = 'as it was once named' WHERE number = 1")
    query(store.path, "UPDATE traces SET revision = 'older'; DELETE FROM origins")
    readers = readers_by_name()
    monkeypatch.setitem(readers, receipt.format, replace(readers[receipt.format], version=99))
    assert (load_from_disk(store, log).outcome, listed(store)) == ("replaced", [(receipt.id, 2)])
