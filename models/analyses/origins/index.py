"""Which blocks hold which values. Each distinct text is read once, for all the values at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from inview.models.analyses.origins.spellings import figure_of, folded, numbers_in, spellings
from inview.models.analyses.origins.values import Value
from inview.models.context.text.line_prefixes import without_line_numbers
from inview.models.context.text.scanning import StringFinder
from inview.models.facts.trace import Block

Key = tuple[str, ...] | float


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
        self._finder = StringFinder(self._keys_by_spelling)
        self._holders: dict[Key, list[int]] = defaultdict(list)
        keys_by_text: dict[str, set[Key]] = {}
        for number, block in enumerate(blocks):
            if block.text not in keys_by_text:
                keys_by_text[block.text] = self._keys_in(block.text)
            for key in keys_by_text[block.text]:
                self._holders[key].append(number)

    def holders(self, key: Key) -> list[int]:
        """In order of block number."""
        return self._holders.get(key, [])

    def _keys_in(self, text: str) -> set[Key]:
        # A line's number is the reading tool's, and would hold every small number.
        text = without_line_numbers(text)
        found = {key for spelling in self._finder.found_in(folded(text)) for key in self._keys_by_spelling[spelling]}
        if self._numbers:
            found |= self._numbers & numbers_in(text)
        return found
