"""Puts prepared traces in the store, and deletes stored ones."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

from inview.ingest.store.arrow import table
from inview.ingest.store.database import Connection
from inview.ingest.store.derived import DERIVED
from inview.ingest.store.facts import COLUMNS
from inview.ingest.store.identity import Outcome, RunLabels, StoredCopy, as_stored, compare
from inview.ingest.store.prepared import CallMarks, PreparedTrace
from inview.models.results import analysis
from inview.models.results.tables import Row
from inview.models.rules.policy import Policy

REPLAY_TABLES = ("replays", "replay_replies")


class Placement(NamedTuple):
    id: str
    """The id that it is stored under."""
    outcome: Outcome


def put(connection: Connection, batch: Sequence[PreparedTrace], overruled: Collection[str] = ()) -> list[Placement]:
    """Stores each trace, unless a fuller copy is there. Another run with a stored one's id gets an id of its own.

    A stored copy whose id is in `overruled` is replaced even by a lesser one, if that comes from the same path.
    """
    now = datetime.now(UTC)
    placements = {index: Placement(new.part_of, "kept") for index, new in enumerate(batch) if new.part_of}
    waiting = {index: new for index, new in enumerate(batch) if not new.part_of}
    # What each id holds so far, whether it was in the store or is earlier in this batch.
    copies: dict[str, StoredCopy] = {}
    stored_ids: set[str] = set()
    changed: dict[str, PreparedTrace] = {}
    absorbed: dict[str, str] = {}
    while waiting:
        found = _stored_copies(connection, list({new.id for new in waiting.values()} - copies.keys()))
        copies |= found
        stored_ids.update(found)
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
                copies[new.id] = as_stored(new, _policy(new, old), now + timedelta(microseconds=index))
        waiting = renamed
    replaced = list(changed.keys() & stored_ids)
    delete_traces(connection, replaced)
    headers = [_header(new, copies[new.id]) for new in changed.values()]
    insert(connection, [*(new.tables for new in changed.values()), {"traces": table(headers)}])
    for subagent_id, session_id in absorbed.items():
        _hand_over(connection, subagent_id, session_id)
    if replaced or absorbed:
        drop_unused_texts(connection)
    return [placements[index] for index in range(len(batch))]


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
    connection.execute("DELETE FROM traces WHERE id IN (SELECT unnest(?))", [ids])
    fingerprints = "SELECT fingerprint FROM origins WHERE trace_id IN (SELECT unnest(?))"
    connection.execute(f"DELETE FROM origins WHERE fingerprint IN ({fingerprints})", [ids])


def delete_rows(connection: Connection, trace_ids: list[str], table_names: Iterable[str]) -> None:
    if not trace_ids:
        return
    for name in table_names:
        connection.execute(f"DELETE FROM {name} WHERE trace_id IN (SELECT unnest(?))", [trace_ids])


def insert(connection: Connection, bundles: list[dict[str, pa.Table]]) -> None:
    """Inserts bundles of tables by name, with one statement for each name. A text is stored only once."""
    new_texts = "SELECT DISTINCT ON (hash) * FROM incoming WHERE hash NOT IN (SELECT hash FROM texts)"
    for name in dict.fromkeys(name for tables in bundles for name in tables):
        if parts := [tables[name] for tables in bundles if tables.get(name)]:
            connection.register("incoming", pa.concat_tables(parts, promote_options="permissive").combine_chunks())
            rows = new_texts if name == "texts" else "FROM incoming"
            connection.execute(f"INSERT INTO {name} BY NAME {rows}")


def drop_unused_texts(connection: Connection) -> None:
    connection.execute("DELETE FROM texts WHERE hash NOT IN (SELECT text_hash FROM blocks)")
