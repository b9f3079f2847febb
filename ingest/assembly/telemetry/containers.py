"""Finds spans and log records in OTLP JSON, Tempo, Jaeger, Zipkin, the SDKs' own dumps and Phoenix's exports."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from inview.ingest.assembly.telemetry.spans import (
    LogRecord,
    SpanEvent,
    TelemetrySpan,
    as_object,
    first,
    nanoseconds,
    objects_in,
    parsed,
)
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


class _Emitter(NamedTuple):
    """What the levels around a span say of the service and the instrumentation that wrote it."""

    resource: Json
    scope: str


def is_telemetry(record: Json) -> bool:
    return any(key in record for key in _BATCHES) or any(True for _ in _entries(record, _Emitter({}, "")))


def items(record: Json, at: Callable[[Json], Place], anomalies: Anomalies) -> Iterator[TelemetrySpan | LogRecord]:
    """The spans and the GenAI log records in a record. `at` gives the place of an object in it."""
    with anomalies.guard(at(record)):
        for entry, emitter in _entries(record, _Emitter({}, "")):
            with anomalies.guard(place := at(entry)):
                if not _is_log(entry):
                    yield _span(entry, emitter, place)
                elif log := _log(entry, emitter, place):
                    yield log


def attributes_of(given: Any) -> Json:
    """One level of dotted names, from a list of keys and values or from an object, which may be nested."""
    if isinstance(given, list):
        named = (pair for pair in given if isinstance(pair, dict) and isinstance(pair.get("key"), str))
        return {pair["key"]: _plain(pair.get("value")) for pair in named}
    return dict(_flattened(as_object(given), ""))


def _entries(node: Any, emitter: _Emitter) -> Iterator[tuple[Json, _Emitter]]:
    """Each object, at any depth, that is a span or a log record."""
    for member in objects_in(node):
        if isinstance(index := member.get("context.span_id"), dict):
            # A dataframe, column by column.
            yield from _entries([{name: column[row] for name, column in member.items()} for row in index], emitter)
            continue
        inner = _within(member, emitter)
        is_entry = _is_entry(member)
        if is_entry:
            yield member, inner
        for key, value in member.items():
            # Collectors and log stores wrap each batch or record in an envelope of their own.
            wrapped = not is_entry and isinstance(value, dict) and (_is_log(value) or value.keys() & _BATCHES)
            # Zipkin's API gives a list of lists, and each of those arrives as `messages`.
            listed = key == "messages" and isinstance(value, list) and any(map(_is_zipkin, value[:1]))
            if key in _HOLDERS or wrapped or listed:
                yield from _entries(value, inner)


def _within(node: Json, emitter: _Emitter) -> _Emitter:
    resource, scope = emitter
    if isinstance(given := node.get("resource"), dict):
        with suppress(*MALFORMED):
            resource = attributes_of(given.get("attributes", given))
    elif isinstance(processes := node.get("processes"), dict):
        resource = {"processes": processes}
    named = first(node, "scope", "instrumentationLibrary", "instrumentationScope", "instrumentation_scope")
    return _Emitter(resource, as_text(named.get("name")) if isinstance(named, dict) else scope)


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
    """A node's fields, with the ids that some containers keep elsewhere."""
    fields = as_object(first(node, *_CONTEXTS)) | node
    if _is_zipkin(node):
        fields.setdefault("spanId", node["id"])
    return fields


def _id(value: Any, digits: int) -> str:
    """An id in hex, or "" for all zeros. A span and its log records may write the same id in two ways."""
    text = f"{value:x}" if isinstance(value, int) else as_text(value)
    if _BASE64_ID.fullmatch(text):
        text = b64decode(text).hex()
    if found := _HEX_ID.fullmatch(text):
        return found[1].lower().zfill(digits) if found[1].strip("0") else ""
    return text


def _trace(node: Json, place: Place) -> str:
    return _id(first(_ids(node), *_TRACE_IDS), 32) or f"file:{place.file}"


def _span(node: Json, emitter: _Emitter, place: Place) -> TelemetrySpan:
    attributes = _span_attributes(node, emitter)
    start, end = _start_and_end(node)
    listed_events = parsed(first(node, "events", "logs")) or []
    events = [_event(event) for event in listed_events if isinstance(event, dict)]
    jaeger_drops = first(attributes, "otel.dropped_attributes_count", "otel.dropped_events_count")
    return TelemetrySpan(
        trace=_trace(node, place),
        id=_id(first(_ids(node), *_SPAN_IDS), 16) or stable_id(as_text(node)),
        place=place,
        parent=_id(_parent(node), 16),
        name=as_text(first(node, "name", "operationName", "span_name")),
        start=start,
        end=end,
        bad_time=not start and first(node, "startTimeUnixNano", "start_time_unix_nano", *_STARTS) not in (None, 0, "0"),
        attributes=attributes,
        events=events,
        error=_error(node, attributes, events),
        dropped=any(str(count or 0) != "0" for count in [*map(node.get, _DROPS), jaeger_drops]),
        scope=emitter.scope or as_text(first(attributes, "otel.scope.name", "otel.library.name")),
        project=_project(_service(node, emitter)),
    )


def _span_attributes(node: Json, emitter: _Emitter) -> Json:
    columns = {key.removeprefix("attributes."): value for key, value in node.items() if key.startswith("attributes.")}
    attributes = attributes_of(first(node, *_ATTRIBUTES) or columns)
    if node.get("span_kind") in ("LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING", "RERANKER"):
        attributes.setdefault("openinference.span.kind", node["span_kind"])
    if _is_zipkin(node) and isinstance(attributes.get("error"), str):
        attributes |= {"error": True, "otel.status_description": attributes["error"]}
    if session := emitter.resource.get("session.id"):
        attributes.setdefault("session.id", session)
    return attributes


def _start_and_end(node: Json) -> tuple[int, int]:
    start = _time(node, "start", *_STARTS)
    duration = node.get("duration")
    # Jaeger and Zipkin give a number of microseconds.
    lasted = int(duration * 1000) if isinstance(duration, int | float) else nanoseconds(duration or 0)
    end = _time(node, "end", "endTime", "end_time")
    if start and not end:
        end = start + lasted
    return start, end


def _service(node: Json, emitter: _Emitter) -> Any:
    process = first(node, "process", "localEndpoint")
    if not process:
        process = emitter.resource.get("processes", {}).get(node.get("processID")) or {}
    return emitter.resource.get("service.name") or process.get("serviceName")


def _log(node: Json, emitter: _Emitter, place: Place) -> LogRecord | None:
    event = _event(node)
    if not event.name.startswith("gen_ai."):
        return None
    span = _id(first(_ids(node), *_SPAN_IDS), 16)
    return LogRecord(_trace(node, place), span, event, place, _project(emitter.resource.get("service.name")))


def _event(node: Json) -> SpanEvent:
    given = first(node, "attributes", "fields")
    attributes = given if isinstance(given, dict) else attributes_of(given)
    name = first(node, "eventName", "event_name", "name") or first(attributes, "event.name", "event")
    body = as_object(_plain(node.get("body"))) or as_object(attributes.get("gen_ai.event.content"))
    return SpanEvent(as_text(name), _time(node, "", *_STARTS) or _time(node, "observed"), attributes | body)


def _time(node: Json, which: str, *others: str) -> int:
    keys = (f"{which}TimeUnixNano", f"{which}_time_unix_nano") if which else ("timeUnixNano", "time_unix_nano")
    exact = first(node, *keys)
    with suppress(ValueError, TypeError):
        return int(exact)
    return nanoseconds(exact or first(node, *others))


def _parent(node: Json) -> Any:
    links = [link for link in node.get("references") or () if link.get("refType") == "CHILD_OF"]
    parent = first(node, *_PARENT_IDS, "parentSpanContext", "parent") or next(iter(links), None)
    return first(parent, *_SPAN_IDS) if isinstance(parent, dict) else parent


def _error(node: Json, attributes: Json, events: list[SpanEvent]) -> str | None:
    given = node.get("status")
    status = node | (given if isinstance(given, dict) else {"code": given})
    code = as_text(first(status, "code", "status_code") or attributes.get("otel.status_code")).upper()
    failed = code == "2" or code.endswith("ERROR") or attributes.get("error") is True or attributes.get("error.type")
    if not failed:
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
    """A value without the object in which OTLP wraps it to name its type."""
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
