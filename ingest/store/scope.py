"""Which stored traces a question is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

from inview.ingest.store.database import Connection, connect, first_column
from inview.ingest.store.library import Store

_CONDITIONS = {
    "project": "list_contains($project, t.project)",
    "model": "list_contains($model, s.model)",
    "format": "list_contains($format, t.format)",
    "tag": "t.id IN (SELECT trace_id FROM tags WHERE list_contains($tag, tag))",
    "since": "s.started::DATE >= $since",
    "until": "s.started::DATE <= $until",
}
_CHOSEN = """CREATE TEMP TABLE chosen AS
    SELECT n.*, t.format, t.project, t.constructed, t.outcome, t.reward, s.title, s.model, s.started, s.calls,
           s.peak_tokens
    FROM traces t JOIN summaries s ON s.trace_id = t.id JOIN totals n ON n.trace_id = t.id"""
_VALUES = {
    "project": "SELECT project FROM traces",
    "model": "SELECT model FROM summaries",
    "format": "SELECT format FROM traces",
    "tag": "SELECT tag FROM tags WHERE trace_id IN (SELECT id FROM traces)",
}


@dataclass(frozen=True, slots=True)
class Scope:
    """A filter on stored traces.

    A trace must fit every field that is set, and any one of a field's values. Days are UTC, and inclusive.
    """

    project: tuple[str, ...] = ()
    model: tuple[str, ...] = ()
    format: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}


@contextmanager
def scoped(store: Path, scope: Scope) -> Iterator[Connection]:
    """A connection whose temporary table `chosen` has a row for each trace in the scope."""
    where = " AND ".join(_CONDITIONS[name] for name in scope.given) or "true"
    with connect(store) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"{_CHOSEN} WHERE {where}", scope.given)
        yield connection


def count_traces(store: Store) -> int:
    """How many traces are stored. It brings the derived tables up to date, and makes no store if there is none."""
    if not store.path.exists():
        return 0
    store.refresh()
    with connect(store.path) as connection:
        return int(connection.execute("SELECT count(*) FROM traces").fetchall()[0][0])


def scope_values(store: Path) -> dict[str, list[str]]:
    """What each field can be, the commonest first."""
    ranked = "SELECT name FROM ({}) found(name) WHERE name <> '' GROUP BY name ORDER BY count(*) DESC, name"
    with connect(store) as connection:
        return {field: first_column(connection, ranked.format(query)) for field, query in _VALUES.items()}
