"""Loads a path into the store: workers read and analyse, and this process writes their tables in batches."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from inview.ingest.executors import Workers
from inview.ingest.files import printable
from inview.ingest.loading import Group, Problem, Progress, Survey, watched
from inview.ingest.store import writing
from inview.ingest.store.database import connect
from inview.ingest.store.library import Store
from inview.ingest.store.origins import Receipt, already_stored, remember
from inview.ingest.store.prepared import Prepared, prepare
from inview.models.policy import Policy

# Starting a worker costs about as much as reading this.
_WORTH_WORKERS = 3 * 2**20
# A file costs about as much as this many more bytes in it would.
_FILE_WEIGHT = 2**15
_TASK_WEIGHT = 2**19
# A transaction has a fixed cost, and a load that is stopped loses only its last batch.
_BATCH_SECONDS, _BATCH_BYTES = 3, 2**26


@dataclass(frozen=True, slots=True)
class Done:
    """What one group of files gave."""

    fingerprint: str
    size: int
    name: str
    traces: list[Prepared]
    problems: list[Problem]


def prepare_groups(groups: Iterable[Group], path: str, policy: Policy | None) -> list[Done]:
    """The whole work of a load, apart from writing. It depends on nothing but its arguments and their files."""
    done = []
    for group in groups:
        done.append(Done(group.fingerprint, group.size, group.files[0].name, [], []))
        for result in group.read():
            if isinstance(result, Problem):
                done[-1].problems.append(result)
            else:
                done[-1].traces.append(prepare(result.trace, path, result.reader_version, policy))
    return done


def ingest_path(
    store: Store,
    path: Path,
    policy: Policy | None = None,
    workers: Workers | None = None,
    progress: Progress = lambda share, name: None,
    shown_as: str | None = None,
) -> Iterator[Receipt | Problem]:
    """A receipt is given once its trace is safely stored. `shown_as` is stored in place of the path."""
    survey = Survey(path, progress)
    known = already_stored(store.path, [group.fingerprint for group in survey.groups], policy)
    survey.any_trace = bool(known)
    yield from (receipt for group in survey.groups for receipt in known.get(group.fingerprint, ()))
    due = [group for group in survey.groups if group.fingerprint not in known]
    work = partial(prepare_groups, path=shown_as or printable(path.absolute()), policy=policy)
    if workers and (workers.remote or (len(due) > 1 and sum(map(_weight, due)) > _WORTH_WORKERS)):
        results = _reported(workers.map(work, _tasks(due)), sum(group.size for group in due), progress)
    else:
        results = (done for group in watched(due, progress) for done in work([group]))
    for batch in _batches(results):
        survey.problems += [problem for done in batch for problem in done.problems]
        if any(done.traces for done in batch):
            survey.any_trace = True
            yield from _write(store, batch)
    if due and survey.any_trace:
        store.refresh()
    yield from survey.all_problems()


def _weight(group: Group) -> int:
    return group.size + _FILE_WEIGHT * len(group.files)


def _tasks(groups: list[Group]) -> Iterator[list[Group]]:
    task: list[Group] = []
    for group in groups:
        task.append(group)
        if sum(map(_weight, task)) >= _TASK_WEIGHT:
            yield task
            task = []
    if task:
        yield task


def _reported(results: Iterable[list[Done]], total: int, progress: Progress) -> Iterator[Done]:
    so_far = 0
    for done in (done for task in results for done in task):
        so_far += done.size
        progress(so_far / max(total, 1), done.name)
        yield done


def _batches(results: Iterable[Done]) -> Iterator[list[Done]]:
    batch: list[Done] = []
    size, start = 0, time.monotonic()
    for done in results:
        batch.append(done)
        size += sum(prepared.size for prepared in done.traces)
        if size > _BATCH_BYTES or time.monotonic() - start > _BATCH_SECONDS:
            yield batch
            batch, size, start = [], 0, time.monotonic()
    yield batch


def _write(store: Store, batch: list[Done]) -> list[Receipt]:
    traces = [prepared for done in batch for prepared in done.traces]
    with connect(store.path, write=True) as connection:
        outcomes = writing.put(connection, traces)
        stored = {new.id: new.revision for new, outcome in zip(traces, outcomes, strict=True) if outcome != "kept"}
        whole = (done for done in batch if all(stored.get(new.id) == new.revision for new in done.traces))
        remember(connection, {done.fingerprint: [new.id for new in done.traces] for done in whole if not done.problems})
    sources = (done for done in batch for _ in done.traces)
    return [
        Receipt(new.id, new.header["format"], len(new.calls), new.header["warnings"], outcome, done.name, done.size)
        for new, outcome, done in zip(traces, outcomes, sources, strict=True)
    ]
