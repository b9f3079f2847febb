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

PROTOBUF, JSON = "application/x-protobuf", "application/json"
_IDS = ("traceId", "spanId", "parentSpanId")
_HEADER = re.compile(r"headers?(?:\.|$)", re.IGNORECASE)
_SETTINGS = re.compile(r"invocation|settings|request|options|config")
_CLIENT_HEADERS = ("extra_headers", "default_headers", "additional_headers")


class BadRequest(InviewError):
    pass


@dataclass(frozen=True)
class Signal:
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
class Sorted:
    requests: list[Json]
    """One for each OpenTelemetry trace, with no HTTP header left in it."""
    rejected: int
    reason: str


def decode(signal: Signal, body: bytes, media_type: str) -> Json:
    """JSON goes through the official message too, which checks it and gives both encodings one form."""
    message = signal.request()
    try:
        if media_type == PROTOBUF:
            message.ParseFromString(body)
        else:
            request = parse(body.decode("utf-8-sig"))
            if not isinstance(request, dict):
                raise ValueError("it is not an object")
            _convert_ids(request, _from_hex)
            json_format.ParseDict(request, message, ignore_unknown_fields=True)
        decoded = json_format.MessageToDict(message, use_integers_for_enums=True)
    except (DecodeError, json_format.Error, ValueError, TypeError, OverflowError) as error:
        raise BadRequest(f"the body is not an OTLP request: {str(error)[:200]}") from None
    _convert_ids(decoded, lambda text: b64decode(text).hex())
    return decoded


def encode(message: Message, media_type: str) -> bytes:
    return message.SerializeToString() if media_type == PROTOBUF else json_format.MessageToJson(message).encode()


def sort_out(signal: Signal, request: Json) -> Sorted:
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
                else:
                    rejected += 1
            for trace_id, own in kept.items():
                found[trace_id].append(resource | {scopes: [scope | {items: own}]})
    reason = "inview keeps no metrics" if items == "metrics" else "a trace id, or a span's own id, is not valid"
    return Sorted([{resources: parts} for parts in found.values()], rejected, reason)


def _without_headers(attributes: list[Json]) -> list[Json]:
    """Also those among a call's settings. A tool's argument of that name is what the model wrote, and stays."""
    kept = [pair for pair in attributes if not _HEADER.search(pair.get("key", ""))]
    for pair in kept:
        value = pair.get("value", {})
        names = _CLIENT_HEADERS + ("headers",) * bool(_SETTINGS.search(pair.get("key", "")))
        if inner := value.get("kvlistValue"):
            inner["values"] = [entry for entry in inner.get("values", ()) if entry.get("key") not in names]
        elif 'headers"' in value.get("stringValue", ""):
            with suppress(ValueError):
                if isinstance(settings := parse(value["stringValue"]), dict) and settings.keys() & names:
                    value["stringValue"] = to_json({k: v for k, v in settings.items() if k not in names}).decode()
    return kept


def _is_id(text: str | None, digits: int) -> bool:
    return text is not None and len(text) == digits and bool(text.strip("0"))


def _from_hex(text: str) -> str:
    """An id that is not hex is dropped, and costs only its own span."""
    try:
        return b64encode(bytes.fromhex(text)).decode()
    except ValueError:
        return ""


def _convert_ids(request: Json, convert: Callable[[str], str]) -> None:
    for holder in _objects(request):
        holder.update({key: convert(holder[key]) for key in _IDS if isinstance(holder.get(key), str)})


def _objects(value: Any) -> Iterator[Json]:
    """Down to the attributes, whose values hold no ids."""
    if isinstance(value, dict):
        yield value
        value = [child for key, child in value.items() if key not in ("attributes", "body")]
    for child in value if isinstance(value, list) else ():
        yield from _objects(child)
