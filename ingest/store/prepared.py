"""A trace read and analysed into Arrow tables. Making one touches no store, so any process or machine can."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

import pyarrow as pa

from inview.ingest.store.changes import Changes
from inview.ingest.store.derived import derived_tables
from inview.ingest.store.facts import HEADER, fact_tables
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy


class CallMarks(NamedTuple):
    """What tells one call from another that has its id."""

    agent: str
    model: str | None
    time: datetime | None
    input_tokens: int | None


@dataclass(frozen=True, slots=True)
class TraceSource:
    """Where a trace came from."""

    reader: str
    loaded_from: str
    """The file, folder or archive that the user named."""
    files: tuple[str, ...] = ()
    """The files on disk that it can be read from again."""
    mentions: tuple[str, ...] = ()
    """The ids in those files' first records, their folders' names, and the other logs that hold its calls."""
    modified: datetime | None = None
    """When the last of the files was written."""


@dataclass(frozen=True, slots=True)
class PreparedTrace:
    id: str
    header: dict[str, Any]
    """Its own columns of the `traces` table."""
    revision: str
    path: str
    """Its own log."""
    source: TraceSource
    reader_version: int
    policy: Policy | None
    """None leaves a stored trace the policy that it has."""
    calls: dict[str, CallMarks]
    """By id, in order."""
    file: str | None
    line: int | None
    """Where its first call is."""
    blocks: int
    tables: dict[str, pa.Table]
    """Its rows, without the column for its id."""
    changes: Changes | None = None
    """How they differ from those of an earlier copy, which the store may still hold."""
    absorbs: tuple[str, ...] = ()
    """The stored traces that are its subagents or other parts, loaded alone. It takes their place."""
    part_of: str | None = None
    """The stored session that already holds it."""

    @property
    def texts(self) -> frozenset[str]:
        """The hashes of its texts."""
        texts = self.tables["texts"]
        return frozenset(texts["hash"].to_pylist() if texts else ())

    @property
    def size(self) -> int:
        return sum(table.nbytes for table in self.tables.values())

    def renamed(self, trace_id: str) -> Self:
        return replace(self, id=trace_id, header=self.header | {"id": trace_id})


def prepare(trace: Trace, path: str, source: TraceSource, reader_version: int, policy: Policy | None) -> PreparedTrace:
    tables, revision = fact_tables(trace)
    tables |= derived_tables(Analysis(trace, policy or Policy()))
    return prepared_from(trace, revision, tables, path, source, reader_version, policy)


def prepared_from(
    trace: Trace,
    revision: str,
    tables: dict[str, pa.Table],
    path: str,
    source: TraceSource,
    reader_version: int,
    policy: Policy | None,
) -> PreparedTrace:
    return PreparedTrace(
        id=trace.id,
        header={name: getattr(trace, name) for name in HEADER},
        revision=revision,
        path=path,
        source=source,
        reader_version=reader_version,
        policy=policy,
        calls={
            call.id: CallMarks(call.agent, call.model, call.time, call.usage.input_tokens) for call in trace.invocations
        },
        file=trace.invocations[0].file,
        line=trace.invocations[0].line,
        blocks=len(trace.blocks),
        tables=tables,
    )
