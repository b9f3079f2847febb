"""What a provider adds to a request, or keeps from the model, before the model reads it."""

import json

import pytest
from exchanges import anthropic, openai

from formats.spans import request, semconv, span
from logs import assistant, text, texts, tool_result, tool_use, user


def thought(words):
    return {"type": "thinking", "thinking": words, "signature": "s"}


def reasoning(words):
    return {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": words}]}


def as_spans(log):
    """The same exchanges as an instrumentation records them."""
    spans = []
    for number, entry in enumerate(log, 1):
        bodies = {"input.value": json.dumps(entry["request"]), "output.value": json.dumps(entry["response"])}
        spans.append(span(number, {"openinference.span.kind": "LLM"} | bodies))
    return [request(*spans)]


@pytest.fixture(params=[list, as_spans], ids=["requests", "spans"])
def read(request, analyse):
    return lambda *log: analyse(request.param(log))


def following(number):
    return {"type": "continue", "previous_message_id": f"msg_{number}"}


def tools_of(analysis):
    return [block.tool for block in analysis.trace.blocks if block.kind == "tool_definition"]


def test_a_thread_holds_the_earlier_turns(read):
    analysis = read(
        anthropic(1, [user("One.")], [text("Two.")], thread={"type": "create"}),
        anthropic(2, [user("Three.")], [text("Four.")], thread=following(1)),
    )
    assert (texts(analysis, 2), len(analysis.trace.agents)) == (["One.", "Two.", "Three."], 1)


def test_a_thread_whose_start_is_missing_is_partial(read):
    assert read(anthropic(2, [user("Go on.")], [text("No.")], thread=following(1))).steps[0].call.fidelity == "partial"


def test_the_conventions_name_for_the_previous_response(analyse):
    first = semconv([user("One.")], assistant("Two.")) | {"gen_ai.response.id": "r1"}
    second = semconv([user("Three.")], assistant("Four.")) | {"gen_ai.request.previous_response.id": "r1"}
    assert texts(analyse([request(span(1, first), span(2, second))]), 2) == ["One.", "Two.", "Three."]


@pytest.mark.parametrize("later", [user("Next."), user([tool_result("t", "done")])])
@pytest.mark.parametrize(("clear_at", "stays"), [("next_user_message", False), ("never", True)])
def test_a_system_message_can_end_at_the_next_user_message(read, later, clear_at, stays):
    asked = [user("Start."), {"role": "system", "content": "Whisper.", "clear_at": clear_at}]
    analysis = read(
        anthropic(1, asked, [tool_use("t")]), anthropic(2, [*asked, assistant([tool_use("t")]), later], [text("Ok.")])
    )
    assert ["Whisper." in texts(analysis, step) for step in (1, 2)] == [True, stays]


def test_a_thread_clears_a_system_message_too(analyse):
    asked = [user("Start."), {"role": "system", "content": "Whisper.", "clear_at": "next_user_message"}]
    log = [anthropic(1, asked, [text("Ok.")]), anthropic(2, [user("Next.")], [], thread=following(1))]
    assert texts(analyse(log), 2) == ["Start.", "Ok.", "Next."]


@pytest.mark.parametrize(("kind", "kept"), [("thinking_dropped", ["a"]), ("thinking_mismatch_allowed", ["a", "b"])])
def test_only_the_thought_at_the_stated_path_is_dropped(read, kind, kept):
    messages = [user("Go."), assistant([thought("a"), text("x"), thought("b")]), user("More.")]
    changes = {"input_transformations": [{"type": kind, "path": "messages.1.content.2"}]}
    analysis = read(anthropic(1, messages, [text("Ok.")], changes, thinking={"type": "adaptive"}))
    assert [words for words in texts(analysis, 1) if words in ("a", "b")] == kept


def test_a_streams_last_list_of_dropped_thoughts_counts(analyse):
    entry = anthropic(1, [user("Go."), assistant([thought("a"), text("x")]), user("More.")], [])
    dropped = [{"type": "thinking_dropped", "path": "messages.1.content.0"}]
    entry["response"] = [
        {"type": "message_start", "message": {"input_transformations": []}},
        {"type": "message_delta", "input_transformations": dropped},
    ]
    assert texts(analyse([entry]), 1) == ["Go.", "x", "More."]


@pytest.mark.parametrize(
    ("model", "asked", "stated", "shown"),
    [
        ("gpt-5.2", None, None, False),
        ("gpt-5.6", None, None, True),
        ("gpt-5.2", "all_turns", None, True),
        ("gpt-5.6", "auto", "current_turn", False),
    ],
)
def test_reasoning_of_earlier_turns(read, model, asked, stated, shown):
    given = [user("One."), reasoning("old"), assistant("Two."), user("Three."), reasoning("new") | {"id": "rs_2"}]
    entry = openai(
        1, given, [assistant("Ok.")], {"reasoning": {"context": stated}}, model, reasoning={"context": asked}
    )
    held = texts(read(entry), 1)
    assert ("old" in held, "new" in held) == (shown, True)


def test_the_model_gets_a_programs_output_and_not_its_calls(read):
    caller = {"caller": {"type": "program", "caller_id": "p"}}
    given = [
        user("Count."),
        {"type": "program", "call_id": "p", "code": "count()"},
        {"type": "function_call", "call_id": "c", "name": "rows", "arguments": "{}"} | caller,
        {"type": "function_call_output", "call_id": "c", "output": "every row"} | caller,
        {"type": "program_output", "call_id": "p", "result": "7"},
    ]
    analysis = read(openai(1, given, [assistant("Seven.")]))
    assert (texts(analysis, 1), analysis.trace.warnings) == (["Count.", "count()", "7"], ())


def test_anthropics_code_execution_keeps_results_too(read):
    made = tool_use("t") | {"caller": {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}}
    messages = [user("Count."), assistant([made]), user([tool_result("t", "every row")])]
    assert texts(read(anthropic(1, messages, [text("Seven.")])), 1) == ["Count."]


def test_a_reference_to_an_earlier_item_is_that_item(analyse):
    given = [user("One."), {"type": "item_reference", "id": "m1"}, user("Three.")]
    analysis = analyse([openai(1, [user("One.")], [assistant("Two.") | {"id": "m1"}]), openai(2, given, [])])
    assert (texts(analysis, 2), len(analysis.trace.agents)) == (["One.", "Two.", "Three."], 1)


def test_a_triggered_compaction_keeps_the_messages_sent_with_its_item(analyse):
    item = {"type": "compaction", "encrypted_content": "x"}
    history = [user("One."), assistant("Two."), {"type": "compaction_trigger"}]
    analysis = analyse([openai(1, history, [item]), openai(2, [user("One."), item, user("Three.")], [])])
    assert (texts(analysis, 2), analysis.trace.warnings) == (["One.", "", "Three."], ())


def test_anthropics_summary_replaces_system_messages_before_it(analyse):
    summary = assistant([{"type": "compaction", "content": "So far."}])
    messages = [user("One."), {"role": "system", "content": "Whisper."}, assistant("Two."), summary, user("Three.")]
    assert texts(analyse([anthropic(1, messages, [])]), 1) == ["So far.", "Three."]


@pytest.mark.parametrize(("tokens", "fidelity"), [(12, "exact"), (9000, "partial")])
def test_a_conversation_that_began_before_the_log(analyse, tokens, fidelity):
    entry = openai(1, [user("Go on.")], [], {"usage": {"input_tokens": tokens}}, conversation="conv_1")
    assert analyse([entry]).steps[0].call.fidelity == fidelity


def test_tools_added_in_the_middle(analyse):
    changes = [
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "later"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "inline"}}},
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "later"}},
    ]
    tools = [{"name": "later", "defer_loading": True}, {"name": "never", "defer_loading": True}]
    messages = [user("Go."), {"role": "system", "content": changes}]
    analysis = analyse([anthropic(1, messages, [{"type": "fallback"}], tools=tools)])
    assert (tools_of(analysis), analysis.trace.warnings) == (["later", "inline"], ())


def test_the_servers_own_items_are_not_the_users(analyse):
    given = [
        user("Go."),
        {"type": "configuration_update", "tools": {"add": [{"definition": {"type": "function", "name": "new"}}]}},
        {"type": "current_time_reminder", "current_time": "noon"},
        {"type": "mcp_approval_response", "approval_request_id": "a", "approve": True},
    ]
    trace = analyse([openai(1, given, [])]).trace
    assert [block.kind for block in trace.blocks] == ["user_message", "tool_definition", "notice", "notice"]
    assert trace.warnings == ()


def test_each_tool_of_a_namespace_has_the_name_of_its_calls(analyse):
    def namespace(name, *tools):
        return {"type": "namespace", "name": name, "tools": [{"type": "function", "name": tool} for tool in tools]}

    made = {"type": "function_call", "call_id": "c", "namespace": "crm", "name": "find", "arguments": "{}"}
    analysis = analyse(
        [openai(1, [user("Go.")], [made], tools=[namespace("crm", "add", "find"), namespace("functions", "ls")])]
    )
    assert (tools_of(analysis), analysis.trace.blocks[-1].tool) == (["crm__add", "crm__find", "ls"], "crm__find")
    found = {"type": "tool_search_output", "call_id": "s", "tools": [namespace("crm", "add", "find")]}
    assert tools_of(analyse([openai(1, [user("Go."), found], [])])) == ["crm"]


SERVER = {"type": "mcp", "server_label": "crm", "authorization": "hunter2", "headers": {"X-Key": "hunter2"}}
SANDBOX = {"type": "shell", "environment": {"network_policy": {"domain_secrets": [{"value": "hunter2"}]}}}


@pytest.mark.parametrize(
    "item",
    [
        {"type": "additional_tools", "role": "developer", "tools": [SERVER, SANDBOX]},
        {"type": "tool_search_output", "call_id": "s", "tools": [SERVER]},
        {"type": "configuration_update", "tools": {"replace": [{"definition": SERVER}]}},
    ],
)
def test_no_credential_is_kept_wherever_a_tool_is_defined(read, item):
    fetch = {"type": "function", "name": "fetch", "parameters": {"properties": {"headers": {"type": "object"}}}}
    written = read(openai(1, [user("Go."), item], [], tools=[fetch, SANDBOX])).trace.model_dump_json()
    assert ("hunter2" in written, "crm" in written, "headers" in written) == (False, True, True)
