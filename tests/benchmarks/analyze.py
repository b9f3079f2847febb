"""Times `inview analyze` as a whole process, and says how much of that is the audit.

    python tests/benchmarks/analyze.py [LOG...]

With no log it makes a session of 2,000 calls. Needs Linux or macOS.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inview.ingest import load
from inview.models.analysis import Analysis

sys.path.append(str(Path(__file__).parents[1] / "support"))

from logs import Session, write
from serving import INVIEW

RUNS = 5


def made_up_session(path, calls=2000):
    noise, session = random.Random(0), Session()
    words = ["".join(noise.choices("etaoinshrdlu", k=noise.randint(2, 9))) for _ in range(3000)]
    session.user("Review the project.")
    for number in range(calls // 2):
        text = "\n".join(f"{line}\t{' '.join(noise.choices(words, k=8))}" for line in range(1, 60))
        tokens = 20_000 + 900 * (number % 150)
        session.use("Read", {"file_path": f"/repo/src/m{number}.py"}, text, tokens=tokens)
        session.assistant(f"`src/m{noise.randint(0, number)}.py` defines `{noise.choice(words)}`.", tokens=tokens + 800)
        session.compact("A summary.") if number % 150 == 149 else session.user("Go on.")
    return write(path, session.records)


def whole_process(path):
    start = time.perf_counter()
    process = subprocess.Popen([*INVIEW, "analyze", "--json", path], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"analyze failed on {path}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def audit_seconds(path):
    """The deliveries, the ledger, the claims and the contracts, from cold."""
    seconds = 0
    for analysis in map(Analysis, load(path)):
        for stage in ("deliveries", "budgets", "pruning", "references", "judgements", "recoveries", "findings"):
            start = time.perf_counter()
            getattr(analysis, stage)
            seconds += (time.perf_counter() - start) * (stage not in ("budgets", "pruning"))
    return seconds


def main(paths):
    # A child starts with its parent's peak memory, so every process is timed before this one grows.
    timings = [zip(*(whole_process(path) for _ in range(RUNS)), strict=True) for path in paths]
    for path, (times, peaks) in zip(paths, timings, strict=True):
        median, audit = statistics.median(times), audit_seconds(path)
        print(
            f"{Path(path).name}, {Path(path).stat().st_size / 1e6:.1f} MB: median {median:.2f} s of {RUNS} runs, "
            f"peak {max(peaks):.0f} MB; the audit takes {audit:.2f} s ({audit / median:.0%})"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:] or [made_up_session(Path(folder, "made-up.jsonl"))])
