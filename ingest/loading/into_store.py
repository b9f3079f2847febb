"""Loads a path into the store: workers read and analyse, and this process writes their tables in batches."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.log_files import Unreadable, printable
from inview.ingest.loading.scan import FileGroup, PathScan, Problem, Progress, watched
from inview.ingest.loading.workers import Workers
from inview.ingest.store import writing
from inview.ingest.store.database import connect
from inview.ingest.store.library import Store
from inview.ingest.store.origins import Receipt, already_stored, remember
from inview.ingest.store.prepared import PreparedTrace, prepare
from inview.ingest.store.tags import add_tags
from inview.models.rules.policy import Policy

# Starting a worker costs about as much as reading this.
_WORTH_WORKERS = 3 * 2**20
# A file costs about as much as this many more bytes in it would.
_FILE_WEIGHT = 2**15
_TASK_WEIGHT = 2**19
# A transaction has a fixed cost, and a load that is stopped loses only its last batch.
_BATCH_SECONDS, _BATCH_BYTES = 3, 2**26


@dataclass(frozen=True, slots=True)
class GroupResult:
    """What one group of files gave."""

    fingerprint: str
    size: int
    name: str
    traces: list[PreparedTrace]
    problems: list[Problem]


def prepare_groups(groups: Iterable[FileGroup], path: str, policy: Policy | None) -> list[GroupResult]:
    """The whole work of a load, apart from writing. It depends on nothing but its arguments and their files."""
    done = []
    for group in groups:
        done.append(GroupResult(group.fingerprint, group.size, group.files[0].name, [], []))
        for result in group.read():
            if isinstance(result, Problem):
                done[-1].problems.append(result)
                continue
            try:
                done[-1].traces.append(prepare(result.trace, path, result.reader_version, policy))
            except (*MALFORMED, RecursionError, MemoryError) as error:
                done[-1].problems.append(group.refusal(Unreadable(f"cannot be analysed: {error!r}"[:300])))
    return done


def ingest_path(
    store: Store,
    path: Path,
    policy: Policy | None = None,
    workers: Workers | None = None,
    progress: Progress = lambda share, name: None,
    shown_as: str | None = None,
    tags: Sequence[str] = (),
) -> Iterator[Receipt | Problem]:
    """A receipt is given once its trace is safely stored. `shown_as` is stored in place of the path."""
    scan = PathScan(path, progress)
    known = already_stored(store.path, [group.fingerprint for group in scan.groups], policy)
    scan.any_trace = bool(known)

    def tagged(receipts: list[Receipt]) -> list[Receipt]:
        add_tags(store.path, (receipt.id for receipt in receipts), tags)
        return receipts

    yield from tagged([receipt for group in scan.groups for receipt in known.get(group.fingerprint, ())])
    due = [group for group in scan.groups if group.fingerprint not in known]
    work = partial(prepare_groups, path=shown_as or printable(path.absolute()), policy=policy)
    if workers and (workers.remote or (len(due) > 1 and sum(map(_weight, due)) > _WORTH_WORKERS)):
        results = _reported(workers.map(work, _tasks(due)), sum(group.size for group in due), progress)
    else:
        results = (done for group in watched(due, progress) for done in work([group]))
    for batch in _batches(results):
        scan.problems += [problem for done in batch for problem in done.problems]
        if any(done.traces for done in batch):
            scan.any_trace = True
            yield from tagged(_write(store, batch))
    if due and scan.any_trace:
        store.refresh()
    yield from scan.all_problems()


def _weight(group: FileGroup) -> int:
    return group.size + _FILE_WEIGHT * len(group.files)


def _tasks(groups: list[FileGroup]) -> Iterator[list[FileGroup]]:
    task: list[FileGroup] = []
    for group in groups:
        task.append(group)
        if sum(map(_weight, task)) >= _TASK_WEIGHT:
            yield task
            task = []
    if task:
        yield task


def _reported(results: Iterable[list[GroupResult]], total: int, progress: Progress) -> Iterator[GroupResult]:
    so_far = 0
    for done in (done for task in results for done in task):
        so_far += done.size
        progress(so_far / max(total, 1), done.name)
        yield done


def _batches(results: Iterable[GroupResult]) -> Iterator[list[GroupResult]]:
    batch: list[GroupResult] = []
    size, start = 0, time.monotonic()
    for done in results:
        batch.append(done)
        size += sum(prepared.size for prepared in done.traces)
        if size > _BATCH_BYTES or time.monotonic() - start > _BATCH_SECONDS:
            yield batch
            batch, size, start = [], 0, time.monotonic()
    yield batch


def _write(store: Store, batch: list[GroupResult]) -> list[Receipt]:
    traces = [(done, prepared) for done in batch for prepared in done.traces]
    with connect(store.path, write=True) as connection:
        placed = list(zip(traces, writing.put(connection, [new for _, new in traces]), strict=True))
        stored = {identity: new.revision for (_, new), (identity, outcome) in placed if outcome != "kept"}
        origins, unsettled = defaultdict(list), set()
        for (done, new), (identity, _) in placed:
            origins[done.fingerprint].append(identity)
            if done.problems or stored.get(identity) != new.revision:
                unsettled.add(done.fingerprint)
        remember(connection, {key: ids for key, ids in origins.items() if key not in unsettled})
    return [
        Receipt(identity, new.header["format"], len(new.calls), new.header["warnings"], outcome, done.name, done.size)
        for (done, new), (identity, outcome) in placed
    ]
