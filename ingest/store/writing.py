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
from inview.models.results.tables import Row
from inview.models.rules.policy import Policy

Outcome = Literal["added", "replaced", "unchanged", "reanalysed", "kept"]
"""What a load did with a trace. `kept` means that the stored copy is fuller, and stays."""


class Placement(NamedTuple):
    id: str
    """The id that it is stored under."""
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class _StoredCopy:
    """What is needed of a stored trace to compare it with a new copy. The fields are as in PreparedTrace."""

    revision: str
    reader_version: int
    path: str
    policy: Policy
    calls: dict[str, str]
    file: str | None
    blocks: int


def put(connection: Connection, batch: Sequence[PreparedTrace], overruled: Collection[str] = ()) -> list[Placement]:
    """Stores each trace, unless a fuller copy is there.

    A stored copy whose id is in `overruled` is replaced even by a lesser one, if that comes from the same path.
    """
    placements: dict[int, Placement] = {}
    waiting = dict(enumerate(batch))
    while waiting:
        # A second copy of a trace waits for the next round, to be compared with the first once that is stored.
        first_copies: dict[str, int] = {}
        for index, new in waiting.items():
            first_copies.setdefault(new.id, index)
        stored = _stored_copies(connection, list(first_copies))
        changed = []
        for index in first_copies.values():
            new = waiting[index]
            outcome = _decide(new, stored[new.id], new.id in overruled) if new.id in stored else "added"
            if outcome == "kept" and (fork := _fork(new, stored[new.id])):
                waiting[index] = new.renamed(f"{new.id}-{stable_id(fork, length=8)}")
                continue
            del waiting[index]
            placements[index] = Placement(new.id, outcome)
            if outcome not in ("unchanged", "kept"):
                changed.append(new)
        _write(connection, changed, stored)
    return [placements[index] for index in range(len(batch))]


def _write(connection: Connection, changed: list[PreparedTrace], stored: dict[str, _StoredCopy]) -> None:
    now = datetime.now(UTC)
    # Each gets a time of its own, so that the listing keeps their order.
    headers = [
        _header(new, stored.get(new.id), now + timedelta(microseconds=index)) for index, new in enumerate(changed)
    ]
    replaced = [new.id for new in changed if new.id in stored]
    delete_traces(connection, replaced)
    insert(connection, [*(new.tables for new in changed), {"traces": table(headers)}])
    if replaced:
        drop_unused_texts(connection)


def _header(new: PreparedTrace, old: _StoredCopy | None, loaded_at: datetime) -> Row:
    """The trace's row in the `traces` table."""
    analysed_with = new.policy or Policy()
    policy = old.policy if old and not new.policy else analysed_with
    return new.header | {
        "path": new.path,
        "loaded_at": loaded_at,
        "revision": new.revision,
        "reader_version": new.reader_version,
        "policy": policy.model_dump_json(exclude_defaults=True),
        # One that was prepared without its stored policy is analysed again before it is next listed.
        "analysis_version": analysis.VERSION if policy == analysed_with else 0,
    }


def _stored_copies(connection: Connection, ids: list[str]) -> dict[str, _StoredCopy]:
    query = "SELECT id, revision, reader_version, path, policy FROM traces WHERE id IN (SELECT unnest(?))"
    headers = connection.execute(query, [ids]).fetchall()
    if not headers:
        return {}
    query = """SELECT trace_id, map(list(id ORDER BY number), list(agent ORDER BY number)), first(file ORDER BY number)
               FROM invocations WHERE trace_id IN (SELECT unnest(?)) GROUP BY ALL"""
    calls_and_file = {trace_id: (calls, file) for trace_id, calls, file in connection.execute(query, [ids]).fetchall()}
    query = "SELECT trace_id, count(*) FROM blocks WHERE trace_id IN (SELECT unnest(?)) GROUP BY ALL"
    block_counts = dict(connection.execute(query, [ids]).fetchall())
    copies = {}
    for trace_id, revision, version, path, policy_json in headers:
        calls, file = calls_and_file[trace_id]
        policy = Policy.model_validate_json(policy_json)
        copies[trace_id] = _StoredCopy(revision, version, path, policy, calls, file, block_counts.get(trace_id, 0))
    return copies


def _decide(new: PreparedTrace, old: _StoredCopy, overruled: bool) -> Outcome:
    if old.revision == new.revision:
        return "unchanged" if new.policy in (None, old.policy) else "reanalysed"
    if _is_fuller(new, old) or (overruled and old.path == new.path):
        return "replaced"
    return "kept"


def _is_fuller(new: PreparedTrace, old: _StoredCopy) -> bool:
    missing = old.calls.keys() - new.calls.keys()
    latest_by_agent = {agent: call for call, agent in old.calls.items()}
    latest = set(latest_by_agent.values())
    if old.reader_version != new.reader_version:
        # A changed reader may find other calls in the same log.
        return not missing & latest
    if not missing:
        return len(new.calls) > len(old.calls) or new.blocks >= old.blocks
    # In a log that is being written, an agent's latest call can still change its id.
    same_log = (old.path, old.file) == (new.path, new.file) and PurePath(new.path).is_absolute()
    grown = same_log and old.blocks < new.blocks
    no_agent_has_fewer_calls = Counter(old.calls.values()) <= Counter(new.calls.values())
    return grown and missing <= latest and no_agent_has_fewer_calls


def _fork(new: PreparedTrace, old: _StoredCopy) -> str | None:
    """The first call at which the new copy goes its own way, if the two are different runs with one id.

    They are when each has calls of the main agent that the other lacks.
    """
    only_old = [call for call, agent in old.calls.items() if agent == MAIN and call not in new.calls]
    only_new = [call for call, agent in new.calls.items() if agent == MAIN and call not in old.calls]
    return only_new[0] if only_old and only_new else None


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
