"""The files that other tools keep requests and responses in."""

import gzip
import json
from base64 import b64encode

import pytest

from inview.ingest.assembly.native.writer import native_lines

from logs import analysed, assistant, chat_call, chat_log, text, texts, user

HEADERS = {"authorization": "Bearer SECRET"}
CALLS = chat_log([user("One?"), assistant("One."), user("Two?"), assistant("Two.")])
EVENTS = [
    {"type": "message_start", "message": {"id": "msg_1", "usage": {"input_tokens": 3, "cache_read_input_tokens": 90}}},
    {"type": "content_block_start", "index": 0, "content_block": text("")},
    {"type": "content_block_delta", "index": 0, "delta": {"text": "One."}},
]


def exported(analysis):
    return b"".join(native_lines(analysis.trace)).decode()


def traced(sent, url="https://example.com/v1/messages?beta=true", **response):
    request = {"timestamp": 1767607200.5, "method": "POST", "url": url, "headers": HEADERS, "body": sent}
    answer = {"timestamp": 1767607209.0, "status_code": 200, "headers": HEADERS, **response} if response else None
    return {"request": request, "response": answer, "logged_at": "2026-01-05T10:00:09Z"}


def entry(call, second=0, url="https://example.com/v1/chat/completions?key=SECRET", content=None, **response):
    request = {"method": "POST", "url": url, "headers": [HEADERS], "postData": {"text": json.dumps(call["request"])}}
    answer = {"status": 200, "cookies": [HEADERS], "content": content or {"text": json.dumps(call["response"])}}
    return {"startedDateTime": f"2026-01-05T10:00:0{second}Z", "request": request, "response": answer | response}


def archive(*entries):
    return {"log": {"version": "1.2", "entries": list(entries)}}


def payload(call, second=0, **more):
    metadata = {"user_api_key_hash": "SECRET", "requester_custom_headers": HEADERS}
    row = {"id": f"r{second}", "call_type": "acompletion", "startTime": 1767607200 + second, "model": "gpt-4.1"}
    row |= {"messages": call["request"]["messages"], "model_parameters": {"extra_headers": HEADERS}}
    return row | {"metadata": metadata, "response": call["response"], "status": "success"} | more


def spend(call, second=0, **more):
    row = {"request_id": f"r{second}", "call_type": "acompletion", "startTime": f"2026-01-05T10:00:0{second}Z"}
    row |= {"api_key": "SECRET", "spend": 0.1, "model": "gpt-4.1", "cache_hit": "False", "messages": "{}"}
    body = call["request"] | {"metadata": {"headers": HEADERS}}
    return row | {"proxy_server_request": json.dumps(body), "response": json.dumps(call["response"])} | more


def test_claude_trace_gives_streams_and_unanswered_requests_and_nothing_else(analyse):
    first, second = (call["request"] for call in CALLS)
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in EVENTS)
    others = [
        traced(None, "https://example.com/api/hello", body={}),
        traced('{"a": 1}\n{"b": 2}', "https://example.com/api/events", body={}),
        traced(first, "https://example.com/v1/messages/count_tokens?beta=true", body={"input_tokens": 9}),
    ]
    analysis = analyse([*others, traced(first, body_raw=stream), traced(second)])
    assert [(s.call.agent, s.reported_tokens) for s in analysis.steps] == [("main", 93), ("main", None)]
    assert (analysis.steps[0].call.time.second, analysis.trace.warnings) == (0, ())
    assert "SECRET" not in exported(analysis)


def test_bedrock_names_its_model_in_the_path_and_wraps_its_events(analyse):
    frames = (
        f'\0\0\1\ufffd:event-type chunk{{"bytes":"{b64encode(json.dumps(e).encode()).decode()}"}}' for e in EVENTS
    )
    url = "https://example.com/model/us.anthropic.claude-sonnet-4-5-v1%3A0/invoke-with-response-stream"
    analysis = analyse([traced({"messages": [user("One?")]}, url, body_raw="".join(frames))])
    assert (analysis.steps[0].call.model, analysis.steps[0].reported_tokens) == (
        "us.anthropic.claude-sonnet-4-5-v1:0",
        93,
    )
    assert analysis.trace.blocks[-1].text == "One."


CONTAINERS = {
    "HAR": lambda: [archive(entry(CALLS[1], 1), entry(CALLS[0]))],
    "payloads": lambda: [payload(CALLS[1], 1), payload(CALLS[0])],
    "callback arguments": lambda: [{"standard_logging_object": payload(CALLS[n], n)} for n in (1, 0)],
    "spend logs": lambda: [spend(CALLS[1], 1), spend(CALLS[0])],
    "a page of spend logs": lambda: [{"data": [spend(CALLS[1], 1), spend(CALLS[0])], "total": 2, "page": 1}],
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_an_export_is_put_in_call_order_without_its_keys(analyse, name):
    analysis = analyse(CONTAINERS[name]())
    assert [(s.call.agent, s.reported_tokens, s.call.fidelity) for s in analysis.steps] == [
        ("main", 150, "exact"),
        ("main", 250, "exact"),
    ]
    assert (texts(analysis, 2), analysis.trace.warnings) == (["One?", "One.", "Two?"], ())
    assert "SECRET" not in exported(analysis)


def test_a_har_that_is_cut_off_gives_its_whole_entries_at_their_lines(tmp_path):
    saved = json.dumps(archive(entry(CALLS[0]), entry(CALLS[1], 1), entry(CALLS[1], 2)), indent=1)
    (tmp_path / "log").write_text(saved[:-90])
    trace = analysed(tmp_path / "log").trace
    starts = [number for number, line in enumerate(saved.split("\n")) if "startedDateTime" in line]
    assert ([call.line for call in trace.invocations], len(trace.warnings)) == (starts[:2], 1)


@pytest.mark.parametrize("form", ["plain", "gzip", "chunks"])
def test_an_encoded_har_response_is_decoded(analyse, form):
    data = json.dumps(CALLS[0]["response"]).encode()
    data = data if form == "plain" else gzip.compress(data)
    chunks = json.dumps([b64encode(piece).decode() for piece in (data[:7], data[7:])])
    content = {"encoding": "base64", "text": chunks if form == "chunks" else b64encode(data).decode()}
    assert analyse([archive(entry(CALLS[0], content=content))]).steps[0].reported_tokens == 150


def test_a_har_says_which_calls_it_cannot_show_and_is_silent_about_other_traffic(analyse):
    bodiless = entry(CALLS[0], 2)
    preflight = bodiless | {"request": {"method": "OPTIONS", "url": "/v1/messages"}}
    del bodiless["request"]["postData"]
    inbox = entry({"request": {"messages": [{"to": "Ann"}]}, "response": {}}, url="/inbox/messages")
    packed = entry(CALLS[0], content={"encoding": "base64", "text": b64encode(b"\x1b\x99\x02").decode()})
    dropped = entry(CALLS[1], 1, content={"size": 0}, status=0, _error="net::ERR_FAILED")
    trace = analyse([archive(packed, dropped, bodiless, preflight, inbox)]).trace
    assert [call.error for call in trace.invocations] == [None, "net::ERR_FAILED"]
    assert [warning.partition(",")[0] for warning in trace.warnings] == [
        "1 response in an encoding that cannot be read",
        "1 record with no request that can be read",
    ]


def test_litellms_cache_hits_and_embeddings_are_no_calls_and_its_failures_are(analyse):
    failed = payload(CALLS[1], 3, status="failure", error_str="Too long.", response={}, prompt_tokens=0)
    rows = [
        payload(CALLS[0]),
        payload(CALLS[0], 1, cache_hit=True),
        payload(CALLS[0], 2, call_type="aembedding"),
        failed,
    ]
    assert [(s.reported_tokens, s.call.error) for s in analyse(rows).steps] == [(150, None), (None, "Too long.")]


def test_a_payloads_tools_count_and_its_system_prompt_counts_once(analyse):
    call = chat_call([{"role": "system", "content": "Be exact."}, user("Hi")], "ok")
    analysis = analyse([payload(call, model_parameters={"system": "Be exact.", "tools": [{"name": "f"}]})])
    assert texts(analysis, 1) == ["", '{"name":"f"}', "Be exact.", "Hi"]


@pytest.mark.parametrize(
    ("messages", "fidelity"),
    [
        ([], "usage_only"),
        ([user("redacted-by-litellm")], "usage_only"),
        ([user("Read a.py: x ... (litellm_truncated skipped 9000 chars) ... y"), user("So?")], "partial"),
        ([user("Only the latest prompt, on a.py.")], "partial"),
    ],
)
def test_what_litellm_left_out_accuses_nobody(analyse, messages, fidelity):
    call = chat_call(messages, "I read `a.py`, and it defines `x`.", 5000)
    analysis = analyse([spend(call, proxy_server_request=call["request"])])
    assert (analysis.steps[0].call.fidelity, analysis.steps[0].reported_tokens) == (fidelity, 5000)
    assert ([j.verdict for j in analysis.judgements], len(analysis.trace.warnings)) == (["unknown"], 1)


def test_rows_of_usage_alone_are_tied_by_their_session(analyse):
    bare = {"proxy_server_request": "{}", "response": "{}", "completion_tokens": 1}
    rows = [spend(CALLS[0], n, session_id=name, prompt_tokens=10 + n, **bare) for n, name in enumerate("aba")]
    steps = analyse(rows).steps
    assert [(s.call.agent, s.reported_tokens) for s in steps] == [("main", 10), ("agent-2", 11), ("main", 12)]


@pytest.mark.parametrize(
    "more",
    [
        {"error": "Incorrect API key provided: sk-SECRET."},
        {"error": "Received API Key = SECRETSECRET, Key Hash (Token) =SECRETSECRET"},
        {"error": "401 for /v1/x?key=SECRETSECRET with Bearer SECRETSECRET"},
        {"error": {"code": "ECONNRESET", "config": {"headers": {"cookie": "SECRET"}}}},
        {"request": CALLS[0]["request"] | {"tools": [{"type": "mcp", "headers": HEADERS, "authorization": "SECRET"}]}},
    ],
)
def test_keys_in_errors_and_in_a_tool_servers_settings_are_not_kept(analyse, more):
    analysis = analyse([CALLS[0] | more])
    assert "SECRET" not in exported(analysis)
    assert bool(analysis.steps[0].call.error) == ("error" in more)
