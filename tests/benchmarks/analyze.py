"""Times `inview analyze` on a log as a whole process, and says how much of that is the audit.

    python tests/benchmarks/analyze.py LOG

It takes one log, because a child starts with its parent's peak memory.
"""

import sys
import time
from pathlib import Path

from inview.ingest import load
from inview.models.results.analysis import Analysis

sys.path.append(str(Path(__file__).parents[1] / "support"))

from processes import median
from serving import INVIEW


def audit_seconds(path):
    """The deliveries, the ledger, the claims, the contracts and every finding, from cold."""
    seconds = 0
    for analysis in map(Analysis, load(path)):
        for stage in ("deliveries", "budgets", "pruning", "references", "judgements", "recoveries", "findings"):
            start = time.perf_counter()
            getattr(analysis, stage)
            seconds += (time.perf_counter() - start) * (stage not in ("budgets", "pruning"))
    return seconds


if __name__ == "__main__":
    log = Path(sys.argv[1])
    whole, audit = median(*INVIEW, "analyze", "--json", log, runs=5), audit_seconds(log)
    print(f"{log.name}: analyze {whole}; the audit takes {audit:.2f} s ({audit / whole.seconds:.0%})")
