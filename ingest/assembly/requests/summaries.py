"""Finds which of a log's summaries a text quotes, in a time that does not grow with their number."""

from collections import defaultdict

# A summary is known by its opening, since a harness may cut or tidy the rest.
_OPENING = 200
_STRIDE = 30


class SummaryIndex:
    """Numbers summaries from 0. Each must be at least two strides long.

    A text is cut into pieces of one stride. If it holds a summary's opening, one of those pieces lies in the opening's
    last two strides, so every piece that can lie there is indexed.
    """

    def __init__(self) -> None:
        self._count = 0
        self._number_by_opening: dict[str, int] = {}
        # For each piece: how far into an opening it starts, and that opening's length.
        self._places_by_piece: dict[str, set[tuple[int, int]]] = defaultdict(set)
        # Each request repeats the texts of the one before.
        self._answers: dict[str, int | None] = {}

    def add(self, summary: str) -> None:
        opening = summary[:_OPENING]
        self._number_by_opening[opening] = self._count
        self._count += 1
        for offset in range(len(opening) - 2 * _STRIDE, len(opening) - _STRIDE):
            self._places_by_piece[opening[offset : offset + _STRIDE]].add((offset, len(opening)))
        self._answers.clear()

    def latest_in(self, text: str) -> int | None:
        """The number of the latest summary that the text holds."""
        if self._count and text not in self._answers:
            self._answers[text] = max(self._numbers_in(text), default=None)
        return self._answers.get(text)

    def _numbers_in(self, text: str) -> set[int]:
        found = set()
        for position in range(0, len(text), _STRIDE):
            for offset, length in self._places_by_piece.get(text[position : position + _STRIDE], ()):
                start = position - offset
                if start >= 0 and (opening := text[start : start + length]) in self._number_by_opening:
                    found.add(self._number_by_opening[opening])
        return found
