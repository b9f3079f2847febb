"""Finds spans and log records in OTLP JSON, Tempo, Jaeger, Zipkin, the SDKs' own dumps and Phoenix's exports."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from inview.ingest.assembly.telemetry.spans import Event, Log, Span, as_object, first, nanoseconds, parsed
from inview.ingest.files.anomalies import MALFORMED, Anomalies, Place
from inview.ingest.files.records import Json, as_text
from inview.models.facts.ids import stable_id

_BATCHES = ("resourceSpans", "resource_spans", "resourceLogs", "resource_logs")
_HOLDERS = (
    *_BATCHES,
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs"),
    *("spans", "logRecords", "log_records", "child_spans", "children", "batches", "data", "traces", "trace", "result"),
)
_TRACE_IDS = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_PARENT_IDS = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanID")
_CONTEXTS = ("context", "spanContext", "_spanContext", "span_context")
_STARTS = ("startTime", "start_time", "timestamp", "hrTime", "time")
_DROPS = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount", "dropped_events_count")
_ATTRIBUTES = ("attributes", "span_attributes", "tags")
_CONVENTIONS = ("gen_ai.", "openinference.", "llm.", "ai.operationId")
# Phoenix nests attributes at their dots. What is under a leaf's name is one value.
_NESTED = ("llm", "gen_ai", "openinference", "ai", "input", "output", "session", "agent")
_LEAVES = {"value", "json_schema", "arguments", "metadata", "invocation_parameters", "content", "prompt", "completion"}
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")
_HEX_ID = re.compile(r"(?:0x)?([0-9a-fA-F]+)")


class _Origin(NamedTuple):
    resource: Json
    scope: str


def is_telemetry(record: Json) -> bool:
    return any(key in record for key in _BATCHES) or any(True for _ in _entries(record, _Origin({}, "")))


def items(record: Json, at: Callable[[Json], Place], anomalies: Anomalies) -> Iterator[Span | Log]:
    """`at` gives the place of an object in the record."""
    with anomalies.guard(at(record)):
        for entry, origin in _entries(record, _Origin({}, "")):
            with anomalies.guard(place := at(entry)):
                yield from _log(entry, origin, place) if _is_log(entry) else [_span(entry, origin, place)]


def attributes_of(given: Any) -> Json:
    """One level of dotted names, from a list of keys and values or from an object, which may be nested."""
    if isinstance(given, list):
        named = (pair for pair in given if isinstance(pair, dict) and isinstance(pair.get("key"), str))
        return {pair["key"]: _plain(pair.get("value")) for pair in named}
    return dict(_flattened(as_object(given), ""))


def _entries(node: Any, origin: _Origin) -> Iterator[tuple[Json, _Origin]]:
    for member in node if isinstance(node, list) else [node]:
        if not isinstance(member, dict):
            continue
        if isinstance(index := member.get("context.span_id"), dict):
            # A dataframe, column by column.
            yield from _entries([{name: column[row] for name, column in member.items()} for row in index], origin)
            continue
        inner = _within(member, origin)
        if found := _is_entry(member):
            yield member, inner
        for key, value in member.items():
            # Collectors and log stores wrap each batch or record in an envelope of their own.
            wrapped = not found and isinstance(value, dict) and (_is_log(value) or value.keys() & _BATCHES)
            # Zipkin's API gives a list of lists, and each of those arrives as `messages`.
            listed = key == "messages" and isinstance(value, list) and any(map(_is_zipkin, value[:1]))
            if key in _HOLDERS or wrapped or listed:
                yield from _entries(value, inner)


def _within(node: Json, origin: _Origin) -> _Origin:
    resource, scope = origin
    if isinstance(given := node.get("resource"), dict):
        with suppress(*MALFORMED):
            resource = attributes_of(given.get("attributes", given))
    elif isinstance(processes := node.get("processes"), dict):
        resource = {"processes": processes}
    named = first(node, "scope", "instrumentationLibrary", "instrumentationScope", "instrumentation_scope")
    return _Origin(resource, as_text(named.get("name")) if isinstance(named, dict) else scope)


def _is_entry(node: Json) -> bool:
    if _is_log(node):
        return True
    given = first(node, *_ATTRIBUTES)
    if isinstance(given, dict) and any(key.startswith(_CONVENTIONS) for key in given):
        return True
    ids = _ids(node)
    described = any(key.partition(".")[0] in _ATTRIBUTES for key in node) or "startTimeUnixNano" in node
    return bool(described and first(ids, *_SPAN_IDS) and first(ids, *_TRACE_IDS))


def _is_log(node: Json) -> bool:
    marks = ("severityNumber", "severity_number", "timeUnixNano", "time_unix_nano", "observedTimeUnixNano")
    if any(mark in node for mark in marks):
        return True
    return "body" in node and as_text(as_object(node.get("attributes")).get("event.name")).startswith("gen_ai.")


def _is_zipkin(node: Any) -> bool:
    return isinstance(node, dict) and {"traceId", "id"} <= node.keys() and ("duration" in node or "tags" in node)


def _ids(node: Json) -> Json:
    return ({"spanId": node["id"]} if _is_zipkin(node) else {}) | as_object(first(node, *_CONTEXTS)) | node


def _id(value: Any, digits: int) -> str:
    """Hex. A span and its log records may write the same id in two ways."""
    text = f"{value:x}" if isinstance(value, int) else as_text(value)
    if _BASE64_ID.fullmatch(text):
        text = b64decode(text).hex()
    if found := _HEX_ID.fullmatch(text):
        return found[1].lower().zfill(digits) if found[1].strip("0") else ""
    return text


def _trace(node: Json, place: Place) -> str:
    return _id(first(_ids(node), *_TRACE_IDS), 32) or f"file:{place.file}"


def _span(node: Json, origin: _Origin, place: Place) -> Span:
    columns = {key.removeprefix("attributes."): value for key, value in node.items() if key.startswith("attributes.")}
    attributes = attributes_of(first(node, *_ATTRIBUTES) or columns)
    if node.get("span_kind") in ("LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING", "RERANKER"):
        attributes.setdefault("openinference.span.kind", node["span_kind"])
    if _is_zipkin(node) and isinstance(attributes.get("error"), str):
        attributes |= {"error": True, "otel.status_description": attributes["error"]}
    if session := origin.resource.get("session.id"):
        attributes.setdefault("session.id", session)
    start, duration = _time(node, "start", *_STARTS), node.get("duration")
    lasted = int(duration * 1000) if isinstance(duration, int | float) else nanoseconds(duration or 0)
    events = [_event(event) for event in parsed(first(node, "events", "logs")) or () if isinstance(event, dict)]
    process = (
        first(node, "process", "localEndpoint") or origin.resource.get("processes", {}).get(node.get("processID")) or {}
    )
    return Span(
        trace=_trace(node, place),
        id=_id(first(_ids(node), *_SPAN_IDS), 16) or stable_id(as_text(node)),
        place=place,
        parent=_id(_parent(node), 16),
        name=as_text(first(node, "name", "operationName", "span_name")),
        start=start,
        end=_time(node, "end", "endTime", "end_time") or (start and start + lasted),
        attributes=attributes,
        events=events,
        error=_error(node, attributes, events),
        dropped=any(str(count or 0) != "0" for count in [*map(node.get, _DROPS), _jaeger_drops(attributes)]),
        scope=origin.scope or as_text(first(attributes, "otel.scope.name", "otel.library.name")),
        project=_project(origin.resource.get("service.name") or process.get("serviceName")),
    )


def _jaeger_drops(attributes: Json) -> Any:
    return first(attributes, "otel.dropped_attributes_count", "otel.dropped_events_count")


def _log(node: Json, origin: _Origin, place: Place) -> Iterator[Log]:
    if (event := _event(node)).name.startswith("gen_ai."):
        span = _id(first(_ids(node), *_SPAN_IDS), 16)
        yield Log(_trace(node, place), span, event, place, _project(origin.resource.get("service.name")))


def _event(node: Json) -> Event:
    given = first(node, "attributes", "fields")
    attributes = given if isinstance(given, dict) else attributes_of(given)
    name = first(node, "eventName", "event_name", "name") or first(attributes, "event.name", "event")
    body = as_object(_plain(node.get("body"))) or as_object(attributes.get("gen_ai.event.content"))
    return Event(as_text(name), _time(node, "", *_STARTS) or _time(node, "observed"), attributes | body)


def _time(node: Json, which: str, *others: str) -> int:
    keys = (f"{which}TimeUnixNano", f"{which}_time_unix_nano") if which else ("timeUnixNano", "time_unix_nano")
    return int(exact) if (exact := first(node, *keys)) else nanoseconds(first(node, *others))


def _parent(node: Json) -> Any:
    links = [link for link in node.get("references") or () if link.get("refType") == "CHILD_OF"]
    parent = first(node, *_PARENT_IDS, "parentSpanContext", "parent") or next(iter(links), None)
    return first(parent, *_SPAN_IDS) if isinstance(parent, dict) else parent


def _error(node: Json, attributes: Json, events: list[Event]) -> str | None:
    given = node.get("status")
    status = node | (given if isinstance(given, dict) else {"code": given})
    code = as_text(first(status, "code", "status_code") or attributes.get("otel.status_code")).upper()
    if not (code == "2" or code.endswith("ERROR") or attributes.get("error") is True or attributes.get("error.type")):
        return None
    raised = next((event.body for event in events if event.name == "exception"), {})
    return as_text(
        first(status, "message", "description", "status_message")
        or first(attributes | raised, "otel.status_description", "exception.message", "error.type", "exception.type")
        or "the span's status is ERROR"
    )


def _project(service: Any) -> str | None:
    return service if isinstance(service, str) and not service.startswith("unknown_service") else None


def _plain(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    held = [(key.replace("_v", "V"), inner) for key, inner in value.items() if inner is not None]
    match held:
        case []:
            return None
        case [("arrayValue", inner)]:
            return [_plain(member) for member in inner.get("values") or ()]
        case [("kvlistValue", inner)]:
            return attributes_of(inner.get("values") or [])
        case [("intValue", inner)]:
            return int(inner) if isinstance(inner, str) and inner.isdecimal() else inner
        case [("stringValue" | "boolValue" | "doubleValue" | "bytesValue", inner)]:
            return inner
    return value


def _flattened(values: Json, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = prefix + key
        if name.startswith("llm.") and isinstance(value, list) and value and isinstance(value[0], dict):
            value = {str(number): member for number, member in enumerate(value)}
        indexed = isinstance(value, dict) and "0" in value
        nested = name.startswith(_NESTED) and ("." not in key or name.startswith("llm."))
        if indexed or (nested and isinstance(value, dict) and name.rpartition(".")[2] not in _LEAVES):
            yield from _flattened(value, f"{name}.")
        elif value is not None:
            yield name, value
