"""The file of a recording. It only grows, except for its header, which is padded so that it can be filled in later."""

import io
import logging
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from inview.ingest.assembly.native.records import VERSION
from inview.ingest.assembly.native.writer import record_line
from inview.ingest.files.private import make_private
from inview.models.facts.errors import first_problem
from inview.models.facts.trace import TraceFacts

Fact = TypeVar("Fact", bound=BaseModel)

_LOG = logging.getLogger("inview.recorder")
_SPARE_BYTES = 2048
_LONGEST_OUTCOME = 200
_MOST_PROBLEMS = 50
# Local servers take any word as a key, and blanking such a word would damage the prompts.
_SHORTEST_SECRET = 12


class RecordingFile:
    """The records of one recording and the problems met in making it, with known secrets blanked in both."""

    def __init__(self, path: Path, warn: Callable[[str], None] | None = None) -> None:
        """`warn` is told of each new problem. By default they are logged."""
        self.path = path
        self._tell = warn or self._log
        self.lines = 1
        self._problems = Counter[str]()
        self._secrets: set[bytes] = set()
        self._file: io.FileIO | None = None
        self._unwritten = bytearray()
        self._written = 0
        self._header_size = 0
        self._id = uuid4().hex[:16]
        self._format: str | None = None
        self._facts = TraceFacts()

    @property
    def problems(self) -> tuple[str, ...]:
        counted = list(self._problems.items())  # a copy, since another thread may add one
        return tuple(f"{text} ({times:,} times)" if times > 1 else text for text, times in counted)

    def problem(self, message: str) -> None:
        message = self._without_secrets(message.encode(errors="replace")).decode()[:300]
        if message not in self._problems and len(self._problems) >= _MOST_PROBLEMS:
            message = "a further problem, which is not listed"
        self._problems[message] += 1
        if self._problems[message] == 1:
            self._warn(message)

    def _warn(self, message: str) -> None:
        with suppress(Exception):
            self._tell(message)

    def _log(self, message: str) -> None:
        _LOG.warning("inview recorder (%s): %s", self.path, message)

    def hide(self, secret: str) -> None:
        if len(secret) >= _SHORTEST_SECRET:
            self._secrets.add(to_json(secret)[1:-1])

    def checked(self, model: type[Fact], /, **fields: Any) -> Fact:
        """A validated record. An invalid value is left out, unless the record cannot do without it."""
        given = {name: _encodable(value) for name, value in fields.items() if value is not None}
        try:
            return model(**given)
        except ValidationError as error:
            odd = {problem["loc"][0] for problem in error.errors()}
            fact = model(**{name: value for name, value in given.items() if name not in odd})
            self.problem(f"a value was left out ({first_problem(error)})")
            return fact

    def start(self, format_name: str | None = None, **facts: Any) -> None:
        self._format = format_name
        self._facts = self.checked(TraceFacts, **facts)
        header = self._header(())
        self._header_size = len(header) + _SPARE_BYTES
        self._unwritten += header.ljust(self._header_size) + b"\n"

    def add(self, kind: str, fact: BaseModel, **explicit: Any) -> None:
        self._unwritten += self._without_secrets(record_line(kind, fact, **explicit))
        self.lines += 1

    def flush(self) -> None:
        """Writes what is waiting. What the disk refuses is kept and offered again, so a passing fault loses nothing."""
        try:
            self._file = self._file or self._create()
            while self._unwritten:
                taken = self._file.write(self._unwritten)
                self._written += taken
                del self._unwritten[:taken]
        except (OSError, ValueError) as error:
            self.problem(f"could not write: {getattr(error, 'strerror', None) or error}")

    def close(self, outcome: str | None, reward: float | None) -> None:
        ending = self.checked(TraceFacts, outcome=outcome, reward=reward)
        said = ending.outcome and self._without_secrets(ending.outcome.encode()).decode()[:_LONGEST_OUTCOME]
        self._facts = self._facts.model_copy(update={"outcome": said, "reward": ending.reward})
        # A reader that watches the size then sees that something changed.
        self._unwritten += b"\n"
        self.flush()
        if self._file is None:
            return
        lost = ("the end of the recording could not be written",) if self._unwritten.strip() else ()
        warnings = [f"recorder: {problem}" for problem in lost + self.problems]
        while len(header := self._header(tuple(warnings))) > self._header_size:
            warnings[-2:] = ["recorder: further problems did not fit in this file"]
        with self._file as file:
            if self._written > self._header_size:
                file.seek(0)
                file.write(header.ljust(self._header_size))

    def _header(self, warnings: tuple[str, ...]) -> bytes:
        facts = self._facts.model_copy(update={"warnings": warnings}).model_dump(exclude_defaults=True)
        if self._format:
            facts["format"] = self._format
        return self._without_secrets(to_json({"type": "trace", "inview": VERSION, "id": self._id, **facts}))

    def _create(self) -> io.FileIO:
        """A new file. It never opens one that exists, which may be an earlier run or another process's."""
        wanted = self.path
        make_private(wanted.parent, folder=True)
        for number in count(2):
            with suppress(FileExistsError):
                file = io.FileIO(self.path, "x", opener=lambda name, flags: os.open(name, flags, 0o600))
                break
            self.path = wanted.with_stem(f"{wanted.stem}-{number}")
        if self.path != wanted:
            self._warn(f"{wanted.name} exists, so this run is written beside it")
        return file

    def _without_secrets(self, data: bytes) -> bytes:
        for secret in sorted(self._secrets, key=len, reverse=True):
            data = data.replace(secret, b"[key]")
        return data


def _encodable(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
