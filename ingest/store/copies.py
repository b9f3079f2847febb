"""Copies a store row by row. A copy is whole whatever else is running, and holds nothing that was removed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inview.ingest.store.database import (
    Connection,
    StoreError,
    first_column,
    guarded,
    locked,
    new_store,
    open_migrated,
    snapshot,
    usable,
)
from inview.ingest.store.disk import delete_leftovers, write_ahead_log

_ROWS_AT_ONCE = 2048


def back_up(store: Path, target: Path) -> None:
    if not store.exists():
        raise StoreError(f"{store}: there is no store to back up")
    for path in (usable(target), write_ahead_log(target)):
        if os.path.lexists(path):
            raise StoreError(f"{path}: already exists")
    if not target.parent.is_dir():
        raise StoreError(f"{target.parent}: no such folder")
    with (
        snapshot(store) as source,
        guarded(target),
        open_migrated(source, write=False) as original,
        new_store(target) as copy,
    ):
        _copy(original, copy)


@contextmanager
def rewriting(store: Path) -> Iterator[Connection]:
    """A transaction whose result is written to a new file, so that what it deletes cannot be read out of the store.

    The old file never takes the changes. After a failure the store is as it was, and the same can be tried again.
    """
    with locked(store) as real:
        with open_migrated(real, write=True) as original:
            original.execute("CHECKPOINT")
        with new_store(real) as copy, open_migrated(real, write=True) as original:
            original.begin()
            yield original
            _copy(original, copy)
            original.rollback()
        delete_leftovers(real)


def _copy(original: Connection, copy: Connection) -> None:
    for name in first_column(copy, "SELECT table_name FROM duckdb_tables() WHERE table_name <> 'inview_store'"):
        copy.register("incoming", original.sql(f"FROM {name}").to_arrow_reader(_ROWS_AT_ONCE))
        copy.execute(f"INSERT INTO {name} BY NAME FROM incoming")
