import json

import pytest

from inview.ingest import load

from formats.langfuse import LOG, observation
from logs import analysed, assistant, label_of, texts, tool_use, user, write


def read(tmp_path, *observations):
    return analysed(write(tmp_path / "log", observations))


def test_a_download_is_read_from_its_top_level_list(tmp_path):
    rows = [row | {"input": json.dumps(row["input"])} for row in LOG]
    trace = {"id": "t1", "observations": [row | {"input": None} for row in LOG]}
    assert texts(read(tmp_path, {"trace": trace, "observations": rows[::-1]}), 2)[-1] == "buy milk"


def test_a_sessions_traces_join_and_do_not_share_an_id_apart(tmp_path):
    for number, row in enumerate(LOG):
        dumped = {"id": row["id"], "type": "GENERATION", "start_time": row["startTime"], "input": row["input"]}
        write(tmp_path / "out" / str(number), [{"id": f"t{number}", "session_id": "s", "observations": [dumped]}])
    assert len(analysed(tmp_path / "out").steps) == 2
    assert load(tmp_path / "out" / "0")[0].id != load(tmp_path / "out" / "1")[0].id


def test_langchains_schemas_and_named_roles(tmp_path):
    schema = {"role": "tool", "content": {"type": "function", "function": {"name": "read_file"}}}
    given = [*LOG[1]["input"][:-1], {"role": "read_file", "content": "buy milk"}, schema]
    analysis = read(tmp_path, observation(1, given, "ok"))
    assert (label_of(analysis, "buy milk")[0], label_of(analysis, '"function"')[0]) == ("files", "tool_definitions")


def test_an_embedding_is_not_a_call(tmp_path):
    assert len(read(tmp_path, LOG[0], observation(5, "milk", None, model="text-embedding-3-small")).steps) == 1


def test_a_response_gives_back_the_instructions(tmp_path):
    output = {"object": "response", "instructions": "Be exact.", "output": [assistant("Hi.")]}
    assert texts(read(tmp_path, observation(1, [user("Hello.")], output)), 1) == ["Be exact.", "Hello."]


@pytest.mark.parametrize(
    ("facts", "whole"),
    [
        ({"usageDetails": {"input": 10, "input_cache_read": 8, "output": 2, "total": 20}}, 18),
        ({"usageDetails": {"input": 10, "input_cache_read": 8, "output": 2, "total": 12}}, 10),
        ({"usageDetails": {"input": 10, "prompt_details.cache_read": 8}}, 10),
        ({"usageDetails": {"input": 3}, "metadata": {"attributes": {"ai.usage.promptTokens": "12"}}}, 12),
        ({"usageDetails": {"input": 3}, "metadata": {"attributes": {"gen_ai.system": "openai"}}}, None),
        ({"promptTokens": 11}, 11),
    ],
)
def test_usage_is_the_providers(facts, whole, tmp_path):
    assert read(tmp_path, LOG[0] | facts).steps[0].reported_tokens == whole


def test_a_wrappers_reprs_are_better_than_flat_text(tmp_path):
    given = {"messages": ["role='user' content='Say \"a=b\"\\nnow' name=None metrics=Metrics(content=0)"]}
    inner = LOG[0] | {"input": "user: Say it", "output": "None", "parentObservationId": "outer"}
    analysis = read(tmp_path, observation(1, given, assistant("a=b"), id="outer"), inner)
    assert [block.text for block in analysis.trace.blocks] == ['Say "a=b"\nnow', "a=b"]
    assert [step.call.fidelity for step in analysis.steps] == ["exact"]


def test_a_generation_for_each_content_block_is_one_call(tmp_path):
    said = ["I will look.", [tool_use("c1")], [tool_use("c2")], None, "Done."]
    rows = [
        observation(number, {"content": "role"}, assistant(content), name="claude.assistant.turn")
        if content
        else observation(number, {}, "ok", "TOOL")
        for number, content in enumerate(said)
    ]
    calls = read(tmp_path, *rows).trace.invocations
    assert [(call.fidelity, call.output) for call in calls] == [("usage_only", ((0, 3),)), ("usage_only", ((3, 4),))]
