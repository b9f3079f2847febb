"""Puts prepared traces in the store, and decides which of two copies of a trace stays."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import pyarrow as pa

from inview.ingest.store.database import Connection
from inview.ingest.store.derived import DERIVED
from inview.ingest.store.facts import COLUMNS, table
from inview.ingest.store.prepared import Prepared
from inview.models import analysis
from inview.models.policy import Policy

Outcome = Literal["added", "replaced", "unchanged", "reanalysed", "kept"]


@dataclass(frozen=True, slots=True)
class _Held:
    revision: str
    reader_version: int
    path: str
    policy: Policy
    calls: dict[str, str]
    blocks: int


def put(connection: Connection, batch: Sequence[Prepared], overruled: Collection[str] = ()) -> list[Outcome]:
    """`kept` means that the stored copy is fuller. The traces named in `overruled` are replaced all the same."""
    outcomes: list[Outcome] = []
    while len(outcomes) < len(batch):
        # A second copy of a trace is compared with the first once that is stored.
        distinct: dict[str, Prepared] = {}
        for prepared in batch[len(outcomes) :]:
            if distinct.setdefault(prepared.id, prepared) is not prepared:
                break
        outcomes += _put(connection, list(distinct.values()), overruled)
    return outcomes


def _put(connection: Connection, batch: list[Prepared], overruled: Collection[str]) -> list[Outcome]:
    held = _held(connection, [prepared.id for prepared in batch])
    outcomes = [_decide(prepared, held.get(prepared.id), prepared.id in overruled) for prepared in batch]
    changed = [new for new, outcome in zip(batch, outcomes, strict=True) if outcome not in ("unchanged", "kept")]
    headers, now = [], datetime.now(UTC)
    for place, new in enumerate(changed):
        policy = new.policy or (held[new.id].policy if new.id in held else Policy())
        headers.append(
            new.header
            | {
                "path": new.path,
                "loaded_at": now + timedelta(microseconds=place),
                "revision": new.revision,
                "reader_version": new.reader_version,
                "policy": policy.model_dump_json(exclude_defaults=True),
                # One that was prepared without its stored policy is analysed again before it is next listed.
                "analysis_version": analysis.VERSION if policy == (new.policy or Policy()) else 0,
            }
        )
    replaced = [new.id for new in changed if new.id in held]
    delete(connection, replaced)
    insert(connection, [*(new.tables for new in changed), {"traces": table(headers)}])
    if replaced:
        drop_unused_texts(connection)
    return outcomes


def _held(connection: Connection, ids: list[str]) -> dict[str, _Held]:
    query = "SELECT id, revision, reader_version, path, policy FROM traces WHERE id IN (SELECT unnest(?))"
    if not (headers := connection.execute(query, [ids]).fetchall()):
        return {}
    query = """SELECT trace_id, map(list(id ORDER BY number), list(agent ORDER BY number))
               FROM invocations WHERE trace_id IN (SELECT unnest(?)) GROUP BY ALL"""
    calls = dict(connection.execute(query, [ids]).fetchall())
    query = "SELECT trace_id, count(*) FROM blocks WHERE trace_id IN (SELECT unnest(?)) GROUP BY ALL"
    blocks = dict(connection.execute(query, [ids]).fetchall())
    return {
        name: _Held(revision, version, path, Policy.model_validate_json(policy), calls[name], blocks.get(name, 0))
        for name, revision, version, path, policy in headers
    }


def _decide(new: Prepared, old: _Held | None, overruled: bool) -> Outcome:
    if old is None:
        return "added"
    if old.revision == new.revision:
        return "unchanged" if new.policy in (None, old.policy) else "reanalysed"
    missing = old.calls.keys() - new.calls.keys()
    latest = set({agent: call for call, agent in old.calls.items()}.values())
    if old.reader_version != new.reader_version:
        # A changed reader may find other calls in the same log.
        fuller = not missing & latest
    elif missing:
        # In a log that is being written, an agent's latest call can still change its id.
        grown = old.path == new.path and old.blocks < new.blocks
        fuller = grown and missing <= latest and Counter(old.calls.values()) <= Counter(new.calls.values())
    else:
        fuller = len(new.calls) > len(old.calls) or new.blocks >= old.blocks
    return "replaced" if fuller or overruled else "kept"


def delete(connection: Connection, ids: list[str], names: Iterable[str] = (*COLUMNS, *DERIVED, "traces")) -> None:
    for name in names if ids else ():
        connection.execute(
            f"DELETE FROM {name} WHERE {'id' if name == 'traces' else 'trace_id'} IN (SELECT unnest(?))", [ids]
        )
        if name == "traces":
            query = "SELECT fingerprint FROM origins WHERE trace_id IN (SELECT unnest(?))"
            connection.execute(f"DELETE FROM origins WHERE fingerprint IN ({query})", [ids])


def insert(connection: Connection, bundles: list[dict[str, pa.Table]]) -> None:
    for name in dict.fromkeys(name for tables in bundles for name in tables):
        if parts := [tables[name] for tables in bundles if tables.get(name)]:
            connection.register("incoming", pa.concat_tables(parts, promote_options="permissive").combine_chunks())
            fresh = "SELECT DISTINCT ON (hash) * FROM incoming WHERE hash NOT IN (SELECT hash FROM texts)"
            connection.execute(f"INSERT INTO {name} BY NAME {fresh if name == 'texts' else 'FROM incoming'}")


def drop_unused_texts(connection: Connection) -> None:
    connection.execute("DELETE FROM texts WHERE hash NOT IN (SELECT text_hash FROM blocks)")
