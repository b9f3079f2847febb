"""Real logs, where a copy of them lies beside the checkout."""

import json
from collections import Counter
from pathlib import Path

import pytest

from inview.ingest import load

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
