"""Fits the factors in models/context/tokens/profiles.py to real logs, and reports the error of those now in the table.

    python tests/benchmarks/fit_tokens.py LOG_OR_FOLDER...

A session log lacks the system prompt, so it is fitted on growth: what a call's input gained on its parent's, against
the rise in the provider's total. A recorded request is also fitted whole. The loss is the relative error, in absolute
value. The held-out figure estimates each trace with factors fitted on the other traces alone, starting from the
defaults and not from the table. A family with one trace is therefore held out with the defaults.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from inview.ingest import load
from inview.models.context.tokens.profiles import OTHER
from inview.models.facts import runs
from inview.models.results.analysis import Analysis

# The factors to fit, each with a nudge: about as far as it is likely to be from its default.
TEXT = {"prose": 0.05, "schema": 0.05, "output": 0.05, "arguments": 0.05, "digit": 0.3, "line": 0.3}
FRAMING = {"call": 10, "result": 10, "turn": 10}
CLAUDE_FRAMING = {"call": 20, "argument": 10, "parallel": 20, "result": 20, "failure": 10, "turn": 20}
LEAST = {"growth": 200, "request": 500}
RIDGE = 0.02


def nudges(profile):
    """Claude's text is counted by its weights, so only what surrounds the text is left to fit."""
    return CLAUDE_FRAMING | {"schema": 0.05} if profile.weights else TEXT | FRAMING


def cases(analysis):
    for step in analysis.steps:
        parent, total = step.parent, step.reported_tokens
        if not total or any(analysis.trace.blocks[n].kind == "tool_result" for n in runs.members(step.call.output)):
            continue
        if step.call.fidelity == "exact" and not step.call.unrecorded and total >= LEAST["request"]:
            yield step, "request", total, step.call.input, ()
        elif parent and parent.reported_tokens and total - parent.reported_tokens >= LEAST["growth"]:
            yield step, "growth", total - parent.reported_tokens, step.entered, step.left


def error(case, factors):
    """The signed share by which the estimate falls short, with these factors in place of the table's."""
    analysis, step, _, truth, added, removed = case
    profile = replace(step.profile, **factors)
    gained, lost = (analysis.estimator.total(runs.members(held), profile) for held in (added, removed))
    return (truth - gained + lost) / truth


def solve(slopes, errors, traces):
    """Least absolute error by reweighting, in nudges. A trace weighs as the square root of its length."""
    lengths = Counter(traces)
    importance = np.array([lengths[trace] ** -0.5 for trace in traces])
    change = np.zeros(slopes.shape[1])
    for _ in range(50):
        weights = importance / np.maximum(np.abs(errors - slopes @ change), 0.003)
        change = np.linalg.solve(slopes.T * weights @ slopes + RIDGE * np.eye(len(change)), slopes.T * weights @ errors)
    return change


def report(family, found):
    """Prints a family's errors and fitted factors. Returns each case's kind and its held-out error."""
    steps = nudges(found[0][1].profile)
    traces, kinds = np.array([case[0].trace.id for case in found]), np.array([case[2] for case in found])
    defaults = {name: getattr(OTHER, name) for name in steps}
    now = np.array([error(case, {}) for case in found])
    # The estimate is nearly linear in each factor, so its slopes at the table's values serve for every fit.
    table = {name: getattr(found[0][1].profile, name) for name in steps}
    nudged = np.array([[error(case, {name: table[name] + by}) for name, by in steps.items()] for case in found])
    slopes = now[:, None] - nudged
    at_defaults = now - slopes @ [(defaults[name] - table[name]) / by for name, by in steps.items()]

    def fitted(rows):
        change = solve(slopes[rows], at_defaults[rows], traces[rows])
        return {name: defaults[name] + by * n for (name, by), n in zip(steps.items(), change, strict=True)}

    without = {trace: fitted(traces != trace) for trace in set(traces)}
    held_out = np.abs([error(case, without[trace]) for case, trace in zip(found, traces, strict=True)])
    print(family)
    for kind in sorted(set(kinds)):
        rows = kinds == kind
        by_trace = [np.median(held_out[rows & (traces == trace)]) for trace in set(traces[rows])]
        print(
            f"  {kind}: {rows.sum()} calls in {len(by_trace)} traces, median error {np.median(abs(now[rows])):.2%}; "
            f"held out {np.median(held_out[rows]):.2%}, 90th percentile {np.quantile(held_out[rows], 0.9):.1%}, "
            f"in the median trace {np.median(by_trace):.2%}"
        )
    print("  fit:", ", ".join(f"{name}={value:.2f}" for name, value in fitted(slice(None)).items()))
    return zip(kinds, held_out, strict=True)


def main(paths):
    by_family = defaultdict(list)
    for trace in (trace for path in paths for trace in load(path)):
        analysis = Analysis(trace)
        for case in cases(analysis):
            by_family[case[0].profile.name].append((analysis, *case))
    claude = defaultdict(list)
    for family, found in sorted(by_family.items()):
        for kind, held_out in report(family, found):
            if found[0][1].profile.provider == "anthropic":
                claude[kind].append(held_out)
    for kind, errors in sorted(claude.items()):
        print(f"All of Claude, {kind}: {len(errors)} calls, held out {np.median(errors):.2%}")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
