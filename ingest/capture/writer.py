"""The process that writes a capture, with the recorder's own writer.

It is a process of its own so that decoding a large request never holds up a reply, a fault in it never fails a call,
and it can finish the file when the proxy is killed.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from inview.ingest.assembly.captures import CAPTURE
from inview.ingest.capture.encodings import decoded
from inview.ingest.capture.messages import (
    CallEnded,
    CallStarted,
    CaptureProblem,
    CommandEnded,
    FileState,
    ReplyChunk,
    received,
    send,
)
from inview.ingest.recorder.call_writer import CallWriter
from inview.ingest.recorder.output import RecordingFile
from inview.ingest.recorder.pending_call import PendingCall
from inview.ingest.recorder.recording import Recording


class CaptureWriter:
    """Turns the proxy's messages into a native trace."""

    def __init__(self, output: RecordingFile, title: str | None) -> None:
        self._output = output
        self._writer = CallWriter(output, None, None)
        self._recording = Recording(self._writer)
        self._under_way: dict[int, PendingCall] = {}
        self._outcome: str | None = None
        self._recording.do("the header", lambda: output.start(format_name=CAPTURE, title=title, project=Path.cwd()))

    @property
    def state(self) -> FileState:
        return FileState(str(self._output.path), self._writer.calls_written)

    def take(self, message: object) -> None:
        match message:
            case CallStarted():
                with self._recording.guard("a call"):
                    self._start(message)
            case ReplyChunk(number, data) if number in self._under_way:
                self._under_way[number].feed(data)
            case CallEnded(number, failure) if number in self._under_way:
                self._under_way.pop(number).end(failure, whole=failure is None)
            case CaptureProblem(text):
                self._output.problem(text)
            case CommandEnded(outcome):
                self._outcome = outcome

    def close(self) -> None:
        self._recording.close(self._outcome)

    def _start(self, call: CallStarted) -> None:
        # A caller of its own, since the proxy sees each call end and none need be taken for abandoned.
        pending = self._recording.start(
            call.path, lambda: decoded(b"".join(call.body), call.encoding), call.credentials, caller=call.number
        )
        if pending is None:
            return
        pending.time = call.time
        pending.provider = call.host
        pending.status = call.status
        if call.reply_encoding:
            pending.decode = partial(decoded, content_encoding=call.reply_encoding)
        self._under_way[call.number] = pending


def write_capture(path: Path, title: str | None, messages: Iterable[object], answer: Callable[[object], None]) -> None:
    output = RecordingFile(path, warn=lambda text: answer(CaptureProblem(text)))
    writer = CaptureWriter(output, title)
    if output.problems:
        return
    answer(writer.state)
    for message in messages:
        writer.take(message)
    writer.close()
    answer(writer.state)


def _read_ahead(pipe: IO[bytes]) -> Iterator[object]:
    """The messages, taken from the pipe as they come: what waits in the proxy would be lost with it."""
    waiting = SimpleQueue[object]()

    def read() -> None:
        try:
            for message in received(pipe):
                waiting.put(message)
        finally:
            waiting.put(None)

    threading.Thread(target=read, daemon=True).start()
    yield from iter(waiting.get, None)


def _answer(message: object) -> None:
    with suppress(OSError):
        send(sys.stdout.buffer, message)


if __name__ == "__main__":
    write_capture(Path(sys.argv[1]), sys.argv[2] or None, _read_ahead(sys.stdin.buffer), _answer)
