"""Times whole processes. Needs Linux or macOS."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

RUNS = 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the process itself, or of its largest child."""

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def once(*command, **options):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def median(*command, runs=RUNS, **options):
    return Cost(*map(statistics.median, zip(*(once(*command, **options) for _ in range(runs)), strict=True)))


def make(maker, path, *arguments):
    """Runs a function of made_up.py in a process of its own: a child starts with its parent's peak memory."""
    code = f"import pathlib, made_up; made_up.{maker}(pathlib.Path({str(path)!r}), *{arguments!r})"
    once(sys.executable, "-c", code, cwd=Path(__file__).parent)
    return path
