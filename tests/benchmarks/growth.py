"""How many times the processor time and memory ten times the calls cost, for each shape of run. The aim is 13.

    python tests/benchmarks/growth.py [--calls 200] [--command analyze] [SHAPE]...

Each command runs in a fork of a process that has already run it once, which leaves start-up out. Needs Linux or macOS.
Memory is the peak of Python's own allocations: in the resident size, a small run hides in the allocator's spare room.
"""

import argparse
import gc
import os
import tempfile
import time
import tracemalloc
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing import get_context
from pathlib import Path

from shapes import SHAPES

from inview.viewer.cli.app import app


def in_fork(work, *arguments):
    with get_context("fork").Pool(1) as pool:
        return pool.apply(work, arguments)


def run(command, log):
    options = ["--json"] if command == "analyze" else ["--jobs", "1", "--store", f"{log}.{os.getpid()}.duckdb"]
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        if status := app([command, str(log), *options], standalone_mode=False):
            raise RuntimeError(f"{command} {log} ended with {status}")


def seconds_of(command, log):
    start = time.process_time()
    run(command, log)
    return time.process_time() - start


def megabytes_of(command, log):
    tracemalloc.start()
    run(command, log)
    return tracemalloc.get_traced_memory()[1] / 1e6


def measure(name, command, calls, folder):
    logs = [in_fork(SHAPES[name], folder / f"{name}-{size}.jsonl", size) for size in (8, calls, 10 * calls)]
    run("analyze", logs[0])
    figures = []
    for cost, unit in ((seconds_of, "s"), (megabytes_of, "MB")):
        idle, small, large = (in_fork(cost, command, log) for log in logs)
        figures.append(f"{(large - idle) / (small - idle):5.1f} times ({large - idle:5.1f} {unit})")
    return f"{name:40} {command}: time {figures[0]}, memory {figures[1]}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--command", choices=("analyze", "ingest"))
    given = parser.parse_args()
    # As the command does. By default the collector walks the whole heap again and again.
    gc.set_threshold(200_000, 20, 20)
    for name in given.shapes or SHAPES:
        for command in [given.command] if given.command else ["analyze", "ingest"]:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["INVIEW_STORE"] = str(Path(scratch, "store.duckdb"))
                print(measure(name, command, given.calls, Path(scratch)), flush=True)
