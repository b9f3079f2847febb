"""Keeps the store up with logs that are still being written.

It polls, which works on every file system. A log that has changed is read again whole, since a late record can
change what an earlier call held.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event

from inview.ingest.files import stamp_of, walk
from inview.ingest.ingesting import ingest_path
from inview.ingest.loading import Problem
from inview.ingest.store.library import Store
from inview.models.errors import InviewError
from inview.models.policy import Policy

_PAUSE_SECONDS = 1


class Follower:
    def __init__(self, store: Store, paths: list[Path], policy: Policy | None, tell: Callable[[str], None]) -> None:
        self.store, self.paths, self.policy, self.tell = store, paths, policy, tell
        self._seen: dict[Path, list[str]] = {}
        self._told: set[str] = set()

    def run(self, stop: Event) -> None:
        """It rests for as long as it has worked, so that a large log leaves the viewer time."""
        pause = 0.0
        while not stop.wait(pause):
            start = time.monotonic()
            self.catch_up()
            pause = max(_PAUSE_SECONDS, time.monotonic() - start)

    def catch_up(self) -> None:
        for path in self.paths:
            # A lone file has no listing: its companions can change while it does not.
            listing = _listing(path)
            if listing and listing == self._seen.get(path):
                continue
            try:
                for result in ingest_path(self.store, path, self.policy):
                    if isinstance(result, Problem) and not result.skipped:
                        self._tell_once(f"waiting: {result.path}: {result.message}")
                    elif not isinstance(result, Problem) and result.outcome == "kept":
                        self._tell_once(f"warning: {result.id}: the store has a fuller copy, which stays")
                self._seen[path] = listing
            except InviewError as error:
                self._tell_once(f"error: {error}")

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.tell(message)


def _listing(folder: Path) -> list[str]:
    stamps = []
    for path in walk(folder, lambda error: None):
        with suppress(OSError):
            stamps.append(stamp_of(path))
    return stamps
