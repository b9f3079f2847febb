"""Copies a store row by row. A copy is whole whatever else is running, and holds nothing that was removed."""

import os
from pathlib import Path

from inview.ingest.store.database import StoreError, current, literal, locked, log_of, new_store, usable


def back_up(store: Path, target: Path) -> None:
    if not store.exists():
        raise StoreError(f"{store}: there is no store to back up")
    if taken := next(filter(os.path.lexists, (usable(target), log_of(target))), None):
        raise StoreError(f"{taken}: already exists")
    if not target.parent.is_dir():
        raise StoreError(f"{target.parent}: no such folder")
    with locked(store) as real:
        _copy(real, target)


def rewrite(store: Path) -> None:
    with locked(store) as real:
        _copy(real, real)


def _copy(source: Path, target: Path) -> None:
    with current(source, write=True) as connection:
        connection.execute("CHECKPOINT")
    with new_store(target) as connection:
        names = connection.execute(
            "SELECT table_name FROM duckdb_tables() WHERE table_name <> 'inview_store'"
        ).fetchall()
        connection.execute(f'ATTACH {literal(source)} AS "the.original" (READ_ONLY)')
        for (name,) in names:
            connection.execute(f'INSERT INTO {name} BY NAME FROM "the.original".main.{name}')
        connection.execute('DETACH "the.original"')
