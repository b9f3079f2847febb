"""How many times the processor time and memory ten times the calls cost, for each shape of run. The aim is 13.

    python tests/benchmarks/growth.py [--calls 200] [--command analyze] [SHAPE]...

Each command runs in a fork of a process that has already run it once, which leaves start-up out. Needs Linux or macOS.
"""

import argparse
import gc
import os
import resource
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing import get_context
from pathlib import Path

from shapes import SHAPES

from inview.viewer.cli.app import app

# Below this, the memory of a small run is lost in what the allocator had to spare.
LEAST_MEGABYTES = 5


def in_fork(work, *arguments):
    with get_context("fork").Pool(1) as pool:
        return pool.apply(work, arguments)


def run(command, log):
    options = ["--json"] if command == "analyze" else ["--jobs", "1", "--store", f"{log}.duckdb"]
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        if status := app([command, str(log), *options], standalone_mode=False):
            raise RuntimeError(f"{command} {log} ended with {status}")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def cost(command, log):
    seconds, megabytes = time.process_time(), peak_megabytes()
    run(command, log)
    return time.process_time() - seconds, peak_megabytes() - megabytes


def measure(name, command, calls, folder):
    logs = [in_fork(SHAPES[name], folder / f"{name}-{size}.jsonl", size) for size in (8, calls, 10 * calls)]
    run("analyze", logs[0])
    idle, small, large = (in_fork(cost, command, log) for log in logs)
    seconds = [one[0] - idle[0] for one in (small, large)]
    megabytes = [max(one[1] - idle[1], LEAST_MEGABYTES) for one in (small, large)]
    return (
        f"{name:32} {command}: time {seconds[1] / seconds[0]:5.1f} times ({seconds[1]:.1f} s), "
        f"memory {megabytes[1] / megabytes[0]:4.1f} times ({megabytes[1]:.0f} MB)"
    )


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
