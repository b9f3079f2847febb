"""Counts what a reader could not use, so that a thousand damaged lines make one warning."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

# What a reader runs into when a record has the right type and the wrong shape.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
_MOST_WARNINGS = 20


class Place(NamedTuple):
    file: str
    line: int


class Anomalies:
    """The faults met in a log, counted by kind, and the lines at which content was lost."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str]]()
        self._first: dict[tuple[str, str], Place] = {}
        self._lost: dict[str, list[int]] = defaultdict(list)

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
        return bisect_left(lines, first.line) < bisect_right(lines, last.line)

    def unknown(self, noun: str, name: object, place: Place) -> None:
        self.note(noun, place, f"of unknown type {str(name)[:60]!r}")

    def circle(self, noun: str, place: Place) -> None:
        self.note(noun, place, "in a circle of parents")

    @contextmanager
    def guard(self, place: Place) -> Iterator[None]:
        """Counts a record that breaks its format, and lets the reader go on to the next."""
        try:
            yield
        except MALFORMED:
            self.lose("malformed record", place)

    def warnings(self) -> tuple[str, ...]:
        lines = []
        for (noun, detail), count in self._counts.items():
            file, line = self._first[noun, detail]
            plural = noun if count == 1 else f"{noun}s"
            where = "at" if count == 1 else "first at"
            what = f"{count:,} {plural} {detail}".rstrip()
            lines.append(f"{what}, {where} line {line} of {file}")
        if len(lines) > _MOST_WARNINGS:
            lines[_MOST_WARNINGS:] = [f"and {len(lines) - _MOST_WARNINGS} more kinds of fault"]
        return tuple(lines)
