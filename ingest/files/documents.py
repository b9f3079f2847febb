"""Logs that are one large JSON document: the line of each object in it, and what is left of one that was cut off."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, Record, as_text, read_records

# The last string of a document that was cut off has no closing quote.
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


class JsonDocument:
    """A parsed document that can tell the line of each object in it."""

    def __init__(self, record: Record) -> None:
        self.value = record.value
        self.place = record.place
        self._text = record.text

    def at(self, member: object) -> Place:
        """Where one of its objects opens. Ask before changing the document."""
        return Place(self.place.file, self.place.line + self._lines.get(id(member), 0))

    @cached_property
    def _lines(self) -> dict[int, int]:
        """How many lines below the document's start each object opens, by the object's `id`."""
        rows = _STRING.sub("", self._text).split("\n")
        if len(rows) == 1:
            return {}
        # Outside strings, the nth brace opens the nth object.
        brace_lines = (number for number, row in enumerate(rows) for _ in range(row.count("{")))
        return dict(zip(map(id, _objects(self.value)), brace_lines, strict=False))


def read_documents(file: LogFile, anomalies: Anomalies) -> Iterator[JsonDocument]:
    """Each top-level object. One that is cut off gives the whole entries before the cut, and a warning."""
    return map(JsonDocument, read_records(file, anomalies, salvage=True))


def member(value: Any, *keys: str) -> Any:
    """What lies down a path of keys, or None. A label of the wrong shape must not cost a run its calls."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str | None:
    return as_text(member(value, *keys)) or None


def _objects(document: Json) -> Iterator[Json]:
    """Every object in the document, in the order of its text."""
    waiting: list[Any] = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield value
            waiting += reversed(value.values())
        elif isinstance(value, list):
            waiting += reversed(value)
