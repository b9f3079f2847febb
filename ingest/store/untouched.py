"""Reads a store without ever changing it.

An ordinary read first migrates an old store, rebuilds stale derived tables and folds in a write-ahead log. Where any
of that is due, it is done to a private copy.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from inview.ingest.store.database import OFFLINE, VERSION, StoreError, locked
from inview.ingest.store.disk import write_ahead_log
from inview.ingest.store.library import Store
from inview.ingest.store.location import is_database
from inview.models.results import analysis


class UntouchedStore:
    def __init__(self, store: Store) -> None:
        self._original = store
        self._readable = store
        self._checked_at: object = None
        self._folder: TemporaryDirectory[str] | None = None

    def current(self) -> Store:
        """What to read now: the store itself, or a copy that lasts until the store changes."""
        if self._original.stamp() != self._checked_at:
            self._readable = self._choose()
        return self._readable

    def _choose(self) -> Store:
        if self._folder:
            self._folder.cleanup()
            self._folder = None
        if not self._original.path.exists():
            self._checked_at = None
            return self._original
        with locked(self._original.path) as real:
            readable = self._original
            if _would_be_written(real):
                self._folder = TemporaryDirectory(prefix="inview-")
                readable = Store(Path(self._folder.name, real.name))
                shutil.copyfile(real, readable.path)
                if write_ahead_log(real).exists():
                    shutil.copyfile(write_ahead_log(real), write_ahead_log(readable.path))
            self._checked_at = self._original.stamp()
        return readable


def _would_be_written(path: Path) -> bool:
    if path.is_file() and not path.stat().st_size:
        return True
    if not is_database(path):
        raise StoreError(f"{path}: not an inview store")
    if write_ahead_log(path).exists():
        return True
    query = """SELECT EXISTS (FROM inview_store WHERE version::INTEGER < ?)
                   OR EXISTS (FROM traces WHERE analysis_version <> ?)"""
    with duckdb.connect(path, read_only=True, config=OFFLINE) as connection:
        try:
            return bool(connection.execute(query, [VERSION, analysis.VERSION]).fetchall()[0][0])
        except (duckdb.ProgrammingError, duckdb.DataError):
            # It is another program's file or a later version's. Reading it says which, and changes nothing.
            return False
