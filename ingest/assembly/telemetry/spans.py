"""A span, whichever container it came in, and the tree that a file's spans make."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from inview.ingest.decoders.parts import as_time
from inview.ingest.files.anomalies import Place
from inview.ingest.files.records import Json, as_text, parse


class SpanEvent(NamedTuple):
    name: str
    time: int
    body: Json


@dataclass(eq=False, slots=True)
class TelemetrySpan:
    trace: str
    id: str
    place: Place
    parent: str = ""
    name: str = ""
    start: int = 0
    """Nanoseconds of Unix time, or 0 if unknown."""
    end: int = 0
    attributes: Json = field(default_factory=dict)
    events: list[SpanEvent] = field(default_factory=list)
    logs: list[SpanEvent] = field(default_factory=list)
    """Events that travelled apart from it, as log records."""
    error: str | None = None
    dropped: bool = False
    """The SDK dropped attributes or events to keep within its limits."""
    scope: str = ""
    """The instrumentation that wrote it."""
    project: str | None = None
    exported: bool = False
    """It is a row of a tracing service, which knows its session and may still be filling it in."""
    bad_time: bool = False
    """It has a start that cannot be read."""

    def first(self, *keys: str) -> Any:
        return first(self.attributes, *keys)


class LogRecord(NamedTuple):
    """An event that was exported apart from its span."""

    trace: str
    span: str
    event: SpanEvent
    place: Place
    project: str | None


class SpanForest:
    """Each span once, with its log records. Log records whose span is missing stand in for it."""

    def __init__(self) -> None:
        self._spans: dict[tuple[str, str], TelemetrySpan] = {}
        self._logs: dict[tuple[str, str], dict[Hashable, LogRecord]] = defaultdict(dict)

    def add(self, batch: Iterable[TelemetrySpan | LogRecord]) -> None:
        repeats: dict[Hashable, int] = defaultdict(int)
        for item in batch:
            if isinstance(item, TelemetrySpan):
                known = self._spans.get((item.trace, item.id))
                self._spans[item.trace, item.id] = _merged(known, item) if known else item
                continue
            # A batch can be sent twice, and one batch can hold two equal messages from the same millisecond.
            key = item.trace, item.span, item.event.name, item.event.time, hash(as_text(item.event.body))
            repeats[key] += 1
            self._logs[item.trace, item.span].setdefault((key, repeats[key]), item)

    def spans(self) -> Iterator[TelemetrySpan]:
        for key in sorted(self._spans.keys() | self._logs.keys()):
            logs = sorted(self._logs.get(key, {}).values(), key=lambda log: log.event.time)
            if span := self._spans.get(key):
                span.logs = [log.event for log in logs]
                yield span
            else:
                yield from _stand_ins(logs)

    def circles(self) -> Iterator[TelemetrySpan]:
        """One span of each circle of parents."""
        walks: dict[TelemetrySpan, TelemetrySpan] = {}
        for start in self._spans.values():
            span: TelemetrySpan | None = start
            while span and span not in walks:
                walks[span] = start
                span = self._spans.get((span.trace, span.parent))
            if span and walks[span] is start:
                yield span

    def ancestors(self, span: TelemetrySpan) -> list[TelemetrySpan]:
        """The spans above this one, the nearest first. There are none if the links go round in a circle."""
        found = {span.id: span}
        while parent := self._spans.get((span.trace, span.parent)):
            if parent.id in found:
                return []
            found[parent.id] = parent
            span = parent
        return list(found.values())[1:]


def first(values: Json, *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        value = values.get(key)
        if value not in (None, "", [], {}):
            return value
    return None


def parsed(value: Any) -> Any:
    """What a string of JSON holds. Anything else is returned as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        with suppress(ValueError):
            inner = parse(value)
            return parsed(inner) if isinstance(inner, str) else inner
    return value


def as_object(value: Any) -> Json:
    found = parsed(value)
    return found if isinstance(found, dict) else {}


def without_nulls(row: Json) -> Json:
    """A table's row without the cells in which an export spells out that there is no value."""
    return {key: value for key, value in row.items() if value not in ("null", r"\N")}


def objects_in(value: Any) -> list[Json]:
    """The objects in a list, or the value itself if it is one."""
    members = value if isinstance(value, list) else [value]
    return [member for member in members if isinstance(member, dict)]


def nanoseconds(value: Any) -> int:
    """From ISO 8601, a pair of seconds and nanoseconds, or Unix time in whichever unit makes it recent."""
    match value:
        case [int(seconds), int(rest)]:
            return seconds * 10**9 + rest
        case str() if value.isdecimal():
            return nanoseconds(int(value))
        case int() | float() if 0 < value < 10**19:
            for factor in (10**9, 10**6, 10**3):
                if value * factor < 10**19:
                    return int(value * factor)
            return int(value)
        case str() if time := as_time(value):
            return round(time.timestamp() * 10**6) * 1000
    return 0


def _merged(one: TelemetrySpan, other: TelemetrySpan) -> TelemetrySpan:
    """Two copies of a span as one. The fuller copy wins, whichever came first."""
    less, more = sorted((one, other), key=_fullness)
    return replace(more, attributes=less.attributes | more.attributes, place=min(one.place, other.place))


def _fullness(span: TelemetrySpan) -> tuple[int, int, int, str]:
    attributes = as_text(span.attributes)
    return span.end, len(span.events), len(attributes), attributes


def _stand_ins(logs: list[LogRecord]) -> Iterator[TelemetrySpan]:
    """Spans for log records that have none. The records of several calls run together, and each reply ends one."""
    calls: list[list[LogRecord]] = []
    last = ""
    for log in logs:
        if not calls or last.endswith(".details") or (last == "gen_ai.choice" and log.event.name.endswith(".message")):
            calls.append([])
        calls[-1].append(log)
        last = log.event.name
    for number, call in enumerate(calls):
        trace, span, opening, place, project = call[0]
        identity = f"{span}-{opening.time}-{number}" if number or not span else span
        events = [log.event for log in call]
        yield TelemetrySpan(
            trace, identity, place, start=opening.time, end=events[-1].time, logs=events, project=project
        )
