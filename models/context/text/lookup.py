"""Looks for many strings in many blocks."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from inview.models.context.memory import hand_over, remembered
from inview.models.context.text.scanning import StringFinder


class RepeatedSearch:
    """Finds which of many strings each text has. The next analysis's search of that name does only what is new."""

    def __init__(self, name: str, strings: Iterable[str], form: Callable[[str], str] | None = None) -> None:
        """`form` gives what is searched in place of a text, and depends on nothing else."""
        self._strings = frozenset(strings)
        self._form = remembered(form) if form else None
        self._found: dict[str, list[str]] = {}
        earlier = hand_over((RepeatedSearch, name, form), (self._strings, self._found))
        earlier_strings, self._found_earlier = earlier or (self._strings, {})
        self._added = self._strings - earlier_strings
        self._dropped = earlier_strings - self._strings
        self._finder = cache(StringFinder)

    def found_in(self, text: str) -> list[str]:
        if text not in self._found:
            self._found[text] = self._search(text)
        return self._found[text]

    def blocks_by_string(self, texts: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
        """The sorted blocks whose text holds each string."""
        return _blocks_by_finding(self.found_in, texts)

    def _search(self, text: str) -> list[str]:
        formed = self._form(text) if self._form else text
        found = self._found_earlier.get(text)
        if found is None:
            return self._finder(self._strings).found_in(formed)
        if self._dropped:
            found = [string for string in found if string not in self._dropped]
        if self._added:
            found = found + self._finder(self._added).found_in(formed)
        return found


def blocks_by_string(strings: set[str], texts: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    """The sorted blocks whose text holds each string. Each distinct text is read once, for all of them."""
    return _blocks_by_finding(cache(StringFinder(strings).found_in), texts)


def _blocks_by_finding(found_in: Callable[[str], list[str]], texts: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    blocks = defaultdict(set)
    for number, text in texts:
        for string in found_in(text):
            blocks[string].add(number)
    return {string: sorted(numbers) for string, numbers in blocks.items()}
