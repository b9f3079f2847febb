"""Copies a store row by row. A copy is whole whatever else is running, and holds nothing that was removed."""

import os
from pathlib import Path

from inview.ingest.store.database import (
    StoreError,
    first_column,
    literal,
    locked,
    new_store,
    open_migrated,
    usable,
    write_ahead_log,
)


def back_up(store: Path, target: Path) -> None:
    if not store.exists():
        raise StoreError(f"{store}: there is no store to back up")
    for path in (usable(target), write_ahead_log(target)):
        if os.path.lexists(path):
            raise StoreError(f"{path}: already exists")
    if not target.parent.is_dir():
        raise StoreError(f"{target.parent}: no such folder")
    with locked(store) as real:
        _copy(real, target)


def rewrite(store: Path) -> None:
    """Replaces the store with a copy of itself, so that no deleted text is left in the file."""
    with locked(store) as real:
        _copy(real, real)


def _copy(source: Path, target: Path) -> None:
    with open_migrated(source, write=True) as connection:
        connection.execute("CHECKPOINT")
    with new_store(target) as connection:
        names = first_column(connection, "SELECT table_name FROM duckdb_tables() WHERE table_name <> 'inview_store'")
        connection.execute(f'ATTACH {literal(source)} AS "the.original" (READ_ONLY)')
        for name in names:
            connection.execute(f'INSERT INTO {name} BY NAME FROM "the.original".main.{name}')
        connection.execute('DETACH "the.original"')
