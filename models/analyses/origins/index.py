"""Which blocks hold which values. Each distinct text is read once, for all the values at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from inview.models.analyses.origins.spellings import figure_of, folded, numbers_in, spellings
from inview.models.analyses.origins.values import Value
from inview.models.context.memory import hand_over, remembered
from inview.models.context.text.line_prefixes import without_line_numbers
from inview.models.context.text.lookup import RepeatedSearch
from inview.models.facts.trace import Block

Key = tuple[str, ...] | float

_NO_HOLDERS: list[int] = []


def key_of(value: Value) -> Key:
    """The same for two spellings of one value."""
    figure = figure_of(value)
    return figure.size if figure else tuple(sorted(spellings(value)))


class ValueIndex:
    """The blocks that hold each of the given keys, in any of its spellings."""

    def __init__(self, blocks: Sequence[Block], keys: Iterable[Key]) -> None:
        self._numbers: set[float] = set()
        self._keys_by_spelling: dict[str, list[Key]] = defaultdict(list)
        for key in set(keys):
            if isinstance(key, float):
                self._numbers.add(key)
            else:
                for spelling in key:
                    self._keys_by_spelling[spelling].append(key)
        self._finder = RepeatedSearch("values", self._keys_by_spelling, _words_of)
        self._holders: dict[Key, list[int]] = defaultdict(list)
        keys_by_text: dict[str, set[Key]] = {}
        for number, block in enumerate(blocks):
            if block.text not in keys_by_text:
                keys_by_text[block.text] = self._keys_in(block.text)
            for key in keys_by_text[block.text]:
                self._holders[key].append(number)
        for key, numbers in (hand_over(ValueIndex, self._holders) or {}).items():
            if numbers == self._holders.get(key):
                self._holders[key] = numbers

    def holders(self, key: Key) -> list[int]:
        """In order of block number. A list that is as it was in the last analysis is the same object."""
        return self._holders.get(key, _NO_HOLDERS)

    def _keys_in(self, text: str) -> set[Key]:
        found = {key for spelling in self._finder.found_in(text) for key in self._keys_by_spelling[spelling]}
        if self._numbers:
            found |= self._numbers & numbers_in_content(text)
        return found


def _words_of(text: str) -> str:
    return folded(_content(text))


@remembered
def numbers_in_content(text: str) -> set[float]:
    return numbers_in(_content(text))


@lru_cache(maxsize=1)
def _content(text: str) -> str:
    """A line's number is the reading tool's, and would hold every small number."""
    return without_line_numbers(text)
