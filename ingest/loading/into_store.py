"""Loads a path into the store: workers read and analyse, and this process writes their tables in batches."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.log_files import Unreadable
from inview.ingest.loading.captures.stored import holds_captures, is_capture, is_merged, merged_with_stored
from inview.ingest.loading.growing import GrowingLog, GrowingLogs
from inview.ingest.loading.joining import GroupLogs, can_add, reads_files_together, settled, with_earlier_files
from inview.ingest.loading.scan import FileGroup, PathScan, Problem, Progress, with_progress
from inview.ingest.loading.workers import Workers
from inview.ingest.store import writing
from inview.ingest.store.database import connect
from inview.ingest.store.library import Store
from inview.ingest.store.origins import Receipt, Relative, already_stored, relatives_of, remember
from inview.ingest.store.prepared import PreparedTrace, prepare
from inview.ingest.store.tags import add_tags
from inview.models.rules.policy import Policy

# Starting a worker costs about as much as reading this.
_WORTH_WORKERS = 3 * 2**20
# A file costs about as much as this many more bytes in it would.
_FILE_WEIGHT = 2**15
_TASK_WEIGHT = 2**19
# A transaction has a fixed cost, and a load that is stopped loses only its last batch.
_BATCH_SECONDS = 3
_BATCH_BYTES = 2**26


@dataclass(frozen=True, slots=True)
class GroupResult:
    """What one group of files gave."""

    fingerprint: str
    size: int
    name: str
    traces: list[PreparedTrace]
    problems: list[Problem]


def prepare_groups(groups: Iterable[FileGroup], policy: Policy | None) -> list[GroupResult]:
    """The whole work of a load, apart from writing. It depends on nothing but its arguments and their files."""
    return [_prepare_group(group, policy) for group in groups]


def _prepare_group(group: FileGroup, policy: Policy | None, kept: GrowingLog | None = None) -> GroupResult:
    traces = []
    problems = []
    logs = GroupLogs(group)
    results = kept.read(group) if kept else group.read()
    prepare_trace = kept.prepare if kept else prepare
    opening = list(islice(results, 2))
    alone = len(opening) == 1
    for found in chain(opening, results):
        if isinstance(found, Problem):
            problems.append(found)
            continue
        path, source = logs.own_log(found.trace, alone), logs.source(found.trace, alone)
        try:
            traces.append(prepare_trace(found.trace, path, source, found.reader_version, policy))
        except (*MALFORMED, RecursionError, MemoryError) as error:
            problems.append(group.refusal(Unreadable(f"cannot be analysed: {error!r}"[:300])))
    return GroupResult(group.fingerprint, group.size, group.files[0].name, traces, problems)


@dataclass(frozen=True)
class Load:
    """How paths are put in a store."""

    store: Store
    policy: Policy | None = None
    workers: Workers | None = None
    progress: Progress = lambda share, name: None
    shown_as: str | None = None
    """What is stored in place of the path, for files that will not stay there."""
    tags: Sequence[str] = ()
    growing: GrowingLogs | None = None
    """What a follower keeps from one load to the next."""

    def path(self, path: Path) -> Iterator[Receipt | Problem]:
        """Stores the path's traces. It gives a receipt for each once it is safely stored, and the problems last."""
        yield from (result for _, result in self.scans([PathScan(path, self.progress)]))

    def scans(self, scans: Sequence[PathScan]) -> Iterator[tuple[PathScan, Receipt | Problem]]:
        """Stores each path in turn. Workers go on to the next while one is being written."""
        # A capture then finds all its logs in the store.
        groups_by_scan = {scan: sorted(scan.groups, key=lambda group: group.is_capture) for scan in scans}
        every_group = list(chain.from_iterable(groups_by_scan.values()))
        known_at_start = self._known(every_group)
        read_ahead = self._prepared([group for group in every_group if group.fingerprint not in known_at_start])

        def result_of(group: FileGroup) -> GroupResult:
            return self._prepared_here(group) if group.fingerprint in known_at_start else next(read_ahead)

        written = False
        for scan, groups in groups_by_scan.items():
            known = known_at_start
            if written:
                # An earlier path may have replaced a trace of this one.
                known = self._known([group for group in groups if group.fingerprint in known_at_start])
            for receipt in self._groups(scan, groups, known, result_of):
                written = written or bool(receipt.file)
                yield scan, receipt
            yield from ((scan, problem) for problem in scan.all_problems())

    def newest(self, paths: Sequence[Path]) -> tuple[Path, list[Receipt]] | None:
        """Stores only the log that was written last, and gives its path, as named, and its receipts.

        None if there is so little to read that all of it is worth waiting for.
        """
        if len(paths) == 1 and not paths[0].is_dir():
            return None
        scans = [PathScan(path, self.progress) for path in paths]
        logs = [(scan, group) for scan in scans for group in scan.groups if not group.is_capture]
        known = self._known([group for _, group in logs])
        if not _is_much([group for _, group in logs if group.fingerprint not in known]):
            return None
        for scan, group in sorted(logs, key=lambda log: GroupLogs(log[1]).last_written(), reverse=True):
            if receipts := list(self._groups(scan, [group], known, self._prepared_here)):
                return scan.given.path, receipts
        return None

    def _known(self, groups: list[FileGroup]) -> dict[str, list[Receipt]]:
        return already_stored(self.store.path, [group.fingerprint for group in groups], self.policy)

    def _groups(
        self,
        scan: PathScan,
        groups: list[FileGroup],
        known: dict[str, list[Receipt]],
        result_of: Callable[[FileGroup], GroupResult],
    ) -> Iterator[Receipt]:
        """Stores the traces of those groups of a scan that are not `known`. Their problems are kept in the scan."""
        scan.any_trace = any(group.fingerprint in known for group in groups)
        yield from self._tagged([receipt for group in groups for receipt in known.get(group.fingerprint, ())])
        due = [group for group in groups if group.fingerprint not in known]
        by_fingerprint = {group.fingerprint: group for group in due}
        for batch in _batches(map(result_of, due)):
            scan.problems += [problem for result in batch for problem in result.problems]
            if any(result.traces for result in batch):
                scan.any_trace = True
                joined = _joined(self.store, batch, by_fingerprint, self.policy)
                if self.shown_as:
                    joined = [_shown_as(result, self.shown_as) for result in joined]
                for part in _with_captures(self.store.path, joined):
                    yield from self._tagged(self._write(part))
        if due and scan.any_trace:
            self.store.refresh()

    def _tagged(self, receipts: list[Receipt]) -> list[Receipt]:
        add_tags(self.store.path, (receipt.id for receipt in receipts), self.tags)
        return receipts

    def _prepared(self, groups: list[FileGroup]) -> Iterator[GroupResult]:
        """What each group gives, in order. Local workers are used only when there is enough to read."""
        if not self.workers or not (self.workers.remote or _is_much(groups)):
            yield from map(self._prepared_here, with_progress(groups, self.progress))
            return
        total = max(1, sum(group.size for group in groups))
        so_far = 0
        for results in self.workers.map(partial(prepare_groups, policy=self.policy), list(_tasks(groups)), _weight):
            for result in results:
                so_far += result.size
                self.progress(so_far / total, result.name)
                yield result

    def _prepared_here(self, group: FileGroup) -> GroupResult:
        return _prepare_group(group, self.policy, self.growing.of(group) if self.growing else None)

    def _write(self, batch: list[GroupResult]) -> list[Receipt]:
        pairs = [(group, trace) for group in batch for trace in group.traces]
        traces = [trace for _, trace in pairs]
        with connect(self.store.path, write=True) as connection:
            # A merged trace is made from the stored one, and may have other ids for some of its calls.
            placements = writing.put(connection, traces, {trace.id for trace in traces if is_merged(trace)})
            written = [_Written(*pair, placement) for pair, placement in zip(pairs, placements, strict=True)]
            remember(connection, _settled_origins(written))
        if self.growing:
            self.growing.note_placements(traces, placements)
        return [one.receipt() for one in written]


def ingest_path(
    store: Store,
    path: Path,
    policy: Policy | None = None,
    workers: Workers | None = None,
    progress: Progress = lambda share, name: None,
    shown_as: str | None = None,
    tags: Sequence[str] = (),
) -> Iterator[Receipt | Problem]:
    return Load(store, policy, workers, progress, shown_as, tags).path(path)


def _is_much(groups: list[FileGroup]) -> bool:
    """Whether they take some seconds to read, and can be shared out."""
    return len(groups) > 1 and _weight(groups) > _WORTH_WORKERS


def _weight(groups: list[FileGroup]) -> int:
    return sum(group.size + _FILE_WEIGHT * len(group.files) for group in groups)


def _tasks(groups: list[FileGroup]) -> Iterator[list[FileGroup]]:
    task: list[FileGroup] = []
    for group in groups:
        task.append(group)
        if _weight(task) >= _TASK_WEIGHT:
            yield task
            task = []
    if task:
        yield task


def _batches(results: Iterable[GroupResult]) -> Iterator[list[GroupResult]]:
    batch: list[GroupResult] = []
    size = 0
    start = time.monotonic()
    for result in results:
        batch.append(result)
        size += sum(prepared.size for prepared in result.traces)
        if size > _BATCH_BYTES or time.monotonic() - start > _BATCH_SECONDS:
            yield batch
            batch = []
            size = 0
            start = time.monotonic()
    yield batch


def _joined(
    store: Store, batch: list[GroupResult], groups: dict[str, FileGroup], policy: Policy | None
) -> list[GroupResult]:
    """The batch, with each trace joined to the stored traces that it belongs with."""
    joinable = [new for result in batch for new in result.traces if reads_files_together(new.source.reader)]
    relatives = relatives_of(store.path, joinable)
    joined = []
    for result in batch:
        if any(new.id in relatives for new in result.traces):
            joined.append(replace(result, traces=_join(groups[result.fingerprint], result.traces, relatives, policy)))
        else:
            joined.append(result)
    return joined


def _join(
    group: FileGroup, traces: list[PreparedTrace], relatives: dict[str, list[Relative]], policy: Policy | None
) -> list[PreparedTrace]:
    """A group's traces. One is read again with the files of its relatives, if they can add to it."""
    needed = [relative for new in traces for relative in relatives[new.id] if can_add(relative, new)]
    larger = with_earlier_files(group, needed)
    wholes = {whole.id: whole for result in prepare_groups(larger, policy) for whole in result.traces}
    if not wholes:
        return [settled(new, relatives[new.id]) for new in traces]
    found = {}
    for new in traces:
        names = (new.id, *(relative.id for relative in relatives[new.id]))
        candidates = (wholes[name] for name in names if name in wholes)
        whole = next((whole for whole in candidates if new.calls.keys() <= whole.calls.keys()), new)
        found[whole.revision] = settled(whole, relatives[new.id])
    return list(found.values())


def _with_captures(store: Path, batch: list[GroupResult]) -> Iterator[list[GroupResult]]:
    """The batch in parts, with logs and captures merged. Each part must be written before the next is asked for."""
    any_stored = holds_captures(store)
    plain: list[GroupResult] = []
    for result in batch:
        if any(map(is_capture, result.traces)):
            if plain:
                yield plain
                plain = []
        elif not any_stored:
            plain.append(result)
            continue
        traces = [merged for new in result.traces for merged in merged_with_stored(store, new)]
        if any(map(is_merged, traces)):
            yield [replace(result, traces=traces)]
        else:
            plain.append(result)
    if plain:
        yield plain


def _shown_as(result: GroupResult, name: str) -> GroupResult:
    traces = [
        replace(new, path=name, source=replace(new.source, loaded_from=name, files=(), modified=None))
        for new in result.traces
    ]
    return replace(result, traces=traces)


class _Written(NamedTuple):
    group: GroupResult
    trace: PreparedTrace
    placement: writing.Placement

    def receipt(self) -> Receipt:
        return Receipt(
            id=self.placement.id,
            format=self.trace.header["format"],
            calls=len(self.trace.calls),
            warnings=self.trace.header["warnings"],
            outcome=self.placement.outcome,
            file=self.group.name,
            size=self.group.size,
            absorbed=self.trace.absorbs if self.placement.outcome != "kept" else (),
        )


def _settled_origins(written: list[_Written]) -> dict[str, list[str]]:
    """The trace ids of each group that need not be read again: it had no problem, and all its copies are stored."""
    stored_revisions = {placement.id: trace.revision for _, trace, placement in written if placement.outcome != "kept"}
    origins = defaultdict(list)
    unsettled = set()
    for group, trace, placement in written:
        origins[group.fingerprint].append(placement.id)
        if group.problems or stored_revisions.get(placement.id) != trace.revision:
            unsettled.add(group.fingerprint)
    return {fingerprint: ids for fingerprint, ids in origins.items() if fingerprint not in unsettled}
