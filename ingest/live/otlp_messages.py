"""OTLP/HTTP bodies, in protobuf and in JSON, to and from the JSON that the telemetry readers take.

OTLP's JSON is protobuf's, except that trace and span ids are in hex where protobuf has base64.
"""

import re
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from pydantic_core import to_json

from inview.ingest.files.records import Json, parse
from inview.models.facts.errors import InviewError

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
_IDS = ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id")
_ID_BYTES = (8, 16)
# What OTLP called these before version 0.15.
_OLD_KEYS = {"instrumentationLibrarySpans": "scopeSpans", "instrumentationLibraryLogs": "scopeLogs"}
_UNPARSED = (json_format.Error, ValueError, TypeError, OverflowError)
_HEADER = re.compile(r"headers?(?:\.|$)", re.IGNORECASE)
_SETTINGS = re.compile(r"invocation|settings|request|options|config")
_CLIENT_HEADERS = ("extra_headers", "default_headers", "additional_headers")


class BadRequest(InviewError):
    pass


@dataclass(frozen=True)
class Signal:
    """One kind of telemetry: traces, logs or metrics."""

    request: type[Message]
    response: type[Message]
    levels: tuple[str, str, str]
    """The keys of its resources, of their scopes, and of their items."""
    rejected: str
    """The field of a partial success that counts what was not taken."""


SIGNALS = {
    "traces": Signal(
        traces.ExportTraceServiceRequest,
        traces.ExportTraceServiceResponse,
        ("resourceSpans", "scopeSpans", "spans"),
        "rejected_spans",
    ),
    "logs": Signal(
        logs.ExportLogsServiceRequest,
        logs.ExportLogsServiceResponse,
        ("resourceLogs", "scopeLogs", "logRecords"),
        "rejected_log_records",
    ),
    "metrics": Signal(
        metrics.ExportMetricsServiceRequest,
        metrics.ExportMetricsServiceResponse,
        ("resourceMetrics", "scopeMetrics", "metrics"),
        "rejected_data_points",
    ),
}


@dataclass(frozen=True)
class SplitRequest:
    """What is kept of one request, and how many of its items were rejected and why."""

    requests: list[Json]
    """One for each OpenTelemetry trace, with no HTTP header left in it."""
    rejected: int
    reason: str


def decode(signal: Signal, body: bytes, media_type: str) -> Json:
    """The body as OTLP JSON. JSON also goes through the official message, which checks it and gives it one form."""
    message = signal.request()
    try:
        if media_type == PROTOBUF:
            message.ParseFromString(body)
        else:
            _parse_json(signal, body, message)
        decoded = json_format.MessageToDict(message, use_integers_for_enums=True)
    except (DecodeError, *_UNPARSED) as error:
        raise BadRequest(f"the body is not an OTLP request: {str(error)[:200]}") from None
    _convert_ids(decoded, lambda text: b64decode(text).hex())
    return decoded


def _parse_json(signal: Signal, body: bytes, message: Message) -> None:
    request = parse(body.decode("utf-8-sig", errors="replace"))
    if not isinstance(request, dict):
        raise ValueError("it is not an object")
    (field,) = signal.request.DESCRIPTOR.fields
    if request and not request.keys() & {field.name, field.json_name}:
        raise ValueError(f"it has no {field.json_name}")
    for holder in _objects(request):
        for old_key in holder.keys() & _OLD_KEYS.keys():
            holder.setdefault(_OLD_KEYS[old_key], holder.pop(old_key))
    _convert_ids(request, _from_hex)
    try:
        json_format.ParseDict(request, message, ignore_unknown_fields=True)
    except _UNPARSED:
        for holder in _objects(request):
            if isinstance(items := holder.get(signal.levels[2]), list):
                holder[signal.levels[2]] = [_salvaged(signal, item) for item in items]
        message.Clear()
        json_format.ParseDict(request, message, ignore_unknown_fields=True)


def _salvaged(signal: Signal, item: Any) -> Json:
    """A span or log record without its malformed fields and attributes, so that they cost the batch nothing else."""
    resources, scopes, items = signal.levels

    def is_valid(part: Any) -> bool:
        try:
            json_format.ParseDict({resources: [{scopes: [{items: [part]}]}]}, signal.request(), True)
        except _UNPARSED:
            return False
        return True

    if not isinstance(item, dict):
        return {}
    if is_valid(item):
        return item
    kept = {}
    for key, value in item.items():
        if isinstance(value, list):
            value = [member for member in value if is_valid({key: [member]})]
        if is_valid({key: value}):
            kept[key] = value
    return kept


def encode(message: Message, media_type: str) -> bytes:
    return message.SerializeToString() if media_type == PROTOBUF else json_format.MessageToJson(message).encode()


def split_by_trace(signal: Signal, request: Json) -> SplitRequest:
    """Splits a request by OpenTelemetry trace, and leaves out HTTP headers, metrics, and what no trace could use."""
    resources, scopes, items = signal.levels
    found: dict[str, list[Json]] = defaultdict(list)
    rejected = 0
    for holder in _objects(request):
        if "attributes" in holder:
            holder["attributes"] = _without_headers(holder["attributes"])
    for resource in request.get(resources, ()):
        for scope in resource.get(scopes, ()):
            kept = defaultdict(list)
            for item in scope.get(items, ()):
                if items == "metrics":
                    rejected += sum(len(part.get("dataPoints", ())) for part in item.values() if isinstance(part, dict))
                elif _is_id(item.get("traceId"), 32) and (items != "spans" or _is_id(item.get("spanId"), 16)):
                    kept[item["traceId"]].append(item)
                elif items == "logRecords" and _is_model_event(item):
                    kept[""].append(item)
                else:
                    rejected += 1
            for trace_id, own_items in kept.items():
                found[trace_id].append(resource | {scopes: [scope | {items: own_items}]})
    reason = "inview keeps no metrics" if items == "metrics" else "a trace id, or a span's own id, is not valid"
    return SplitRequest([{resources: parts} for parts in found.values()], rejected, reason)


def _without_headers(attributes: list[Json]) -> list[Json]:
    """The attributes without HTTP headers, including those among a call's settings.

    A tool's argument named `headers` is what the model wrote, and stays.
    """
    kept = [pair for pair in attributes if not _HEADER.search(pair.get("key", ""))]
    for pair in kept:
        names = set(_CLIENT_HEADERS)
        if _SETTINGS.search(pair.get("key", "")):
            names.add("headers")
        _drop_entries(pair.get("value", {}), names)
    return kept


def _drop_entries(value: Json, names: set[str]) -> None:
    """Takes the named entries out of an attribute's value, which may be a map or the JSON text of one."""
    if entries := value.get("kvlistValue"):
        entries["values"] = [entry for entry in entries.get("values", ()) if entry.get("key") not in names]
    elif 'headers"' in value.get("stringValue", ""):
        with suppress(ValueError):
            settings = parse(value["stringValue"])
            if isinstance(settings, dict) and settings.keys() & names:
                kept = {name: setting for name, setting in settings.items() if name not in names}
                value["stringValue"] = to_json(kept).decode()


def _is_model_event(record: Json) -> bool:
    """Whether a log record is part of a model call, which it can be outside any span."""
    named = [pair.get("value", {}) for pair in record.get("attributes", ()) if pair.get("key") == "event.name"]
    names = [record.get("eventName", ""), *(value.get("stringValue", "") for value in named)]
    return any(name.startswith("gen_ai.") for name in names)


def _is_id(text: str | None, digits: int) -> bool:
    return text is not None and len(text) == digits and bool(text.strip("0"))


def _from_hex(text: str) -> str:
    """The id in base64, as some senders already have it. Any other becomes empty, and costs only its own span."""
    with suppress(ValueError):
        return b64encode(bytes.fromhex(text)).decode()
    with suppress(ValueError):
        if len(b64decode(text, validate=True)) in _ID_BYTES:
            return text
    return ""


def _convert_ids(request: Json, convert: Callable[[str], str]) -> None:
    for holder in _objects(request):
        holder.update({key: convert(holder[key]) for key in _IDS if isinstance(holder.get(key), str)})


def _objects(value: Any) -> Iterator[Json]:
    """Every object in the value, but not those inside attributes and bodies, which hold no ids."""
    if isinstance(value, dict):
        yield value
        for key, child in value.items():
            if key not in ("attributes", "body"):
                yield from _objects(child)
    elif isinstance(value, list):
        for child in value:
            yield from _objects(child)
