"""Turns a failed write to standard output or error into an InviewError.

Left alone, a full disk ends in a traceback, and typer and rich end a closed pipe with status 1, which means a finding.
"""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class _CheckedFile(io.FileIO):
    """Raises at the first write that fails, and drops all that follows, so that the fault is reported once."""

    def __init__(self, descriptor: int, title: str) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._title = title
        self._failed = False

    def write(self, content: Any) -> int:
        if self._failed:
            return len(content)
        try:
            return super().write(content)
        except OSError as error:
            self._failed = True
            # Importing the models takes longer than all of `inview --help`.
            from inview.models.facts.errors import InviewError

            raise InviewError(f"{self._title}: {error.strerror}") from None


@contextmanager
def checked_streams() -> Iterator[None]:
    if sys.stdout is None:
        # It was closed before the start. A descriptor that is open only for reading fails each write, as it should.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    with (
        redirect_stdout(_checked(sys.stdout, "standard output", "replace")),
        redirect_stderr(_checked(sys.stderr, "standard error", "backslashreplace")),
    ):
        try:
            yield
        finally:
            sys.stdout.flush()


def _checked(stream: TextIO, title: str, errors: str) -> TextIO:
    """The stream with its writes checked. `errors` says what becomes of a character that it cannot encode."""
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors=errors)
    # A terminal does not fill up, and on Windows it is no plain file.
    if stream.isatty():
        return stream
    try:
        file = _CheckedFile(stream.fileno(), title)
    except io.UnsupportedOperation:
        return stream
    return io.TextIOWrapper(io.BufferedWriter(file), stream.encoding, errors, line_buffering=True)
