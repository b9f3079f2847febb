"""The recorder under the SDKs' cloud clients. Every request ends in a mock transport."""

import asyncio
import json
import stat
import struct
import sys
from base64 import b64encode
from binascii import crc32
from types import SimpleNamespace

import anthropic
import httpx2
import openai
import pytest

from inview.ingest import load
from inview.ingest.recorder import Recorder

from providers import KEY, Reply, chat, messages, sse

URL = "http://127.0.0.1"
MODEL = "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.test-v1:0"
ASKED = {"model": MODEL, "max_tokens": 50, "messages": [{"role": "user", "content": "How many lamps?"}]}
REGION = {"aws_region": "eu-west-1"}
CLIENTS = {
    "AnthropicBedrock": {"api_key": KEY, **REGION},
    "AnthropicBedrockMantle": {"api_key": KEY, **REGION},
    "AnthropicAWS": {"api_key": KEY, "workspace_id": "w", **REGION},
    "AnthropicVertex": {"access_token": KEY, "region": "global", "project_id": "p"},
    "AnthropicGoogleCloud": {"skip_auth": True},
    "AnthropicFoundry": {"api_key": KEY},
    "AzureOpenAI": {"api_key": KEY, "api_version": "2024-10-21"},
    "BedrockOpenAI": {"api_key": KEY, **REGION},
}


@pytest.fixture
def recorder(tmp_path):
    with Recorder(tmp_path / "runs" / "run.jsonl") as opened:
        yield opened


def frame(payload, **headers):
    """One message of AWS's event stream."""
    packed = b""
    for name, value in headers.items():
        key = f":{name}-type".encode()
        packed += bytes([len(key)]) + key + struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    sizes = struct.pack(">II", len(packed) + len(body) + 16, len(packed))
    message = sizes + struct.pack(">I", crc32(sizes)) + packed + body
    return message + struct.pack(">I", crc32(message))


def frames(events):
    chunks = ({"bytes": b64encode(json.dumps(event).encode()).decode()} for event in events)
    return b"".join(frame(chunk, message="event", event="chunk") for chunk in chunks)


def in_pieces(data):
    return httpx2.Response(200, content=iter([data[at : at + 50] for at in range(0, len(data), 50)]))


def answer(request):
    shape = chat if request.url.path.endswith("/completions") else messages
    whole, first, rest = shape(Reply("Four."), "id-1")
    whole.pop("model")
    if request.url.path.endswith("-stream"):
        return httpx2.Response(200, content=frames(first + rest))
    if json.loads(request.content).get("stream"):
        return httpx2.Response(200, content=sse(first + rest), headers={"content-type": "text/event-stream"})
    return httpx2.Response(200, json=whole)


def client_of(name, handler=answer, is_async=False):
    package = openai if name.endswith("OpenAI") else anthropic
    kind, http = (f"Async{name}", httpx2.AsyncClient) if is_async else (name, httpx2.Client)
    mock = http(transport=httpx2.MockTransport(handler))
    return getattr(package, kind)(base_url=URL, http_client=mock, max_retries=0, **CLIENTS[name])


def only_call(recorder):
    recorder.close()
    (trace,) = load(recorder.path)
    (call,) = trace.invocations
    return call, [block.text for block in trace.blocks]


@pytest.mark.parametrize("name", CLIENTS)
@pytest.mark.parametrize("way", ["whole", "streamed", "async"])
def test_a_cloud_clients_call_is_recorded(recorder, name, way):
    client = recorder.wrap(client_of(name, is_async=way == "async"))
    create = client.chat.completions.create if name.endswith("OpenAI") else client.messages.create
    if way == "streamed":
        assert list(create(**ASKED, stream=True))
    elif way == "async":
        assert asyncio.run(create(**ASKED)).id == "id-1"
    else:
        assert create(**ASKED).id == "id-1"
    call, texts = only_call(recorder)
    assert (texts, call.usage.input_tokens, call.usage.output_tokens) == (["How many lamps?", "Four."], 40, 7)
    assert (call.error, recorder.problems) == (None, ())
    assert way == "streamed" or call.model == MODEL
    assert KEY not in recorder.path.read_text()


def test_a_bedrock_stream_that_fails_keeps_its_text_and_the_reason(recorder):
    _, first, _ = messages(Reply("Four"), "id-1")
    failure = frame({"message": "Slow down."}, message="exception", exception="throttlingException")
    client = recorder.wrap(client_of("AnthropicBedrock", lambda request: in_pieces(frames(first) + failure)))
    with pytest.raises(anthropic.APIError):
        list(client.messages.create(**ASKED, stream=True))
    call, texts = only_call(recorder)
    assert (texts[-1], call.error) == ("Fo", "throttlingException: Slow down.")


def test_a_bedrock_refusal_keeps_its_reason(recorder):
    refusal = httpx2.Response(400, json={"message": "Input is too long for requested model."})
    client = recorder.wrap(client_of("AnthropicBedrock", lambda request: refusal))
    with pytest.raises(anthropic.BadRequestError):
        client.messages.create(**ASKED, stream=True)
    assert only_call(recorder)[0].error == "HTTP 400: Input is too long for requested model."


@pytest.mark.parametrize("name", ["AnthropicBedrock", "AnthropicVertex"])
def test_counting_tokens_is_no_call(recorder, name):
    counted = httpx2.Response(200, json={"inputTokens": 3, "input_tokens": 3})
    recorder.wrap(client_of(name, lambda request: counted)).messages.count_tokens(model="m", messages=ASKED["messages"])
    recorder.close()
    assert recorder.problems == ("no model call was recorded",)


def test_work_that_cannot_be_recorded_is_a_problem(recorder):
    client = recorder.wrap(client_of("AzureOpenAI", lambda request: httpx2.Response(200, json={})))
    client.batches.create(completion_window="24h", endpoint="/v1/responses", input_file_id="f")
    assert recorder.problems == ("a batch was not recorded (only calls with messages are)",)


def test_a_client_that_cannot_be_hooked_is_refused_at_set_up(recorder):
    ignores_the_hook = SimpleNamespace(_client=httpx2.Client(transport=httpx2.MockTransport(answer)))
    ignores_the_hook.with_options = lambda **options: ignores_the_hook
    for client in (object(), openai, SimpleNamespace(_client=object()), ignores_the_hook):
        with pytest.raises(TypeError, match="cannot hook"):
            recorder.wrap(client)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_recording_and_its_new_folder_are_private(recorder):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (recorder.path, recorder.path.parent)] == [0o600, 0o700]


def test_problems_past_the_limit_are_counted(recorder):
    for number in range(60):
        recorder.event(f"rung {number}", "x", lines=type(f"Odd{number}", (), {})())
    recorder.record(ASKED, {"content": "Four."})
    recorder.close()
    assert recorder.problems[-1] == "a further problem, which is not listed (10 times)"
    assert load(recorder.path)[0].warnings[-1] == "recorder: further problems did not fit in this file"
