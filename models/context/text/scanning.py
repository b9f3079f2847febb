"""Quick passes over long text, which spare a slow pattern most of its work.

Python's patterns take tens of nanoseconds a character unless they start with a literal or a set of characters.
RE2 and `bytes.translate` take about two.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import re2  # type: ignore[import-untyped]
from ahocorasick_rs import BytesAhoCorasick, Implementation

_ASCII = bytes(range(128))
# The library prefers a full table, which takes the square of the length to build for a string that repeats itself.
_LONGEST_FOR_TABLE = 200


class Sieve:
    r"""Says whether a text is worth a closer look. Its RE2 pattern must match wherever the slow one would.

    In RE2, `\w`, `\d` and `\b` know only ASCII. So write `\S` where a word of any language may stand.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    def passes(self, text: str) -> bool:
        return self._compiled.Match(text.encode(errors="replace")) is not None

    @cached_property
    def _compiled(self) -> Any:
        # A set only says whether it matches, which takes a fraction of the time of a search in a short text.
        patterns = re2.Set.SearchSet()
        patterns.Add(self._pattern.encode())
        patterns.Compile()
        return patterns


class StringFinder:
    """Finds which of many strings a text has, in one pass over it. The empty string is never found."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = list(set(strings) - {""})
        encoded = [string.encode(errors="surrogatepass") for string in self._strings]
        if max(map(len, encoded), default=0) > _LONGEST_FOR_TABLE:
            self._matcher = BytesAhoCorasick(encoded, implementation=Implementation.ContiguousNFA)
        else:
            self._matcher = BytesAhoCorasick(encoded)

    def found_in(self, text: str) -> list[str]:
        matches = self._matcher.find_matches_as_indexes(text.encode(errors="surrogatepass"), overlapping=True)
        return [self._strings[place] for place in {place for place, _, _ in matches}]


class WordSplitter:
    """Finds a text's words: its runs of letters, digits, underscores and the given ASCII marks."""

    def __init__(self, marks: str = "") -> None:
        self._gap = re.compile(rf"[^\w{re.escape(marks)}]")
        self._only_words = bytes(ord(" ") if self._gap.match(chr(code)) else code for code in _ASCII).ljust(256)

    def words_in(self, text: str) -> set[str]:
        return set(self.spaced(text).split())

    def spaced(self, text: str) -> str:
        """The text with spaces in place of all that is no part of a word."""
        if has_foreign_letters(text):
            return self._gap.sub(" ", text)
        return text.encode(errors="replace").translate(self._only_words).decode()


def has_foreign_letters(text: str) -> bool:
    """Whether it has a letter or digit outside ASCII. Most texts have only arrows, dashes and the like there."""
    if text.isascii():
        return False
    return any(map(str.isalnum, text.encode(errors="replace").translate(None, _ASCII).decode()))
