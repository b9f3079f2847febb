"""A trace read and analysed into Arrow tables. Making one touches no store, so any process or machine can."""

from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from inview.ingest.store.derived import derived_tables
from inview.ingest.store.facts import HEADER, fact_tables
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy


@dataclass(frozen=True, slots=True)
class PreparedTrace:
    id: str
    header: dict[str, Any]
    """Its own columns of the `traces` table."""
    revision: str
    path: str
    reader_version: int
    policy: Policy | None
    """None leaves a stored trace the policy that it has."""
    calls: dict[str, str]
    """The agent of each call, by the call's id and in order."""
    file: str | None
    """The file of its first call."""
    blocks: int
    tables: dict[str, pa.Table]

    @property
    def size(self) -> int:
        return sum(table.nbytes for table in self.tables.values())

    def renamed(self, trace_id: str) -> Self:
        tables = {
            name: rows.drop_columns("trace_id").append_column("trace_id", pa.repeat(trace_id, len(rows)))
            for name, rows in self.tables.items()
            if "trace_id" in rows.column_names
        }
        return replace(self, id=trace_id, header=self.header | {"id": trace_id}, tables=self.tables | tables)


def prepare(trace: Trace, path: str, reader_version: int, policy: Policy | None) -> PreparedTrace:
    facts, revision = fact_tables(trace)
    return PreparedTrace(
        id=trace.id,
        header={name: getattr(trace, name) for name in HEADER},
        revision=revision,
        path=path,
        reader_version=reader_version,
        policy=policy,
        calls={call.id: call.agent for call in trace.invocations},
        file=trace.invocations[0].file,
        blocks=len(trace.blocks),
        tables=facts | derived_tables(Analysis(trace, policy or Policy())),
    )
