"""Measures what a user of the store waits for, each against other work in the same run.

    python tests/benchmarks/opening.py [stored | followed | first_sight | sync]...
    python tests/benchmarks/opening.py followed CLAUDE_CODE_LOG
    python tests/benchmarks/opening.py sync CLAUDE_PROJECTS CODEX_SESSIONS

`sync` compares `inview ingest` with `agentsview sync`, on made-up sessions or on two folders of your own. It takes
agentsview from PATH, or else installs it into an environment of its own, and then needs a package index.
"""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from inview.ingest.live.following import Follower
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.store.library import Store
from inview.models.results.account import account_of
from inview.models.results.analysis import Analysis
from inview.viewer.wording.masking import secrets_of

sys.path.append(str(Path(__file__).parents[1] / "support"))

from processes import RUNS, make, once
from serving import INVIEW, viewer

CALLS = 5000


def processor_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def stored(folder):
    """Up to the account that the first page gives, with the search for secrets. The saved results go first, cold."""
    store = Store(folder / "stored.duckdb")
    once(*INVIEW, "ingest", make("session", folder / "session.jsonl", CALLS), "--store", store.path)

    def first_page(analysis):
        secrets_of(analysis.trace)
        return account_of(analysis), analysis.bills

    saved = processor_seconds(lambda: first_page(store.analysis_of("session-0")))
    afresh = processor_seconds(lambda: first_page(Analysis(*store.open("session-0"))))
    print(f"{CALLS:,} stored calls open in {saved:.2f} s of processor time: {saved / afresh:.2f} of analysing them")


def followed(folder, own_log=None):
    log = folder / "session.jsonl"
    if own_log:
        shutil.copyfile(own_log, log)
    else:
        make("session", log, CALLS)
    whole = log.read_bytes()
    log.write_bytes(whole[: whole.rindex(b"\n", 0, whole.rindex(b'"assistant"')) + 1])
    follower = Follower(Store(folder / "followed.duckdb"), [log], None, print)
    follower.catch_up()
    log.write_bytes(whole)
    added = processor_seconds(follower.catch_up)
    afresh = processor_seconds(lambda: list(ingest_path(Store(folder / "afresh.duckdb"), log)))
    whose = "the log" if own_log else f"{CALLS:,}"
    print(f"One call added to {whose} takes {added:.2f} s of processor time: {added / afresh:.2f} of a fresh load")


def first_sight(folder):
    logs, store = make("sessions", folder / "logs", 500, 20), Store(folder / "sight.duckdb")
    start = time.perf_counter()
    with viewer(logs, "--store", store.path, stderr=subprocess.DEVNULL):
        first = time.perf_counter() - start
        while len(store.traces()) < 500:
            time.sleep(1)
        whole = time.perf_counter() - start
    print(f"500 sessions: the newest is served after {first:.1f} s, {first / whole:.2f} of the wait for all")


def sync(folder, claude_projects=None, codex_sessions=None):
    if not claude_projects:
        claude_projects = make("sessions", folder / "projects", 20, 250)
    paths = [path for path in (claude_projects, codex_sessions) if path]
    agentsview = shutil.which("agentsview")
    if not agentsview:
        venv.create(folder / "peer", with_pip=True)
        once(folder / "peer/bin/pip", "install", "--quiet", "--disable-pip-version-check", "agentsview==0.46.1")
        agentsview = folder / "peer/bin/agentsview"
    settings = {
        "PATH": os.environ["PATH"],
        "DO_NOT_TRACK": "1",
        "AGENTSVIEW_NO_DAEMON": "1",
        "CLAUDE_PROJECTS_DIR": claude_projects,
        "CODEX_SESSIONS_DIR": codex_sessions or tempfile.mkdtemp(dir=folder),
    }
    theirs, ours = [], []
    for _ in range(RUNS):
        home = tempfile.mkdtemp(dir=folder)
        theirs.append(once(agentsview, "sync", env=settings | {"HOME": home}, stderr=subprocess.DEVNULL))
        ours.append(once(*INVIEW, "ingest", *paths, "--store", Path(home, "store.duckdb")))
    our, their = sorted(ours)[RUNS // 2], sorted(theirs)[RUNS // 2]
    print(
        f"ingest {our}; agentsview sync {their}; {our.seconds / their.seconds:.1f} times as long, "
        f"and {our.processor_seconds / their.processor_seconds:.1f} times the processor time"
    )


if __name__ == "__main__":
    # As the command sets it.
    gc.set_threshold(200_000, 20, 20)
    benchmarks = {one.__name__: one for one in (stored, followed, first_sight, sync)}
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:2] in (["sync"], ["followed"]) and not benchmarks.keys() >= set(sys.argv[2:]):
            benchmarks[sys.argv[1]](Path(scratch), *sys.argv[2:])
        else:
            for name in sys.argv[1:] or benchmarks:
                benchmarks[name](Path(scratch))
