import pytest

from formats.langsmith import LOG, run
from logs import analysed, texts, write


def serialised(name, content, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": {"content": content, **fields}}


def usage(tokens):
    return {"input_tokens": tokens, "output_tokens": 2, "input_token_details": {"cache_read": 8}}


CALLS = [{"id": "c1", "name": "read_file", "args": {"path": "a.md"}}]
GIVEN = [
    serialised("HumanMessage", "Look."),
    serialised("AIMessageChunk", "", tool_calls=CALLS, usage_metadata=usage(11)),
    serialised("ToolMessage", "No such file", tool_call_id="c1", status="error"),
]
OUTPUTS = {"generations": [[{"text": "", "message": serialised("AIMessage", "Gone.", usage_metadata=usage(40))}]]}
POST = run(1, {"messages": [GIVEN]}, None, end_time=None, extra={"metadata": {"ls_model_name": "gpt-4.1"}})
PATCH = {"id": "r1", "end_time": "2026-01-05T10:02:00", "inputs": {}, "outputs": OUTPUTS, "extra": {"metadata": {}}}
ROOT = run(0, {"messages": GIVEN}, OUTPUTS, "chain", prompt_tokens=40)


@pytest.mark.parametrize(
    "records",
    [
        [ROOT, POST, PATCH],
        [PATCH, POST, POST],
        [{"post": [ROOT, POST], "patch": [PATCH]}],
        [ROOT | {"child_runs": [POST | {"outputs": OUTPUTS}]}],
    ],
)
def test_a_run_is_one_call_with_its_own_usage(records, tmp_path):
    analysis = analysed(write(tmp_path / "log", records))
    (call,) = analysis.trace.invocations
    assert (call.id, call.model, call.usage.input_tokens, call.usage.cache_read_tokens) == ("r1", "gpt-4.1", 40, 8)
    assert texts(analysis, 1) == ["Look.", '{"path":"a.md"}', "No such file"]
    assert [block.failed for block in analysis.trace.blocks] == [False, False, True, False]


def test_hidden_inputs_name_their_setting(tmp_path):
    trace = analysed(write(tmp_path / "log", [LOG[0] | {"inputs": {}, "prompt_tokens": 30}])).trace
    assert [(call.fidelity, call.usage.input_tokens) for call in trace.invocations] == [("usage_only", 30)]
    assert "LANGSMITH_HIDE_INPUTS" in trace.warnings[0]


def test_an_error_loses_its_traceback(tmp_path):
    failed = POST | {"error": "RateLimitError('slow down')Traceback (most recent call last):\n  File x"}
    assert analysed(write(tmp_path / "log", [failed])).steps[0].call.error == "RateLimitError('slow down')"
