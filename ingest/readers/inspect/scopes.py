"""Which part of a run each event belongs to: the solver, a subagent, a tool or a scorer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from inview.ingest.files.records import Json, as_text

# Solvers hand one conversation on, so their spans set nothing apart.
_APART = {"agent", "handoff", "tool", "subtask", "scorer", "scanner", "init"}


@dataclass(eq=False, repr=False)
class Scope:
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


def scoped(events: list[Any], outer: Scope) -> Iterator[tuple[Any, Scope]]:
    """Every event in order. Later logs mark spans; earlier ones mark steps, and nest a tool's events inside it."""
    spans: dict[str, Scope] = {}
    steps, tool = [outer], None
    for event in events:
        record: Json = event if isinstance(event, dict) else {}
        kind, scope = record.get("event"), spans.get(as_text(record.get("span_id")), steps[-1])
        if kind == "span_begin":
            parent = spans.get(as_text(record.get("parent_id")), outer)
            opened = spans[as_text(record.get("id"))] = _opened(record, parent)
            tool = opened if record.get("type") == "tool" else tool
        elif kind == "step" and record.get("action") == "begin":
            steps.append(_opened(record, scope))
        elif kind == "step" and len(steps) > 1:
            steps.pop()
        elif kind == "tool" and tool:
            tool.tool_call, tool = as_text(record.get("id")), None
        yield event, scope
        if kind in ("tool", "subtask") and isinstance(nested := record.get("events"), list) and nested:
            name = as_text(record.get("function") or record.get("name"))
            inner = Scope(name, kind, scope, as_text(record.get("id")) or None)
            yield from scoped(nested, Scope(as_text(record["agent"]), "agent", inner) if record.get("agent") else inner)


def misplaced(events: list[Any]) -> Iterator[Json]:
    """The spans whose parent is themselves or begins later, as one in every circle of parents does."""
    later: set[str] = set()
    for event in reversed(events):
        if isinstance(event, dict) and event.get("event") == "span_begin":
            later.add(as_text(event.get("id")))
            if event.get("parent_id") and as_text(event["parent_id"]) in later:
                yield event


def _opened(record: Json, parent: Scope) -> Scope:
    kind = as_text(record.get("type"))
    return Scope(as_text(record.get("name")), kind, parent) if kind in _APART else parent
