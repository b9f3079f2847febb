"""The formats. Each module here defines one `READER`, so a new format is one new file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json
from inview.models.facts.trace import Trace


@dataclass(frozen=True)
class Reader:
    """What a format's module provides."""

    name: str
    recognises: Callable[[Json], bool]
    """Whether one record, from near the start of a file, marks the file as this format."""
    read: Callable[[list[LogFile]], Iterable[Trace]]
    """Reads one group of files."""
    group: Callable[[list[LogFile]], Iterable[list[LogFile]]] = lambda files: ([file] for file in files)
    """Sorts the recognised files of a folder or archive into those that are read together."""
    companions: Callable[[Path, Json], Iterable[Path]] = lambda path, record: ()
    """The files on disk that belong with one that was opened alone, given the record that was recognised."""
    loose: bool = False
    """Records of other formats can look like its own, so it is asked last."""
    version: int = 1
    """Raise it when the same log would give other facts, and a stored copy is then replaced at its next load."""
    companion_folder: Callable[[Path], Path] = lambda path: path.parent
    """The folder that a lone file's companions must lie in or below."""


def built_in_readers() -> Iterator[Reader]:
    """The reader of each module here, in the order that they are asked. A module is imported when its turn comes."""
    loose = []
    for reader in map(_reader_in, _module_names()):
        if reader.loose:
            loose.append(reader)
        else:
            yield reader
    yield from loose


@cache
def _module_names() -> list[str]:
    return sorted(module.name for module in iter_modules(__path__))


@cache
def _reader_in(module_name: str) -> Reader:
    reader: Reader = import_module(f"{__name__}.{module_name}").READER
    return reader
