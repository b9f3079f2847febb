"""Keeps the store up with logs that are still being written.

It polls, which works on every file system. What the last load of a growing log made is kept for the next.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from threading import Event

from inview.ingest.files.log_files import stamp_of, walk
from inview.ingest.loading.growing import GrowingLogs
from inview.ingest.loading.into_store import Load
from inview.ingest.loading.scan import Problem
from inview.ingest.store.database import connect
from inview.ingest.store.library import Store
from inview.ingest.store.origins import Receipt
from inview.ingest.store.writing import delete_traces, drop_unused_texts
from inview.models.rules.policy import Policy

_PAUSE_SECONDS = 1


class Follower:
    def __init__(self, store: Store, paths: list[Path], policy: Policy | None, tell: Callable[[str], None]) -> None:
        self.store = store
        self.paths = paths
        self.tell = tell
        self._growing = GrowingLogs(store)
        self._load = Load(store, policy, growing=self._growing)
        self._listings: dict[Path, list[str]] = {}
        # For each path and file: the new traces whose id may still change as the log grows.
        self._unsettled: dict[tuple[Path, str], dict[str, Receipt]] = {}
        self._messages: set[str] = set()

    def run(self, stop: Event) -> None:
        """Polls until stopped. It rests for as long as it has worked, so that a large log leaves the viewer time."""
        pause = 0.0
        while not stop.wait(pause):
            start = time.monotonic()
            self.catch_up()
            pause = max(_PAUSE_SECONDS, time.monotonic() - start)

    def catch_up(self) -> list[str]:
        """Loads the paths that may have changed, and gives the ids of their traces."""
        receipts: list[Receipt] = []
        for path in self.paths:
            # A lone file has no listing: its companions can change while it does not.
            listing = _listing(path)
            if listing and listing == self._listings.get(path):
                continue
            try:
                receipts += self.take(path, self._load.path(path))
                self._listings[path] = listing
            except Exception as error:
                # Whatever one load meets, the next may not.
                self._tell_once(f"error: {error}")
        self._growing.tidy()
        absorbed = {part for receipt in receipts for part in receipt.absorbed}
        return list(dict.fromkeys(receipt.id for receipt in receipts if receipt.id not in absorbed))

    def take(self, path: Path, results: Iterable[Receipt | Problem]) -> list[Receipt]:
        """Takes note of what a load of one of the paths gives, and gives the receipts."""
        read: dict[str, list[Receipt]] = defaultdict(list)
        for result in results:
            if isinstance(result, Receipt):
                read[result.file].append(result)
                if result.outcome == "kept":
                    self._tell_once(f"warning: {result.id}: the store has a fuller copy, which stays")
            elif not result.skipped:
                self._tell_once(f"waiting: {result.path}: {result.message}")
        for file, receipts in read.items():
            self._drop_false_starts((path, file), receipts)
        return [receipt for receipts in read.values() for receipt in receipts]

    def _drop_false_starts(self, source: tuple[Path, str], receipts: list[Receipt]) -> None:
        """Removes the traces that a file gave earlier, and no longer gives now that it has grown.

        A log caught before its first reply, or half written, can give an id that the grown log does not.
        """
        before = self._unsettled.get(source, {})
        current_ids = {receipt.id for receipt in receipts}
        false_starts = [old.id for old in before.values() if old.id not in current_ids and old.size < receipts[0].size]
        if false_starts:
            with connect(self.store.path, write=True) as connection:
                delete_traces(connection, false_starts)
                drop_unused_texts(connection)
        added_here = [receipt for receipt in receipts if receipt.outcome == "added" or receipt.id in before]
        self._unsettled[source] = {new.id: new for new in added_here if new.calls == 1 or new.warnings}

    def _tell_once(self, message: str) -> None:
        if message not in self._messages:
            self._messages.add(message)
            self.tell(message)


def _listing(folder: Path) -> list[str]:
    stamps = []
    for path in walk(folder, lambda error: None):
        with suppress(OSError):
            stamps.append(stamp_of(path))
    return stamps
