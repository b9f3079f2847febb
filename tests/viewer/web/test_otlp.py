"""Telemetry over HTTP: the protocol, and what becomes of spans that are late, repeated or out of order."""

import gzip
import json
import zlib
from base64 import b64encode
from itertools import permutations

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from starlette.applications import Starlette
from starlette.testclient import TestClient

from inview.ingest.files import limits
from inview.ingest.live.inbox import Inbox
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.store.database import locked
from inview.ingest.store.library import Store
from inview.ingest.store.received import unused_spans
from inview.models.results.analysis import Analysis
from inview.viewer.web.server.otlp_route import otlp_routes

from logs import texts, write
from serving import eventually, viewer
from stores import add_log, content, query

PROTOBUF = {"Content-Type": "application/x-protobuf"}
TURNS = ["What is the capital of Peru?", "Lima.", "And of Chile?", "Santiago."]


def attributes(turns):
    """Of the call whose reply is the last of so many turns."""
    messages = [
        {"role": ("user", "assistant")[place % 2], "parts": [{"type": "text", "content": words}]}
        for place, words in enumerate(TURNS[:turns])
    ]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.input_tokens": 10 * turns,
        "gen_ai.input.messages": json.dumps(messages[:-1]),
        "gen_ai.output.messages": json.dumps(messages[-1:]),
    }


def span(number, values, trace="a", **more):
    pairs = [
        {"key": key, "value": {"intValue": value} if isinstance(value, int) else {"stringValue": value}}
        for key, value in values.items()
    ]
    times = {"startTimeUnixNano": f"{1_700_000_000 + 2 * number}000000000"}
    times["endTimeUnixNano"] = f"{1_700_000_001 + 2 * number}000000000"
    return {"traceId": trace * 32, "spanId": f"{number:016X}", "name": "chat", "attributes": pairs, **times, **more}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


@pytest.fixture
def inbox(store):
    return Inbox(store, None, print)


@pytest.fixture
def client(inbox):
    return TestClient(Starlette(routes=otlp_routes(inbox)))


@pytest.mark.cluster
def test_the_sdks_exporter_needs_only_the_standard_variables(store, monkeypatch):
    with viewer("--otlp", "--token", "a-made-up-token-for-tests") as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20a-made-up-token-for-tests")
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(compression=Compression.Gzip, timeout=60)))
        tracer = provider.get_tracer("test")
        with tracer.start_as_current_span("agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
            for turns in (2, 4):
                tracer.start_span("chat", attributes=attributes(turns)).end()
        provider.shutdown()
        eventually(lambda: [stored.summary.calls for stored in store.traces()] == [2])
    analysis = Analysis(*store.open(store.traces()[0].summary.id))
    assert ([step.reported_tokens for step in analysis.steps], texts(analysis, 2)) == ([20, 40], TURNS[:3])


def test_any_order_and_repeats_give_one_and_the_same_trace(tmp_path):
    spans = [span(1, attributes(2), parentSpanId=f"{9:016x}"), span(2, attributes(4), parentSpanId=f"{9:016x}")]
    spans.append(span(9, {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 60}))
    found = set()
    for number, order in enumerate(list(permutations(spans))[::2]):
        inbox = Inbox(store := Store(tmp_path / str(number)), None, print)
        for one in (*order, order[0]):
            assert TestClient(Starlette(routes=otlp_routes(inbox))).post("/v1/traces", json=export(one)).json() == {}
            inbox.make_traces()
        (stored,) = store.traces()
        trace = store.open(stored.summary.id)[0]
        found.add((trace.id, *((call.id, call.usage.input_tokens) for call in trace.invocations)))
        assert query(store.path, "SELECT count(*) FROM received") == [(3,)]
    (only,) = found
    assert [tokens for _, tokens in only[1:]] == [20, 40]


def test_a_sessions_turns_join_across_requests_and_other_traces_stay_apart(client, inbox, store):
    session, calls = {"session.id": "s"}, []
    for one in (span(2, attributes(4) | session, "b"), span(1, attributes(2) | session), span(9, attributes(2), "c")):
        client.post("/v1/traces", json=export(one))
        inbox.make_traces()
        calls.append([stored.summary.calls for stored in store.traces()])
    assert calls == [[1], [2], [1, 2]]


def test_a_late_duplicate_in_another_trace_leaves_one_call(client, inbox, store):
    for trace in "ba":
        client.post("/v1/traces", json=export(span(1, attributes(2) | {"gen_ai.response.id": "r1"}, trace)))
        inbox.make_traces()
    assert [stored.summary.calls for stored in store.traces()] == [1]


def test_what_was_acknowledged_survives_a_restart_and_goes_when_its_trace_is_removed(client, store):
    secret = {"http.request.header.authorization": "Bearer made-up-key"}
    secret |= {"requestHeaders": "made-up-key", "llm.invocation_parameters": '{"extra_headers": {"a": "made-up-key"}}'}
    assert client.post("/v1/traces", json=export(span(1, attributes(2) | secret))).status_code == 200
    Inbox(store, None, print).make_traces()
    assert "made-up-key" not in repr(content(store.path))
    store.remove(store.traces()[0].summary.id)
    assert "Lima" not in repr(content(store.path))


def test_removing_a_trace_takes_its_waiting_spans_and_none_of_one_that_opened_alike(client, inbox, store):
    client.post("/v1/traces", json=export(span(1, attributes(2), "a"), span(5, attributes(2), "b")))
    inbox.make_traces()
    client.post("/v1/traces", json=export(span(2, attributes(4), "a"), span(6, attributes(4), "b")))
    store.remove("a" * 32)
    inbox.make_traces()
    assert [(stored.summary.id, stored.summary.calls) for stored in store.traces()] == [("b" * 32, 2)]


def test_a_live_turn_of_a_session_that_came_from_a_file_is_kept_beside_it(client, inbox, store, tmp_path):
    session = {"session.id": "s"}
    add_log(store, write(tmp_path / "log", [export(span(1, attributes(2) | session))]))
    for number in (2, 3):
        client.post("/v1/traces", json=export(span(number, attributes(4) | session, "bc"[number - 2])))
        inbox.make_traces()
    assert [(stored.path, stored.summary.calls) for stored in store.traces()] == [("otlp", 2), ("log", 1)]


def test_spans_are_taken_while_the_store_is_locked(client, inbox, store):
    with locked(store.path):
        assert client.post("/v1/traces", json=export(span(1, attributes(2)))).status_code == 200
    (spooled,) = store.path.parent.glob(".*received*")
    assert spooled.stat().st_mode & 0o077 == 0
    inbox.make_traces()
    assert ([stored.summary.calls for stored in store.traces()], spooled.exists()) == ([1], False)


@pytest.mark.parametrize("path", ["/v1/traces", "/v1/traces/", "/v1/traces/v1/traces"])
def test_a_deflated_body_is_taken_with_no_redirect(client, inbox, store, path):
    body = zlib.compress(json.dumps(export(span(1, attributes(2)))).encode())
    headers = {"Content-Type": "application/json", "Content-Encoding": "deflate"}
    assert client.post(path, content=body, headers=headers, follow_redirects=False).status_code == 200
    inbox.make_traces()
    assert len(store.traces()) == 1


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/", export(span(1, attributes(2))), 404),
        ("/traces/", export(span(1, attributes(2))), 404),
        ("/v1/logs", export(span(1, attributes(2))), 400),
        ("/v1/traces", export(span(1, attributes(2), "0")), 400),
    ],
)
def test_a_request_of_which_nothing_is_taken_fails(client, path, body, status):
    assert client.post(path, json=body, follow_redirects=False).status_code == status


def test_odd_spans_are_taken_and_cost_their_batch_nothing(client, inbox, store):
    odd = span(2, attributes(2), "b", kind={"not": "a kind"})
    odd["attributes"].append({"key": "count", "value": {"intValue": "many"}})
    in_base64 = span(4, attributes(2), traceId=b64encode(b"\xcc" * 16).decode())
    request = {"resourceSpans": [{"instrumentationLibrarySpans": [{"spans": [odd, in_base64]}]}]}
    assert client.post("/v1/traces", json=request).json() == {}
    inbox.make_traces()
    assert {stored.summary.id for stored in store.traces()} == {"b" * 32, "c" * 32}


def test_a_call_that_is_logged_outside_any_span_is_taken(client, inbox, store):
    details = span(1, attributes(2))["attributes"]
    call = {"eventName": "gen_ai.client.inference.operation.details", "timeUnixNano": "1", "attributes": details}
    records = [call, {"body": {"stringValue": "Listening."}}]
    answer = client.post("/v1/logs", json={"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    inbox.make_traces()
    assert answer.json()["partialSuccess"]["rejectedLogRecords"] == "1"
    assert [stored.summary.calls for stored in store.traces()] == [1]


def test_spans_that_led_to_no_call_can_be_removed(client, inbox, store, inview):
    client.post("/v1/traces", json=export(span(1, attributes(2)), span(2, {"db.statement": "QUETZAL"}, "b")))
    inbox.make_traces()
    assert len(unused_spans(store.path)) == 1
    assert inview("remove", "--erase").status == 0
    assert ("QUETZAL" in repr(content(store.path)), len(store.traces())) == (False, 1)


def test_what_an_older_reader_made_of_telemetry_is_made_again(client, inbox, store):
    client.post("/v1/traces", json=export(span(1, attributes(2))))
    inbox.make_traces()
    query(store.path, "UPDATE traces SET reader_version = 0")
    assert [stored.outdated for stored in store.traces()] == [True]
    inbox.make_traces()
    assert [stored.outdated for stored in store.traces()] == [False]


def test_files_of_one_session_that_are_loaded_apart_give_one_trace(store, tmp_path):
    spans = [span(turn, attributes(2 * turn) | {"session.id": "s"}, "ab"[turn - 1]) for turn in (1, 2)]
    other = span(7, attributes(2), "c")
    first = write(tmp_path / "monday/spans.jsonl", [export(spans[0], other)])
    second = write(tmp_path / "tuesday/spans.jsonl", [export(spans[1])])
    list(ingest_path(store, first))
    store.remove("c" * 32)
    assert [add_log(store, second, shown_as=None).outcome for _ in "ab"] == ["replaced", "unchanged"]
    assert [stored.summary.calls for stored in store.traces()] == [2]


def test_a_file_that_is_written_over_with_a_sessions_next_turn_loses_nothing(store, tmp_path):
    for turn in (1, 2):
        one = span(turn, attributes(2 * turn) | {"session.id": "s"}, "ab"[turn - 1])
        add_log(store, write(tmp_path / "spans.jsonl", [export(one)]), shown_as=None)
    assert [stored.summary.calls for stored in store.traces()] == [1, 1]


def test_nothing_is_acknowledged_that_could_not_be_stored(tmp_path):
    (tmp_path / "file").touch()
    client = TestClient(Starlette(routes=otlp_routes(Inbox(Store(tmp_path / "file/store"), None, print))))
    answer = client.post("/v1/traces", json=export(span(1, attributes(2))))
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")


def test_a_span_with_a_bad_id_is_a_partial_success(client, inbox, store):
    bad = [span(2, attributes(4), "0"), span(3, attributes(4), "z"), span(0, attributes(4))]
    answer = client.post("/v1/traces", json=export(span(1, attributes(2), futureField=1), *bad))
    assert (answer.status_code, answer.json()["partialSuccess"]["rejectedSpans"]) == (200, "3")
    inbox.make_traces()
    assert [stored.summary.calls for stored in store.traces()] == [1]


def test_metrics_are_declined_and_an_empty_request_succeeds(client):
    metric = {"name": "tokens", "sum": {"dataPoints": [{"asInt": 1}, {"asInt": 2}]}}
    answer = client.post("/v1/metrics", json={"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]})
    assert answer.json()["partialSuccess"]["rejectedDataPoints"] == "2"
    empty = client.post("/v1/logs", content=b"", headers=PROTOBUF)
    assert (empty.status_code, empty.content, empty.headers["content-type"]) == (200, b"", "application/x-protobuf")


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"\xff\xff\xff", {}, 400, "not an OTLP request"),
        (b"not gzip", {"Content-Encoding": "gzip"}, 400, "cannot be unpacked"),
        (zlib.compress(bytes(99))[:-5], {"Content-Encoding": "deflate"}, 400, "cut off"),
        (zlib.compress(bytes(2**20 + 1)), {"Content-Encoding": "deflate"}, 413, "limit of"),
        (b"", {"Content-Encoding": "br"}, 415, "only gzip"),
        (bytes(2**20 + 1), {}, 413, "limit of"),
        (gzip.compress(bytes(2**20 + 1)), {"Content-Encoding": "gzip"}, 413, "limit of"),
    ],
    ids=range(7),
)
def test_a_bad_body_gets_a_status_message(client, body, headers, status, words, monkeypatch):
    monkeypatch.setattr(limits, "OTLP_BODY_BYTES", 2**20)
    answer = client.post("/v1/traces", content=body, headers=PROTOBUF | headers)
    assert (answer.status_code, words in Status.FromString(answer.content).message) == (status, True)


@pytest.mark.parametrize("body", [b"[]", b"{", b'{"resourceSpans": 3}', b'{"resourceSpans": [3]}', b"\xff"])
def test_bad_json_is_a_bad_request(client, body):
    answer = client.post("/v1/traces", content=body, headers={"Content-Type": "application/json; charset=utf-8"})
    assert (answer.status_code, "not an OTLP request" in answer.json()["message"]) == (400, True)


def test_other_types_and_methods_are_refused_and_so_is_all_without_the_option(client):
    assert client.post("/v1/traces", content=b"x", headers={"Content-Type": "text/plain"}).status_code == 415
    assert client.get("/v1/traces").status_code == 405
    closed = TestClient(Starlette(routes=otlp_routes(None))).post("/v1/traces", json={})
    assert (closed.status_code, "--otlp" in closed.json()["message"]) == (404, True)
