"""Reads a file of JSON Lines on from where an earlier read ended, if it has only grown since.

A reader keeps all that it has learnt in one object, its state, which takes one record at a time. The file's bookmark
holds the state after the last whole line. The reader gets a fork of that, so whatever it does to finish a trace, such
as closing a response or reading other files, leaves the bookmark ready for more lines.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from hashlib import sha256
from types import MethodType
from typing import IO, Any, Protocol, TypeVar, cast

from pydantic import BaseModel

from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.log_files import Bookmark, LogFile, UnpackedStream, Unreadable
from inview.ingest.files.records import Record, byte_lines, line_records, opening_object, read_records

_HASHED_AT_ONCE = 2**20


class ReaderState(Protocol):
    """What a reader knows after some records.

    A fork shares whatever the state's lists, sets and dicts hold, so that must never change once it is in them.
    The lists in a `defaultdict(list)` are the exception.
    """

    @property
    def anomalies(self) -> Anomalies: ...

    def add(self, record: Record) -> None: ...

    def settle(self) -> None:
        """Is called before the state is forked. Work that it does here is not done again at each read."""


State = TypeVar("State", bound=ReaderState)


def after_reading(file: LogFile, start: State) -> State:
    """The state that `start` has after the file's records. Use only the result: it may be another object.

    `start` must depend on nothing but the file's name and its `first` record.
    """
    if file.bookmark:
        # A file that gives trouble is read again below, which reports it.
        with suppress(Unreadable), file.open() as stream:
            if not isinstance(stream, UnpackedStream) and opening_object(next(byte_lines(stream), b"")):
                return _resumed(stream, file, file.bookmark, start)
    for record in read_records(file, start.anomalies):
        start.add(record)
    return start


def _resumed(stream: IO[bytes], file: LogFile, bookmark: Bookmark, start: State) -> State:
    state: State | None = bookmark.state
    # If reading stops halfway, the state must not be used again.
    bookmark.state = None
    if state is None or bookmark.first != file.first or _digest(stream, bookmark.size) != bookmark.hasher.digest():
        state = cast(State, _fork(start, {}))
        bookmark.first = file.first
        bookmark.size = bookmark.lines = 0
        bookmark.hasher = sha256()
        stream.seek(0)
    unfinished: list[bytes] = []

    def whole_lines() -> Iterator[bytes]:
        for line in byte_lines(stream):
            if not line.endswith(b"\n"):
                unfinished.append(line)
                return
            bookmark.hasher.update(line)
            bookmark.size += len(line)
            bookmark.lines += 1
            yield line

    for record in line_records(whole_lines(), bookmark.lines + 1, file, state.anomalies):
        state.add(record)
    state.settle()
    bookmark.state = state
    fork: State = _fork(state, {})
    for record in line_records(unfinished, bookmark.lines + 1, file, fork.anomalies):
        fork.add(record)
    return fork


def _digest(stream: IO[bytes], size: int) -> bytes:
    """The hash of the stream's first `size` bytes, which it then stands after."""
    stream.seek(0)
    hasher = sha256()
    while piece := stream.read(min(size, _HASHED_AT_ONCE)):
        hasher.update(piece)
        size -= len(piece)
    return hasher.digest()


def _fork(value: Any, forks: dict[int, Any]) -> Any:
    """A copy of an object, of the objects in its attributes, and of their containers, but not of what those hold."""
    if id(value) in forks:
        return forks[id(value)]
    if isinstance(value, MethodType):
        return MethodType(value.__func__, _fork(value.__self__, forks))
    if isinstance(value, defaultdict) and value.default_factory is list:
        forks[id(value)] = defaultdict(list, zip(value, map(list.copy, value.values()), strict=True))
    elif isinstance(value, dict | list | set):
        forks[id(value)] = value.copy()
    elif hasattr(value, "__dict__") and not isinstance(value, BaseModel):
        fork = forks[id(value)] = copy(value)
        vars(fork).update({name: _fork(inner, forks) for name, inner in vars(value).items()})
    return forks.get(id(value), value)
