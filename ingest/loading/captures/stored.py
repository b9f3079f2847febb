"""Merges a trace that is being loaded with the stored ones that it shares calls with.

It reads no file again. A merged trace holds all that its capture gave, so it stands in for the capture when the log
grows, and for the log when the capture does.
"""

from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from typing import Any

from inview.ingest.assembly.captures import CAPTURE
from inview.ingest.loading.captures.matching import LONGEST_CALL, matching_calls
from inview.ingest.loading.captures.merging import CAPTURED_AGENT, only_calls, with_capture
from inview.ingest.store.arrow import table
from inview.ingest.store.database import connect, first_column
from inview.ingest.store.facts import fetch_facts, trace_from
from inview.ingest.store.prepared import PreparedTrace, TraceSource, prepare
from inview.models.facts.trace import Trace
from inview.models.rules.policy import Policy

# A merged trace mentions each of its captures' files, behind this mark.
_MARK = "capture:"
_HOLDS_CAPTURE = f"format = '{CAPTURE}' OR len(list_filter(mentions, lambda name: starts_with(name, '{_MARK}'))) > 0"


@dataclass(frozen=True, slots=True)
class _MergeCandidate:
    trace: Trace
    row: dict[str, Any]
    """Its row in the `traces` table."""

    @property
    def marks(self) -> set[str]:
        return {name for name in self.row["mentions"] or () if name.startswith(_MARK)}

    @property
    def unlogged(self) -> set[str]:
        """The calls that only a capture has."""
        marks = self.marks
        return {call.id for call in self.trace.invocations if f"{_MARK}{call.file}" in marks}

    def prepared(self, trace: Trace, marks: set[str], policy: Policy | None) -> PreparedTrace:
        """Another trace, to be stored in this one's place."""
        row = self.row
        mentions = tuple(sorted({*(row["mentions"] or ()), *marks}))
        reader = row["reader"] or row["format"]
        source = TraceSource(reader, row["loaded_from"] or row["path"], tuple(row["files"] or ()), mentions)
        return prepare(trace, row["path"], source, row["reader_version"], policy)


def is_capture(new: PreparedTrace) -> bool:
    return bool(new.header["format"] == CAPTURE)


def is_merged(new: PreparedTrace) -> bool:
    return any(name.startswith(_MARK) for name in new.source.mentions)


def holds_captures(store: Path) -> bool:
    if not store.exists():
        return False
    with connect(store) as connection:
        return bool(first_column(connection, f"SELECT id FROM traces WHERE {_HOLDS_CAPTURE} LIMIT 1"))


def merged_with_stored(store: Path, new: PreparedTrace) -> list[PreparedTrace]:
    """What to store for a new trace: itself, or the merged trace and any other that changes with it."""
    if new.part_of or not store.exists():
        return [new]
    stored = _overlapping(store, new, f"format <> '{CAPTURE}'" if is_capture(new) else _HOLDS_CAPTURE)
    if not stored:
        return [new]
    trace = trace_from(new.tables | {"traces": table([new.header])})
    return _into_logs(new, trace, stored) if is_capture(new) else _with_captures(new, trace, stored)


def _into_logs(new: PreparedTrace, capture: Trace, logs: list[_MergeCandidate]) -> list[PreparedTrace]:
    merged = with_capture([log.trace for log in logs], capture)
    prepared = [logs[place].prepared(trace, _marks_of(capture), new.policy) for place, trace in merged.items()]
    return [replace(one, absorbs=(new.id,)) for one in prepared] or [new]


def _with_captures(new: PreparedTrace, log: Trace, stored: list[_MergeCandidate]) -> list[PreparedTrace]:
    marks: set[str] = set()
    absorbed = list(new.absorbs)
    path = new.path
    others = []
    # Its own earlier copy first, so that what the others add is matched against all of it.
    for other in sorted(stored, key=lambda other: other.trace.id != new.id):
        is_earlier_copy = other.trace.id == new.id
        if is_earlier_copy and len(other.trace.invocations) - len(other.unlogged) > len(new.calls):
            return [new]
        capture = _captured_part(other, log, whole=is_earlier_copy or other.trace.id in new.absorbs)
        merged = with_capture([log], capture)
        if not merged:
            continue
        log = merged[0]
        marks |= other.marks or _marks_of(capture)
        if is_earlier_copy:
            path = other.row["path"]
        elif other.trace.format == CAPTURE:
            absorbed.append(other.trace.id)
        elif other.trace.id not in new.absorbs:
            rest = only_calls(other.trace, other.trace.step_numbers.keys() - capture.step_numbers.keys())
            others.append(other.prepared(rest, set(), None))
    if not marks:
        return [new]
    source = replace(new.source, mentions=tuple(sorted({*new.source.mentions, *marks})))
    return [replace(prepare(log, path, source, new.reader_version, new.policy), absorbs=tuple(absorbed)), *others]


def _captured_part(stored: _MergeCandidate, log: Trace, *, whole: bool) -> Trace:
    """What a stored trace can give to a log. Another session gives up only the conversations that are this log's."""
    trace = stored.trace
    if trace.format == CAPTURE:
        return trace
    if whole:
        return only_calls(trace, stored.unlogged | {call.id for call in trace.invocations if call.fidelity == "exact"})
    foreign = only_calls(trace, {call.id for call in trace.invocations if call.agent.startswith(CAPTURED_AGENT)})
    matches = matching_calls(log, foreign)
    agents = {call.agent for call in foreign.invocations if call.id in matches}
    return only_calls(foreign, {call.id for call in foreign.invocations if call.agent in agents})


def _marks_of(capture: Trace) -> set[str]:
    return {f"{_MARK}{call.file}" for call in capture.invocations}


def _overlapping(store: Path, new: PreparedTrace, condition: str) -> list[_MergeCandidate]:
    """The stored traces that meet the condition, and have a call with an id or near the time of one of the new ones."""
    times = [marks.time.astimezone(UTC).replace(tzinfo=None) for marks in new.calls.values() if marks.time]
    span = [min(times), max(times)] if times else [None, None]
    query = f"""
        SELECT DISTINCT trace_id FROM invocations
        WHERE trace_id IN (SELECT id FROM traces WHERE {condition})
          AND (id IN (SELECT unnest($ids::VARCHAR[]))
               OR time BETWEEN $first::TIMESTAMP - $margin AND $last::TIMESTAMP + $margin)
        ORDER BY trace_id"""
    values = {"ids": list(new.calls), "first": span[0], "last": span[1], "margin": LONGEST_CALL}
    with connect(store) as connection:
        found = [fetch_facts(connection, trace_id) for (trace_id,) in connection.execute(query, values).fetchall()]
    return [_MergeCandidate(trace_from(tables), tables["traces"].to_pylist()[0]) for tables in found]
