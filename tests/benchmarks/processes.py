"""Times whole processes. Needs Linux or macOS."""

import gzip
import os
import statistics
import subprocess
import sys
import time
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple

RUNS = 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the process itself, or of its largest child."""
    processor_seconds: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def once(*command, **options):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - start, megabytes, usage.ru_utime + usage.ru_stime)


def median(*command, runs=RUNS, **options):
    return Cost(*map(statistics.median, zip(*(once(*command, **options) for _ in range(runs)), strict=True)))


def with_vocabularies(folder):
    """An environment in which tiktoken finds the package's vocabularies in the folder, and fetches nothing."""
    for packed in (Path(__file__).parents[2] / "models/context/tokens/vocabularies").glob("*.tiktoken.gz"):
        # tiktoken's cache names a table by the hash of the address that it would fetch.
        address = f"https://openaipublic.blob.core.windows.net/encodings/{packed.stem}"
        (folder / sha1(address.encode()).hexdigest()).write_bytes(gzip.decompress(packed.read_bytes()))
    return os.environ | {"TIKTOKEN_CACHE_DIR": str(folder)}


def make(maker, path, *arguments):
    """Runs a function of made_up.py in a process of its own: a child starts with its parent's peak memory."""
    code = f"import pathlib, made_up; made_up.{maker}(pathlib.Path({str(path)!r}), *{arguments!r})"
    once(sys.executable, "-c", code, cwd=Path(__file__).parent)
    return path
