"""Lists, opens and removes stored traces."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from inview.ingest.readers import built_in_readers
from inview.ingest.store import writing
from inview.ingest.store.changes import is_still_stored
from inview.ingest.store.copies import rewriting
from inview.ingest.store.database import StoreError, connect, first_column, updatable, usable
from inview.ingest.store.derived import DERIVED, derived_tables
from inview.ingest.store.disk import write_ahead_log
from inview.ingest.store.facts import fetch_facts, trace_from
from inview.ingest.store.received import delete_received, unspool
from inview.models.facts.trace import Trace
from inview.models.results import analysis
from inview.models.results.saved import restore
from inview.models.results.summary import Summary
from inview.models.results.tables import Row, select
from inview.models.rules.policy import Policy

_SHORTEST_PREFIX = 4
_REBUILT_AT_ONCE = 50
OUTDATED = "stored by an older version of inview, so its figures may be wrong; load its log again (your notes stay)"
# A note's subject quotes its trace.
_FORGET_SUBJECTS = "UPDATE notes SET subject = 'a part of this trace' WHERE trace_id NOT IN (SELECT id FROM traces)"
_LISTING = """
    WITH dismissed AS (
        SELECT f.trace_id, count(*) FILTER (severity = 'error') AS errors,
               count(*) FILTER (severity = 'warning') AS warnings
        FROM findings f JOIN notes n ON n.trace_id = f.trace_id AND n.target = f.id
        WHERE n.status = 'dismissed' GROUP BY ALL)
    SELECT s.* REPLACE (error_findings - coalesce(d.errors, 0) AS error_findings,
                        warning_findings - coalesce(d.warnings, 0) AS warning_findings),
           t.id, t.format, t.project, t.constructed, t.path, t.loaded_from, t.loaded_at, t.outcome,
           t.reward, t.reader, t.reader_version, p.price_usd, i.file,
           p.priced_calls = s.calls AND p.partly_priced_calls = 0 AS wholly_priced,
           t.analysis_version, t.revision || md5(t.policy) AS revision
    FROM traces t LEFT JOIN summaries s ON s.trace_id = t.id LEFT JOIN dismissed d ON d.trace_id = t.id
    LEFT JOIN totals p ON p.trace_id = t.id
    LEFT JOIN (SELECT trace_id, arg_min(file, number) AS file FROM invocations GROUP BY ALL) i ON i.trace_id = t.id
    ORDER BY t.loaded_at DESC, t.id"""


class NoSuchTrace(StoreError):
    pass


@dataclass(frozen=True, slots=True)
class StoredTrace:
    summary: Summary
    path: str
    """Its own log."""
    file: str | None
    """The name of the file that has its first call. For an upload, `path` does not give it."""
    loaded_from: str
    """The file, folder or archive that the user named."""
    loaded_at: datetime
    revision: str
    """Changes whenever the trace or its policy does."""
    outcome: str | None
    reward: float | None
    price_usd: float | None
    wholly_priced: bool
    """False if the price leaves out a call, or a part of one."""
    outdated: bool
    """Its reader has changed since, so it should be loaded again."""


class StoredAnalysis(NamedTuple):
    analysis: analysis.Analysis
    loaded_at: datetime
    """When its rows were written."""


def _stored_trace(row: Row) -> StoredTrace:
    for name in ("started", "loaded_at"):
        if row[name]:
            row[name] = row[name].replace(tzinfo=UTC)
    summary = Summary(**{field.name: row[field.name] for field in fields(Summary)})
    columns = select(
        row, ("path", "file", "loaded_from", "loaded_at", "revision", "outcome", "reward", "price_usd", "wholly_priced")
    )
    return StoredTrace(summary, **columns, outdated=_is_outdated(row))


def _is_outdated(row: Row) -> bool:
    """Whether a row of `traces` is from an older reader. Version 1 of the store kept only the trace's format."""
    if row["constructed"]:
        return False
    name = row["reader"] or row["format"]
    reader = next((reader for reader in built_in_readers() if reader.name == name), None)
    return reader is not None and reader.version > row["reader_version"]


def _opened(trace_id: str, tables: dict[str, pa.Table]) -> tuple[Trace, Policy]:
    if not tables["traces"]:
        raise NoSuchTrace(f"no stored trace has the id {trace_id}")
    trace = trace_from(tables)
    (header,) = tables["traces"].to_pylist()
    if _is_outdated(header):
        trace = trace.model_copy(update={"warnings": (*trace.warnings, OUTDATED)})
    return trace, Policy.model_validate_json(header["policy"])


class Store:
    def __init__(self, path: Path) -> None:
        self.path = usable(path)
        self.analyses_in_memory: dict[str, StoredAnalysis] = {}
        """Those that a follower in this process holds, by trace id."""

    def traces(self) -> list[StoredTrace]:
        """Every stored trace, the latest to be loaded first. Findings that were dismissed are not counted."""
        if not self.path.exists():
            return []
        with connect(self.path) as connection:
            rows = connection.sql(_LISTING).to_arrow_table().to_pylist()
        if any(row["analysis_version"] != analysis.VERSION for row in rows):
            self.refresh()
            return self.traces()
        return [_stored_trace(row) for row in rows]

    def stamp(self) -> tuple[tuple[int, int], ...]:
        """A value that differs once anything has been written to the store. It costs no connection."""
        stamps = []
        for path in (self.path, write_ahead_log(self.path.resolve())):
            with suppress(OSError):
                status = path.stat()
                stamps.append((status.st_mtime_ns, status.st_size))
        return tuple(stamps)

    def find(self, name: str, *, removed_too: bool = False) -> str | None:
        """The id that `name` is, or the only one that starts with it.

        `removed_too` also finds a removed trace whose notes or tags are left.
        """
        if not self.path.exists():
            return None
        known = "SELECT id FROM traces"
        if removed_too:
            known += " UNION SELECT trace_id FROM notes UNION SELECT trace_id FROM tags"
        with connect(self.path) as connection:
            ids = first_column(connection, f"FROM ({known}) WHERE starts_with(id, ?)", name)
        if name in ids:
            return name
        if len(name) < _SHORTEST_PREFIX or not ids:
            return None
        if len(ids) > 1:
            raise StoreError(f"{name} is the start of {len(ids)} stored ids; give more of it")
        return ids[0]

    def open(self, trace_id: str) -> tuple[Trace, Policy]:
        with connect(self.path) as connection:
            tables = fetch_facts(connection, trace_id)
        return _opened(trace_id, tables)

    def analysis_of(self, trace_id: str) -> analysis.Analysis:
        """A trace's analysis under its stored policy, which starts from the results that were stored with it."""
        query = """SELECT part, content FROM saved_parts JOIN traces ON id = trace_id
                   WHERE trace_id = ? AND analysis_version = ?"""
        with connect(self.path) as connection:
            held = self.analyses_in_memory.get(trace_id)
            if held and is_still_stored(connection, trace_id, held.loaded_at, held.analysis.policy):
                return held.analysis
            tables = fetch_facts(connection, trace_id)
            parts = dict(connection.execute(query, [trace_id, analysis.VERSION]).fetchall())
        opened = analysis.Analysis(*_opened(trace_id, tables))
        restore(opened, parts)
        return opened

    def remove(self, *ids: str, erase: bool = False, unused_spans: Sequence[str] = ()) -> None:
        """Removes traces, and rewrites the file so that nothing that was ever removed can be read out of it.

        Their notes and tags stay, and are there again if the trace is loaded again; `erase` takes them too.
        `unused_spans` are the ids of received spans, in no trace, to remove as well.
        """
        unspool(self.path)
        with rewriting(self.path) as connection:
            writing.delete_traces(connection, list(ids))
            if erase:
                writing.delete_rows(connection, list(ids), ("notes", "tags"))
            connection.execute(_FORGET_SUBJECTS)
            for name in writing.REPLAY_TABLES:
                connection.execute(f"DELETE FROM {name} WHERE trace_id NOT IN (SELECT id FROM traces)")
            delete_received(connection, ids, unused_spans)
            writing.drop_unused_texts(connection)

    def refresh(self) -> None:
        """Rebuilds the derived tables of the traces that another version of the analysis made."""
        with connect(self.path) as connection:
            query = "SELECT id, loaded_at FROM traces WHERE analysis_version <> ?"
            outdated = connection.execute(query, [analysis.VERSION]).fetchall()
        for start in range(0, len(outdated), _REBUILT_AT_ONCE):
            self._rebuild(dict(outdated[start : start + _REBUILT_AT_ONCE]))

    def _rebuild(self, loaded_at: dict[str, datetime]) -> None:
        tables = {}
        for trace_id in loaded_at:
            with suppress(NoSuchTrace):
                tables[trace_id] = derived_tables(analysis.Analysis(*self.open(trace_id)))
        with connect(updatable(self.path), write=True) as connection:
            # Another process may have removed, replaced or rebuilt one meanwhile.
            update = """UPDATE traces SET analysis_version = $1
                        WHERE analysis_version <> $1 AND (id, loaded_at) IN (SELECT unnest($2), unnest($3))
                        RETURNING id"""
            due = first_column(connection, update, analysis.VERSION, list(loaded_at), list(loaded_at.values()))
            writing.delete_rows(connection, due, DERIVED)
            writing.insert_traces(connection, {trace_id: tables[trace_id] for trace_id in due})
