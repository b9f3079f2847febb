import json
from base64 import b64encode
from itertools import permutations

import pytest

from inview.ingest import load
from inview.ingest.assembly.telemetry.otlp import conversation_keys, traces_from
from inview.models.results.analysis import Analysis

from formats.spans import (
    DAWN,
    NOTES,
    TRACE,
    indexed,
    log_request,
    openinference,
    request,
    semconv,
    span,
    spans_of,
    turns,
)
from logs import analysed, assistant, conversation, cuts_of, label_of, lines, result, texts, user, write

FIRST, SECOND = turns(NOTES)
SEEN = ["Be exact.", "Have a look.", '{"path": "notes.md"}', "buy milk"]
OTHER = "7" * 32
AGENT, TOOL = {"gen_ai.operation.name": "invoke_agent"}, {"gen_ai.operation.name": "execute_tool"}
LONG = conversation(
    ("read_file", {"path": "a.py"}, lines(1, 300)),
    ("read_file", {"path": "b.py"}, lines(301, 600)),
    reply="I read b.py and it defines the parser.",
)
# The totals of LONG's three calls.
TOTALS = [20, 1250, 2480]


def read(*spans):
    (trace,) = traces_from([request(*spans)], "live")
    return Analysis(trace)


def facts(analysis, name):
    return [getattr(call, name) for call in analysis.trace.invocations]


def tokens(analysis):
    return [step.reported_tokens for step in analysis.steps]


def jaeger(number, attributes):
    tags = [{"key": key, "type": "string", "value": value} for key, value in attributes.items()]
    return {"traceID": TRACE, "spanID": f"{number:x}", "startTime": (DAWN + number) * 10**6, "tags": tags}


def zipkin(number, attributes, **more):
    times = {"timestamp": (DAWN + number) * 10**6, "duration": 900}
    tags = {key: str(value) for key, value in attributes.items() if value is not None}
    return {"traceId": TRACE, "id": f"{number:016x}", **times, "tags": tags, **more}


def console(number, attributes):
    context = {"trace_id": f"0x{TRACE}", "span_id": f"0x{number:016x}"}
    return {"name": "chat", "context": context, "start_time": f"2026-01-05T10:0{number}:00Z", "attributes": attributes}


def javascript(number, attributes):
    context = {"traceId": TRACE, "spanId": f"{number:016x}"}
    return {"spanContext": context, "startTime": [DAWN + number, 5], "attributes": attributes}


def in_base64(number, attributes):
    plain = span(number, attributes)
    return plain | {key: b64encode(bytes.fromhex(plain[key])).decode() for key in ("traceId", "spanId")}


CONTAINERS = {
    "base64 ids": (in_base64, lambda spans: [request(*spans)]),
    "an envelope": (span, lambda spans: [{"received": 1, "payload": request(one)} for one in spans]),
    "Tempo": (span, lambda spans: [{"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]}]),
    "Jaeger": (jaeger, lambda spans: [{"data": [{"traceID": TRACE, "spans": spans}]}]),
    "Zipkin's download": (zipkin, lambda spans: [spans]),
    "Zipkin's API": (zipkin, lambda spans: [[spans]]),
    "Python's console": (console, list),
    "JavaScript's dump": (javascript, lambda spans: [{"spans": spans}]),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_calls(container, tmp_path):
    make, hold = CONTAINERS[container]
    spans = [make(3, {"http.method": "GET"}), make(2, indexed(*SECOND, 50)), make(1, semconv(*FIRST, 20))]
    analysis = analysed(write(tmp_path / "log", hold(spans)))
    assert (analysis.trace.id, tokens(analysis), texts(analysis, 2)) == (TRACE, [20, 50], SEEN)
    assert (facts(analysis, "agent"), facts(analysis, "time")[0].year) == (["main", "main"], 2026)


def test_zipkin_gives_parents_errors_and_the_service(tmp_path):
    service = {"localEndpoint": {"serviceName": "shop"}}
    failed = zipkin(2, semconv(FIRST[0], None) | {"error": "overloaded"}, parentId=f"{1:016x}", **service)
    wrapper = zipkin(1, semconv(FIRST[0], None), duration=5 * 10**6, **service)
    (trace,) = load(write(tmp_path / "log", [[wrapper, failed]]))
    assert (trace.project, [call.error for call in trace.invocations]) == ("shop", ["overloaded"])


def test_a_bare_span_needs_no_id(tmp_path):
    assert texts(analysed(write(tmp_path / "log", [{"attributes": semconv(*SECOND)}])), 1) == SEEN


def test_requests_read_as_their_file_does(tmp_path):
    requests = [request(span(9, {"http.method": "GET"}, trace=OTHER)), *map(request, spans_of(openinference))]
    assert traces_from(requests, "log") == load(write(tmp_path / "log", requests))
    assert traces_from(requests[:1], "log") == []


def test_wrappers_twins_and_totals_are_not_calls_in_any_order():
    spans = [
        span(9, AGENT | {"gen_ai.usage.input_tokens": 70}, during=(0, 99), name="agent"),
        span(8, semconv(None, None, 20), 9, (9, 16), name="wrapper"),
        span(1, indexed(*FIRST), 8),
        span(7, openinference(*SECOND, 50), 9, (19, 26), name="ChatOpenAI"),
        span(2, indexed(*SECOND), 9),
    ]
    whole = read(*spans)
    assert (tokens(whole), whole.trace.warnings) == ([20, 50], ())
    assert all(traces_from([request(*order, order[0])], "live") == [whole.trace] for order in permutations(spans))


def test_ids_hold_whichever_span_is_late():
    session = {"session.id": "s1"}
    spans = [
        span(9, AGENT | session, during=(0, 99)),
        span(8, openinference(*FIRST) | session, 9, (9, 16), name="wrapper"),
        span(1, indexed(*FIRST) | session, 8),
        span(2, indexed(*SECOND) | session, trace=OTHER),
    ]
    whole = read(*spans).trace
    assert len(whole.invocations) == 2
    for late in spans:
        early = read(*(one for one in spans if one is not late)).trace
        assert early.id == whole.id
        assert early.step_numbers.keys() <= whole.step_numbers.keys()


def test_a_session_named_only_by_a_late_root_moves_nothing():
    calls, root = spans_of(semconv, parent=9), span(9, AGENT | {"session.id": "s1"}, during=(0, 99))
    assert read(*calls).trace.id == read(*calls, root).trace.id


def test_keys_join_what_must_be_read_together():
    def share(one, other):
        return bool(conversation_keys(request(one)) & conversation_keys(request(other)))

    first, session = span(1, semconv(*FIRST)), {"gen_ai.conversation.id": "c"}
    twin = span(5, openinference(*FIRST), during=(9, 16), trace=OTHER)
    assert conversation_keys(log_request(1, ("gen_ai.user.message", {}))) == {TRACE}
    assert share(span(1, semconv(*FIRST) | session), span(2, semconv(*SECOND) | session, trace=OTHER))
    assert not share(first, span(2, semconv(*SECOND), trace=OTHER))
    assert (share(first, twin), len(read(first, twin).steps)) == (True, 1)


def test_like_calls_side_by_side_are_each_counted():
    assert len(read(*(span(number, semconv(*FIRST, 20), during=(0, 5)) for number in (1, 2, 3))).steps) == 3


def test_a_failed_attempt_is_a_call_and_its_wrapper_is_not():
    analysis = read(
        span(9, semconv(*FIRST, 20), during=(0, 99), name="retrying"),
        span(1, semconv(FIRST[0], None), 9, status={"code": "STATUS_CODE_ERROR", "message": "overloaded"}),
        span(2, semconv(*FIRST), 9, status={"code": 1}),
    )
    assert (facts(analysis, "error"), tokens(analysis)) == (["overloaded", None], [None, 20])


def test_a_call_inside_a_tool_is_a_subagents():
    analysis = read(
        span(9, AGENT | {"gen_ai.agent.name": "lead"}, during=(0, 99)),
        span(1, semconv(*FIRST), 9, (10, 19)),
        span(8, TOOL, 1, (12, 18)),
        span(7, AGENT | {"gen_ai.agent.name": "scout"}, 8, (12, 18)),
        span(6, semconv([user("Find the notes.")], assistant("Found.")), 7, (13, 14)),
        span(2, semconv(*SECOND), 9),
    )
    assert [(agent.name, agent.parent) for agent in analysis.trace.agents] == [("lead", None), ("scout", "main")]
    assert label_of(analysis, "Find the notes.")[1] != "USER"


def test_results_are_known_by_their_part_and_paired_in_order():
    sent = semconv(*SECOND)
    messages = json.loads(sent["gen_ai.input.messages"])
    messages[-1] = {"role": "user", "parts": [{"type": "tool_call_response", "id": "other", "result": "buy milk"}]}
    instructions = json.dumps([{"type": "text", "content": "Be exact."}])
    changes = {"gen_ai.input.messages": json.dumps(messages), "gen_ai.system_instructions": instructions}
    analysis = read(span(1, sent | changes))
    assert (texts(analysis, 1), label_of(analysis, "buy milk")[0]) == (SEEN, "files")


def test_indexes_are_sorted_as_numbers():
    given = [user(f"m{number}") for number in range(12)]
    assert texts(read(span(1, indexed(given, assistant("ok")))), 1) == [message["content"] for message in given]


def test_vercel_counts_only_its_provider_calls():
    output = {"type": "content", "value": [{"type": "image-data", "data": "AAAA" * 50, "mediaType": "image/png"}]}
    messages = [
        user([{"type": "text", "text": "Look."}]),
        {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "see", "input": {}}]},
        {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "output": output}]},
    ]
    usage = {"ai.usage.promptTokens": 90, "ai.usage.completionTokens": 3, "ai.model.id": "gpt-4.1"}
    call = {"ai.prompt.messages": json.dumps(messages), "ai.prompt.tools": ['{"name": "see"}']}
    embedding = {"gen_ai.request.model": "titan-v2", "gen_ai.usage.input_tokens": 6}
    others = [span(9, usage | {"ai.operationId": "ai.streamText"}), span(2, embedding)]
    assert traces_from([request(*others)], "live") == []
    analysis = read(span(1, usage | call | {"ai.operationId": "ai.streamText.doStream"}, 9), *others)
    assert (tokens(analysis), texts(analysis, 1)[1:]) == ([90], ['{"name":"see"}', "Look.", "{}", ""])
    assert analysis.trace.blocks[-1].media.type == "image/png"


def test_gemini_contents_pair_by_name():
    contents = [
        {"role": "user", "parts": [{"text": "Look."}]},
        {"role": "model", "parts": [{"function_call": {"name": name, "args": {}}} for name in "ab"]},
        {"role": "user", "parts": [{"function_response": {"name": name, "response": {name: 1}}} for name in "ba"]},
    ]
    sent = json.dumps({"model": "gemini", "config": {"system_instruction": "Be exact."}, "contents": contents})
    blocks = read(span(1, {"gen_ai.request.model": "gemini", "gcp.vertex.agent.llm_request": sent})).trace.blocks
    tools = {block.call_id: block.tool for block in blocks if block.kind == "tool_call"}
    assert [(tools[block.call_id], block.text) for block in blocks[-2:]] == [("b", '{"b":1}'), ("a", '{"a":1}')]


def test_log_events_join_their_span_whenever_it_comes(tmp_path):
    logs = log_request(
        1,
        ("gen_ai.user.message", {"content": [{"text": "Look."}]}),
        ("gen_ai.assistant.message", {"content": [{"toolUse": {"toolUseId": "c", "name": "see", "input": {}}}]}),
        ("gen_ai.tool.message", {"id": "c", "content": [{"text": "a cat"}]}),
        ("gen_ai.user.message", {"content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "a cat"}]}}]}),
        ("gen_ai.choice", {"message": {"content": "A cat."}}),
    )
    spans = request(span(1, semconv(None, None, 30) | {"session.id": "s1"}))
    write(tmp_path / "out" / "logs", [logs, logs])
    write(tmp_path / "out" / "spans", [spans])
    analysis = analysed(tmp_path / "out")
    assert (texts(analysis, 1), tokens(analysis), analysis.trace.warnings) == (["Look.", "{}", "a cat"], [30], ())
    for half in (logs, spans):
        (early,) = traces_from([half], "live")
        assert (early.id, early.step_numbers) == (analysis.trace.id, analysis.trace.step_numbers)


@pytest.mark.parametrize(
    ("figures", "whole"),
    [
        ({"input_tokens": 1250, "cache_read.input_tokens": 400}, 1250),
        ({"input_tokens": 50, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 200}, 1250),
        ({"input_tokens": 750, "cache_read.input_tokens": 500}, 1250),
    ],
)
def test_the_total_includes_the_cache(figures, whole):
    usage = {f"gen_ai.usage.{name}": count for name, count in figures.items()}
    assert tokens(read(span(1, semconv(*turns(LONG)[1]) | usage))) == [whole]


def long_run(convention, damage=lambda attributes: attributes, at=(1, 2), **more):
    made = [convention(*turn, total) for turn, total in zip(turns(LONG), TOTALS, strict=True)]
    return read(*(span(n + 1, damage(one), **more) if n in at else span(n + 1, one) for n, one in enumerate(made)))


def without(*words):
    return lambda attributes: {key: value for key, value in attributes.items() if not any(w in key for w in words)}


def cut_to(limit):
    return lambda attributes: {k: v[:limit] if isinstance(v, str) else v for k, v in attributes.items()}


def keeping(kept):
    def damage(attributes):
        messages = json.loads(attributes["gen_ai.input.messages"])
        return attributes | {"gen_ai.input.messages": json.dumps(kept(messages))}

    return damage


def redacted(attributes):
    return {k: "__REDACTED__" if "input" in k and k.endswith("content") else v for k, v in attributes.items()}


DAMAGE = {
    "JSON cut short": (semconv, cut_to(777), {}, "VALUE_LENGTH_LIMIT"),
    "values cut short": (indexed, cut_to(1024), {}, "VALUE_LENGTH_LIMIT"),
    "values cut at an odd length": (indexed, cut_to(333), {}, "VALUE_LENGTH_LIMIT"),
    "oldest attributes lost": (indexed, without("prompt.0", "prompt.1"), {}, "COUNT_LIMIT"),
    "newest attributes lost": (indexed, without("t.3", "t.4", "t.5"), {"droppedAttributesCount": 3}, "COUNT_LIMIT"),
    "oldest messages filtered": (semconv, keeping(lambda m: m[:1] + m[-2:]), {}, "more input reported"),
    "only the opening": (semconv, keeping(lambda m: m[:2]), {}, "more input reported"),
    "only what is new": (semconv, keeping(lambda m: m[-1:]), {}, "without earlier messages"),
    "capture off": (semconv, without("input.messages"), {}, "CAPTURE_MESSAGE_CONTENT"),
    "redacted": (openinference, redacted, {}, "OPENINFERENCE_HIDE"),
}


@pytest.mark.parametrize(
    ("case", "at"), [(case, at) for case in DAMAGE for at in ([(2,)] if "filtered" in case else [(1,), (2,), (1, 2)])]
)
def test_cut_telemetry_is_not_pruning_and_accuses_nobody(case, at):
    convention, damage, more, setting = DAMAGE[case]
    analysis = long_run(convention, damage, at, **more)
    assert all(facts(analysis, "fidelity")[place] in ("partial", "usage_only") for place in at)
    assert (facts(analysis, "agent"), analysis.pruning, analysis.findings) == (["main"] * 3, [], [])
    assert any(setting in warning for warning in analysis.trace.warnings)


@pytest.mark.parametrize("convention", [semconv, indexed, openinference])
def test_whole_telemetry_is_exact_and_shows_real_pruning(convention):
    assert (facts(whole := long_run(convention), "fidelity"), whole.trace.warnings) == (["exact"] * 3, ())
    pruned = convention([*LONG[:3], result(LONG[3]["tool_call_id"], "[cleared]"), *LONG[4:6]], LONG[6], 1290)
    analysis = long_run(convention, lambda attributes: pruned, at=(2,))
    assert (cuts_of(analysis), analysis.trace.warnings) == ([(3, "cleared", "diff")], ())


def test_results_of_equal_length_were_not_cut():
    pages = conversation(*(("read_file", {"path": name}, name * 333) for name in "abc"))
    assert set(facts(read(*spans_of(indexed, pages)), "fidelity")) == {"exact"}


def test_without_content_a_lower_total_is_another_agent():
    analysis = read(*(span(n, semconv(None, None, total)) for n, total in enumerate([5000, 6000, 300, 7000], 1)))
    assert (set(facts(analysis, "fidelity")), analysis.pruning) == ({"usage_only"}, [])
    assert facts(analysis, "agent") == ["main", "main", "agent-2", "main"]


def test_a_cycle_of_parents_loses_no_call():
    assert len(read(span(1, semconv(*FIRST), 2, (0, 5)), span(2, semconv(*SECOND), 1, (0, 5))).steps) == 2
