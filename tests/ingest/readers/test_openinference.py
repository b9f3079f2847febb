import json

import pytest

from formats.spans import NOTES, TRACE, openinference, request, span, turns
from logs import analysed, assistant, texts, user, write

GIVEN, REPLY = turns(NOTES)[1]
MESSAGES = [{"message.role": "user", "message.content": "Hello."}]
ROW = {
    "name": "llm",
    "span_kind": "LLM",
    "context.trace_id": TRACE,
    "context.span_id": "a1",
    "start_time": 1767600000000,
    "attributes.llm.input_messages": MESSAGES,
    "attributes.llm.token_count.prompt": 9.0,
    "attributes.input.value": None,
}
NESTED = {"input_messages": [{"message": user("Hello.")}], "token_count": {"prompt": 9}}
PHOENIX = {
    "dataframe rows": ROW,
    "dataframe columns": {name: {"a1": value} for name, value in ROW.items()},
    "API page": {
        "data": [{"context": {"trace_id": TRACE, "span_id": "a1"}, "span_kind": "LLM", "attributes": {"llm": NESTED}}]
    },
}


@pytest.mark.parametrize("form", PHOENIX)
def test_phoenix_exports(form, tmp_path):
    analysis = analysed(write(tmp_path / "log", [PHOENIX[form]]))
    assert (analysis.trace.format, analysis.trace.id) == ("openinference", TRACE)
    assert (texts(analysis, 1), analysis.steps[0].reported_tokens) == (["Hello."], 9)


def test_the_raw_request_makes_up_for_dropped_attributes(tmp_path):
    attributes = openinference(GIVEN[:2], REPLY) | {"input.value": json.dumps({"model": "m", "messages": GIVEN})}
    analysis = analysed(write(tmp_path / "log", [request(span(1, attributes, droppedAttributesCount=7))]))
    assert (texts(analysis, 1)[-1], analysis.steps[0].call.fidelity) == ("buy milk", "exact")


def test_only_llm_spans_are_calls_and_they_name_the_format(tmp_path):
    records = [request(span(1, {"http.method": "GET"}))]
    for number, kind in enumerate(["AGENT", "UNKNOWN", "RETRIEVER", "LLM"], 2):
        records.append(request(span(number, openinference(GIVEN, REPLY, number) | {"openinference.span.kind": kind})))
    analysis = analysed(write(tmp_path / "log", records))
    assert (analysis.trace.format, [step.reported_tokens for step in analysis.steps]) == ("openinference", [5])


@pytest.mark.parametrize("lead", ["", "My plan: "])
def test_a_plan_that_is_handed_to_another_prompt_is_not_pruning(lead, tmp_path):
    plan = assistant("First find the notes, then read them through, and last of all report what they say.")
    handed = [*GIVEN[:2], assistant(lead + plan["content"]), user("Go.")]
    calls = [openinference([user("Summarise a plan.")], plan), openinference(handed, REPLY)]
    analysis = analysed(write(tmp_path / "log", [request(span(n, call)) for n, call in enumerate(calls, 1)]))
    assert (len(analysis.trace.agents), analysis.pruning) == (2, [])
