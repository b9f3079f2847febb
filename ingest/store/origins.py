"""Remembers which files gave which traces, so that one is not read twice, and a later one finds its session."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic_core import from_json

from inview.ingest.store.arrow import table
from inview.ingest.store.database import Connection, connect
from inview.ingest.store.identity import Outcome
from inview.ingest.store.prepared import PreparedTrace
from inview.ingest.store.writing import insert
from inview.models.rules.policy import Policy


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of one trace in a load."""

    id: str
    format: str
    calls: int
    warnings: tuple[str, ...]
    outcome: Outcome
    file: str = ""
    """The first of the files that it was read from; empty if they were not read again."""
    size: int = 0
    """The bytes in all those files."""
    absorbed: tuple[str, ...] = ()
    """The ids of the traces that are now part of it, and no longer stored by themselves."""


@dataclass(frozen=True, slots=True)
class Relative:
    """A stored trace that may belong with a new one."""

    id: str
    revision: str
    path: str
    loaded_at: datetime
    files: list[str]
    mentions: list[str]
    agents: dict[str, str]
    """The agent of each call, by the call's id."""


def relatives_of(store: Path, traces: list[PreparedTrace]) -> dict[str, list[Relative]]:
    """For each new trace's id, the stored traces of its reader that have that id, mention it, or are mentioned by it.

    A reader may put a dash and more after the id that a log gives.
    """
    found: dict[str, list[Relative]] = defaultdict(list)
    if not traces or not store.exists():
        return found
    rows = (
        {"id": new.id, "path": new.path, "reader": new.source.reader, "mentions": new.source.mentions} for new in traces
    )
    query = """
        WITH both_sides AS (
            SELECT true AS is_new, id, path, reader, mentions::VARCHAR[] AS mentions FROM incoming
            UNION ALL SELECT false, id, path, coalesce(reader, format), mentions FROM traces),
        named AS (
            SELECT is_new, id, reader, unnest([id, regexp_replace(id, '-[^-]*$', ''), path]) AS name FROM both_sides),
        naming AS (SELECT is_new, id, reader, unnest(list_append(mentions, id)) AS name FROM both_sides),
        pairs AS (
            SELECT DISTINCT if(a.is_new, a.id, b.id) AS new_id, if(a.is_new, b.id, a.id) AS id
            FROM named a JOIN naming b USING (reader, name) WHERE a.is_new <> b.is_new)
        SELECT new_id, id, revision, path, loaded_at, coalesce(files, []), coalesce(mentions, []),
               (SELECT json_group_object(i.id, i.agent) FROM invocations i WHERE i.trace_id = pairs.id)
        FROM pairs JOIN traces USING (id) ORDER BY id"""
    with connect(store) as connection:
        connection.register("incoming", table(rows))
        pairs = connection.execute(query).fetchall()
    for new_id, trace_id, revision, path, loaded_at, files, mentions, agents in pairs:
        found[new_id].append(Relative(trace_id, revision, path, loaded_at, files, mentions, from_json(agents)))
    return found


def already_stored(store: Path, fingerprints: list[str], policy: Policy | None) -> dict[str, list[Receipt]]:
    """The receipts of those groups of files whose traces are all stored, under the policy if one is given."""
    if not fingerprints or not store.exists():
        return {}
    with connect(store) as connection:
        query = """
            SELECT o.fingerprint, t.policy, t.id, t.format, t.warnings, i.calls
            FROM origins o JOIN traces t ON t.id = o.trace_id
            JOIN (SELECT trace_id, count(*) AS calls FROM invocations GROUP BY ALL) i USING (trace_id)
            WHERE o.fingerprint IN (SELECT unnest(?)) ORDER BY o.rowid"""
        rows = connection.execute(query, [fingerprints]).fetchall()
    stored_policies = {text for _, text, *_ in rows}
    fitting = {text for text in stored_policies if policy in (None, Policy.model_validate_json(text))}
    to_read_again = {fingerprint for fingerprint, text, *_ in rows if text not in fitting}
    found = defaultdict(list)
    for fingerprint, _, trace_id, format_name, warnings, calls in rows:
        if fingerprint not in to_read_again:
            found[fingerprint].append(Receipt(trace_id, format_name, calls, tuple(warnings), "unchanged"))
    return found


def remember(connection: Connection, origins: dict[str, list[str]]) -> None:
    """Stores the ids of the traces that each fingerprint gave."""
    if origins:
        connection.execute("DELETE FROM origins WHERE fingerprint IN (SELECT unnest(?))", [list(origins)])
        rows = ({"fingerprint": key, "trace_id": trace_id} for key, ids in origins.items() for trace_id in ids)
        insert(connection, "origins", table(rows))
