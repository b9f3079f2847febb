"""Writes the documented views as Parquet files."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from inview.ingest.files.private import make_private
from inview.ingest.store.database import OFFLINE, literal
from inview.ingest.store.library import Store
from inview.ingest.store.views import attachment, views
from inview.models.facts.errors import InviewError

_MARK = "inview_view"
_OPTIONS = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE_BYTES '64MB'"
_SETTINGS: dict[str, Any] = OFFLINE | {"memory_limit": "2GB", "preserve_insertion_order": False, "threads": 2}


def dump_views(store: Store, folder: Path, names: Sequence[str] = ()) -> dict[Path, int]:
    """Writes one file for each view, and gives each file's number of rows.

    The files show one state of the store, and appear only once all are written. They are not masked, so
    only their owner can read them.
    """
    if unknown := [name for name in names if name not in views()]:
        raise InviewError(f"there is no view {unknown[0]}; the views are {', '.join(views())}")
    targets = {name: folder / f"{name}.parquet" for name in names or views()}
    try:
        for target in targets.values():
            if os.path.lexists(target) and not _is_dump(target):
                raise InviewError(f"{target}: inview dump did not write this file, so it will not replace it")
        with attachment(store) as setup:
            make_private(folder, folder=True)
            with TemporaryDirectory(prefix=".inview-", dir=folder) as scratch:
                counts = _write(setup, Path(scratch).absolute(), list(targets))
                for name, target in targets.items():
                    make_private(Path(scratch, name)).replace(target)
    except OSError as error:
        raise InviewError(f"{folder}: {error.strerror}") from None
    return {target: counts[name] for name, target in targets.items()}


def _write(setup: str, scratch: Path, names: list[str]) -> dict[str, int]:
    counts = {}
    try:
        with duckdb.connect(config=_SETTINGS | {"temp_directory": str(scratch / "spill")}) as connection:
            connection.execute(f"SET enable_progress_bar = false; {setup}")
            for name in names:
                copy = f"COPY {name} TO {literal(scratch / name)} ({_OPTIONS}, KV_METADATA {{{_MARK}: '{name}'}})"
                [(counts[name],)] = connection.execute(copy).fetchall()
    except duckdb.Error as error:
        raise InviewError(f"{scratch.parent}: {str(error).splitlines()[0]}") from None
    return counts


def _is_dump(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            return _MARK.encode() in (pq.read_metadata(stream).metadata or {})
    except (pa.ArrowException, OSError):
        return False
