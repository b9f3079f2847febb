"""Remembers which files gave which traces, so that a file that has not changed is not read again."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from inview.ingest.store.database import Connection, connect
from inview.ingest.store.facts import table
from inview.ingest.store.writing import Outcome, insert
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
        insert(connection, [{"origins": table(rows)}])
