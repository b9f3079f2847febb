"""Loading folders: on several cores, on a cluster, and again."""

import json
import subprocess
import sys
import zipfile
from contextlib import ExitStack

import pytest

from inview.ingest.loading import into_store, scan
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.loading.scan import Problem
from inview.ingest.loading.workers import workers
from inview.ingest.store.library import Store
from inview.models.facts.errors import InviewError
from inview.models.rules.policy import Policy

from logs import Session, assistant, user, write
from serving import INVIEW, reserved_port
from stores import content, folder_of_logs, query

DIES_WHILE_SENDING = """
from multiprocessing.connection import Connection

def send_half(self, message):
    import os
    os.write(self.fileno(), len(message).to_bytes(4) + message[:2])
    os._exit(1)

Connection.send_bytes = send_half
"""
# A Dask worker's preload: of all the workers, the first to be given a log is killed.
FIRST_TO_READ_DIES = """
import os, signal
from inview.ingest.loading.scan import FileGroup

def read(group, read=FileGroup.read):
    try:
        os.mkdir("died")
    except FileExistsError:
        return read(group)
    os.kill(os.getpid(), signal.SIGKILL)

FileGroup.read = read
"""


def outcomes(store, path, *arguments):
    return [getattr(result, "outcome", "problem") for result in ingest_path(store, path, *arguments)]


@pytest.fixture
def reads(monkeypatch):
    """The names of the groups of files that were read."""
    names, read = [], scan.FileGroup.read
    monkeypatch.setattr(scan.FileGroup, "read", lambda group: names.append(group.files[0].name) or read(group))
    return names


@pytest.mark.cluster
@pytest.mark.parametrize("method", ["spawn", "fork"] if sys.platform == "linux" else ["spawn"])
def test_workers_give_the_store_that_one_process_gives(tmp_path, monkeypatch, reads, method):
    monkeypatch.setattr("inview.ingest.loading.workers._start_method", lambda: method)
    folder = folder_of_logs(tmp_path / "logs", 40)
    (folder / "notes.txt").write_text("Not a trace.")
    with zipfile.ZipFile(folder / "more.zip", "w") as archive:
        for path in folder_of_logs(tmp_path / "more", 3, start=39).iterdir():
            archive.write(path, path.name)
    alone = list(ingest_path(Store(tmp_path / "alone"), folder))
    monkeypatch.setattr(into_store, "_WORTH_WORKERS", 0)
    reads.clear()
    with workers(2) as pool:
        assert list(ingest_path(Store(tmp_path / "together"), folder, None, pool)) == alone
    assert [result.outcome for result in alone[39:43]] == ["added", "unchanged", "added", "added"]
    assert isinstance(alone[-1], Problem)
    assert reads == []
    assert content(tmp_path / "together") == content(tmp_path / "alone")


@pytest.mark.cluster
@pytest.mark.parametrize("task", ["import os; os._exit(1)", DIES_WHILE_SENDING], ids=["working", "sending"])
def test_a_worker_that_dies_gives_an_error_and_no_hang(task):
    with workers(2) as pool, pytest.raises(InviewError, match="a worker stopped"):
        list(pool.map(exec, [task]))


@pytest.mark.cluster
def test_an_interrupted_load_does_not_wait_for_its_workers():
    with pytest.raises(KeyboardInterrupt), workers(2) as pool:
        for _ in pool.map(exec, ["pass", "import threading; threading.Event().wait()"]):
            raise KeyboardInterrupt


def test_only_what_changed_is_read_again(store, tmp_path, reads):
    folder = folder_of_logs(tmp_path / "logs", 3)
    first = list(ingest_path(store, folder))
    reads.clear()
    again = list(ingest_path(store, folder))
    assert ([(r.id, r.calls, r.outcome) for r in again], reads) == ([(r.id, r.calls, "unchanged") for r in first], [])
    store.remove(first[0].id)
    with (folder / "0001.jsonl").open("a") as log:
        log.write("\n")
    assert sorted(outcomes(store, folder)) == ["added", "unchanged", "unchanged"]
    assert reads == ["0000.jsonl", "0001.jsonl"]


def test_another_policy_reads_again_and_no_policy_keeps_the_stored_one(store, tmp_path):
    folder, mine = folder_of_logs(tmp_path / "logs", 1), Policy(rules=[{"kind": "user_message", "source": "plan"}])
    found = [outcomes(store, folder, policy) for policy in (None, mine, mine, None)]
    assert found == [["added"], ["reanalysed"], ["unchanged"], ["unchanged"]]


def test_a_subagents_new_file_makes_its_session_due(store, tmp_path):
    session, child = Session(), Session(agent="a1")
    for who in (session, child):
        who.user("Go.")
        who.assistant("ok")
    log = write(tmp_path / "logs/session-1.jsonl", session.records)
    assert outcomes(store, log) == ["added"]
    write(tmp_path / "logs/session-1/subagents/agent-a1.jsonl", child.records)
    assert [outcomes(store, log) for _ in "ab"] == [["replaced"], ["unchanged"]]


@pytest.mark.cluster
def test_a_cluster_that_loses_a_worker_gives_the_store_of_a_local_run(tmp_path):
    from distributed import Client

    folder = folder_of_logs(tmp_path / "logs", 60)
    (tmp_path / "dying.py").write_text(FIRST_TO_READ_DIES)
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with reserved_port() as port, ExitStack() as stack:
        address = f"tcp://127.0.0.1:{port}"

        def start(*command):
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        dask = (sys.executable, "-m", "dask")
        start(*dask, "scheduler", "--port", str(port), *quiet)
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        for _ in "ab":
            start(*dask, "worker", address, "--no-nanny", "--nthreads", "1", "--preload", "dying.py", *quiet)
        client.wait_for_workers(2, timeout=120)
        load = start(*INVIEW, "ingest", folder, "--scheduler", address, "--store", tmp_path / "cluster")
        assert load.wait(600) == 0
        assert len(client.nthreads()) == 1
    assert set(outcomes(Store(tmp_path / "local"), folder)) == {"added"}
    assert content(tmp_path / "cluster") == content(tmp_path / "local")


def test_runs_that_open_alike_and_then_differ_are_all_kept_and_a_shorter_copy_is_not(store, tmp_path):
    opening = [user("Task."), assistant("Looking."), user("Go on.")]
    endings = [
        [assistant("First.")],
        [assistant("Second."), user("More."), assistant("End.")],
        [assistant("Third.")],
        [],
    ]
    for number, ending in enumerate(endings):
        write(tmp_path / f"logs/{number}", opening + ending)
    assert outcomes(store, tmp_path / "logs") == ["added", "added", "added", "kept"]
    write(tmp_path / "logs/2", opening + endings[2] + endings[1][1:])
    assert sorted(outcomes(store, tmp_path / "logs")) == ["kept", "replaced", "unchanged", "unchanged"]
    assert sorted(len(store.open(stored.summary.id)[0].invocations) for stored in store.traces()) == [2, 3, 3]


def test_a_session_whose_companions_cannot_be_listed_still_loads(store, tmp_path):
    session = Session("s" * 300)
    session.user("Go.")
    session.assistant("ok")
    assert outcomes(store, write(tmp_path / "log", session.records))[0] == "added"


def test_traces_are_tagged_before_they_are_reported(store, tmp_path):
    next(ingest_path(store, folder_of_logs(tmp_path / "logs", 1), tags=["nightly"]))
    assert query(store.path, "SELECT tag FROM tags") == [("nightly",)]


def test_a_stored_log_that_an_earlier_path_replaces_is_not_reported_as_unchanged(store, tmp_path, inview):
    opening = [user("Task."), assistant("Looking.")]
    short = write(tmp_path / "short", opening)
    full = write(tmp_path / "full", [*opening, user("Go on."), assistant("Done.")])
    other = folder_of_logs(tmp_path / "logs", 1)
    assert outcomes(store, short) == ["added"]
    found = json.loads(inview("ingest", "--json", full, short, other, other).out)["traces"]
    assert [row["outcome"] for row in found] == ["replaced", "kept", "added", "unchanged"]


@pytest.mark.cluster
def test_a_load_does_not_import_pandas(tmp_path):
    command = [sys.executable, "-X", "importtime", "-c", "from inview.viewer.cli.app import main; main()"]
    load = subprocess.run([*command, "ingest", folder_of_logs(tmp_path / "logs", 1)], capture_output=True, text=True)
    assert (load.returncode, "pyarrow.lib" in load.stderr, "pandas.core" in load.stderr) == (0, True, False)
