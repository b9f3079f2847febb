"""Puts prepared traces in the store, and decides which of two copies of a trace stays."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import PurePath
from typing import Literal, NamedTuple

import pyarrow as pa

from inview.ingest.store.database import Connection
from inview.ingest.store.derived import DERIVED
from inview.ingest.store.facts import COLUMNS, table
from inview.ingest.store.prepared import PreparedTrace
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN
from inview.models.results import analysis
from inview.models.rules.policy import Policy

Outcome = Literal["added", "replaced", "unchanged", "reanalysed", "kept"]


class Placed(NamedTuple):
    id: str
    """The id that it is stored under."""
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class _Held:
    revision: str
    reader_version: int
    path: str
    policy: Policy
    calls: dict[str, str]
    file: str | None
    blocks: int


def put(connection: Connection, batch: Sequence[PreparedTrace], overruled: Collection[str] = ()) -> list[Placed]:
    """`kept` means that the stored copy is fuller. One named in `overruled`, from the same path, goes all the same."""
    placed: dict[int, Placed] = {}
    waiting = dict(enumerate(batch))
    while waiting:
        # A second copy of a trace is compared with the first once that is stored.
        turn = sorted({new.id: place for place, new in reversed(waiting.items())}.values())
        held, changed = _held(connection, [waiting[place].id for place in turn]), []
        for place in turn:
            new = waiting[place]
            outcome = _decide(new, held[new.id], new.id in overruled) if new.id in held else "added"
            if outcome == "kept" and (fork := _fork(new, held[new.id])):
                waiting[place] = new.renamed(f"{new.id}-{stable_id(fork, length=8)}")
                continue
            placed[place] = Placed(waiting.pop(place).id, outcome)
            changed += [new] * (outcome not in ("unchanged", "kept"))
        _write(connection, changed, held)
    return [placed[place] for place in range(len(batch))]


def _write(connection: Connection, changed: list[PreparedTrace], held: dict[str, _Held]) -> None:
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


def _held(connection: Connection, ids: list[str]) -> dict[str, _Held]:
    query = "SELECT id, revision, reader_version, path, policy FROM traces WHERE id IN (SELECT unnest(?))"
    if not (headers := connection.execute(query, [ids]).fetchall()):
        return {}
    query = """SELECT trace_id, map(list(id ORDER BY number), list(agent ORDER BY number)), first(file ORDER BY number)
               FROM invocations WHERE trace_id IN (SELECT unnest(?)) GROUP BY ALL"""
    calls = {name: rest for name, *rest in connection.execute(query, [ids]).fetchall()}
    query = "SELECT trace_id, count(*) FROM blocks WHERE trace_id IN (SELECT unnest(?)) GROUP BY ALL"
    blocks = dict(connection.execute(query, [ids]).fetchall())
    return {
        name: _Held(
            revision,
            version,
            path,
            Policy.model_validate_json(policy),
            calls[name][0],
            calls[name][1],
            blocks.get(name, 0),
        )
        for name, revision, version, path, policy in headers
    }


def _decide(new: PreparedTrace, old: _Held, overruled: bool) -> Outcome:
    if old.revision == new.revision:
        return "unchanged" if new.policy in (None, old.policy) else "reanalysed"
    missing = old.calls.keys() - new.calls.keys()
    latest = set({agent: call for call, agent in old.calls.items()}.values())
    if old.reader_version != new.reader_version:
        # A changed reader may find other calls in the same log.
        fuller = not missing & latest
    elif missing:
        # In a log that is being written, an agent's latest call can still change its id.
        same_log = (old.path, old.file) == (new.path, new.file) and PurePath(new.path).is_absolute()
        grown = same_log and old.blocks < new.blocks
        fuller = grown and missing <= latest and Counter(old.calls.values()) <= Counter(new.calls.values())
    else:
        fuller = len(new.calls) > len(old.calls) or new.blocks >= old.blocks
    return "replaced" if fuller or (overruled and old.path == new.path) else "kept"


def _fork(new: PreparedTrace, old: _Held) -> str | None:
    """Where each has main calls that the other lacks, they are two runs with one id. This is the new one's first."""
    if any(agent == MAIN and call not in new.calls for call, agent in old.calls.items()):
        return next((call for call, agent in new.calls.items() if agent == MAIN and call not in old.calls), None)
    return None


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
