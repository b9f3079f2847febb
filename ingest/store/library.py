"""Adds, lists, opens and removes stored traces."""

from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path

from platformdirs import user_data_path

from inview.ingest.store import writing
from inview.ingest.store.copies import rewrite
from inview.ingest.store.database import StoreError, connect, log_of, usable
from inview.ingest.store.derived import DERIVED, derived_tables
from inview.ingest.store.facts import fetch_facts, trace_from
from inview.ingest.store.prepared import prepare
from inview.models.facts.trace import Trace
from inview.models.results import analysis
from inview.models.results.summary import Summary
from inview.models.rules.policy import Policy

_SHORTEST_PREFIX = 4
_REBUILT_AT_ONCE = 50
# With what has arrived for the same traces or sessions, and is not yet part of them.
_FORGET_RECEIVED = """
    DELETE FROM received WHERE list_has_any(traces, $1::VARCHAR[]) OR traces IS NULL AND list_has_any(keys, (
        SELECT list(key) FROM (SELECT unnest(keys) AS key FROM received WHERE list_has_any(traces, $1::VARCHAR[]))
        WHERE NOT starts_with(key, 'call:')))"""
_LISTING = """
    WITH dismissed AS (
        SELECT f.trace_id, count(*) FILTER (severity = 'error') AS errors,
               count(*) FILTER (severity = 'warning') AS warnings
        FROM findings f JOIN notes n ON n.trace_id = f.trace_id AND n.target = f.id
        WHERE n.status = 'dismissed' GROUP BY ALL)
    SELECT s.* REPLACE (error_findings - coalesce(d.errors, 0) AS error_findings,
                        warning_findings - coalesce(d.warnings, 0) AS warning_findings),
           t.id, t.format, t.project, t.constructed, t.path, t.loaded_at, t.outcome, t.reward,
           t.analysis_version, t.revision || md5(t.policy) AS revision
    FROM traces t LEFT JOIN summaries s ON s.trace_id = t.id LEFT JOIN dismissed d ON d.trace_id = t.id
    ORDER BY t.loaded_at DESC, t.id"""


class NoSuchTrace(StoreError):
    pass


@dataclass(frozen=True, slots=True)
class StoredTrace:
    summary: Summary
    path: str
    loaded_at: datetime
    revision: str
    """Changes whenever the trace or its policy does."""
    outcome: str | None
    reward: float | None


def default_path() -> Path:
    return user_data_path("inview", appauthor=False) / "inview.duckdb"


class Store:
    def __init__(self, path: Path) -> None:
        self.path = usable(path)

    def add(self, trace: Trace, path: str, reader_version: int = 1, policy: Policy | None = None) -> writing.Outcome:
        """Without a policy, a stored trace keeps its own."""
        prepared = prepare(trace, path, reader_version, policy)
        with connect(self.path, write=True) as connection:
            [(_, outcome)] = writing.put(connection, [prepared])
        self.refresh()
        return outcome

    def traces(self) -> list[StoredTrace]:
        """The latest to be loaded first. Findings that were dismissed are not counted."""
        if not self.path.exists():
            return []
        with connect(self.path) as connection:
            rows = connection.sql(_LISTING).to_arrow_table().to_pylist()
        if any(row["analysis_version"] != analysis.VERSION for row in rows):
            self.refresh()
            return self.traces()
        summary, own = [field.name for field in fields(Summary)], [field.name for field in fields(StoredTrace)][1:]
        for row in rows:
            row.update({name: row[name].replace(tzinfo=UTC) for name in ("started", "loaded_at") if row[name]})
        return [StoredTrace(Summary(*map(row.get, summary)), *map(row.get, own)) for row in rows]

    def stamp(self) -> tuple[tuple[int, int], ...]:
        """Differs once anything has been written to the store, and costs no connection."""
        stamps = []
        for path in (self.path, log_of(self.path.resolve())):
            with suppress(OSError):
                stamps.append(((status := path.stat()).st_mtime_ns, status.st_size))
        return tuple(stamps)

    def find(self, name: str, *, removed_too: bool = False) -> str | None:
        """The id that `name` is, or that it alone is the start of. Of a removed trace, notes and tags can be left."""
        if not self.path.exists():
            return None
        with connect(self.path) as connection:
            left = " UNION SELECT trace_id FROM notes UNION SELECT trace_id FROM tags" * removed_too
            query = f"FROM (SELECT id FROM traces{left}) WHERE starts_with(id, ?)"
            ids = [identity for (identity,) in connection.execute(query, [name]).fetchall()]
        if name in ids:
            return name
        if len(name) < _SHORTEST_PREFIX or not ids:
            return None
        if len(ids) > 1:
            raise StoreError(f"{name} is the start of {len(ids)} stored ids; give more of it")
        return str(ids[0])

    def open(self, trace_id: str) -> tuple[Trace, Policy]:
        with connect(self.path) as connection:
            tables = fetch_facts(connection, trace_id)
        if not tables["traces"]:
            raise NoSuchTrace(f"no stored trace has the id {trace_id}")
        return trace_from(tables), Policy.model_validate_json(tables["traces"]["policy"][0].as_py())

    def remove(self, *ids: str, erase: bool = False) -> None:
        """Notes and tags stay, and are there again if the trace is loaded again.

        `erase` takes them too, and rewrites the file so that nothing that was ever removed can be read out of it.
        """
        with connect(self.path, write=True) as connection:
            writing.delete(connection, list(ids))
            writing.delete(connection, list(ids), ("notes", "tags") if erase else ())
            connection.execute(_FORGET_RECEIVED, [list(ids)])
            writing.drop_unused_texts(connection)
        if erase:
            rewrite(self.path)

    def refresh(self) -> None:
        """Rebuilds the derived tables of the traces that another version of the analysis made."""
        with connect(self.path) as connection:
            query = "SELECT id, loaded_at FROM traces WHERE analysis_version <> ?"
            outdated = connection.execute(query, [analysis.VERSION]).fetchall()
        for start in range(0, len(outdated), _REBUILT_AT_ONCE):
            loaded = dict(outdated[start : start + _REBUILT_AT_ONCE])
            tables = {}
            for identity in loaded:
                with suppress(NoSuchTrace):
                    tables[identity] = derived_tables(analysis.Analysis(*self.open(identity)))
            with connect(self.path, write=True) as connection:
                # Another process may have removed, replaced or rebuilt one meanwhile.
                update = """UPDATE traces SET analysis_version = $1
                            WHERE analysis_version <> $1 AND (id, loaded_at) IN (SELECT unnest($2), unnest($3))
                            RETURNING id"""
                due = connection.execute(update, [analysis.VERSION, list(loaded), list(loaded.values())]).fetchall()
                writing.delete(connection, [identity for (identity,) in due], DERIVED)
                writing.insert(connection, [tables[identity] for (identity,) in due])
