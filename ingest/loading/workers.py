"""Where logs are read: on this machine's cores, or on a Dask cluster."""

import gc
import logging
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from inview.ingest.store.arrow import start_without_pandas
from inview.models.facts.errors import InviewError

Task = TypeVar("Task")
TaskResult = TypeVar("TaskResult")

# ProcessPoolExecutor refuses more there.
_MOST_ON_WINDOWS = 61
_TASKS_AHEAD = 4
_SECONDS_BETWEEN_CHECKS = 0.2


class _LocalPool(ProcessPoolExecutor):
    """A pool that can be given up. The plain one waits for ever if a worker dies halfway through sending a result."""

    def wait_for(self, future: Future[Any]) -> None:
        while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
            if multiprocessing.connection.wait([worker.sentinel for worker in list(self._processes.values())], 0):
                self.give_up()

    def give_up(self) -> None:
        """Ends the workers and the pipe of results, which fails every task that is not done."""
        for worker in list(self._processes.values()):
            worker.kill()
        self._result_queue._writer.close()  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    faults: tuple[type[BaseException], ...] = (BrokenExecutor,)
    remote: bool = False
    mismatch: str = ""
    """The versions that differ between here and a cluster. They are then the likely cause of any fault."""

    def map(
        self, function: Callable[[Task], TaskResult], tasks: Sequence[Task], weight: Callable[[Task], int] = lambda _: 1
    ) -> Iterator[TaskResult]:
        """Each task's result, in order. Only a few tasks are under way at once, so that results never pile up.

        The few that are a large share of all the work start first, so that none is left running alone at the end.
        """
        ahead = _TASKS_AHEAD * self.count
        weights = list(map(weight, tasks))
        large_weight = sum(weights) / ahead
        large = [place for place in range(len(tasks)) if weights[place] > large_weight]
        large.sort(key=weights.__getitem__, reverse=True)
        waiting = deque[Future[TaskResult]]()
        try:
            started = {place: self.executor.submit(function, tasks[place]) for place in large}
            for place, task in enumerate(tasks):
                waiting.append(started.pop(place) if place in started else self.executor.submit(function, task))
                if len(waiting) > ahead:
                    yield self._result(waiting.popleft())
            while waiting:
                yield self._result(waiting.popleft())
        except Exception as error:
            if self.mismatch:
                raise InviewError(
                    f"the cluster failed ({type(error).__name__}), and its versions do not match: {self.mismatch}"
                ) from None
            if not isinstance(error, self.faults):
                raise
            raise InviewError(
                f"a worker stopped, perhaps for lack of memory ({type(error).__name__}). What was stored stays, and "
                "the same command completes the load; --jobs 1 uses the least memory"
            ) from None

    def _result(self, future: Future[TaskResult]) -> TaskResult:
        if isinstance(self.executor, _LocalPool):
            self.executor.wait_for(future)
        return future.result()


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Workers | None]:
    """A pool of workers, or None to work in this process. Local workers start only when they are given work."""
    if scheduler:
        yield from _cluster(scheduler)
        return
    jobs = jobs or _usable_cores()
    if sys.platform == "win32":
        jobs = min(jobs, _MOST_ON_WINDOWS)
    if jobs == 1:
        yield None
        return
    context = multiprocessing.get_context(_start_method())
    pool = _LocalPool(jobs, context, _set_up_worker, gc.get_threshold())
    try:
        yield Workers(pool, jobs)
    except BaseException:
        pool.give_up()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_method() -> str:
    """A forked worker repeats no import. It is unsafe beside a thread that may hold a lock, as the viewer's do.

    DuckDB's threads are idle between statements, and a worker never calls it.
    """
    return "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _set_up_worker(*thresholds: int) -> None:
    """Sets up a worker to end silently at Ctrl+C, and to end with its parent even if that is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.freeze()
    gc.set_threshold(*thresholds)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    start_without_pandas()
    threading.Thread(target=end_with_parent, daemon=True).start()


def _cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker, __version__
    except ImportError:
        raise InviewError("--scheduler needs Dask: in inview's folder, run pip install '.[dask]'") from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except Exception as error:
        # A scheduler of another version can fail the handshake in any way, before it has told its version.
        raise InviewError(
            f"{address}: no Dask scheduler answers there, or its version does not match {__version__} ({error})"
        ) from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise InviewError(f"{address}: the scheduler has no workers")
        versions = client.get_versions(packages=["inview"])
        # Another inview would not fail. It would store other figures under this one's version.
        if other := _mismatch(versions, ["inview"], missing_counts=False):
            raise InviewError(f"{address}: the cluster's versions do not match: {other}")
        mismatch = _mismatch(versions, ["python", "dask", "distributed", "inview"])
        faults = (KilledWorker, CancelledError, OSError)
        yield Workers(client.get_executor(pure=False), threads, faults, remote=True, mismatch=mismatch)


def _mismatch(versions: dict[str, Any], packages: list[str], *, missing_counts: bool = True) -> str:
    """Which of the packages have another version in the cluster, given what `Client.get_versions` reports."""
    nodes = [("a worker", worker) for worker in versions["workers"].values()]
    differences = []
    for package in packages:
        here = _version(versions["client"], package)
        # Only the workers run inview.
        users = nodes if package == "inview" else [("the scheduler", versions["scheduler"]), *nodes]
        for name, node in users:
            there = _version(node, package)
            if there != here and (missing_counts or (here and there)):
                differences.append(f"{package} is {here or 'missing'} here and {there or 'missing'} on {name}")
    return "; ".join(dict.fromkeys(differences))


def _version(node: dict[str, Any], package: str) -> str | None:
    version: str | None = node["packages"].get(package)
    if version and package == "python":
        return ".".join(version.split(".")[:2])
    return version
