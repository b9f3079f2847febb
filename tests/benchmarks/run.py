"""Measures the figures in docs/measurements.md, on made-up logs.

    python tests/benchmarks/run.py [BENCHMARK | LOG]...

A BENCHMARK is a function of this file, or another script here that needs no arguments. Logs of your own are given
together to analyze.py. `peer` installs context-profiler into an environment of its own, and so needs a package index.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "support"))

from processes import make, median, once, with_vocabularies  # noqa: E402
from serving import INVIEW, viewer  # noqa: E402

NOT_RUN_BY_NAME = ("analyze", "fit_tokens", "replay_search", "run", "small_model")


def start(folder):
    print(f"inview --help: {median(*INVIEW, '--help', runs=9)}")


def sessions(folder):
    _run_script(HERE / "analyze.py", make("sessions", folder / "logs", 10, 100))


def peer(folder):
    venv.create(folder / "peer", with_pip=True)
    once(folder / "peer/bin/pip", "install", "--quiet", "--disable-pip-version-check", "context-profiler==0.2.0")
    env = with_vocabularies(folder)
    for calls, megabytes in ((175, 48), (400, 260)):
        log = make("request_log", folder / "requests.jsonl", calls, megabytes)
        ours = median(*INVIEW, "analyze", "--json", log, runs=5)
        floor = median(sys.executable, HERE / "floor.py", log, runs=5, env=env)
        command = (folder / "peer/bin/context-profiler", "analyze", log, "--format", "openai", "-o", folder / "out")
        theirs = median(*command, env=env, stderr=subprocess.DEVNULL)
        print(
            f"{calls} calls, {log.stat().st_size / 1e6:.0f} MB: inview {ours}; floor {floor}; peer {theirs}; "
            f"{theirs.seconds / ours.seconds:.1f} times the peer's speed, {ours.seconds / floor.seconds:.2f} floors"
        )


def gigabyte(folder):
    log = make("request_log", folder / "requests.jsonl", 800, 1080)
    print(f"{log.stat().st_size / 1e6:,.0f} MB request log: analyze {once(*INVIEW, 'analyze', '--json', log)}")
    print(f"  ingest {once(*INVIEW, 'ingest', log)}")


def length(folder):
    for calls in (500, 5000, 50_000):
        log, store = make("session", folder / "session.jsonl", calls), folder / f"{calls}.duckdb"
        analysed, stored = once(*INVIEW, "analyze", "--json", log), once(*INVIEW, "ingest", log, "--store", store)
        print(f"{calls:,} calls: analyze {analysed}; ingest {stored}; store {store.stat().st_size / 1e6:.1f} MB")


def cores(folder):
    logs = make("sessions", folder / "logs", 200, 100)
    alone = once(*INVIEW, "ingest", logs, "--jobs", "1", "--store", folder / "alone")
    first, again = once(*INVIEW, "ingest", logs), median(*INVIEW, "ingest", logs)
    print(f"200 sessions of 100 calls: one process {alone}; all cores {first}; again, unchanged {again}")


def step(folder):
    with viewer(make("session", folder / "session.jsonl", 5000)) as url, _page() as page:
        opened = _seconds(page, lambda: page.goto(f"{url}/step?trace=session-0&step=2500"), "Step 2,?500 of")
        click = page.get_by_role("button", name="Next").click
        times = [_seconds(page, click, f"Step 2,?{number} of") for number in range(501, 512)]
    print(f"5,000 calls: opens in {opened:.1f} s; next step, median {statistics.median(times):.2f} s, ", end="")
    print(f"worst {max(times):.2f} s")


def fleet(folder):
    logs, store = make("sessions", folder / "logs", 10_000, 10), Path(os.environ["INVIEW_STORE"])
    first, again = once(*INVIEW, "ingest", logs), once(*INVIEW, "ingest", logs)
    print(f"10,000 sessions of 10 calls: {first}; again {again}; store {store.stat().st_size / 1e6:.0f} MB")
    with viewer() as url, _page() as page:
        for path, words in (("", "10,000 stored traces"), ("fleet", "10,000 traces")):
            times = [_seconds(page, lambda path=path: page.goto(f"{url}/{path}"), words) for _ in range(6)]
            print(f"  /{path}: first {times[0]:.2f} s, then median {statistics.median(times[1:]):.2f} s")


@contextmanager
def _page():
    from playwright.sync_api import sync_playwright

    from browsing import CHROMIUM

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_page()


def _seconds(page, act, pattern):
    """From the act until the page has the words and has finished drawing."""
    begun = time.perf_counter()
    act()
    done = """pattern => document.querySelector('[data-test-script-state=notRunning]')
        && !document.querySelector('[data-stale=true]') && new RegExp(pattern).test(document.body.textContent)"""
    page.wait_for_function(done, arg=pattern, polling=20, timeout=120_000)
    return time.perf_counter() - begun


def _scripts():
    """The other files here that are benchmarks by themselves."""
    scripts = (path for path in sorted(HERE.glob("*.py")) if "__main__" in path.read_text())
    return {path.stem: path for path in scripts if path.stem not in NOT_RUN_BY_NAME}


def _run_script(*command):
    if status := subprocess.call([sys.executable, *command]):
        sys.exit(status)


if __name__ == "__main__":
    functions = {one.__name__: one for one in (start, sessions, peer, gigabyte, length, cores, step, fleet)}
    scripts = _scripts()
    names = sys.argv[1:] or [*functions, *scripts]
    logs = [name for name in names if name not in functions | scripts]
    if missing := [log for log in logs if not Path(log).exists()]:
        sys.exit(f"{missing[0]} is neither a log nor one of: {', '.join(functions | scripts)}")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["INVIEW_STORE"] = str(Path(scratch, "store.duckdb"))
            if name in functions:
                functions[name](Path(scratch))
            elif name in scripts:
                _run_script(scripts[name])
    if logs:
        _run_script(HERE / "analyze.py", *logs)
