"""Keeps what the last load of a growing log made, so that the next one does only what is new."""

import gc
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from inview.ingest.loading.rereading import Rereader
from inview.ingest.loading.scan import FileGroup, LoadedTrace, Problem
from inview.ingest.store.arrow import table
from inview.ingest.store.changes import Changes, RowsByKey, by_key, table_change
from inview.ingest.store.derived import derived_rows
from inview.ingest.store.facts import FactRows, fact_rows
from inview.ingest.store.library import Store, StoredAnalysis
from inview.ingest.store.prepared import PreparedTrace, TraceSource, prepared_from
from inview.ingest.store.writing import Placement
from inview.models.context.memory import Memory
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy

_MOST_LOGS = 4
# Of the logs on disk, all together. What is kept of a log is several times its size.
_MOST_BYTES = 2**27
_QUIET_SECONDS = 600
_READS_BETWEEN_COLLECTIONS = 8


@dataclass(frozen=True, slots=True)
class _Version:
    """All that was made of a trace at one moment."""

    analysis: Analysis
    memory: Memory
    facts: FactRows
    rows: dict[str, RowsByKey]
    tables: dict[str, pa.Table]
    loaded_at: datetime | None = None
    """When it was written to the store, if it was."""


@dataclass
class GrowingLog:
    """One group of files. Its methods stand in for `FileGroup.read` and `prepare`."""

    size: int = 0
    read_at: float = 0
    rereader: Rereader = field(default_factory=Rereader)
    stored: dict[str, _Version] = field(default_factory=dict)
    """The last version of each trace that was written, by its id."""
    latest: dict[str, _Version] = field(default_factory=dict)
    """What the last read gave."""

    def read(self, group: FileGroup) -> Iterator[LoadedTrace | Problem]:
        self.stored = {trace_id: version for trace_id, version in self.stored.items() if trace_id in self.latest}
        self.latest = {}
        return self.rereader.read(group)

    def prepare(
        self, trace: Trace, path: str, source: TraceSource, reader_version: int, policy: Policy | None
    ) -> PreparedTrace:
        earlier = self.stored.get(trace.id)
        memory = earlier.memory if earlier else Memory()
        analysis = Analysis(trace, policy or Policy())
        facts = fact_rows(trace, earlier.facts if earlier else None)
        with memory.in_use():
            made = facts.by_table | dict(derived_rows(analysis))
        rows = {name: by_key(made[name]) for name in made}
        changes = None
        if earlier and earlier.loaded_at:
            by_table = {name: change for name in rows if (change := table_change(earlier.rows[name], rows[name]))}
            tables = earlier.tables | {name: by_table[name].applied_to(earlier.tables[name]) for name in by_table}
            changes = Changes(earlier.loaded_at, by_table)
        else:
            tables = {name: table(made[name]) for name in made}
        self.latest[trace.id] = _Version(analysis, memory, facts, rows, tables)
        prepared = prepared_from(trace, facts.revision, tables, path, source, reader_version, policy)
        return replace(prepared, changes=changes)

    def note_placement(self, new: PreparedTrace, placement: Placement) -> None:
        version = self.latest.get(new.id)
        # A trace that was joined or merged on its way to the store has other tables.
        if not version or version.tables is not new.tables:
            return
        if placement.loaded_at or new.id not in self.stored:
            self.stored[new.id] = replace(version, loaded_at=placement.loaded_at)


class GrowingLogs:
    """The few logs that were read last. The store is given their analyses, for a viewer in this process."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._logs: dict[tuple[str, Path, str], GrowingLog] = {}
        self._reads_since_collection = 0

    def of(self, group: FileGroup) -> GrowingLog | None:
        """What is kept of a group that is about to be read. None if it is too large to keep."""
        key = (group.reader, group.given.root, group.files[0].name)
        log = self._logs.pop(key, None) or GrowingLog()
        if group.size > _MOST_BYTES:
            return None
        log.size, log.read_at = group.size, time.monotonic()
        self._logs[key] = log
        self._reads_since_collection += 1
        while len(self._logs) > _MOST_LOGS or sum(kept.size for kept in self._logs.values()) > _MOST_BYTES:
            del self._logs[next(iter(self._logs))]
        return log

    def note_placements(self, traces: list[PreparedTrace], placements: list[Placement]) -> None:
        for log in self._logs.values():
            for new, placement in zip(traces, placements, strict=True):
                log.note_placement(new, placement)
        self._share()

    def tidy(self) -> None:
        """Drops the logs that have gone quiet, and frees what was dropped or superseded."""
        now = time.monotonic()
        quiet = [key for key, log in self._logs.items() if now - log.read_at >= _QUIET_SECONDS]
        for key in quiet:
            del self._logs[key]
        self._share()
        # An analysis refers to itself, and the collector seldom looks at what has been kept for a while.
        if quiet or self._reads_since_collection >= _READS_BETWEEN_COLLECTIONS:
            self._reads_since_collection = 0
            gc.collect()

    def _share(self) -> None:
        self._store.analyses_in_memory = {
            trace_id: StoredAnalysis(version.analysis, version.loaded_at)
            for log in self._logs.values()
            for trace_id, version in log.stored.items()
            if version.loaded_at
        }
