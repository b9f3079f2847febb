"""The store under kills, full disks and rewrites."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from inview.ingest import load
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.store import database
from inview.ingest.store.database import StoreError
from inview.ingest.store.library import Store
from inview.ingest.store.notes import Note, read_notes
from inview.ingest.store.tags import add_tags

from logs import assistant, chat_log, user, write
from noting import keep_note
from serving import INVIEW, eventually, has_ended
from stores import add_trace, content, folder_of_logs, query

NOTE = Note("step", "Step 1", None, "Keep this.")
# Makes the command line die without warning, after `left` statements or commits that write to the store.
DYING = """
import os, sys, duckdb
from inview.ingest.loading import into_store
from inview.viewer.cli.app import main
into_store._BATCH_BYTES = 0
opened = duckdb.connect

class Doomed:
    def __init__(self, connection): self.connection = connection
    def __enter__(self): return self
    def __exit__(self, *error): self.close()
    def __getattr__(self, name):
        global left
        if name in ("execute", "commit", "close"):
            left -= 1
        return os._exit(9) if left < 0 else getattr(self.connection, name)

duckdb.connect = lambda *a, **k: Doomed(opened(*a, **k)) if a and "read_only" not in k else opened(*a, **k)
"""
# Loads a folder into each store, which is named for its moment of death, and prints those where it died.
# It forks, to pay only once for the imports and the tokeniser.
DYING_LOADS = """
from inview.ingest import load
from inview.ingest.store.prepared import TraceSource, prepare
folder, *stores = sys.argv[1:]
prepare(load(folder)[0], folder, TraceSource("chat", folder), 1, None)
for store in stores:
    left = int(os.path.basename(store))
    if not os.fork():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.argv = ["inview", "ingest", folder, "--store", store]
        main()
    if os.waitstatus_to_exitcode(os.wait()[1]) != 9:
        break
    print(store, flush=True)
"""
# The command line, with workers for any load. It stalls after a commit, while it holds the lock.
STALLING = """
import sys
from inview.ingest.loading import into_store
from inview.viewer.cli.app import main

def stall(connection, origins):
    connection.commit()
    print("stalled", flush=True)
    sys.stdin.read()

into_store._WORTH_WORKERS = 0
into_store.remember = stall
main()
"""
NEXT_VERSION = """
from inview.ingest.store import database
database._MIGRATIONS += ("derived.sql",)
database.VERSION += 1
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    store = Store(folder / "store.duckdb")
    (trace,) = load(folder_of_logs(folder / "earlier", 1, start=999))
    add_trace(store, trace)
    keep_note(store.path, trace.id, NOTE)
    return store, trace


@pytest.fixture
def earlier(store, original):
    """A trace with a note, already stored."""
    original_store, trace = original
    shutil.copy(original_store.path, store.path)
    return trace


def is_whole(store, earlier):
    return (store.open(earlier.id)[0], read_notes(store.path, earlier.id)) == (earlier, {"step": NOTE})


def dies(moment, *arguments, setup=""):
    command = [sys.executable, "-c", f"{DYING}{setup}left = {moment}\nmain()", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 9


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.cluster
def test_a_load_that_dies_at_any_moment_loses_nothing_and_is_completed(store, earlier, tmp_path):
    folder = folder_of_logs(tmp_path / "logs", 2)
    whole = Store(shutil.copy(store.path, tmp_path / "whole"))
    list(ingest_path(whole, folder))
    expected = content(whole.path)
    copies = [shutil.copy(store.path, tmp_path / str(moment)) for moment in range(1, 99, 7)]
    died = subprocess.check_output([sys.executable, "-c", DYING + DYING_LOADS, folder, *copies], text=True)
    counts = []
    for path in died.splitlines():
        copy = Store(Path(path))
        assert is_whole(copy, earlier)
        counts.append(len(copy.traces()))
        list(ingest_path(copy, folder))
        assert content(copy.path) == expected
    assert {1, 2} <= set(counts)


@pytest.mark.parametrize("moment", [1, 5, 6])
@pytest.mark.cluster
def test_a_migration_that_dies_is_completed(store, earlier, moment, monkeypatch):
    assert dies(moment, "list", setup=NEXT_VERSION)
    monkeypatch.setattr(database, "_MIGRATIONS", (*database._MIGRATIONS, "derived.sql"))
    monkeypatch.setattr(database, "VERSION", database.VERSION + 1)
    assert [stored.summary.calls for stored in store.traces()] == [1]
    assert is_whole(store, earlier)
    assert query(store.path, "FROM inview_store") == [(database.VERSION,)]


@pytest.mark.cluster
def test_a_store_whose_making_was_cut_short_is_made_again(store, tmp_path):
    folder = folder_of_logs(tmp_path / "logs", 1)
    assert dies(2, "ingest", folder)
    assert not store.path.exists()
    assert [receipt.outcome for receipt in ingest_path(store, folder)] == ["added"]


@pytest.mark.cluster
def test_an_erasure_that_dies_leaves_the_store_whole(store, earlier):
    assert dies(15, "remove", "--erase")
    assert is_whole(store, earlier)
    store.remove(erase=True)
    assert not list(store.path.parent.glob(".*draft*"))


@pytest.mark.cluster
def test_a_killed_load_leaves_no_lock_and_no_worker(store, earlier, tmp_path):
    command = [sys.executable, "-c", STALLING, "ingest", "--jobs", "2", folder_of_logs(tmp_path / "logs", 2)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "stalled\n"
        children = psutil.Process(process.pid).children()
        process.kill()
    assert children
    assert database.write_ahead_log(store.path).exists()
    eventually(lambda: all(map(has_ended, children)))
    assert is_whole(store, earlier)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.cluster
def test_a_full_disk_is_an_error_and_loses_nothing(store, earlier, tmp_path):
    import resource

    folder, room = folder_of_logs(tmp_path / "logs", 3, padding=50_000), 100_000
    full = subprocess.run(
        [*INVIEW, "ingest", "--jobs", "1", folder],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (full.returncode, full.stderr.count("\n"), "too large" in full.stderr) == (2, 1, True)
    assert is_whole(store, earlier)
    list(ingest_path(store, folder))
    assert len(store.traces()) == 4


@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_store_is_refused_untouched(store, earlier, damage):
    data = store.path.read_bytes()
    data = data[:20_000] if damage == "cut short" else data[:12_300] + bytes(len(data) - 12_300)
    store.path.write_bytes(data)
    with pytest.raises(StoreError):
        add_trace(store, earlier)
    assert store.path.read_bytes() == data


def test_a_backup_is_a_whole_store_and_overwrites_nothing(store, earlier, tmp_path, inview):
    add_tags(store.path, [earlier.id], ["kept"])
    assert inview("backup", tmp_path / "it's a copy").status == 0
    assert content(tmp_path / "it's a copy") == content(store.path)
    assert is_whole(Store(tmp_path / "it's a copy"), earlier)
    refused = inview("backup", store.path)
    assert (refused.status, "already exists" in refused.err) == (2, True)


def test_erasing_takes_the_text_out_of_the_file(store, earlier, tmp_path, inview):
    (trace,) = load(write(tmp_path / "log", chat_log([user("The word is QUETZALCOATLUS."), assistant("ok")])))
    add_trace(store, trace)
    keep_note(store.path, trace.id, Note("step", "Step 1", None, "It said QUETZALCOATLUS."))
    assert b"QUETZALCOATLUS" in store.path.read_bytes()
    assert inview("remove", trace.id, "--erase").status == 0
    assert not any(b"QUETZALCOATLUS" in path.read_bytes() for path in tmp_path.glob("store.duckdb*"))
    assert "QUETZALCOATLUS" not in repr(content(store.path))
    assert is_whole(store, earlier)


def test_the_notes_of_a_trace_that_was_removed_earlier_can_be_erased(store, earlier, inview):
    assert [inview("remove", earlier.id, *erase).status for erase in ([], ["--erase"])] == [0, 0]
    assert NOTE.text.encode() not in store.path.read_bytes()


@pytest.mark.parametrize("name", ["original.duckdb", "the.original", "main.db", "temp.duckdb", "with space"])
def test_a_store_of_any_name_can_be_erased(name, store, earlier, inview):
    assert (inview("backup", name).status, inview("remove", "--erase", "--store", name).status) == (0, 0)
    assert is_whole(Store(Path(name)), earlier)


@pytest.mark.parametrize("name", ["/", "loop", "x" * 300, "\udcff"], ids=range(4))
def test_a_path_that_no_store_can_have_is_refused(name, inview):
    Path("loop").symlink_to("loop")
    refused = inview("ingest", folder_of_logs(Path("logs"), 1), "--store", name)
    assert (refused.status, refused.err.count("\n")) == (2, 1)
