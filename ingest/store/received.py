"""Telemetry as it was received: first in a spool of files beside the store, which needs no lock, then in a table."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.feather

from inview.ingest.files.private import make_private
from inview.ingest.store.database import Connection, connect, guarded
from inview.ingest.store.disk import all_beside, beside

# The telemetry of some traces, and what has arrived for their sessions and is not part of any trace.
_OF_TRACES = """
    list_has_any(traces, $1::VARCHAR[]) OR coalesce(len(traces), 0) = 0 AND list_has_any(keys, (
        SELECT list(key) FROM (SELECT unnest(keys) AS key FROM received WHERE list_has_any(traces, $1::VARCHAR[]))
        WHERE NOT starts_with(key, 'call:')))"""
_ABANDONED_SECONDS = 60


@dataclass(frozen=True, slots=True)
class UnusedSpans:
    """The spans or log records of one request and one OpenTelemetry trace, which led to no model call."""

    id: str
    received_at: datetime
    characters: int


def spool(store: Path, rows: pa.Table) -> None:
    """Keeps rows for the `received` table. When this returns, they are on disk."""
    with guarded(store):
        real = store.resolve()
        make_private(real.parent, folder=True)
        name = f"{time.time_ns()}-{uuid4().hex[:8]}"
        draft = beside(real, f"arriving-{name}")
        try:
            with make_private(draft).open("wb") as stream:
                pyarrow.feather.write_feather(rows, stream)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(beside(real, f"received-{name}"))
        finally:
            draft.unlink(missing_ok=True)


def unspool(store: Path) -> None:
    """Moves what is in the spool to the `received` table. A request that is already there is left out."""
    real = store.resolve()
    with guarded(store):
        if not real.parent.is_dir() or not os.access(real.parent, os.W_OK):
            return
        _delete_abandoned(real)
        if not all_beside(real, "received-"):
            return
        with connect(store, write=True) as connection:
            files = all_beside(real, "received-")
            if tables := [rows for rows in map(_read, files) if rows]:
                connection.register("incoming", pa.concat_tables(tables, promote_options="permissive"))
                connection.execute(
                    """INSERT INTO received BY NAME SELECT DISTINCT ON (digest) * FROM incoming
                       WHERE digest NOT IN (SELECT digest FROM received) ORDER BY received_at"""
                )
        for file in files:
            file.unlink(missing_ok=True)


def _read(file: Path) -> pa.Table | None:
    """The rows in a file of the spool, unless another process has just moved them."""
    try:
        with file.open("rb") as stream:
            return pyarrow.feather.read_table(stream)
    except FileNotFoundError:
        return None


def _delete_abandoned(store: Path) -> None:
    """Deletes what a receiver was writing when it died. Its sender got no answer."""
    for draft in all_beside(store, "arriving-"):
        started = int(draft.name.split("-")[-2]) / 10**9
        if time.time() - started > _ABANDONED_SECONDS:
            draft.unlink(missing_ok=True)


def unused_spans(store: Path) -> list[UnusedSpans]:
    """What was received and read, and is in no trace. The oldest comes first."""
    if not store.exists():
        return []
    with connect(store) as connection:
        query = "SELECT digest, received_at, length(request) FROM received WHERE len(traces) = 0 ORDER BY 2, 1"
        rows = connection.execute(query).fetchall()
    return [UnusedSpans(digest, received_at.replace(tzinfo=UTC), size) for digest, received_at, size in rows]


def delete_received(connection: Connection, trace_ids: Sequence[str], unused_ids: Sequence[str]) -> None:
    """Deletes the telemetry of these traces, and those of these unused spans that are still in no trace."""
    connection.execute(f"DELETE FROM received WHERE {_OF_TRACES}", [list(trace_ids)])
    unused = "DELETE FROM received WHERE len(traces) = 0 AND digest IN (SELECT unnest(?::VARCHAR[]))"
    connection.execute(unused, [list(unused_ids)])
