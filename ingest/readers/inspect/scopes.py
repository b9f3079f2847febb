"""Which part of a run each event belongs to: the solver, a subagent, a tool or a scorer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from inview.ingest.files.records import Json, as_text

# Solvers hand one conversation on, so their spans set nothing apart.
_APART = {"agent", "handoff", "tool", "subtask", "scorer", "scanner", "init"}


@dataclass(eq=False, repr=False)
class EventScope:
    """A part of a run whose conversations are its own."""

    name: str | None = None
    type: str | None = None
    parent: Self | None = None
    tool_call: str | None = None
    """For a tool, the call that it answers."""
    agents: list[str] = field(default_factory=list)

    def outwards(self) -> Iterator[Self]:
        scope: Self | None = self
        while scope:
            yield scope
            scope = scope.parent


def scoped(events: list[Any], outer: EventScope) -> Iterator[tuple[Any, EventScope]]:
    """Every event in order. Later logs mark spans; earlier ones mark steps, and nest a tool's events inside it."""
    spans: dict[str, EventScope] = {}
    steps = [outer]
    open_tool = None
    for event in events:
        record: Json = event if isinstance(event, dict) else {}
        kind = record.get("event")
        scope = spans.get(as_text(record.get("span_id")), steps[-1])
        if kind == "span_begin":
            parent = spans.get(as_text(record.get("parent_id")), outer)
            opened = _opened(record, parent)
            spans[as_text(record.get("id"))] = opened
            if record.get("type") == "tool":
                open_tool = opened
        elif kind == "step" and record.get("action") == "begin":
            steps.append(_opened(record, scope))
        elif kind == "step" and len(steps) > 1:
            steps.pop()
        elif kind == "tool" and open_tool:
            open_tool.tool_call = as_text(record.get("id"))
            open_tool = None
        yield event, scope
        nested = record.get("events")
        if kind in ("tool", "subtask") and nested and isinstance(nested, list):
            name = as_text(record.get("function") or record.get("name"))
            inner = EventScope(name, kind, scope, as_text(record.get("id")) or None)
            if record.get("agent"):
                inner = EventScope(as_text(record["agent"]), "agent", inner)
            yield from scoped(nested, inner)


def misplaced(events: list[Any]) -> Iterator[Json]:
    """The spans whose parent is themselves or begins later, as one in every circle of parents does."""
    later: set[str] = set()
    for event in reversed(events):
        if isinstance(event, dict) and event.get("event") == "span_begin":
            later.add(as_text(event.get("id")))
            if event.get("parent_id") and as_text(event["parent_id"]) in later:
                yield event


def _opened(record: Json, parent: EventScope) -> EventScope:
    kind = as_text(record.get("type"))
    return EventScope(as_text(record.get("name")), kind, parent) if kind in _APART else parent
