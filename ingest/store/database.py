"""Opens the store's file.

DuckDB lets one process write, and then no other may even read. So every use takes a file lock and a short
connection, and callers prepare their tables before they ask for one. The operating system drops the lock of a
process that dies.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from inview.models.errors import InviewError

Connection = duckdb.DuckDBPyConnection

# Each file takes a store from the version that is its place here to the next. A released file never changes.
_MIGRATIONS = ("schema.sql",)
VERSION = len(_MIGRATIONS)

_WAIT_SECONDS = 120
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # The oldest file format that has zstd.
    "storage_compatibility_version": "v1.2.0",
}


class StoreError(InviewError):
    pass


@contextmanager
def connect(path: Path, *, write: bool = False) -> Iterator[Connection]:
    """A write is one transaction: all of it lands, or none."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(path.name + ".lock"), timeout=_WAIT_SECONDS), _current(path, write) as connection:
            connection.begin()
            yield connection
            connection.commit()
    except Timeout:
        raise StoreError(f"{path}: another inview has held the store for {_WAIT_SECONDS} seconds") from None
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from None
    except duckdb.OperationalError as error:
        raise StoreError(f"{path}: {str(error).splitlines()[0]}") from None


def _current(path: Path, write: bool) -> Connection:
    """Looks without writing first, so that a file that is refused is left as it was."""
    version = 0
    if path.exists() and not path.stat().st_size and path.is_file():
        path.unlink()
    elif path.exists():
        with path.open("rb") as stream:
            # DuckDB would open a CSV, JSON or SQLite file too, as a database of its own kind.
            if stream.read(12)[8:] != b"DUCK":
                raise StoreError(f"{path}: not an inview store")
        with ExitStack() as stack:
            reader = stack.enter_context(duckdb.connect(path, read_only=True, config=_SETTINGS))
            version = _version(reader, path)
            if version == VERSION and not write:
                stack.pop_all()
                return reader
    writer = duckdb.connect(path, config=_SETTINGS)
    if version < VERSION:
        writer.begin()
        for name in (*_MIGRATIONS[version:], "derived.sql"):
            writer.execute((files("inview.ingest.store") / name).read_text("utf-8"))
        writer.execute("UPDATE traces SET analysis_version = 0")
        writer.execute("DELETE FROM inview_store")
        writer.execute("INSERT INTO inview_store VALUES (?)", [VERSION])
        writer.commit()
    return writer


def _version(connection: Connection, path: Path) -> int:
    tables = {name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()}
    if not tables:
        return 0
    if "inview_store" not in tables:
        raise StoreError(f"{path}: a DuckDB file, but not an inview store")
    [(version,)] = connection.execute("SELECT version FROM inview_store").fetchall()
    if version > VERSION:
        raise StoreError(f"{path}: a version {version} store needs a newer inview (this one reads up to {VERSION})")
    return int(version)
