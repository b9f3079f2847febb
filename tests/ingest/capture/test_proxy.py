"""The real SDKs, and plain HTTP, through one proxy to one local upstream."""

import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, IncompleteRead
from types import SimpleNamespace

import anthropic
import brotli
import openai
import pytest
from google import genai

from inview.ingest.capture.encodings import decoded
from inview.ingest.capture.messages import CaptureProblem, Checkpoint
from inview.ingest.capture.proxy import address_of, listening_socket, serving
from inview.ingest.capture.routes import Route
from inview.models.facts import runs

from providers import KEY, Reply, chat, responses, sse
from upstreams import SharedProxy, proxied, upstream

RULES = "Answer as a lighthouse keeper would."
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}
QUESTION = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "When is high tide?"}]}
CHAT = "/openai/chat/completions"


@pytest.fixture(scope="module")
def shared():
    with upstream() as server:
        proxy = SharedProxy(server)
        with proxied(server.url, proxy.report) as running:
            proxy.address, proxy.settings = running.address, running.settings
            yield proxy


@pytest.fixture
def proxy(shared, tmp_path, monkeypatch):
    for name, value in (shared.settings | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    shared.begin(tmp_path / "capture.jsonl")
    return shared


def send(proxy, path, body=QUESTION, headers=None, method="POST"):
    connection = HTTPConnection(proxy.address.removeprefix("http://"), timeout=60)
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    connection.request(method, path, data, {"Connection": "close"} | (headers or {}))
    return connection.getresponse()


def texts(trace, held, kind):
    return [trace.blocks[number].text for number in trace.of_kind(held, kind)]


def ask_anthropic(history, stream):
    request = {"model": "claude-test", "max_tokens": 50, "system": RULES, "messages": history}
    request["tools"] = [{"name": "tides", "input_schema": SCHEMA}]
    with anthropic.Anthropic(api_key=KEY) as client:
        if not stream:
            return client.messages.create(**request).content[0].text
        with client.messages.stream(**request) as events:
            return events.get_final_text()


def ask_chat(history, stream):
    tools = [{"type": "function", "function": {"name": "tides", "parameters": SCHEMA}}]
    messages = [{"role": "system", "content": RULES}, *history]
    with openai.OpenAI(api_key=KEY) as client:
        answer = client.chat.completions.create(model="gpt-4.1", messages=messages, tools=tools, stream=stream)
        if not stream:
            return answer.choices[0].message.content
        return "".join(choice.delta.content or "" for chunk in answer for choice in chunk.choices)


def ask_responses(history, stream):
    tools = [{"type": "function", "name": "tides", "parameters": SCHEMA}]
    with openai.OpenAI(api_key=KEY) as client:
        answer = client.responses.create(model="gpt-4.1", instructions=RULES, input=history, tools=tools, stream=stream)
        if not stream:
            return answer.output_text
        return "".join(event.delta for event in answer if event.type == "response.output_text.delta")


def ask_gemini(history, stream):
    roles = {"user": "user", "assistant": "model"}
    contents = [{"role": roles[one["role"]], "parts": [{"text": one["content"]}]} for one in history]
    tools = [{"function_declarations": [{"name": "tides", "parameters_json_schema": SCHEMA}]}]
    request = {"model": "gemini-test", "contents": contents, "config": {"system_instruction": RULES, "tools": tools}}
    with genai.Client(api_key=KEY, vertexai=False) as client:
        if not stream:
            return client.models.generate_content(**request).text
        return "".join(chunk.text for chunk in client.models.generate_content_stream(**request))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ask", [ask_anthropic, ask_chat, ask_responses, ask_gemini])
def test_an_sdk_that_is_only_given_the_settings_is_recorded_whole(proxy, ask, stream):
    proxy.server.replies += [Reply("At noon."), Reply("At six.", gzip=True)]
    history = [{"role": "user", "content": "When is high tide?"}]
    assert ask(history, stream) == "At noon."
    history += [{"role": "assistant", "content": "At noon."}, {"role": "user", "content": "And low?"}]
    assert ask(history, stream) == "At six."
    trace = proxy.trace(2)
    first, second = trace.invocations
    assert (trace.format, trace.warnings, proxy.problems) == ("capture", (), [])
    assert (second.parent, second.fidelity, second.error, second.usage.input_tokens) == (first.id, "exact", None, 40)
    assert texts(trace, second.input, "system_prompt") == [RULES]
    assert any('"port"' in text for text in texts(trace, second.input, "tool_definition"))
    assert texts(trace, second.output, "reply") == ["At six."]
    written = proxy.path.read_text()
    assert written.count(RULES) == written.count("At noon.") == 1
    assert KEY in str(proxy.server.requests[0][1]) and KEY not in written


def test_bytes_and_headers_pass_both_ways_unchanged(proxy):
    body = b'{ "messages" : [{"role":"user","content":"caf\\u00e9"}],\n"model":"m"}'
    seen = {}

    def script(handler):
        seen.update(path=handler.path, body=handler.body(), headers=dict(handler.headers))
        handler.answer(429, b"slow  down", [("Retry-After", "7"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")])

    proxy.server.script = script
    reply = send(proxy, f"{CHAT}?a=%2F&b=x+y", body, {"X-Mine": "1"})
    assert (reply.status, reply.read(), reply.headers["Retry-After"]) == (429, b"slow  down", "7")
    assert reply.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert (seen["path"], seen["body"]) == ("/v1/chat/completions?a=%2F&b=x+y", body)
    host = proxy.server.url.removeprefix("http://")
    assert seen["headers"] == {"Host": host, "Accept-Encoding": "identity", "Content-Length": "68", "X-Mine": "1"}
    assert proxy.trace(1).invocations[0].error == "HTTP 429: slow  down"


def test_an_sdk_retries_as_the_upstream_asks(proxy):
    proxy.server.replies += [Reply("Overloaded", status=529), Reply("At noon.")]
    assert ask_anthropic(QUESTION["messages"], False) == "At noon."
    failed, retried = proxy.trace(2).invocations
    assert "Overloaded" in failed.error and (retried.parent, retried.error) == (failed.id, None)


def test_a_stream_is_not_held_back_and_a_cancellation_reaches_the_upstream(proxy):
    hung_up = threading.Event()
    opening = sse(chat(Reply("At noon."), "c1")[1])

    def script(handler):
        handler.body()
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" + opening)
        if handler.rfile.read(1) == b"":
            hung_up.set()

    proxy.server.script = script
    with send(proxy, CHAT, QUESTION | {"stream": True}) as reply:
        assert reply.read(len(opening)) == opening
    assert hung_up.wait(60)
    trace = proxy.trace(1)
    (call,) = trace.invocations
    assert call.error.startswith("abandoned") and texts(trace, call.output, "reply") == ["At n"]


def test_a_reply_that_breaks_off_does_so_for_the_agent_too(proxy):
    has_start = threading.Event()

    def script(handler):
        handler.body()
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{ \r\n")
        has_start.wait(60)
        handler.close_connection = True

    proxy.server.script = script
    reply = send(proxy, CHAT)
    assert reply.read(2) == b"{ "
    has_start.set()
    with pytest.raises(IncompleteRead) as broken:
        reply.read()
    assert broken.value.partial == b""
    assert proxy.trace(1).invocations[0].error == "the upstream broke off the connection"


def test_fifty_streams_are_open_at_once(proxy):
    all_open = threading.Barrier(50, timeout=60)

    def script(handler):
        question = json.loads(handler.body())["messages"][0]["content"]
        _, first, rest = chat(Reply(f"Answer to {question}"), question)
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + sse(first))
        all_open.wait()
        handler.wfile.write(sse(rest))
        handler.close_connection = True

    def ask(number):
        return send(proxy, CHAT, {"stream": True, "messages": [{"role": "user", "content": f"q{number}"}]}).read()

    proxy.server.script = script
    with ThreadPoolExecutor(50) as pool:
        assert all(reply.endswith(b"[DONE]\n\n") for reply in pool.map(ask, range(50)))
    trace = proxy.trace(50)
    assert len(trace.agents) == 50
    for call in trace.invocations:
        assert texts(trace, call.output, "reply") == [f"Answer to {texts(trace, call.input, 'user_message')[0]}"]


def test_a_call_waits_until_the_one_before_it_has_left_for_the_writer(proxy, monkeypatch):
    monkeypatch.setattr("inview.ingest.capture.proxy._HANDOVER_SECONDS", 60)
    checkpoints, seen_by_upstream = [], []

    def slow_writer(message):
        if isinstance(message, Checkpoint):
            checkpoints.append(message)
            threading.Timer(0.2, message.reached.set_result, [None]).start()

    def script(handler):
        handler.body()
        seen_by_upstream.append([checkpoint.reached.done() for checkpoint in checkpoints])
        handler.answer(200, b"{}")

    proxy.server.script = script
    with proxied(proxy.server.url, slow_writer) as other:
        assert [send(other, CHAT).read() for _ in range(2)] == [b"{}", b"{}"]
    assert seen_by_upstream == [[], [True]]


def test_other_routes_pass_unrecorded(proxy):
    proxy.server.script = lambda handler: handler.answer(200, handler.path.encode() + handler.body())
    assert send(proxy, "/openai/models", None, method="GET").read() == b"/v1/models"
    assert send(proxy, "/anthropic/v1/messages/count_tokens", b"{}").read() == b"/v1/messages/count_tokens{}"
    assert send(proxy, "/openai/files", b"\xff\x00").read() == b"/v1/files\xff\x00"
    assert (len(proxy.path.read_text().splitlines()), proxy.problems) == (1, [])


def test_a_call_that_cannot_be_recorded_is_reported_and_still_answered(proxy):
    proxy.server.script = lambda handler: handler.answer(200, handler.body())
    assert send(proxy, CHAT, b"not JSON").read() == b"not JSON"
    send(proxy, CHAT).read()
    assert len(proxy.trace(2).invocations) == 1
    assert proxy.problems[0].startswith("a call was not recorded")


def test_packed_bodies_pass_packed_and_are_recorded_unpacked(proxy):
    packed = brotli.compress(json.dumps(chat(Reply("At noon."), "c1")[0]).encode())
    request = gzip.compress(json.dumps(QUESTION).encode())
    arrived = []

    def script(handler):
        arrived.append(handler.body())
        handler.answer(200, packed, [("Content-Encoding", "br")])

    proxy.server.script = script
    assert send(proxy, CHAT, request, {"Content-Encoding": "gzip"}).read() == packed
    assert arrived == [request]
    assert [block.text for block in proxy.trace(1).blocks] == ["When is high tide?", "At noon."]


def test_zstd_is_read_across_frames_and_an_unknown_encoding_is_named():
    frame = bytes.fromhex("28b52ffd2002110000") + b"ab"
    assert decoded(frame + frame, "zstd") == b"abab"
    with pytest.raises(ValueError, match="compress, is not known"):
        decoded(b"", "compress")


def test_a_key_is_never_written_even_where_it_is_quoted(proxy):
    proxy.server.script = lambda handler: handler.answer(403, b"bad key " + KEY.encode() + handler.body()[:0])
    body = {"contents": [{"role": "user", "parts": [{"text": f"My key is {KEY}"}]}]}
    send(proxy, f"/anthropic/v1beta/models/gemini-test:generateContent?key={KEY}", body, {"X-Mine": "zebra"}).read()
    (call,) = proxy.trace(1).invocations
    assert (call.model, call.error) == ("gemini-test", "HTTP 403: bad key [key]")
    assert KEY not in proxy.path.read_text() and "zebra" not in proxy.path.read_text()


def test_a_refused_key_gets_a_line(proxy):
    proxy.server.replies.append(Reply("Incorrect key: made-u***789", status=401))
    assert send(proxy, CHAT).status == 401
    assert proxy.trace(1).invocations[0].error == "HTTP 401"
    assert proxy.problems == ["127.0.0.1 refused the agent's key (HTTP 401)"]


def test_only_a_route_on_loopback_is_served(proxy):
    assert send(proxy, "/elsewhere/chat/completions").status == 404
    assert send(proxy, f"{proxy.server.url}/v1/chat/completions", headers={"Host": "127.0.0.1"}).status == 404
    assert send(proxy, CHAT, headers={"Host": "pages.example"}).status == 403
    assert not proxy.server.requests


def test_a_redirect_is_left_to_the_agent_and_stays_behind_the_proxy(proxy):
    proxy.server.script = lambda handler: handler.answer(307, handler.body()[:0], [("Location", "/v1/eu/models")])
    reply = send(proxy, "/openai/models", None, method="GET")
    assert (reply.status, reply.headers["Location"]) == (307, f"{proxy.address}/openai/eu/models")


def test_an_upstream_that_is_down_gets_one_clear_line():
    messages = []
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with proxied(url, messages.append) as proxy:
            reply = send(proxy, CHAT)
            assert reply.status == 502 and b"could not reach" in reply.read()
    assert messages[0] == CaptureProblem(f"could not reach {url}: Connection refused")
    assert json.loads(b"".join(messages[1].body)) == QUESTION


def test_a_request_signed_in_with_chatgpt_goes_to_its_own_upstream(proxy):
    proxy.server.script = lambda handler: handler.answer(200, handler.path.encode())
    routes = [Route("codex", f"{proxy.server.url}/api", f"{proxy.server.url}/plan")]
    with listening_socket(None) as listener, serving(listener, routes, proxy.report):
        other = SimpleNamespace(address=address_of(listener))
        assert send(other, "/codex/models", None, method="GET").read() == b"/api/models"
        assert send(other, "/codex/models", None, {"chatgpt-account-id": "1"}, "GET").read() == b"/plan/models"


def test_a_websocket_passes_but_codex_is_asked_to_post():
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect
    from websockets.sync.server import serve

    messages = []
    with serve(lambda peer: peer.send(f"{peer.request.path} {peer.recv()}"), "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with proxied(f"http://127.0.0.1:{server.socket.getsockname()[1]}", messages.append) as proxy:
            address = proxy.address.replace("http", "ws")
            with connect(f"{address}/openai/realtime", proxy=None) as peer:
                peer.send("hello")
                assert peer.recv() == "/v1/realtime hello"
            with pytest.raises(InvalidStatus, match="426"), connect(f"{address}/codex-1/responses", proxy=None):
                pass
    assert "not recorded" in messages[0].text


def test_the_threads_that_a_client_names_are_its_agents(proxy):
    def ask(thread, *questions, **more):
        history = [{"role": "user", "content": question} for question in questions]
        send(proxy, "/openai/responses", {"input": history, "client_metadata": {"thread_id": thread, **more}}).read()

    proxy.server.script = lambda handler: handler.answer(
        200, json.dumps(responses(Reply("Ok"), f"r{len(handler.body())}")[0]).encode()
    )
    ask("t1", "Chart the bay.")
    ask("t2", "Sound the north side.", **{"x-codex-parent-thread-id": "t1"})
    ask("t1", "Chart the bay.", "Go on.")
    trace = proxy.trace(3)
    assert [call.agent for call in trace.invocations] == ["main", "agent-2", "main"]
    assert {agent.id: agent.parent for agent in trace.agents} == {"main": None, "agent-2": "main"}
    assert not runs.minus(trace.invocations[0].input, trace.invocations[2].input)
