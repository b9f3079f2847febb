"""Loads many logs while the viewer is already open. Only the newest is waited for."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from threading import Event

from inview.ingest.loading.into_store import Load, ingest_path
from inview.ingest.loading.scan import Problem
from inview.ingest.loading.workers import workers
from inview.ingest.store.library import Store
from inview.ingest.store.origins import Receipt
from inview.models.facts.errors import InviewError
from inview.models.rules.policy import Policy

Results = Iterable[Receipt | Problem]


class _Stopped(BaseException):
    """Ends a load from inside a reader, which must not take it for a fault of the log."""


class BackgroundLoad:
    """`take` is given each path's results, and must go through them. Other threads may read the progress."""

    def __init__(
        self,
        store: Store,
        paths: list[Path],
        policy: Policy | None,
        take: Callable[[Path, Results], object],
        tell: Callable[[str], None],
    ) -> None:
        self._store = store
        self._paths = paths
        self._policy = policy
        self._take = take
        self._tell = tell
        self._stored_ids: set[str] = set()
        self.share = 0.0
        """How much has been read, from 0 to 1."""
        self.ended = False

    @property
    def traces(self) -> int:
        """How many are stored so far."""
        return len(self._stored_ids)

    def load_newest(self) -> str | None:
        """Stores the newest log, and gives its trace's id. None, with nothing stored, if all would load quickly."""
        newest = Load(self._store, self._policy).newest(self._paths)
        if newest is None:
            return None
        path, receipts = newest
        self._take(path, self._counted(receipts))
        return receipts[-1].id

    def run(self, stop: Event, jobs: int | None = None) -> None:
        """Loads the rest. If it is stopped, what it has stored stays."""

        def advance(paths_done: int, share: float, name: str) -> None:
            if stop.is_set():
                raise _Stopped
            self.share = (paths_done + share) / len(self._paths)

        try:
            with workers(jobs) as pool:
                for paths_done, path in enumerate(self._paths):
                    results = ingest_path(self._store, path, self._policy, pool, partial(advance, paths_done))
                    self._take(path, self._counted(results))
        except _Stopped:
            pass
        except InviewError as error:
            # Ctrl+C ends the workers a moment before it ends the viewer.
            if not stop.wait(1):
                self._tell(f"error: {error}")
        finally:
            self.ended = True

    def _counted(self, results: Results) -> Iterator[Receipt | Problem]:
        """The results, but for those that only repeat an earlier one."""
        for result in results:
            if isinstance(result, Receipt):
                if result.outcome == "unchanged" and result.id in self._stored_ids:
                    continue
                self._stored_ids.difference_update(result.absorbed)
                self._stored_ids.add(result.id)
            yield result
