"""What differs between two versions of a trace's rows, so that a log that grows has only that written.

A row's first column is its key, and is never null. Rows that share a key are compared and replaced together.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from inview.ingest.store.arrow import table
from inview.ingest.store.database import Connection
from inview.models.results import analysis
from inview.models.results.tables import Row
from inview.models.rules.policy import Policy

RowsByKey = dict[object, list[Row]]


@dataclass(frozen=True, slots=True)
class TableChange:
    """The rows whose `column` is among `stale_keys` go, and `new_rows` come."""

    column: str
    stale_keys: pa.Array
    new_rows: pa.Table

    def applied_to(self, rows: pa.Table) -> pa.Table:
        # It is slow to import, and only a follower needs it.
        import pyarrow.compute as pc

        if self.stale_keys:
            rows = rows.filter(pc.invert(pc.is_in(rows[self.column], self.stale_keys)))
        return pa.concat_tables([rows, self.new_rows], promote_options="permissive").combine_chunks()


@dataclass(frozen=True, slots=True)
class Changes:
    """What makes a new trace of the stored copy that was loaded at `since`."""

    since: datetime
    by_table: dict[str, TableChange]


def by_key(rows: list[Row]) -> RowsByKey:
    grouped = defaultdict(list)
    if rows:
        column = next(iter(rows[0]))
        for row in rows:
            grouped[row[column]].append(row)
    return grouped


def table_change(old: RowsByKey, new: RowsByKey) -> TableChange | None:
    """None if the rows are the same."""
    differing = [key for key, rows in new.items() if old.get(key) != rows]
    stale_keys = [*(key for key in differing if key in old), *(old.keys() - new.keys())]
    if not differing and not stale_keys:
        return None
    any_row = next(iter((new or old).values()))[0]
    new_rows = table(row for key in differing for row in new[key])
    return TableChange(next(iter(any_row)), pa.array(stale_keys), new_rows)


def is_still_stored(connection: Connection, trace_id: str, loaded_at: datetime, policy: Policy) -> bool:
    """Whether the rows that were written then, under this policy, have not been replaced, rebuilt or removed."""
    query = "SELECT policy FROM traces WHERE id = ? AND loaded_at = ? AND analysis_version = ?"
    found = connection.execute(query, [trace_id, loaded_at.replace(tzinfo=None), analysis.VERSION]).fetchall()
    return any(Policy.model_validate_json(text) == policy for (text,) in found)
