"""Reads a text with its escapes undone and its colour codes left out, since either can hide a secret."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape

Span = tuple[int, int]

_ESCAPE_START = re.compile(r"[\\%&\x1b\x9b\xad\u200b-\u200d\u2060\ufeff]")
# An escape can be escaped again, in JSON that is held in JSON.
_ESCAPE = re.compile(
    r"(?P<hidden>(?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)"
    r"|\x9b[0-9;]{0,40}[A-Za-z]|\x1b\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\)|[\xad\u200b-\u200d\u2060\ufeff])"
    r"""|\\{1,8}(?:(?P<letter>[nrt/"'])|u(?P<code>[0-9a-fA-F]{4})|x(?P<byte>[0-7][0-9a-fA-F]))"""
    r"|%(?P<percent>0[9AaDd]|[23][0-9A-Fa-f]|40|[57][BbDd])"
    r"|(?P<entity>&(?:quot|apos|amp|lt|gt|#\d{2,3}|#x[0-9a-fA-F]{2});)"
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Reading:
    """One way to read a text. A character that an escape stood for starts a stretch, and so does what follows it."""

    text: str
    starts: list[int]
    """Where each stretch starts in this reading."""
    originals: list[Span]
    """Where it lies in the original."""

    def in_original(self, span: Span) -> Span:
        start, stop = span
        return self._character(start)[0], self._character(stop - 1)[1]

    def _character(self, position: int) -> Span:
        stretch = bisect_right(self.starts, position) - 1
        first, last = self.originals[stretch]
        next_start = self.starts[stretch + 1] if stretch + 1 < len(self.starts) else len(self.text)
        if next_start - self.starts[stretch] == 1:
            return first, last
        first += position - self.starts[stretch]
        return first, first + 1


def readings(text: str) -> Iterator[Reading]:
    """The text as it is and, if it has escapes, without them. A password may hold what only looks like one."""
    yield Reading(text, [0], [(0, len(text))])
    if not any(_escapes(text)):
        return
    pieces, starts, originals = [], [], []
    length = 0
    for piece, original in _stretches(text):
        if piece:
            pieces.append(piece)
            starts.append(length)
            originals.append(original)
            length += len(piece)
    yield Reading("".join(pieces), starts, originals)


def _stretches(text: str) -> Iterator[tuple[str, Span]]:
    position = 0
    for escape in _escapes(text):
        yield text[position : escape.start()], (position, escape.start())
        yield _meaning(escape), escape.span()
        position = escape.end()
    yield text[position:], (position, len(text))


def _escapes(text: str) -> Iterator[re.Match[str]]:
    """To find the first characters alone is several times quicker than to search with the whole pattern."""
    position = 0
    for start in _ESCAPE_START.finditer(text):
        if start.start() >= position and (escape := _ESCAPE.match(text, start.start())):
            position = escape.end()
            yield escape


def _meaning(escape: re.Match[str]) -> str:
    if escape["hidden"]:
        return ""
    if letter := escape["letter"]:
        return _LETTERS.get(letter, letter)
    if entity := escape["entity"]:
        return unescape(entity)
    return chr(int(escape["code"] or escape["byte"] or escape["percent"], 16))
