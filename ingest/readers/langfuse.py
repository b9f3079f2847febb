"""Langfuse's traces and observations: the download from its UI, its API's pages, SDK dumps and table exports."""

from collections.abc import Iterator
from typing import Any

from inview.ingest.assembly.telemetry.containers import attributes_of
from inview.ingest.assembly.telemetry.spans import (
    TelemetrySpan,
    as_object,
    first,
    nanoseconds,
    objects_in,
    without_nulls,
)
from inview.ingest.assembly.telemetry.traces import VERSION, Telemetry, together
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import JsonDocument
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.models.facts.trace import Trace

_TYPES = ("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")


def _recognises(record: Json) -> bool:
    return any(row["type"] in _TYPES for row, _ in _observations(record, {}))


def _read(files: list[LogFile]) -> Iterator[Trace]:
    telemetry = Telemetry()
    telemetry.read(files, _spans)
    return telemetry.traces(READER.name)


def _observations(node: Any, trace: Json) -> Iterator[tuple[Json, Json]]:
    """Each observation with its trace. The copy of the list inside a download's trace has no input, and is not read."""
    for member in objects_in(node):
        if {"type", "id"} <= member.keys() and member.keys() & {"startTime", "start_time"}:
            yield member, trace
        elif "observations" in member:
            yield from _observations(member["observations"], as_object(member.get("trace")) or member)
        else:
            yield from _observations(first(member, "data", "traces", "trace"), trace)


def _spans(document: JsonDocument, anomalies: Anomalies) -> Iterator[TelemetrySpan]:
    for observation, trace in _observations(document.value, {}):
        with anomalies.guard(place := document.at(observation)):
            if observation["type"] not in _TYPES:
                anomalies.unknown("observation", observation["type"], place)
            yield _span(without_nulls(observation), trace, place)


def _span(row: Json, trace: Json, place: Place) -> TelemetrySpan:
    metadata = as_object(row.get("metadata"))
    flat = {key.removeprefix("attributes."): value for key, value in metadata.items() if key.startswith("attributes.")}
    sent = attributes_of(metadata.get("attributes") or flat)
    scope = as_text(as_object(metadata.get("scope")).get("name"))
    # Its `system` is the provider's name.
    settings = as_object(first(row, "modelParameters", "model_parameters")) | {"system": None}
    added = {
        "langfuse.observation.type": row["type"],
        "langfuse.observation.input": row.get("input"),
        "langfuse.observation.output": row.get("output"),
        "langfuse.observation.usage_details": None if _is_guess(row, sent, scope) else _usage(row),
        "langfuse.observation.model.name": first(row, "model", "providedModelName", "provided_model_name"),
        "llm.invocation_parameters": settings,
        "gen_ai.provider.name": metadata.get("ls_provider"),
        "gen_ai.request.tools": metadata.get("tools"),
        "gen_ai.agent.name": row.get("name") if row["type"] == "AGENT" else None,
        "metadata": metadata,
    }
    session = {"session.id": first(row | trace, "sessionId", "session_id")}
    start = first(row, "startTime", "start_time")
    failure = first(row, "statusMessage", "status_message") or "its level is ERROR"
    return TelemetrySpan(
        trace=as_text(first(row, "traceId", "trace_id") or trace.get("id")) or f"file:{place.file}",
        id=as_text(row["id"]),
        place=place,
        parent=as_text(first(row, "parentObservationId", "parent_observation_id")),
        name=as_text(row.get("name")),
        start=nanoseconds(start),
        bad_time=bool(start) and not nanoseconds(start),
        end=nanoseconds(first(row, "endTime", "end_time")),
        attributes={key: value for key, value in (added | sent | session).items() if value is not None},
        error=as_text(failure) if row.get("level") == "ERROR" else None,
        scope=scope if sent and scope else "langfuse",
        exported=True,
    )


def _usage(row: Json) -> Json:
    older = {
        "input": first(row, "promptTokens", "prompt_tokens", "inputUsage"),
        "output": first(row, "completionTokens", "completion_tokens", "outputUsage"),
    }
    return as_object(first(row, "usageDetails", "usage_details", "usage")) or older


def _is_guess(row: Json, sent: Json, scope: str) -> bool:
    """Whether the usage is Langfuse's own count of the recorded text. It makes one, unflagged, if a span has none."""
    for key in ("providedUsageDetails", "provided_usage_details"):
        if row.get(key) is not None:
            return not as_object(row[key])
    described = any(key.startswith(("gen_ai.", "llm.", "ai.")) for key in sent)
    counted = any("usage" in key or ("token" in key.lower() and "max" not in key) for key in sent)
    return described and not counted and not scope.startswith("langfuse")


READER = Reader("langfuse", _recognises, _read, together, version=VERSION)
