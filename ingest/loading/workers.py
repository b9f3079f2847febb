"""Where logs are read: on this machine's cores, or on a Dask cluster."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from inview.models.facts.errors import InviewError

Task = TypeVar("Task")
TaskResult = TypeVar("TaskResult")


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    faults: tuple[type[BaseException], ...] = (BrokenExecutor,)
    remote: bool = False

    def map(self, function: Callable[[Task], TaskResult], tasks: Iterable[Task]) -> Iterator[TaskResult]:
        """Each task's result, in order. Only a few tasks are under way at once, so that results never pile up."""
        waiting = deque[Future[TaskResult]]()
        try:
            for task in tasks:
                waiting.append(self.executor.submit(function, task))
                if len(waiting) > 4 * self.count:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except self.faults as error:
            raise InviewError(
                f"a worker stopped, perhaps for lack of memory ({type(error).__name__}). What was stored stays, and "
                "the same command completes the load; --jobs 1 uses the least memory"
            ) from None


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Workers | None]:
    """A pool of workers, or None to work in this process. Local workers start only when they are given work."""
    if scheduler:
        yield from _cluster(scheduler)
        return
    jobs = jobs or _usable_cores()
    if jobs == 1:
        yield None
        return
    # Forking is unsafe beside the threads of DuckDB and of the viewer.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent, gc.get_threshold()) as pool:
        try:
            yield Workers(pool, jobs)
        finally:
            pool.shutdown(cancel_futures=True)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _follow_parent(*thresholds: int) -> None:
    """Sets up a worker to end silently at Ctrl+C, and to end with its parent even if that is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(*thresholds)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def _cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InviewError("--scheduler needs Dask: pip install 'inview[dask]'") from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InviewError(f"{address}: no Dask scheduler answers there ({error})") from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise InviewError(f"{address}: the scheduler has no workers")
        yield Workers(client.get_executor(pure=False), threads, (KilledWorker, CancelledError, OSError), remote=True)
