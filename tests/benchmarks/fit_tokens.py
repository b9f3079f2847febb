"""Fits the factors in models/tokens/profiles.py to real logs, and reports the error of those now in the table.

    python tests/benchmarks/fit_tokens.py LOG_OR_FOLDER...

A session log lacks the system prompt, so it is fitted on growth: what a call's input gained on its parent's, against
the rise in the provider's total. A recorded request is also fitted whole. The loss is the relative error, in absolute
value, and the held-out figure fits each trace's factors on the other traces.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from inview.ingest import load
from inview.models.facts import runs
from inview.models.results.analysis import Analysis

# The factors to fit, each with a nudge that is large enough to outweigh rounding.
NUDGES = {"prose": 0.1, "schema": 0.1, "output": 0.1, "arguments": 0.1, "arrow_prefix": 0.5, "tab_prefix": 0.5}
NUDGES |= {"call": 5, "result": 5, "turn": 5, "wrapper": 5}
LEAST = {"growth": 200, "whole": 500}


def cases(analysis):
    for step in analysis.steps:
        parent, total = step.parent, step.reported_tokens
        if not total or any(analysis.trace.blocks[n].kind == "tool_result" for n in runs.members(step.call.output)):
            continue
        if step.call.fidelity == "exact" and not step.call.unrecorded and total >= LEAST["whole"]:
            yield step, "whole", total, step.call.input, ()
        elif parent and parent.reported_tokens and total - parent.reported_tokens >= LEAST["growth"]:
            yield step, "growth", total - parent.reported_tokens, step.entered, step.left


def estimate(analysis, added, removed, profile):
    sizes = [sum(analysis.estimator.size(n, profile) or 0 for n in runs.members(held)) for held in (added, removed)]
    return sizes[0] - sizes[1]


def solve(slopes, errors):
    """Least absolute error by reweighting, in nudges. The ridge keeps a factor that no case bears on where it is."""
    change = np.zeros(slopes.shape[1])
    for _ in range(50):
        weights = 1 / np.maximum(np.abs(errors - slopes @ change), 0.003)
        change = np.linalg.solve(slopes.T * weights @ slopes + 0.05 * np.eye(len(change)), slopes.T * weights @ errors)
    return change


def main(paths):
    rows = defaultdict(list)
    for trace in (trace for path in paths for trace in load(path)):
        analysis = Analysis(trace)
        for step, kind, truth, added, removed in cases(analysis):
            profile = step.profile
            nudged = [replace(profile, **{name: getattr(profile, name) + by}) for name, by in NUDGES.items()]
            now, *others = (estimate(analysis, added, removed, one) for one in [profile, *nudged])
            rows[profile].append((trace.id, kind, (truth - now) / truth, [(other - now) / truth for other in others]))
    for profile, found in rows.items():
        traces, kinds, errors, slopes = map(np.array, zip(*found, strict=True))
        held_out = errors.copy()
        for trace in set(traces):
            own = traces == trace
            held_out[own] -= slopes[own] @ solve(slopes[~own], errors[~own])
        print(f"{profile.name}: {len(set(traces))} traces")
        for kind in sorted(set(kinds)):
            now, fresh = np.abs(errors[kinds == kind]), np.abs(held_out[kinds == kind])
            print(
                f"  {kind}: {len(now)} calls, median error {np.median(now):.1%}, 90th percentile "
                f"{np.quantile(now, 0.9):.1%}; refitted and held out {np.median(fresh):.1%}"
            )
        changes = zip(NUDGES.items(), solve(slopes, errors), strict=True)
        print("  fit:", ", ".join(f"{name}={getattr(profile, name) + by * n:.2f}" for (name, by), n in changes))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
