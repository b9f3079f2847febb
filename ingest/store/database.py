"""Opens the store's file.

DuckDB lets one process write, and then no other may even read. So every use takes a file lock and a short
connection, and callers prepare their tables before they ask for one. The operating system drops the lock of a
process that dies. A long read works on a snapshot, and holds no lock.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from inview.ingest.files.log_files import printable, stamp_of
from inview.ingest.files.private import make_private
from inview.ingest.store.disk import PRIVATE_FILES, beside, is_read_only, linked, make_writable, write_ahead_log
from inview.ingest.store.location import is_database
from inview.models.facts.errors import InviewError

Connection = duckdb.DuckDBPyConnection

# Each file takes a store from the version that is its place here to the next. A released file never changes.
_MIGRATIONS = ("schema.sql", "migration_2.sql")

_WAIT_SECONDS = 300
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# This is the oldest file format that has zstd.
_SETTINGS = OFFLINE | {"storage_compatibility_version": "v1.2.0"}

VERSION = len(_MIGRATIONS)

# The copies that are read in place of read-only stores, by the stores' stamps. They go when the process ends.
_stand_ins: dict[str, TemporaryDirectory[str]] = {}
# The engine of the last read, by the store's path. It holds no file. Starting one takes longer than most reads.
_idle_engine: dict[Path, Connection] = {}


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
def connect(path: Path, *, write: bool = False) -> Iterator[Connection]:
    """A connection under the lock. It is one transaction: all that it writes lands, or none."""
    if not write:
        path = _readable(path)
    with locked(path) as real, open_migrated(real, write=write) as connection:
        connection.begin()
        yield connection
        connection.commit()


@contextmanager
def snapshot(path: Path) -> Iterator[Path]:
    """A file that holds the store as it is now, to open read-only for as long as is needed.

    Others go on reading and writing meanwhile, unless the file system has no hard links.
    """
    with ExitStack() as reading, ExitStack() as lock:
        real = lock.enter_context(locked(_readable(path)))
        if is_read_only(real):
            lock.close()
            yield real
            return
        with open_migrated(real, write=False):
            pass
        if write_ahead_log(real).exists():
            with open_migrated(real, write=True) as connection:
                connection.execute("CHECKPOINT")
        link = reading.enter_context(linked(real))
        if link:
            lock.close()
        yield link or real


@contextmanager
def locked(path: Path) -> Iterator[Path]:
    """Holds the store's lock, and gives its real path. A link to the store shares the lock."""
    with guarded(path), ExitStack() as stack:
        real = path.resolve()
        make_private(real.parent, folder=True)
        try:
            lock = FileLock(real.with_name(real.name + ".lock"), timeout=_WAIT_SECONDS, poll_interval=0.01)
            stack.enter_context(lock)
        except Timeout:
            raise StoreError(f"{path}: another inview has held the store for {_WAIT_SECONDS} seconds") from None
        except OSError:
            # DuckDB's own lock still keeps a reader and a writer apart.
            if not is_read_only(real):
                raise
        with PRIVATE_FILES:
            yield real


@contextmanager
def guarded(path: Path) -> Iterator[None]:
    """Turns the faults of the disk and of DuckDB into a StoreError that names the path."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror or str(error).splitlines()[0]}") from None
    except duckdb.Error as error:
        raise StoreError(f"{path}: {str(error).splitlines()[0]}") from None


def updatable(path: Path) -> Path:
    """Where the store is brought up to date: in itself or, if it is read-only, in a copy that is read from then on."""
    if not is_read_only(path.resolve()):
        return path
    with locked(path) as real:
        stamp = stamp_of(real)
        if stamp not in _stand_ins:
            folder = TemporaryDirectory(prefix="inview-")
            copy = Path(folder.name, real.name)
            shutil.copyfile(real, copy)
            if write_ahead_log(real).exists():
                shutil.copyfile(write_ahead_log(real), write_ahead_log(copy))
            _stand_ins[stamp] = folder
        return Path(_stand_ins[stamp].name, real.name)


def _readable(path: Path) -> Path:
    """The store, or the copy that stands in for it if it is read-only and was out of date."""
    with guarded(path):
        real = path.resolve()
        if not is_read_only(real):
            return path
        if stamp_of(real) not in _stand_ins:
            with locked(path), _open_to_read(real) as connection:
                if _version(connection, real) == VERSION:
                    return path
    return updatable(path)


@contextmanager
def open_migrated(path: Path, *, write: bool) -> Iterator[Connection]:
    """Opens the store, after making it or bringing it to this version. The caller holds the lock.

    It looks without writing first, so that a file that is refused is left as it was.
    """
    if write and is_read_only(path):
        raise StoreError(f"{path}: the store or its folder is read-only, so it cannot be changed")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        with new_store(path):
            pass
    with _open_to_read(path) as connection:
        version = _version(connection, path)
        if not write and version == VERSION:
            yield connection
            return
    make_writable(path)
    with duckdb.connect(path, config=_SETTINGS) as connection:
        _migrate(connection, version)
        yield connection


@contextmanager
def _open_to_read(path: Path) -> Iterator[Connection]:
    """Attaches the file to an engine for as long as it is read. After an error the engine is not used again."""
    # DuckDB would open a CSV, JSON or SQLite file too, as a database of its own kind.
    if not is_database(path):
        raise StoreError(f"{path}: not an inview store")
    engine = _idle_engine.pop(path, None) or duckdb.connect(config=_SETTINGS | {"temp_directory": f"{path}.tmp"})
    with ExitStack() as on_error:
        on_error.callback(engine.close)
        engine.execute(f"ATTACH {literal(path)} AS store (READ_ONLY)")
        with engine.cursor() as connection:
            connection.execute("USE store")
            yield connection
        engine.execute("DETACH store")
        on_error.pop_all()
    _idle_engine.clear()
    _idle_engine[path] = engine


@contextmanager
def new_store(path: Path) -> Iterator[Connection]:
    """An empty store to fill. It takes the path's place only when it is whole and on disk."""
    draft = beside(path, "draft")
    leftovers = (draft, write_ahead_log(draft))
    try:
        for leftover in leftovers:
            leftover.unlink(missing_ok=True)
        with PRIVATE_FILES, duckdb.connect(draft, config=_SETTINGS) as connection:
            _migrate(connection, 0)
            yield connection
            connection.execute("CHECKPOINT")
        write_ahead_log(path).unlink(missing_ok=True)
        draft.replace(path)
    finally:
        for leftover in leftovers:
            leftover.unlink(missing_ok=True)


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
