"""Chooses the numbers that are near at hand, and finds a figure's working among them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice

from inview.models.analyses.origins.arithmetic import WrittenNumber, combined, restated
from inview.models.analyses.origins.records import ResultFields, record_in
from inview.models.analyses.origins.values import CURRENCY, FREE_NUMBER, NUMBER
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Block

_AMOUNT = re.compile(rf"{CURRENCY}({NUMBER})")
# It starts with the line break, which is found several times sooner than `^`.
_LIST_MARKER = re.compile(r"\n[ \t#*]{0,12}[0-9]{1,3}[.)] ")
_COUNT_WORDS = {"both": 2, "two": 2, "twice": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_RECENT_BLOCKS = 16
# What a count or a number of lines may be of.
_LATEST_BLOCKS = 3
_LARGEST_MULTIPLIER = 12
_MOST_MULTIPLIERS = 3
_MOST_IN_A_SMALL_BLOCK = 24
# Of a longer text only the end is searched, where a run prints its results.
_LONGEST_TEXT = 20_000


class Deriver:
    """Finds workings for the figures of one trace. Each block is read once, and only if a figure is near it."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._record = cache(self._read_record)
        self._numbers = cache(self._read_numbers)
        self._ordered = cache(self._sort_numbers)

    def working(self, figure: WrittenNumber, before: str, after: str, held: Runs, *, is_money: bool) -> str | None:
        """`before` and `after` are the text around the figure, and `held` is the input of the call that wrote it."""
        recent = list(islice(latest_first(held), _RECENT_BLOCKS))
        for number in recent:
            if terms := self._record(number).sums.get(figure.size):
                return terms
        around = [*_numbers_in(before, is_money)[::-1][:20], *_numbers_in(after, is_money)[:4]]
        counts = self._multipliers(before[-200:] + " " + after, recent)
        if found := combined(figure, around, counts):
            return found
        if not is_money and (found := self._count(figure, recent[:_LATEST_BLOCKS])):
            return found
        # Money changes its scale, as in "$1.5 million", but never its unit.
        if not is_money or figure.decimals or figure.size % 100 == 0:
            for ordered in chain([sorted(set(around) - {figure.size})], map(self._ordered, recent)):
                if found := restated(figure, ordered):
                    return found
        given = [operand for number in recent for operand in self._operands(number, is_money)]
        return combined(figure, [*around[:3], *given], counts)

    def _count(self, figure: WrittenNumber, latest: list[int]) -> str | None:
        for number in latest:
            block = self._blocks[number]
            if counted := self._record(number).counts.get(figure.size):
                return counted
            if block.kind == "tool_result" and block.text.strip().count("\n") + 1 == figure.size:
                return "the number of lines in the result"
        return None

    def _multipliers(self, text: str, recent: list[int]) -> list[float]:
        counts = _numbers_in(text, is_money=False)
        counts += [_COUNT_WORDS[word] for word in re.findall("[a-z]+", text.lower()) if word in _COUNT_WORDS]
        counts += [count for number in recent for count in self._record(number).counts]
        small = (count for count in counts if 2 <= count <= _LARGEST_MULTIPLIER and count % 1 == 0)
        return list(dict.fromkeys(small))[:_MOST_MULTIPLIERS]

    def _operands(self, number: int, is_money: bool) -> list[float]:
        """A block's numbers, if they are few."""
        block = self._blocks[number]
        numbers = self._numbers(number)
        if len(numbers) > _MOST_IN_A_SMALL_BLOCK:
            return []
        if is_money and block.kind != "tool_result":
            return _numbers_in(block.text[-_LONGEST_TEXT:], is_money)[::-1]
        return [*self._record(number).sums, *reversed(numbers)]

    def _read_record(self, number: int) -> ResultFields:
        block = self._blocks[number]
        return record_in(block.text) if block.kind == "tool_result" else ResultFields()

    def _read_numbers(self, number: int) -> list[float]:
        block = self._blocks[number]
        if block.kind == "tool_definition":
            return []
        fields = [abs(size) for _, size in self._record(number).fields]
        return fields or _numbers_in(block.text[-_LONGEST_TEXT:], is_money=False)

    def _sort_numbers(self, number: int) -> list[float]:
        return sorted(set(self._numbers(number)))


def latest_first(held: Runs) -> Iterator[int]:
    for start, stop in reversed(held):
        yield from reversed(range(start, stop))


def _numbers_in(text: str, is_money: bool) -> list[float]:
    """The numbers that count something, in order. For money, the amounts alone, if the text has any."""
    written = _AMOUNT.findall(text) if is_money else []
    written = written or FREE_NUMBER.findall(_LIST_MARKER.sub("\n", f"\n{text}"))
    return [float(number.replace(",", "")) for number in written]
