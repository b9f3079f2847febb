"""Adds, lists, opens and removes stored traces."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import pyarrow as pa
from platformdirs import user_data_path

from inview.ingest.store.database import Connection, StoreError, connect
from inview.ingest.store.derived import DERIVED, derived_tables
from inview.ingest.store.facts import COLUMNS, HEADER, fact_tables, fetch_facts, table, trace_from
from inview.models.analysis import VERSION as ANALYSIS_VERSION
from inview.models.analysis import Analysis
from inview.models.policy import Policy
from inview.models.summary import Summary
from inview.models.trace import Trace

Outcome = Literal["added", "replaced", "unchanged", "reanalysed", "kept"]
_SHORTEST_PREFIX = 4


@dataclass(frozen=True, slots=True)
class Stored:
    summary: Summary
    path: str
    loaded_at: datetime
    revision: str
    """Changes whenever the trace or its policy does."""


def default_path() -> Path:
    return user_data_path("inview", appauthor=False) / "inview.duckdb"


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, trace: Trace, path: str, reader_version: int = 1, policy: Policy | None = None) -> Outcome:
        """Without a policy, a stored trace keeps its own. `kept` means that the stored one is fuller."""
        facts, revision = fact_tables(trace)
        with connect(self.path) as connection:
            outcome, policy = _decide(connection, trace, revision, reader_version, policy)
        if outcome in ("unchanged", "kept"):
            return outcome
        header = {name: getattr(trace, name) for name in HEADER} | {
            "path": path,
            "loaded_at": datetime.now(UTC),
            "revision": revision,
            "reader_version": reader_version,
            "policy": policy.model_dump_json(exclude_defaults=True),
            "analysis_version": ANALYSIS_VERSION,
        }
        tables = facts | derived_tables(Analysis(trace, policy)) | {"traces": table([header])}
        with connect(self.path, write=True) as connection:
            # Another process may have stored a fuller copy while this one was being analysed.
            outcome, _ = _decide(connection, trace, revision, reader_version, policy)
            if outcome not in ("unchanged", "kept"):
                _delete(connection, trace.id, (*COLUMNS, *DERIVED, "traces"))
                _insert(connection, tables)
                if outcome == "replaced":
                    _drop_unused_texts(connection)
        return outcome

    def traces(self) -> list[Stored]:
        """The latest to be loaded first."""
        if not self.path.exists():
            return []
        with connect(self.path) as connection:
            rows = (
                connection.sql(
                    """SELECT s.*, t.id, t.format, t.project, t.constructed, t.path, t.loaded_at, t.analysis_version,
                          t.revision || md5(t.policy) AS revision
                   FROM traces t JOIN summaries s ON s.trace_id = t.id ORDER BY t.loaded_at DESC, t.id"""
                )
                .to_arrow_table()
                .to_pylist()
            )
        if outdated := [row["id"] for row in rows if row["analysis_version"] != ANALYSIS_VERSION]:
            for trace_id in outdated:
                self._rebuild(trace_id)
            return self.traces()
        for row in rows:
            row.update({name: row[name].replace(tzinfo=UTC) for name in ("started", "loaded_at") if row[name]})
        return [
            Stored(
                Summary(**{f.name: row[f.name] for f in fields(Summary)}),
                row["path"],
                row["loaded_at"],
                row["revision"],
            )
            for row in rows
        ]

    def find(self, name: str) -> str | None:
        """The id that `name` is, or that it alone is the start of."""
        if not self.path.exists():
            return None
        with connect(self.path) as connection:
            ids = [
                row[0]
                for row in connection.execute("SELECT id FROM traces WHERE starts_with(id, ?)", [name]).fetchall()
            ]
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
            raise StoreError(f"no stored trace has the id {trace_id}")
        return trace_from(tables), Policy.model_validate_json(tables["traces"]["policy"][0].as_py())

    def remove(self, trace_id: str) -> None:
        """Its notes stay, and are there again if it is loaded again."""
        with connect(self.path, write=True) as connection:
            _delete(connection, trace_id, (*COLUMNS, *DERIVED, "traces"))
            _drop_unused_texts(connection)

    def _rebuild(self, trace_id: str) -> None:
        tables = derived_tables(Analysis(*self.open(trace_id)))
        with connect(self.path, write=True) as connection:
            update = "UPDATE traces SET analysis_version = $1 WHERE id = $2 AND analysis_version <> $1 RETURNING id"
            if connection.execute(update, [ANALYSIS_VERSION, trace_id]).fetchall():
                _delete(connection, trace_id, DERIVED)
                _insert(connection, tables)


def _decide(
    connection: Connection, trace: Trace, revision: str, reader_version: int, policy: Policy | None
) -> tuple[Outcome, Policy]:
    found = connection.execute(
        "SELECT revision, reader_version, policy FROM traces WHERE id = ?", [trace.id]
    ).fetchone()
    if found is None:
        return "added", policy or Policy()
    stored_policy = Policy.model_validate_json(found[2])
    policy = policy or stored_policy
    if found[0] == revision:
        return "unchanged" if policy == stored_policy else "reanalysed", policy
    calls = connection.execute(
        "SELECT id, agent FROM invocations WHERE trace_id = ? ORDER BY number", [trace.id]
    ).fetchall()
    [(blocks,)] = connection.execute("SELECT count(*) FROM blocks WHERE trace_id = ?", [trace.id]).fetchall()
    # A changed reader may find other calls in the same log, so then only each agent's last has to be there.
    reread = found[1] != reader_version
    needed = {agent: identity for identity, agent in calls}.values() if reread else [identity for identity, _ in calls]
    holds_all = all(identity in trace.step_numbers for identity in needed)
    as_full = reread or len(trace.invocations) > len(calls) or len(trace.blocks) >= blocks
    return "replaced" if holds_all and as_full else "kept", policy


def _delete(connection: Connection, trace_id: str, names: tuple[str, ...]) -> None:
    for name in names:
        connection.execute(f"DELETE FROM {name} WHERE {'id' if name == 'traces' else 'trace_id'} = ?", [trace_id])


def _insert(connection: Connection, tables: dict[str, pa.Table]) -> None:
    for name, rows in tables.items():
        if rows:
            connection.register("incoming", rows)
            fresh = " WHERE hash NOT IN (SELECT hash FROM texts)" if name == "texts" else ""
            connection.execute(f"INSERT INTO {name} BY NAME SELECT * FROM incoming{fresh}")


def _drop_unused_texts(connection: Connection) -> None:
    connection.execute("DELETE FROM texts WHERE hash NOT IN (SELECT text_hash FROM blocks)")
