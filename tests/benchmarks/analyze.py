"""Measures `inview analyze` in processor time: against floor.py, and stage by stage.

python tests/benchmarks/analyze.py (LOG | FOLDER)...
"""

import gc
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from subprocess import DEVNULL

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "support"))

from processes import median, with_vocabularies  # noqa: E402
from serving import INVIEW  # noqa: E402

# In order: each stage has what the earlier ones worked out.
STAGES = {
    "deliveries": ("deliveries",),
    "steps and tokens": ("steps", "budgets", "pruning"),
    "origins": ("checked_origins",),
    "audit": ("references", "judgements", "recoveries"),
    "other findings": ("findings",),
    "prices and savings": ("bills", "savings"),
}


def seconds_by_stage(paths):
    # These come late, because a child starts with its parent's peak memory.
    from inview.ingest import load
    from inview.models.results.analysis import Analysis
    from inview.viewer.wording.masking import secrets_of

    gc.disable()
    seconds = Counter()

    def timed(stage, work, *arguments):
        start = time.process_time()
        result = work(*arguments)
        seconds[stage] += time.process_time() - start
        return result

    for path in paths:
        for trace in timed("reading", list, timed("reading", load, path)):
            timed("finding secrets", secrets_of, trace)
            analysis = Analysis(trace)
            for stage, parts in STAGES.items():
                for part in parts:
                    timed(stage, getattr, analysis, part)
    return seconds


if __name__ == "__main__":
    paths = sys.argv[1:]
    whole = median(*INVIEW, "analyze", "--json", *paths, stderr=DEVNULL)
    print(f"analyze: {whole}; {whole.processor_seconds:.2f} s of processor time")
    with tempfile.TemporaryDirectory() as scratch:
        env = with_vocabularies(Path(scratch))
        try:
            floor = median(sys.executable, HERE / "floor.py", *paths, env=env, stderr=DEVNULL)
        except SystemExit:
            print("  the floor cannot read these logs")
        else:
            print(
                f"  {whole.processor_seconds / floor.processor_seconds:.1f} floors of {floor.processor_seconds:.2f} s"
            )
    for stage, seconds in seconds_by_stage(paths).items():
        print(f"  {stage}: {seconds:.2f} s, {seconds / whole.processor_seconds:.0%}")
