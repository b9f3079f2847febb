"""The proxy's end of the pipes to the process that writes the capture."""

import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, cast

from inview.ingest.capture.messages import CaptureProblem, Checkpoint, FileState, received, send
from inview.models.facts.errors import InviewError


class WriterChannel:
    """Starts the writer, and raises InviewError if that cannot make the file. After that nothing here raises."""

    def __init__(self, path: Path, title: str | None, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._waiting = SimpleQueue[object]()
        self.calls: int | None = None
        """How many were written. It is known once the writer has closed the file."""
        # In a session of its own, it gets no signal that is meant for the agent.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "inview.ingest.capture.writer", str(path), title or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._answers = received(cast(IO[bytes], self._process.stdout))
        self.path = self._opened_file(path)
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._feed, self._listen)]
        for thread in self._threads:
            thread.start()

    def put(self, message: object) -> None:
        """Sends a message without waiting for the writer."""
        self._waiting.put(message)

    def close(self) -> None:
        """Waits until the file is whole."""
        self._waiting.put(None)
        for thread in self._threads:
            thread.join()
        self._process.__exit__(None, None, None)

    def _opened_file(self, wanted: Path) -> Path:
        reason = "the process that writes it did not start"
        for answer in self._answers:
            if isinstance(answer, FileState):
                return Path(answer.path)
            reason = answer.text
        self._process.communicate()
        raise InviewError(f"{wanted}: {reason}")

    def _feed(self) -> None:
        pipe = cast(IO[bytes], self._process.stdin)
        for message in iter(self._waiting.get, None):
            if isinstance(message, Checkpoint):
                message.reached.set_result(None)
                continue
            with suppress(OSError):
                send(pipe, message)
        with suppress(OSError):
            pipe.close()

    def _listen(self) -> None:
        for answer in self._answers:
            if isinstance(answer, CaptureProblem):
                self._tell(answer.text)
            else:
                self.calls = answer.calls
        if self.calls is None:
            self._tell("recording has stopped, since its process ended; calls still pass")

    def _tell(self, text: str) -> None:
        # The terminal may be gone.
        with suppress(Exception):
            self._warn(text)
