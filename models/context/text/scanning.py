"""Quick passes over long text, which spare a slow pattern most of its work.

Python's patterns take tens of nanoseconds a character unless they start with a literal or a set of characters.
RE2 and `bytes.translate` take about two.
"""

import re
from functools import cached_property
from itertools import filterfalse
from typing import Any

import re2  # type: ignore[import-untyped]


class Sieve:
    """Says whether a text is worth a closer look. Its RE2 pattern must match wherever the slow one would."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    def passes(self, text: str) -> bool:
        return self._compiled.search(text.encode(errors="replace")) is not None

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self._pattern.encode())


class WordSplitter:
    """Finds a text's distinct words: its runs of letters, digits, underscores and the given ASCII marks."""

    def __init__(self, marks: str = "") -> None:
        self._word = re.compile(rf"[\w{re.escape(marks)}]+")
        kept = (code if code > 127 or self._word.match(chr(code)) else ord(" ") for code in range(256))
        self._only_words = bytes(kept)

    def words_in(self, text: str) -> set[str]:
        words = set(text.encode(errors="replace").translate(self._only_words).decode().split())
        if not text.isascii():
            mixed = list(filterfalse(str.isascii, words))
            words.difference_update(mixed)
            words.update(self._word.findall(" ".join(mixed)))
        return words
