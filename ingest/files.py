"""Turns a path into the log files that it stands for: itself, a folder's files, or an archive's members."""

import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from inview.models.errors import InviewError

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    # Inspect packs its logs with zstd, which older zipfiles cannot read.
    from backports.zstd import ZstdError, zipfile

# What opening or unpacking a file can raise. zipfile raises RuntimeError for a password or an unknown method.
_FAULTS = (OSError, EOFError, zlib.error, ZstdError, zipfile.BadZipFile, RuntimeError)


class Unreadable(InviewError):
    """The file is damaged or cannot be opened."""


class NotATrace(Unreadable):
    """The file is sound, and holds something else."""


@dataclass(eq=False)
class LogFile:
    name: str
    """Its place below the path that was given, or its own name."""
    size: int
    opener: Callable[[], IO[bytes]]
    first: dict[str, Any] = field(default_factory=dict)
    """The record that its reader recognised, without its lists and the ends of long strings."""
    on_read: Callable[[int], None] = lambda characters: None

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).name.partition(".")[0]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, unpacked if it is gzipped."""
        try:
            with self.opener() as stream:
                packed = stream.read(2) == b"\x1f\x8b"
                stream.seek(0)
                yield cast(IO[bytes], gzip.open(stream)) if packed else stream  # noqa: SIM115
        except _FAULTS as error:
            raise Unreadable(cause(error)) from None


def cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"cannot be unpacked: {error}"


def printable(name: object) -> str:
    """File names need not be valid Unicode, and the store and JSON need it."""
    return str(name).encode(errors="replace").decode()


def walk(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(set(folders) - {".git"})
        yield from (Path(parent, name) for name in sorted(names))


def unpack(path: Path, name: str, stack: ExitStack) -> list[LogFile]:
    """A zip's members, or the file itself. Members are read in place and never written out."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise NotATrace("not a regular file")
        with path.open("rb") as stream:
            if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
                return [LogFile(printable(name), size, lambda: path.open("rb"))]
        archive = stack.enter_context(zipfile.ZipFile(path))
    except _FAULTS as error:
        raise Unreadable(cause(error)) from None
    return [
        LogFile(printable(f"{name}/{member.filename}"), member.file_size, partial(archive.open, member))
        for member in sorted(archive.infolist(), key=lambda member: member.filename)
        if not member.is_dir() and not member.filename.startswith("__MACOSX/")
    ]
