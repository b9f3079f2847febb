"""Real logs, where a copy of them lies beside the checkout."""

import json
from collections import Counter
from pathlib import Path

import pytest

from inview.ingest import load

CASES = Path(__file__).parents[2] / "shared/cases"
FOLDERS = ("claude-code/", "codex/", "api-log/")


@pytest.mark.skipif(not CASES.is_dir(), reason="the real logs are not at ../shared/cases")
def test_every_call_in_the_real_logs_is_found_once_with_no_warning():
    expected = {
        name: want for name, want in json.loads((CASES / "calls.json").read_text()).items() if name.startswith(FOLDERS)
    }
    assert expected
    for name, want in expected.items():
        traces = load(CASES / "corpus" / name)
        totals = Counter(filter(None, (call.usage.input_tokens for trace in traces for call in trace.invocations)))
        assert totals - Counter(want.get("optional", [])) == Counter(want["input_tokens"]), name
        assert not any(trace.warnings for trace in traces), name
