"""Looks for many strings in many blocks."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from inview.models.context.memory import hand_over, remembered
from inview.models.context.text.scanning import StringFinder


class RepeatedSearch:
    """Finds which of many strings each text has, in a form of it. The next analysis searches only for what is new.

    `form` must depend only on the text. There should be one search for each form, or they undo each other's savings.
    """

    def __init__(self, strings: Iterable[str], form: Callable[[str], str]) -> None:
        self._strings = frozenset(strings)
        self._form = remembered(form)
        self._found: dict[str, list[str]] = {}
        earlier_strings, self._found_earlier = hand_over(form, (self._strings, self._found)) or (self._strings, {})
        self._added = self._strings - earlier_strings
        self._dropped = earlier_strings - self._strings
        self._finder = cache(StringFinder)

    def found_in(self, text: str) -> list[str]:
        if text not in self._found:
            self._found[text] = self._search(text)
        return self._found[text]

    def _search(self, text: str) -> list[str]:
        formed = self._form(text)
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
    found_in = cache(StringFinder(strings).found_in)
    blocks = defaultdict(set)
    for number, text in texts:
        for string in found_in(text):
            blocks[string].add(number)
    return {string: sorted(numbers) for string, numbers in blocks.items()}
