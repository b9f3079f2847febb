"""Real logs, where a copy of them lies beside the checkout."""

import json
from collections import Counter
from pathlib import Path

import pytest

from inview.ingest import load
from inview.models.results.analysis import Analysis

CASES = Path(__file__).parents[2] / "shared/cases"


@pytest.mark.skipif(not CASES.is_dir(), reason="the real logs are not at ../shared/cases")
def test_every_call_in_the_real_logs_is_found_once():
    expected = json.loads((CASES / "calls.json").read_text())
    assert expected
    for name, want in expected.items():
        traces = load(CASES / "corpus" / name)
        totals = Counter(filter(None, (call.usage.input_tokens for trace in traces for call in trace.invocations)))
        assert totals - Counter(want.get("optional", [])) == Counter(want["input_tokens"]), name
        assert sum(len(trace.invocations) for trace in traces) >= want.get("calls", 0), name
        assert not any(word in str(trace.warnings) for trace in traces for word in ("unknown", "malformed")), name


@pytest.mark.skipif(not CASES.is_dir(), reason="the real logs are not at ../shared/cases")
def test_no_call_in_the_real_logs_has_an_impossible_budget():
    for name in json.loads((CASES / "calls.json").read_text()):
        for analysis in map(Analysis, load(CASES / "corpus" / name)):
            for step, budget in zip(analysis.steps, analysis.budgets, strict=True):
                plan = analysis.shrinker.what_if(step, budget.input_tokens * 2 // 3, 0)
                assert 0 <= budget.used <= budget.input_tokens, (name, step.number)
                assert min(budget.fixed, plan.before) <= plan.protected <= plan.after <= plan.before, (
                    name,
                    step.number,
                )
                assert bool(plan.error) != (plan.after <= plan.room), (name, step.number)
                assert all(removal.rule != "never" for removal in plan.removals), (name, step.number)
