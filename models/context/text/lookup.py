"""Looks for many strings in many blocks."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from inview.models.context.text.scanning import StringFinder


def blocks_by_string(strings: set[str], texts: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    """The sorted blocks whose text holds each string. Each distinct text is read once, for all of them."""
    found_in = cache(StringFinder(strings).found_in)
    blocks = defaultdict(set)
    for number, text in texts:
        for string in found_in(text):
            blocks[string].add(number)
    return {string: sorted(numbers) for string, numbers in blocks.items()}
