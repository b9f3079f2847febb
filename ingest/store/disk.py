"""The store's file on disk: who may read it, whether it can be written, and the snapshots that long readers hold.

A snapshot is a second hard link to the file, so taking one costs nothing. A writer that finds one first gives the
store's name to a copy, and the reader goes on with the file as it was.
"""

import errno
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from inview.ingest.files.private import make_private

_LEAST_FREE_BYTES = 4 * 2**20


class _PrivateUmask:
    """While any thread is inside, new files are their owner's alone.

    DuckDB makes its write-ahead and spill files whenever it likes, and has no setting for their mode.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._before = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = os.umask(0o077)
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                os.umask(self._before)


PRIVATE_FILES = _PrivateUmask()


def write_ahead_log(path: Path) -> Path:
    """Where DuckDB keeps what is committed and not yet in the file."""
    return path.with_name(path.name + ".wal")


def beside(path: Path, purpose: str) -> Path:
    """A hidden file of inview's own, next to the store."""
    return path.with_name(f".{path.name}.inview-{purpose}")


def all_beside(path: Path, purpose: str) -> list[Path]:
    """The files next to the store whose purpose starts with this, in order."""
    start = beside(path, purpose).name
    return sorted(file for file in path.parent.iterdir() if file.name.startswith(start))


def is_read_only(path: Path) -> bool:
    """Whether there is a store here, and this user may not write to it or to its folder."""
    return path.is_file() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def make_writable(path: Path) -> None:
    """Readies the file for DuckDB to write in place, or raises OSError and leaves it whole. It needs the lock.

    DuckDB overwrites blocks that are in use, and a write that is refused halfway through one ruins the store. So a
    limit on file size or a full disk has to be met here.
    """
    disk = shutil.disk_usage(path.parent)
    if disk.total and disk.free < _LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with path.open("r+b", buffering=0) as stream:
        stream.seek(-1, os.SEEK_END)
        last_byte = stream.read(1)
        stream.seek(-1, os.SEEK_END)
        stream.write(last_byte)
    if path.stat().st_nlink > 1 and _live_snapshots(path):
        _leave_to_readers(path)
    for file in (path, write_ahead_log(path)):
        # Only its owner can change a file's mode.
        with suppress(PermissionError):
            if file.exists():
                make_private(file)


@contextmanager
def linked(path: Path) -> Iterator[Path | None]:
    """A snapshot of the file, or None where the file system allows none. Taking it needs the lock; keeping it not."""
    link = beside(path, f"snapshot-{uuid4().hex[:8]}")
    with FileLock(_lock_of(link)):
        # Windows cannot give the name of an open file to another.
        if sys.platform != "win32":
            with suppress(OSError):
                os.link(path, link)
        try:
            yield link if link.exists() else None
        finally:
            link.unlink(missing_ok=True)
            with suppress(OSError):
                _lock_of(link).unlink()


def delete_leftovers(path: Path) -> None:
    """Deletes the copies of the store that processes left when they died. It needs the lock."""
    _live_snapshots(path)
    beside(path, "copy").unlink(missing_ok=True)


def _live_snapshots(path: Path) -> list[Path]:
    """The snapshots that are being read. Those whose reader has died are deleted."""
    live = []
    for link in all_beside(path, "snapshot-"):
        if link.suffix == ".lock":
            continue
        try:
            with FileLock(_lock_of(link), timeout=0):
                link.unlink(missing_ok=True)
            _lock_of(link).unlink(missing_ok=True)
        except Timeout:
            live.append(link)
    return live


def _lock_of(link: Path) -> Path:
    return link.with_name(link.name + ".lock")


def _leave_to_readers(path: Path) -> None:
    draft = beside(path, "copy")
    try:
        shutil.copyfile(path, draft)
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
