"""The store's files: private, read-only, refused a write, and read for a long time."""

import gzip
import os
import sys
from pathlib import Path

import duckdb
import pytest

from inview.ingest.files.private import make_private
from inview.ingest.store import copies, database
from inview.ingest.store.copies import back_up
from inview.ingest.store.database import StoreError, connect, snapshot
from inview.ingest.store.disk import beside, write_ahead_log
from inview.ingest.store.dump import dump_views
from inview.ingest.store.notes import Note, read_notes, write_status, write_text

from logs import assistant, chat_log, user, write
from noting import keep_note
from stores import add_log

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs modes, hard links and limits on file size")


@pytest.fixture
def trace_id(store, tmp_path):
    return add_log(store, write(tmp_path / "log", chat_log([user("The word is AXOLOTL."), assistant("ok")]))).id


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return path.stat().st_mode & 0o777


def holds(store, words):
    return any(words.encode() in path.read_bytes() for path in store.path.parent.glob(f"*{store.path.name}*"))


def test_a_private_file_is_made_or_closed_and_an_existing_folder_is_left(tmp_path, usual_umask):
    (tmp_path / "old").write_text("kept")
    (tmp_path / "shared").mkdir()
    files = [make_private(tmp_path / name) for name in ("new", "old")]
    folders = [make_private(tmp_path / name, folder=True) for name in ("own", "shared")]
    assert ([mode(path) for path in files + folders], files[1].read_text()) == ([0o600, 0o600, 0o700, 0o755], "kept")


def test_all_that_holds_trace_text_is_private(usual_umask, store, trace_id, tmp_path):
    store.path.chmod(0o644)
    with connect(store.path, write=True) as connection:
        connection.execute("INSERT INTO tags VALUES ('a', 'b')").commit().begin()
        modes = {mode(write_ahead_log(store.path))}
    back_up(store.path, tmp_path / "backup")
    modes.update(map(mode, [store.path, tmp_path / "backup", *dump_views(store, tmp_path, ["texts"])]))
    assert (modes, os.umask(0o022)) == ({0o600}, 0o022)


def test_a_limit_on_file_size_is_met_before_anything_is_written(store, trace_id):
    import resource

    before = store.path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(StoreError, match="too large"):
            write_text(store.path, trace_id, "call", "step 1", "A note.")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert store.path.read_bytes() == before


def test_a_read_only_store_of_version_1_is_read_and_never_changed(store, tmp_path, monkeypatch):
    released = gzip.decompress((Path(__file__).parents[2] / "released/1/store.duckdb.gz").read_bytes())
    store.path.write_bytes(released)
    lock = database.FileLock

    def refusing_lock(path, **options):
        if path.parent == store.path.parent:
            raise PermissionError
        return lock(path, **options)

    # Modes do not bind root.
    monkeypatch.setattr(os, "access", lambda path, _: path != store.path.parent)
    monkeypatch.setattr(database, "FileLock", refusing_lock)
    assert [stored.summary.calls for stored in store.traces()] == [2]
    assert len(read_notes(store.path, "released-1")) == 2
    assert list(dump_views(store, tmp_path / "dump", ["traces"]).values()) == [1]
    with pytest.raises(StoreError, match="read-only"):
        write_text(store.path, "released-1", "c1", "step 1", "More.")
    assert store.path.read_bytes() == released


def test_a_long_read_holds_nobody_up_and_sees_one_state(store, trace_id, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0)
    with snapshot(store.path) as file, duckdb.connect(file, read_only=True) as reader:
        write_text(store.path, trace_id, "call", "step 1", "Meanwhile.")
        assert list(read_notes(store.path, trace_id)) == ["call"]
        assert (reader.execute("FROM notes").fetchall(), file.samefile(store.path)) == ([], False)
    assert not list(store.path.parent.glob(".*snapshot*"))


def test_removing_leaves_no_text_in_a_note_or_in_a_dead_readers_snapshot(store, trace_id):
    keep_note(store.path, trace_id, Note("finding", "It said AXOLOTL.", "confirmed", "Mine."))
    os.link(store.path, beside(store.path, "snapshot-dead"))
    store.remove(trace_id)
    assert not holds(store, "AXOLOTL")
    assert [(note.status, note.text) for note in read_notes(store.path, trace_id).values()] == [("confirmed", "Mine.")]


def test_a_removal_that_fails_changes_nothing_and_can_be_repeated(store, trace_id, inview, monkeypatch):
    def full_disk(original, copy):
        raise duckdb.IOException("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(copies, "_copy", full_disk)
        assert inview("remove", trace_id, "--erase").status == 2
    assert (len(store.traces()), holds(store, "AXOLOTL")) == (1, True)
    assert (inview("remove", trace_id, "--erase").status, holds(store, "AXOLOTL")) == (0, False)


def test_a_decision_and_a_text_are_written_apart(store):
    write_text(store.path, "trace", "finding", "It", "From one tab.")
    write_status(store.path, "trace", "finding", "It", "confirmed")
    assert read_notes(store.path, "trace") == {"finding": Note("finding", "It", "confirmed", "From one tab.")}
    write_text(store.path, "trace", "finding", "It", "")
    assert read_notes(store.path, "trace")["finding"].status == "confirmed"
