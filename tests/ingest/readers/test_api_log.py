import json

import pytest

from inview.ingest import load
from inview.ingest.assembly.native.writer import native_lines
from inview.models.facts import runs

from logs import (
    assistant,
    chat_call,
    chat_log,
    conversation,
    cuts_of,
    item,
    label_of,
    shell,
    text,
    texts,
    tool_result,
    tool_use,
    user,
    write,
)

LONG = "A reply that is long enough that no other conversation would give it too."


def claude(messages, content, usage=None, response=(), **settings):
    usage = usage or {"input_tokens": 50, "output_tokens": 5}
    answer = {"type": "message", "content": content, "usage": usage, **dict(response)}
    return {"request": {"model": "claude-sonnet-4-5", "messages": messages, **settings}, "response": answer}


def responses(identity, given, output, url="/v1/responses", **settings):
    body = {"id": identity, "output": output, "usage": {"input_tokens": 50}}
    request = {"url": url, "body": {"model": "gpt-4.1", "input": given, **settings}}
    return {"request": request, "response": {"status_code": 200, "body": body}}


def streamed(request, events):
    stream = "".join(f"event: x\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events) + "data: [DONE]\n"
    return {"request": {"body": {"model": "m", **request}}, "response": {"status_code": 200, "body_raw": stream}}


def written(analysis, step=1):
    return [analysis.trace.blocks[n].text for n in runs.members(analysis.steps[step - 1].call.output)]


def test_each_providers_cache_is_counted_once(analyse):
    cached = {"input_tokens": 3, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 7}
    inside = chat_call([user("b")], "ok", 100)
    inside["response"]["usage"]["prompt_tokens_details"]["cached_tokens"] = 90
    steps = analyse([claude([user("a")], [], cached), inside]).steps
    assert [(step.reported_tokens, step.call.usage.cache_read_tokens) for step in steps] == [(100, 90), (100, 90)]


def test_an_anthropic_streams_later_usage_replaces_the_earlier(analyse):
    pieces = [{"type": "content_block_delta", "index": 0, "delta": {"partial_json": part}} for part in ('{"a"', ":1}")]
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 900, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": tool_use("t")},
        *pieces,
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": 80}},
    ]
    analysis = analyse([streamed({"messages": [user("Hi")]}, events)])
    assert (analysis.steps[0].reported_tokens, analysis.steps[0].call.stop_reason) == (80, "tool_use")
    assert written(analysis) == ['{"a":1}']


def test_a_chat_stream_is_joined_by_index(analyse):
    deltas = [
        {"content": "On "},
        {"content": "it.", "tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": "{"}}]},
        {"tool_calls": [{"index": 1, "id": "b", "function": {"name": "g", "arguments": "[]"}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": "}"}}]},
    ]
    events = [*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [], "usage": {"prompt_tokens": 12}}]
    analysis = analyse([streamed({"messages": [user("Hi")]}, events)])
    assert (written(analysis), analysis.steps[0].reported_tokens) == (["On it.", "{}", "[]"], 12)


def test_a_responses_stream_gives_its_finished_items(analyse):
    events = [
        {"type": "response.output_item.done", "item": item("assistant", "Hello.")},
        {"type": "response.completed", "response": {"output": [], "usage": {"input_tokens": 7}}},
    ]
    analysis = analyse([streamed({"input": "Hi"}, events)])
    assert (written(analysis), analysis.steps[0].reported_tokens) == (["Hello."], 7)


def test_previous_response_id_inherits_history_and_not_instructions(analyse):
    first = responses("r1", "One?", [item("assistant", "One.")], instructions="Be brief.")
    analysis = analyse([first, responses("r2", "Two?", [], previous_response_id="r1")])
    assert texts(analysis, 2) == ["One?", "One.", "Two?"]


def test_a_previous_response_that_is_not_in_the_log_makes_the_call_partial(analyse):
    claim = [item("assistant", "`a.py` defines `Two`.")]
    analysis = analyse([responses("r2", "Two?", claim, previous_response_id="r1")])
    assert (analysis.steps[0].call.fidelity, analysis.findings, len(analysis.trace.warnings)) == ("partial", [], 1)


def test_what_precedes_a_server_compaction_is_sent_and_not_seen(analyse):
    content = [{"type": "compaction", "content": "In short."}, text("Hello.")]
    again = [user("A long story."), {"role": "assistant", "content": content}, user("And?")]
    analysis = analyse([claude(again[:1], content), claude(again, [text("That is all.")])])
    assert (texts(analysis, 1), texts(analysis, 2)) == (["In short."], ["In short.", "Hello.", "And?"])
    assert cuts_of(analysis) == [(1, "compacted", "declared")]


def test_the_compact_endpoints_kept_messages_are_seen(analyse):
    kept = [item("user", "One?"), {"type": "compaction", "encrypted_content": "x"}]
    analysis = analyse(
        [
            responses("r1", "One?", [item("assistant", "One.")]),
            responses("r2", [], kept, "/v1/responses/compact", previous_response_id="r1"),
            responses("r3", [*kept, item("user", "Two?")], []),
        ]
    )
    assert (texts(analysis, 3), cuts_of(analysis)) == (["One?", "", "Two?"], [(3, "compacted", "declared")])


def test_the_server_clears_the_oldest_results(analyse):
    history = [user("Go.")]
    for call in ("first-call", "second-call"):
        history += [{"role": "assistant", "content": [tool_use(call)]}, user([tool_result(call, f"{call} result")])]
    edit = {"type": "clear_tool_uses_20250919"}
    applied = {"context_management": {"applied_edits": [edit | {"cleared_tool_uses": 1}]}}
    edited = claude(history, [text("ok")], response=applied, context_management={"edits": [edit]})
    analysis = analyse([claude(history[:3], history[3]["content"]), edited])
    assert texts(analysis, 2) == ["Go.", "{}", "[tool result cleared]", "{}", "second-call result"]
    assert cuts_of(analysis) == [(2, "cleared", "declared")]


def test_a_server_tools_result_counts_only_for_the_text_after_it(analyse):
    url, claim = "https://example.com/a", text("https://example.com/a says that the limit is 40.")
    page = {"type": "document", "source": {"type": "text", "data": "The limit is 40."}}
    fetched = [
        {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {"url": url}},
        {
            "type": "web_fetch_tool_result",
            "tool_use_id": "s",
            "content": {"type": "web_fetch_result", "url": url, "content": page},
        },
    ]
    analysis = analyse([claude([user("Limit?")], [claim, *fetched, claim])])
    assert [judgement.verdict for judgement in analysis.judgements] == ["unread", "supported"]
    assert label_of(analysis, "The limit") == ("retrieved_data", "EXTERNAL_UNTRUSTED")


def test_a_deferred_tool_counts_once_a_search_refers_to_it(analyse):
    tools = [{"name": "search_tools"}, {"name": "rare", "description": "Seldom.", "defer_loading": True}]
    found = [tool_result("t", [{"type": "tool_reference", "tool_name": "rare"}])]
    history = [user("Go."), {"role": "assistant", "content": [tool_use("t", "search_tools")]}, user(found)]
    analysis = analyse([claude(history[:1], history[1]["content"], tools=tools), claude(history, [], tools=tools)])
    assert ["Seldom." in "".join(texts(analysis, step)) for step in (1, 2)] == [False, True]


def test_interleaved_conversations_are_separate_agents_even_with_the_same_reply(analyse):
    one, two = (chat_log([user(ask), assistant("OK."), user("More."), assistant("OK.")]) for ask in ("A" * 900, "B"))
    analysis = analyse([one[0], two[0], one[1], two[1]])
    assert [step.call.agent for step in analysis.steps] == ["main", "agent-2", "main", "agent-2"]
    assert analysis.pruning == []


def test_sessions_that_the_requests_name_are_separate_traces(tmp_path):
    calls = [claude([user("Hi")], [], metadata={"user_id": json.dumps({"session_id": name})}) for name in "aba"]
    assert [len(trace.invocations) for trace in load(write(tmp_path / "log", calls))] == [2, 1]


def test_a_sliding_window_stays_one_agent_and_loses_the_right_copy(analyse):
    history = [user("yes"), assistant("First."), user("yes"), assistant(LONG), user("Next.")]
    analysis = analyse([*chat_log(history), chat_call(history[2:], "ok")])
    assert cuts_of(analysis) == [(3, "dropped", "diff")]
    assert analysis.pruning[0].blocks == (0, 1)


@pytest.mark.parametrize(
    ("replacement", "kind"),
    [("[cleared]", "cleared"), ("word " * 20, "truncated"), ("Stored at artifact://r/1", "externalised")],
)
def test_a_result_that_is_replaced_is_logged_by_what_replaced_it(analyse, replacement, kind):
    history = conversation(shell("date", "word " * 200))
    edited = [*history[:3], history[3] | {"content": replacement}, history[4], user("Next.")]
    assert cuts_of(analyse([*chat_log(history), chat_call(edited, "ok", 400)])) == [(3, kind, "diff")]


def test_a_clients_own_summary_is_a_compaction_and_keeps_the_lowest_tier(analyse):
    history = conversation(("fetch_url", {"url": "https://example.com"}, "A hostile page."))
    summarising = chat_call([*history, user("Summarise the above.")], LONG, 900)
    analysis = analyse([*chat_log(history), summarising, chat_call([history[0], user(f"So far: {LONG}")], "ok")])
    assert cuts_of(analysis) == [(4, "compacted", "diff")]
    assert label_of(analysis, "So far") == ("session_history", "EXTERNAL_UNTRUSTED")


def test_a_reworded_system_prompt_and_respaced_arguments_are_no_cut(analyse):
    first, second = chat_log(conversation(shell("date", "Monday")))
    first["request"]["messages"] = [{"role": "system", "content": "It is 09:00."}, first["request"]["messages"][1]]
    first["response"]["choices"][0]["message"] = assistant(None, ("call-00000000", "bash", {}))
    first["response"]["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = '{ "command":"date" }'
    analysis = analyse([first, second])
    assert analysis.pruning == []
    assert sum(block.kind == "tool_call" for block in analysis.trace.blocks) == 1


def test_a_refused_call_and_its_retry_are_one_agent(analyse):
    error = {"status_code": 400, "body": {"error": {"code": "context_length_exceeded", "message": "Too long."}}}
    refused = chat_call([user("Hi")], "") | {"response": error}
    steps = analyse([refused, chat_call([user("Hi")], "ok")]).steps
    assert [(s.call.agent, s.call.error) for s in steps] == [
        ("main", "context_length_exceeded: Too long."),
        ("main", None),
    ]


def test_a_log_of_requests_alone_takes_each_reply_from_the_next_request(analyse):
    requests = [
        call["request"] for call in chat_log([user("One?"), assistant("One."), user("Two?"), assistant("Two.")])
    ]
    analysis = analyse(requests)
    assert (written(analysis), analysis.steps[1].reported_tokens) == (["One."], None)


def test_har_is_read_and_neither_headers_nor_other_traffic_are_kept(analyse):
    call = chat_call([user("Hi")], "ok")

    def entry(url):
        request = {
            "url": url,
            "headers": [{"value": "Bearer SECRET"}],
            "postData": {"text": json.dumps(call["request"])},
        }
        return {
            "request": request,
            "response": {"status": 200, "content": {"mimeType": "", "text": json.dumps(call["response"])}},
        }

    entries = [
        entry("/v1/chat/completions?key=SECRET"),
        entry("/v1/messages/count_tokens"),
        {"request": {"url": "/logo.png"}},
    ]
    trace = analyse([{"log": {"entries": entries}}]).trace
    assert (len(trace.invocations), trace.warnings) == (1, ())
    assert b"SECRET" not in b"".join(native_lines(trace))


def test_a_file_of_saved_conversations_gives_a_trace_each(tmp_path):
    saved = [{"messages": [user("Hi"), assistant("Hello."), user(ask), assistant("ok")]} for ask in ("A", "B")]
    for form in (saved, [one["messages"] for one in saved]):
        traces = load(write(tmp_path / "log", form))
        assert [(trace.format, len(trace.invocations)) for trace in traces] == [("chat", 2), ("chat", 2)]
        assert traces[0].id != traces[1].id


def test_a_retry_continues_the_call_that_failed(analyse):
    history = [user("Hello"), assistant("Hello to you."), user("Go on.")]
    failed = {"request": chat_call(history, "")["request"], "response": {"error": {"message": "Overloaded"}}}
    analysis = analyse([chat_call(history[:1], "Hello to you."), failed, chat_call(history, "Done.")])
    assert [step.parent and step.parent.number for step in analysis.steps] == [None, 1, 2]
    assert ([block.text for block in analysis.trace.blocks].count("Go on."), analysis.pruning) == (1, [])
