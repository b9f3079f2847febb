"""LangSmith's runs: as its API lists them, as a tree, or as the posts and patches that its SDK sends."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any

from inview.ingest.assembly.telemetry.spans import (
    TelemetrySpan,
    as_object,
    first,
    nanoseconds,
    objects_in,
    parsed,
    without_nulls,
)
from inview.ingest.assembly.telemetry.traces import VERSION, Telemetry, together
from inview.ingest.files.anomalies import Place
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.models.facts.trace import Trace

_HOLDERS = ("post", "patch", "runs", "items", "child_runs")
_TOTALS = ("prompt_tokens", "completion_tokens", "prompt_token_details", "completion_token_details")


def _recognises(record: Json) -> bool:
    return any("run_type" in run or "dotted_order" in run for run, _ in _runs(record, {}))


def _read(files: list[LogFile]) -> Iterator[Trace]:
    telemetry = Telemetry()
    rows: dict[str, list[tuple[Json, Place]]] = defaultdict(list)
    for document, anomalies in telemetry.documents(files):
        with anomalies.guard(document.place):
            traces = set()
            for run, links in _runs(document.value, {}):
                row = _merged(links, without_nulls(run))
                place = document.at(run)
                rows[_id(run)].append((row, place))
                traces.add(_trace_id(row, place))
            telemetry.listings.add(document.value, traces)
    for versions in rows.values():
        place = min(place for _, place in versions)
        with telemetry.anomalies[place.file].guard(place):
            # A patch ends a run, so it wins over the post wherever it stands in the file.
            ordered = sorted((run for run, _ in versions), key=lambda run: nanoseconds(run.get("end_time")))
            telemetry.forest.add([_span(reduce(_merged, ordered), place)])
    return telemetry.traces(READER.name)


def _id(run: Json) -> str:
    return as_text(first(run, "id", "run_id"))


def _ancestors(run: Json) -> list[str]:
    """The ids of the runs above this one, from the root down."""
    listed = parsed(run.get("parent_run_ids"))
    path = [step.partition("Z")[2] for step in as_text(run.get("dotted_order")).split(".")]
    if path[:-1] or not isinstance(listed, list):
        return path[:-1]
    return [as_text(parent) for parent in listed if parent != _id(run)]


def _trace_id(run: Json, place: Place) -> str:
    if run.get("trace_id"):
        return as_text(run["trace_id"])
    if ancestors := _ancestors(run):
        return ancestors[0]
    return as_text(run.get("dotted_order")).partition("Z")[2] or f"file:{place.file}"


def _runs(node: Any, links: Json) -> Iterator[tuple[Json, Json]]:
    """Each run, with the links that its place in a tree implies."""
    for member in objects_in(node):
        below = links
        if _id(member) and member.keys() & {"run_type", "dotted_order", "outputs", "end_time"}:
            yield member, links
            below = {"parent_run_id": _id(member), "trace_id": first(links | member, "trace_id") or _id(member)}
        for key in _HOLDERS:
            yield from _runs(member.get(key), below)


def _merged(old: Json, new: Json) -> Json:
    merged = dict(old)
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            merged[key] = _merged(old[key], value)
        elif value not in (None, "", [], {}):
            merged[key] = value
    return merged


def _span(run: Json, place: Place) -> TelemetrySpan:
    extra = as_object(run.get("extra"))
    metadata = as_object(run.get("metadata")) | as_object(extra.get("metadata"))
    settings = as_object(extra.get("invocation_params") or metadata.get("ls_invocation_params"))
    start = run.get("start_time")
    attributes = {
        "langsmith.span.kind": run.get("run_type") or "chain",
        "input.value": run.get("inputs"),
        "output.value": run.get("outputs"),
        "llm.invocation_parameters": settings,
        "gen_ai.request.model": metadata.get("ls_model_name") or first(settings, "model", "model_name"),
        "gen_ai.provider.name": metadata.get("ls_provider"),
        "gen_ai.request.max_tokens": metadata.get("ls_max_tokens"),
        "session.id": first(metadata, "thread_id", "session_id", "conversation_id") or run.get("thread_id"),
        "metadata": metadata,
    }
    return TelemetrySpan(
        trace=_trace_id(run, place),
        id=_id(run),
        place=place,
        parent=as_text(run.get("parent_run_id")) or "".join(_ancestors(run)[-1:]),
        name=as_text(run.get("name")),
        start=nanoseconds(start),
        bad_time=bool(start) and not nanoseconds(start),
        end=nanoseconds(run.get("end_time")),
        attributes={key: value for key, value in (attributes | _usage(run, metadata)).items() if value},
        error=_without_traceback(as_text(run.get("error"))) or None,
        scope="langsmith",
        project=as_text(run.get("session_name") or first(metadata, "LANGSMITH_PROJECT", "LANGCHAIN_PROJECT")) or None,
        exported=True,
    )


def _without_traceback(error: str) -> str:
    """What comes before the traceback, or else its last line."""
    return error.partition("Traceback (most recent call last)")[0].strip() or error.strip().rpartition("\n")[2]


def _usage(run: Json, metadata: Json) -> Json:
    """Usage attributes, for a run whose output has none. A parent's are totals, but only an innermost run is a call."""
    columns = {}
    for key in _TOTALS:
        value = parsed(run.get(key))
        # The second version of the API has the details one level down.
        columns[key.replace("_token_", "_")] = as_object(value).get("raw", value)
    return {
        f"gen_ai.usage.{key}": value for key, value in (columns | as_object(metadata.get("usage_metadata"))).items()
    }


READER = Reader("langsmith", _recognises, _read, together, version=VERSION)
