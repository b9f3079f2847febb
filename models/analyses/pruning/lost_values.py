"""Finds the value that a wrong one stands for, among those of its form that cuts had dropped."""

import re
from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import cache

from inview.models.context.departures import Departure
from inview.models.facts.trace import Block

_PIECE = re.compile(r"[A-Za-z0-9]+|.")
_WORD = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]++(?![0-9])")
# How many are compared on each side of a value, in the order of their starts and in that of their ends.
_NEIGHBOURS = 12


class LostValues:
    """What the cuts of one agent dropped. It must be asked in order of step."""

    def __init__(self, blocks: Sequence[Block], cuts: Iterable[Departure]) -> None:
        self._blocks = blocks
        self._dropped = [(cut.step, n) for cut in cuts for n in cut.blocks if blocks[n].role != "assistant"]
        self._dropped_by_word: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for step, number in self._dropped:
            for word in set(_WORD.findall(blocks[number].text)):
                self._dropped_by_word[word].append((step, number))
        self._of_form = cache(self._values_of_form)

    def most_alike(self, value: str, step: int, least_likeness: float) -> tuple[str, int] | None:
        """Of the other values of this form that were lost by that step, the most alike, with its block."""
        lost = self._of_form(_form_of(value), tuple(_WORD.findall(value)))
        lost.advance_to(step)
        likeness = {other: SequenceMatcher(None, value, other).ratio() for other in lost.near(value)}
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is None or likeness[best] < least_likeness:
            return None
        return best, lost.block_by_value[best]

    def _values_of_form(self, form: str, words: tuple[str, ...]) -> "_ValuesOfForm":
        """Only a block that has the form's words can have a value of it."""
        dropped = min((self._dropped_by_word.get(word, []) for word in words), key=len, default=self._dropped)
        pattern = re.compile(form)
        return _ValuesOfForm(
            (step, number, value) for step, number in dropped for value in pattern.findall(self._blocks[number].text)
        )


class _ValuesOfForm:
    """The values of one form that have been lost so far.

    A wrong copy has the start or the end of its original. So the values are kept sorted by each, and a value is
    compared only with its neighbours.
    """

    def __init__(self, losses: Iterable[tuple[int, int, str]]) -> None:
        self.block_by_value: dict[str, int] = {}
        self._to_come = deque(losses)
        self._rank: dict[str, int] = {}
        self._forwards: list[str] = []
        self._backwards: list[str] = []

    def advance_to(self, step: int) -> None:
        while self._to_come and self._to_come[0][0] <= step:
            _, number, value = self._to_come.popleft()
            self.block_by_value[value] = number
            if value not in self._rank:
                self._rank[value] = len(self._rank)
                insort(self._forwards, value)
                insort(self._backwards, value[::-1])

    def near(self, value: str) -> list[str]:
        """The others that start or end most like it, in the order in which they were lost."""
        found = {*_around(self._forwards, value), *(one[::-1] for one in _around(self._backwards, value[::-1]))}
        return sorted(found - {value}, key=self._rank.__getitem__)


def _around(ordered: list[str], value: str) -> list[str]:
    place = bisect_left(ordered, value)
    return ordered[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]


def _form_of(value: str) -> str:
    """A pattern for values like this one: with its words and separators, and any code of the same length for a code."""
    pieces = []
    for piece in _PIECE.findall(value):
        if piece.isdecimal():
            pieces.append(f"[0-9]{{{len(piece)}}}")
        elif re.search(r"[0-9]", piece):
            letters = "A-Z" if piece.isupper() else "A-Za-z"
            pieces.append(f"(?=[{letters}]{{0,{len(piece) - 1}}}[0-9])[{letters}0-9]{{{len(piece)}}}")
        else:
            pieces.append(re.escape(piece))
    return rf"(?<![A-Za-z0-9]){''.join(pieces)}(?![A-Za-z0-9])"
