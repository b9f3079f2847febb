"""What the proxy and the writer tell each other. They are pickled, over pipes that only the two hold."""

import pickle
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from typing import IO, Any, NamedTuple


class CallStarted(NamedTuple):
    number: int
    time: datetime
    host: str
    path: str
    credentials: list[str]
    """They are blanked wherever they occur, and never written."""
    body: list[bytes]
    encoding: str
    status: int | None
    reply_encoding: str


class ReplyChunk(NamedTuple):
    number: int
    data: bytes


class CallEnded(NamedTuple):
    number: int
    failure: str | None
    """Why the reply is not whole."""


class CaptureProblem(NamedTuple):
    text: str


class CommandEnded(NamedTuple):
    outcome: str


class Checkpoint(NamedTuple):
    """It stays in the proxy's process. `reached` is done once all that came before it has left for the writer."""

    reached: Future[None]


class FileState(NamedTuple):
    """The writer sends it once the file is open, and again once it is closed."""

    path: str
    calls: int


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def received(pipe: IO[bytes]) -> Iterator[Any]:
    """Each message, until the other side closes the pipe or is killed."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
