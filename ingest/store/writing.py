"""Puts prepared traces in the store, and deletes stored ones."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

from inview.ingest.store.arrow import table
from inview.ingest.store.changes import Changes, is_still_stored
from inview.ingest.store.database import Connection
from inview.ingest.store.derived import DERIVED
from inview.ingest.store.facts import COLUMNS
from inview.ingest.store.identity import Outcome, RunLabels, StoredCopy, as_stored, compare
from inview.ingest.store.prepared import CallMarks, PreparedTrace
from inview.models.results import analysis
from inview.models.results.tables import Row
from inview.models.rules.policy import Policy

REPLAY_TABLES = ("replays", "replay_replies")
_NEW_TEXTS = "SELECT DISTINCT ON (hash) * FROM incoming WHERE hash NOT IN (SELECT hash FROM texts)"


class Placement(NamedTuple):
    id: str
    """The id that it is stored under."""
    outcome: Outcome
    loaded_at: datetime | None = None
    """The time that it was given, if it was to be written."""


def put(connection: Connection, batch: Sequence[PreparedTrace], overruled: Collection[str] = ()) -> list[Placement]:
    """Stores each trace, unless a fuller copy is there. Another run with a stored one's id gets an id of its own.

    A stored copy whose id is in `overruled` is replaced even by a lesser one, if that comes from the same path.
    """
    now = datetime.now(UTC)
    placements = {index: Placement(new.part_of, "kept") for index, new in enumerate(batch) if new.part_of}
    waiting = {index: new for index, new in enumerate(batch) if not new.part_of}
    # What each id holds so far, whether it was in the store or is earlier in this batch.
    copies: dict[str, StoredCopy] = {}
    stored: dict[str, StoredCopy] = {}
    changed: dict[str, PreparedTrace] = {}
    absorbed: dict[str, str] = {}
    while waiting:
        found = _stored_copies(connection, list({new.id for new in waiting.values()} - copies.keys()))
        copies |= found
        stored |= found
        renamed = {}
        for index, new in waiting.items():
            old = copies.get(new.id)
            outcome = compare(new, old, new.id in overruled) if old else "added"
            if isinstance(outcome, PreparedTrace):
                renamed[index] = outcome
                continue
            placements[index] = Placement(new.id, outcome)
            if outcome != "kept":
                absorbed |= dict.fromkeys(new.absorbs, new.id)
            if outcome not in ("unchanged", "kept"):
                changed[new.id] = new
                # Each gets a time of its own, so that the listing keeps their order.
                loaded_at = now + timedelta(microseconds=index)
                copies[new.id] = as_stored(new, _policy(new, old), loaded_at)
                placements[index] = Placement(new.id, outcome, loaded_at)
        waiting = renamed
    _write_rows(connection, list(changed.values()), stored.keys())
    insert(connection, "traces", table(_header(new, copies[new.id]) for new in changed.values()))
    for subagent_id, session_id in absorbed.items():
        _hand_over(connection, subagent_id, session_id)
    if absorbed or any(stored[name].texts - copies[name].texts for name in stored):
        drop_unused_texts(connection)
    return [placements[index] for index in range(len(batch))]


def _write_rows(connection: Connection, traces: list[PreparedTrace], stored_ids: Container[str]) -> None:
    """Writes all but their rows in `traces`. Where the earlier copy of one is still stored, only what has changed."""
    tables_by_trace = {}
    replaced = []
    for new in traces:
        if new.changes and is_still_stored(connection, new.id, new.changes.since, new.policy or Policy()):
            _delete_stale_rows(connection, new.id, new.changes)
            tables_by_trace[new.id] = {name: change.new_rows for name, change in new.changes.by_table.items()}
            continue
        tables_by_trace[new.id] = new.tables
        if new.id in stored_ids:
            replaced.append(new.id)
    delete_traces(connection, replaced)
    insert_traces(connection, tables_by_trace)


def _delete_stale_rows(connection: Connection, trace_id: str, changes: Changes) -> None:
    for name, change in changes.by_table.items():
        # Other traces may share a text.
        if change.stale_keys and name != "texts":
            connection.register("stale", pa.table({"key": change.stale_keys}))
            connection.execute(f"DELETE FROM {name} WHERE trace_id = ? AND {change.column} IN (FROM stale)", [trace_id])
    _delete_headers(connection, [trace_id])


def _policy(new: PreparedTrace, old: StoredCopy | None) -> Policy:
    if new.policy:
        return new.policy
    return old.policy if old else Policy()


def _header(new: PreparedTrace, copy: StoredCopy) -> Row:
    """The trace's row in the `traces` table."""
    return new.header | {
        "path": new.path,
        "loaded_from": new.source.loaded_from,
        "files": new.source.files,
        "mentions": new.source.mentions,
        "loaded_at": copy.loaded_at,
        "revision": new.revision,
        "reader": new.source.reader,
        "reader_version": new.reader_version,
        "policy": copy.policy.model_dump_json(exclude_defaults=True),
        # One that was prepared without its stored policy is analysed again before it is next listed.
        "analysis_version": analysis.VERSION if copy.policy == (new.policy or Policy()) else 0,
    }


def _hand_over(connection: Connection, subagent_id: str, session_id: str) -> None:
    """Deletes a subagent that was stored alone. Its session gets its tags, replays, and notes where it has none."""
    ids = {"subagent": subagent_id, "session": session_id}
    for name, key in (("notes", "target"), ("tags", "tag")):
        connection.execute(
            f"""UPDATE {name} SET trace_id = $session
                WHERE trace_id = $subagent AND {key} NOT IN (SELECT {key} FROM {name} WHERE trace_id = $session)""",
            ids,
        )
    for name in REPLAY_TABLES:
        connection.execute(f"UPDATE {name} SET trace_id = $session WHERE trace_id = $subagent", ids)
    delete_traces(connection, [subagent_id])


def _stored_copies(connection: Connection, ids: list[str]) -> dict[str, StoredCopy]:
    query = "FROM traces WHERE id IN (SELECT unnest(?::VARCHAR[]))"
    headers = connection.sql(query, params=[ids]).to_arrow_table().to_pylist()
    if not headers:
        return {}
    calls: dict[str, dict[str, CallMarks]] = defaultdict(dict)
    starts: dict[str, tuple[str | None, int | None]] = {}
    query = """SELECT trace_id, id, file, line, agent, model, time, (details->>'$.usage.input_tokens')::BIGINT
               FROM invocations WHERE trace_id IN (SELECT unnest(?)) ORDER BY trace_id, number"""
    for trace_id, call, file, line, agent, model, time, tokens in connection.execute(query, [ids]).fetchall():
        calls[trace_id][call] = CallMarks(agent, model, time and time.replace(tzinfo=UTC), tokens)
        starts.setdefault(trace_id, (file, line))
    query = "SELECT trace_id, list(text_hash) FROM blocks WHERE trace_id IN (SELECT unnest(?)) GROUP BY ALL"
    text_hashes = defaultdict(list, connection.execute(query, [ids]).fetchall())
    return {
        row["id"]: StoredCopy(
            revision=row["revision"],
            reader=row["reader"],
            reader_version=row["reader_version"],
            path=row["path"],
            policy=Policy.model_validate_json(row["policy"]),
            calls=calls[row["id"]],
            file=starts[row["id"]][0],
            line=starts[row["id"]][1],
            blocks=len(text_hashes[row["id"]]),
            texts=frozenset(text_hashes[row["id"]]),
            labels=RunLabels(row["task"], row["reward"]),
            loaded_at=row["loaded_at"].replace(tzinfo=UTC),
        )
        for row in headers
    }


def delete_traces(connection: Connection, ids: list[str]) -> None:
    """Deletes their facts and derived rows, and forgets the files that gave them."""
    if not ids:
        return
    delete_rows(connection, ids, (*COLUMNS, *DERIVED))
    _delete_headers(connection, ids)


def _delete_headers(connection: Connection, ids: list[str]) -> None:
    connection.execute("DELETE FROM traces WHERE id IN (SELECT unnest(?))", [ids])
    fingerprints = "SELECT fingerprint FROM origins WHERE trace_id IN (SELECT unnest(?))"
    connection.execute(f"DELETE FROM origins WHERE fingerprint IN ({fingerprints})", [ids])


def delete_rows(connection: Connection, trace_ids: list[str], table_names: Iterable[str]) -> None:
    if not trace_ids:
        return
    for name in table_names:
        connection.execute(f"DELETE FROM {name} WHERE trace_id IN (SELECT unnest(?))", [trace_ids])


def insert_traces(connection: Connection, tables_by_trace: dict[str, dict[str, pa.Table]]) -> None:
    """Inserts traces' tables, with one statement for each name."""
    for name in dict.fromkeys(name for tables in tables_by_trace.values() for name in tables):
        parts = {trace_id: tables[name] for trace_id, tables in tables_by_trace.items() if tables.get(name)}
        if not parts:
            continue
        rows = pa.concat_tables(parts.values(), promote_options="permissive")
        if name != "texts":
            ids = pa.chunked_array([pa.repeat(trace_id, len(part)) for trace_id, part in parts.items()])
            rows = rows.append_column("trace_id", ids)
        insert(connection, name, rows.combine_chunks())


def insert(connection: Connection, name: str, rows: pa.Table) -> None:
    """Inserts rows into a table. A text is stored only once."""
    if rows:
        connection.register("incoming", rows)
        connection.execute(f"INSERT INTO {name} BY NAME {_NEW_TEXTS if name == 'texts' else 'FROM incoming'}")


def drop_unused_texts(connection: Connection) -> None:
    connection.execute("DELETE FROM texts WHERE hash NOT IN (SELECT text_hash FROM blocks)")
