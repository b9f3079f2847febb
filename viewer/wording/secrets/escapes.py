"""Reads a text with its escapes undone and its colour codes left out, since either can hide a secret."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, lru_cache
from html import unescape
from itertools import accumulate

Span = tuple[int, int]

# Each alternative starts with a literal, so that the search skips to those characters, which is several times quicker.
# An escape can be escaped again, in JSON that is held in JSON.
_COLOUR = r"(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)"
_HIDDEN = (
    rf"\x1b{_COLOUR}|\\\\{{0,3}}(?:u001[bB]|x1[bB]|033|e){_COLOUR}"
    r"|\x9b[0-9;]{0,40}[A-Za-z]|\x1b\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\)|\xad|\u200b|\u200c|\u200d|\u2060|\ufeff"
)
_ESCAPE = re.compile(
    rf"({_HIDDEN}"
    r"""|\\\\{0,7}(?:[nrt/"']|u[0-9a-fA-F]{4}|x[0-7][0-9a-fA-F])"""
    r"|%(?:0[9AaDd]|[23][0-9A-Fa-f]|40|[57][BbDd])"
    r"|&(?:quot|apos|amp|lt|gt|#\d{2,3}|#x[0-9a-fA-F]{2});)"
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Reading:
    """One way to read a text, in stretches: plain text and escapes in turn."""

    text: str
    written: list[str]
    """The stretches as the original has them."""
    meant: list[str]
    """The stretches as this reading has them."""

    def in_original(self, span: Span) -> Span:
        start, stop = span
        return self._character(start)[0], self._character(stop - 1)[1]

    def _character(self, position: int) -> Span:
        starts, originals = self._starts
        stretch = bisect_right(starts, position, hi=len(self.meant)) - 1
        if len(self.meant[stretch]) == 1:
            return originals[stretch], originals[stretch + 1]
        first = originals[stretch] + position - starts[stretch]
        return first, first + 1

    @cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        """Where each stretch starts, in this reading and in the original."""
        return [0, *accumulate(map(len, self.meant))], [0, *accumulate(map(len, self.written))]


def readings(text: str) -> list[Reading]:
    """The text as it is and, if it has escapes, without them. A password may hold what only looks like one."""
    as_it_is = Reading(text, [text], [text])
    written = _ESCAPE.split(text)
    if len(written) == 1:
        return [as_it_is]
    meant = written.copy()
    meant[1::2] = map(_meaning, written[1::2])
    return [as_it_is, Reading("".join(meant), written, meant)]


@lru_cache(maxsize=1000)
def _meaning(escape: str) -> str:
    if re.fullmatch(_HIDDEN, escape):
        return ""
    if escape.startswith("&"):
        return unescape(escape)
    if escape.startswith("%"):
        return chr(int(escape[1:], 16))
    code = escape.lstrip("\\")
    return _LETTERS.get(code, code) if len(code) == 1 else chr(int(code[1:], 16))
