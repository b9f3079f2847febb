"""Opens the store's file.

DuckDB lets one process write, and then no other may even read. So every use takes a file lock and a short
connection, and callers prepare their tables before they ask for one. The operating system drops the lock of a
process that dies.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from inview.ingest.files.log_files import printable
from inview.models.facts.errors import InviewError

Connection = duckdb.DuckDBPyConnection

# Each file takes a store from the version that is its place here to the next. A released file never changes.
_MIGRATIONS = ("schema.sql", "migration_2.sql")

_WAIT_SECONDS = 300
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# This is the oldest file format that has zstd.
_SETTINGS = OFFLINE | {"storage_compatibility_version": "v1.2.0"}

VERSION = len(_MIGRATIONS)


class StoreError(InviewError):
    pass


def usable(path: Path) -> Path:
    """The path, if a store could have it."""
    try:
        real = path.resolve()
        write_ahead_log(real).exists()
        str(real).encode()
    except (OSError, RuntimeError, ValueError) as error:
        raise StoreError(f"{printable(path)}: no store can have this path ({printable(error)[:80]})") from None
    return path


@contextmanager
def connect(path: Path, *, write: bool = False, wait: int = _WAIT_SECONDS) -> Iterator[Connection]:
    """A connection under the lock. It is one transaction: all that it writes lands, or none."""
    with locked(path, wait) as real, open_migrated(real, write=write) as connection:
        connection.begin()
        yield connection
        connection.commit()


@contextmanager
def locked(path: Path, wait: int = _WAIT_SECONDS) -> Iterator[Path]:
    """Holds the store's lock, and gives its real path. A link to the store shares the lock."""
    try:
        real = path.resolve()
        real.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(real.with_name(real.name + ".lock"), timeout=wait, poll_interval=0.01):
            yield real
    except Timeout:
        raise StoreError(f"{path}: another inview has held the store for {wait} seconds") from None
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from None
    except duckdb.Error as error:
        raise StoreError(f"{path}: {str(error).splitlines()[0]}") from None


def open_migrated(path: Path, *, write: bool) -> Connection:
    """Opens the store, after making it or bringing it to this version. The caller holds the lock.

    It looks without writing first, so that a file that is refused is left as it was.
    """
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        with new_store(path):
            pass
    # DuckDB would open a CSV, JSON or SQLite file too, as a database of its own kind.
    if not is_database(path):
        raise StoreError(f"{path}: not an inview store")
    with ExitStack() as stack:
        connection = stack.enter_context(duckdb.connect(path, read_only=True, config=_SETTINGS))
        version = _version(connection, path)
        if write or version < VERSION:
            connection.close()
            connection = stack.enter_context(duckdb.connect(path, config=_SETTINGS))
            _migrate(connection, version)
        stack.pop_all()
        return connection


@contextmanager
def new_store(path: Path) -> Iterator[Connection]:
    """An empty store to fill. It takes the path's place only when it is whole and on disk."""
    draft = path.with_name(f".{path.name}.inview-draft")
    leftovers = (draft, write_ahead_log(draft))
    try:
        for leftover in leftovers:
            leftover.unlink(missing_ok=True)
        with duckdb.connect(draft, config=_SETTINGS) as connection:
            draft.chmod(path.stat().st_mode if path.exists() else 0o600)
            _migrate(connection, 0)
            yield connection
            connection.execute("CHECKPOINT")
        write_ahead_log(path).unlink(missing_ok=True)
        draft.replace(path)
    finally:
        for leftover in leftovers:
            leftover.unlink(missing_ok=True)


def write_ahead_log(path: Path) -> Path:
    """Where DuckDB keeps what is committed and not yet in the file."""
    return path.with_name(path.name + ".wal")


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(12)[8:] == b"DUCK"


def literal(text: object) -> str:
    """The text as an SQL string, for the statements that take no parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def first_column(connection: Connection, query: str, *parameters: object) -> list[str]:
    return [row[0] for row in connection.execute(query, parameters).fetchall()]


def sql_file(name: str) -> str:
    return (files("inview.ingest.store") / name).read_text("utf-8")


def _migrate(connection: Connection, version: int) -> None:
    if version < VERSION:
        connection.begin()
        for name in (*_MIGRATIONS[version:], "derived.sql"):
            connection.execute(sql_file(name))
        connection.execute("UPDATE traces SET analysis_version = 0")
        connection.execute("DELETE FROM inview_store")
        connection.execute("INSERT INTO inview_store VALUES (?)", [VERSION])
        connection.commit()


def _version(connection: Connection, path: Path) -> int:
    try:
        [(version,)] = connection.execute("SELECT version::INTEGER FROM inview_store").fetchall()
    except (duckdb.ProgrammingError, duckdb.DataError, ValueError):
        raise StoreError(f"{path}: a DuckDB file, but not an inview store") from None
    if version > VERSION:
        raise StoreError(f"{path}: a version {version} store needs a newer inview (this one reads up to {VERSION})")
    return int(version)
