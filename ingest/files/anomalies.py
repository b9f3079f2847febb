"""Counts what a reader could not use, so that a thousand damaged lines make one warning."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import NamedTuple

# What a reader runs into when a record has the right type and the wrong shape.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
# Keys under which logs keep what a model is given or gives back, and what it cost.
_CONTENT_KEYS = {"content", "contents", "text", "message", "messages", "parts", "output", "result", "summary", "prompt"}
_USAGE_WORDS = ("usage", "tokens")
# Under any other key, text this long is more than an id, a path or a setting.
_PROSE_CHARACTERS = 200
_MOST_WARNINGS = 20


class Place(NamedTuple):
    file: str
    line: int


class Anomalies:
    """The faults met in a log, counted by kind, and the lines at which content was lost."""

    def __init__(self, earlier: "Anomalies | None" = None) -> None:
        self._earlier = earlier
        """Those of an earlier pass over the log, which count too and come first."""
        self._counts = Counter[tuple[str, str]]()
        self._first: dict[tuple[str, str], Place] = {}
        self._lost: dict[str, list[int]] = defaultdict(list)
        self._seen: set[Hashable] = set()

    def note(self, noun: str, place: Place, detail: str = "") -> None:
        """Counts one fault. `noun` is singular and takes a plain -s; `detail` follows it."""
        self._counts[noun, detail] += 1
        self._first.setdefault((noun, detail), place)

    def lose(self, noun: str, place: Place, detail: str = "") -> None:
        """Counts a fault that lost content, which may have been input to later calls."""
        self.note(noun, place, detail)
        insort(self._lost[place.file], place.line)

    def losses(self, file: str) -> int:
        return len(self._lost[file])

    def lost_between(self, first: Place, last: Place) -> bool:
        """Whether content was lost from one place to the other, both included."""
        lines = self._lost[last.file]
        if bisect_left(lines, first.line) < bisect_right(lines, last.line):
            return True
        return self._earlier is not None and self._earlier.lost_between(first, last)

    def unknown(self, noun: str, name: object, place: Place) -> None:
        self.note(noun, place, f"of unknown type {str(name)[:60]!r}")

    def unknown_record(self, name: object, record: object, place: Place, noun: str = "record") -> None:
        """Counts a record of an unknown type if it carries content or usage. Any other is bookkeeping."""
        if _carries_content(record):
            self.unknown(noun, name, place)

    def repeated(self, place: Place, noun: str = "record") -> None:
        self.note(f"repeated {noun}", place, "counted once")

    def is_repeat(self, identity: Hashable, place: Place, noun: str = "record") -> bool:
        """Whether a record with this identity came before, which is counted. None is no identity."""
        if identity is None:
            return False
        if (noun, identity) in self._seen:
            self.repeated(place, noun)
            return True
        self._seen.add((noun, identity))
        return False

    def circle(self, noun: str, place: Place) -> None:
        self.note(noun, place, "in a circle of parents")

    def guard(self, place: Place) -> AbstractContextManager[None]:
        """Counts a record that breaks its format, and lets the reader go on to the next."""
        return _Guard(self, place)

    def warnings(self) -> tuple[str, ...]:
        counts = self._counts
        first = self._first
        if self._earlier:
            counts = self._earlier._counts + counts
            first = first | self._earlier._first
        lines = []
        for (noun, detail), count in counts.items():
            file, line = first[noun, detail]
            plural = noun if count == 1 else f"{noun}s"
            where = "at" if count == 1 else "first at"
            what = f"{count:,} {plural} {detail}".rstrip()
            lines.append(f"{what}, {where} line {line} of {file}")
        if len(lines) > _MOST_WARNINGS:
            lines[_MOST_WARNINGS:] = [f"and {len(lines) - _MOST_WARNINGS} more kinds of fault"]
        return tuple(lines)


class _Guard:
    """A class, since a `contextmanager` is slow for something that is entered at every record."""

    def __init__(self, anomalies: Anomalies, place: Place) -> None:
        self._anomalies = anomalies
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        if error is None or not isinstance(error, MALFORMED):
            return False
        self._anomalies.lose("malformed record", self._place)
        return True


def _carries_content(value: object, key: str = "") -> bool:
    """Whether a JSON value, which stands under `key`, holds content or usage at any depth."""
    if not value:
        return False
    if key in _CONTENT_KEYS or any(word in key for word in _USAGE_WORDS):
        return True
    if isinstance(value, dict):
        return any(_carries_content(inner, name.lower()) for name, inner in value.items())
    if isinstance(value, list):
        return any(map(_carries_content, value))
    return isinstance(value, str) and len(value) >= _PROSE_CHARACTERS
