"""Turns a path into the log files that it stands for: itself, a folder's files, or an archive's members.

A LogFile can be pickled, so that another process can read it.
"""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

from inview.ingest.files import limits
from inview.models.facts.errors import InviewError

if TYPE_CHECKING:
    from inview.models.facts.trace import Trace

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError, ZstdFile
else:
    # Inspect packs its logs with zstd, which older zipfiles cannot read.
    from backports.zstd import ZstdError, ZstdFile, zipfile

# What opening or unpacking a file can raise. zipfile raises RuntimeError for a password or an unknown method.
_FAULTS = (OSError, EOFError, zlib.error, ZstdError, zipfile.BadZipFile, RuntimeError, UnicodeDecodeError)
# Lines are often far longer than the default buffer.
_BUFFER_BYTES = 2**17
_GZIP_MARK = b"\x1f\x8b"
# A zstd stream opens with a frame of data, or with one that is to be skipped.
_ZSTD_MARK = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")


class Unreadable(InviewError):
    """The file is damaged or cannot be opened."""

    file: str | None = None
    """Which of a group's files it is, if not the first."""


class NotATrace(Unreadable):
    """The file is sound, and holds something else."""


class UnusableLog(NotATrace):
    """The file is a run's log, by its name or its content, and no model call can be read from it."""


class OverLimit(Unreadable):
    """The file holds more than inview will read."""


def _no_progress(characters: int) -> None:
    pass


@dataclass(eq=False)
class Bookmark:
    """How far a file was read, and what its reader knew by then. `resuming` keeps it up."""

    state: Any = None
    first: dict[str, Any] = field(default_factory=dict)
    """The file's `first` at the time."""
    size: int = 0
    lines: int = 0
    hasher: Any = None
    """Has been given the bytes that were read."""
    trace: "Trace | None" = None
    """The trace that the file last gave."""


@dataclass(eq=False)
class LogFile:
    """One file on disk, or one member of an archive."""

    name: str
    """Its place below the path that was given, or its own name."""
    size: int
    opener: Callable[[], IO[bytes]]
    first: dict[str, Any] = field(default_factory=dict)
    """The record that its reader recognised, without its lists and the ends of long strings."""
    on_read: Callable[[int], None] = _no_progress
    """Is told how many more characters have been read."""
    stamp: str = ""
    """Differs once the file on disk has been written to."""
    bookmark: Bookmark | None = None
    """Is set if the file is likely to be read again after it has grown."""

    @property
    def last_trace(self) -> "Trace | None":
        return self.bookmark.trace if self.bookmark else None

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).name.partition(".")[0]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, unpacked if it is packed with gzip or zstd."""
        try:
            with self.opener() as stream:
                start = stream.read(4)
                stream.seek(0)
                if start.startswith(_GZIP_MARK):
                    yield UnpackedStream(_Bounded(gzip.GzipFile(fileobj=stream, mode="rb"), stream))
                elif _ZSTD_MARK.match(start):
                    yield UnpackedStream(_Bounded(ZstdFile(stream), stream))
                else:
                    yield stream
        except _FAULTS as error:
            raise Unreadable(cause(error)) from None


class UnpackedStream(io.BufferedReader):
    """The content of a packed file. It can go back to its start, and nowhere else."""


class _Bounded(io.RawIOBase):
    """Checks the size of a packed stream as it is read, since the stream need not declare it."""

    def __init__(self, content: io.BufferedIOBase, packed: IO[bytes]) -> None:
        self._content = content
        self._packed = packed

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._content.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        size = self._content.readinto1(buffer)
        check_unpacked(self._content.tell(), self._packed.tell())
        return size


class _Archive:
    """Keeps its zip open until another is opened, or the last of its members goes. A folder can hold thousands."""

    _open_zip: ClassVar["WeakKeyDictionary[_Archive, zipfile.ZipFile]"] = WeakKeyDictionary()

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return _Archive, (self.path,)

    @property
    def zip(self) -> zipfile.ZipFile:
        opened = self._open_zip.get(self)
        if opened is None:
            # A zip closes once nothing refers to it, so one that is still being read is safe.
            self._open_zip.clear()
            opened = self._open_zip[self] = zipfile.ZipFile(self.path)
        return opened

    def open(self, index: int) -> IO[bytes]:
        opened = self.zip
        return opened.open(opened.infolist()[index])


def cause(error: Exception) -> str:
    """Why a file could not be opened or unpacked, in words for a message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"cannot be unpacked: {error}"


def printable(name: object) -> str:
    """The name as valid Unicode, which the store and JSON need and a file name may not be."""
    return str(name).encode(errors="replace").decode()


def walk(
    folder: Path,
    on_error: Callable[[OSError], None],
    on_skip: Callable[[Path, str], None] = lambda path, reason: None,
) -> Iterator[Path]:
    """The files in and below a folder. `on_skip` is told of each folder that is not entered, and why."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        for name in sorted(folders):
            if name == ".git":
                on_skip(Path(parent, name), "Git's own folder")
            elif Path(parent, name).is_symlink():
                on_skip(Path(parent, name), "a link to a folder; name it to open it")
        folders[:] = sorted(set(folders) - {".git"})
        yield from (Path(parent, name) for name in sorted(names))


def is_within(path: Path, folder: Path) -> bool:
    """Whether the path is in the folder, once links are followed.

    `../name` also passes, unless it is a link: a reader may ask for a run's state, beside the folder, by a fixed name.
    """
    real_path = Path(os.path.realpath(path))
    real_folder = Path(os.path.realpath(folder))
    if real_path.is_relative_to(real_folder):
        return True
    return path.parent == folder / ".." and real_path == real_folder.parent / path.name


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{printable(path.absolute())} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def unpack(path: Path, name: str) -> list[LogFile]:
    """A zip's members, or the file itself. Members are read in place and never written out."""
    try:
        path = path.absolute()
        stamp = stamp_of(path)
        size = path.stat().st_size
        if not path.is_file():
            raise NotATrace("not a regular file")
        if size > limits.FILE_BYTES:
            raise OverLimit(f"larger than the limit of {limits.in_words(limits.FILE_BYTES)} for a file")
        with path.open("rb") as stream:
            if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
                return [LogFile(printable(name), size, partial(_open, path), stamp=stamp)]
        return _members(_Archive(path), name, size, stamp)
    except _FAULTS as error:
        raise Unreadable(cause(error)) from None


def _members(archive: _Archive, name: str, size: int, stamp: str) -> list[LogFile]:
    members = archive.zip.infolist()
    if len(members) > limits.ARCHIVE_MEMBERS:
        raise OverLimit(f"holds more than the limit of {limits.ARCHIVE_MEMBERS:,} members for an archive")
    # zipfile never gives more than a member declares.
    check_unpacked(sum(member.file_size for member in members), size)
    # Windows PowerShell writes backslashes.
    names = sorted((member.filename.replace("\\", "/"), index) for index, member in enumerate(members))
    return [
        LogFile(printable(f"{name}/{inner}"), members[index].file_size, partial(archive.open, index), stamp=stamp)
        for inner, index in names
        if not inner.endswith("/")
    ]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb", buffering=_BUFFER_BYTES)


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > limits.FILE_BYTES:
        raise OverLimit(f"unpacks to more than the limit of {limits.in_words(limits.FILE_BYTES)}")
    if unpacked > max(limits.ANY_EXPANSION_BYTES, limits.EXPANSION * packed):
        raise OverLimit(f"unpacks to more than the limit of {limits.EXPANSION} times its size; unpack it yourself")


def log_file(root: Path, name: str) -> Path | None:
    """The file on disk that a block's `file` names, if it is there. An archive's member is not."""
    with suppress(OSError):
        folder = root if root.is_dir() else root.parent
        if (folder / name).is_file():
            return folder / name
    return None
