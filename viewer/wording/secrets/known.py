"""Finds secrets again where no pattern would: repeated with no context, or cut short by an analysis.

Each secret is split into overlapping pieces of a fixed length. A stretch of text made of such pieces is a candidate.
What a cut leaves may be shorter than a piece. That is known by the characters that stood beside the secret.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import re2  # type: ignore[import-untyped]

from inview.models.context.text.scanning import StringFinder
from inview.viewer.wording.secrets.escapes import Span, readings
from inview.viewer.wording.secrets.search import find_secrets

_PIECE_LENGTH = 8
_CERTAIN_LENGTH = 20
"""A candidate of this length is no coincidence."""
_BESIDE = 6
"""How many characters beside a secret are kept with its ends."""
_LONGEST, _SOUGHT_AT_ONCE = 500, 200
"""They keep the pattern for repeats within RE2's memory. A longer secret is still known by its pieces."""
_CUT_BEFORE = ("", "…", "“")
_CUT_AFTER = ("", "…", "”")
_CUT = re.compile(r"\A|\Z|(?<=[^\s…”])(?=[…”])|(?<=[…“])(?=[^\s…“])")
_SHORT_WORD = re.compile(r"(?<![A-Za-z0-9])(?=\d*[A-Za-z])(?=[A-Za-z]*\d)[A-Za-z0-9]{6,7}(?![A-Za-z0-9])")
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{40,}")
_COOKIE_VALUE = re.compile(r"(?:^|; )[\w.-]+=([^;\s]{12,})")
# A value that only names a secret or says where it is kept: a path, a variable, a call, a short word.
_PLACEHOLDER = re.compile(
    r"[/~.$<{%]|[A-Za-z]:[\\/]|[A-Za-z_][\w.]*+[(\[]|(?:[A-Za-z_.,;)-]{,11}|[A-Z_]+|[a-z]++[_.][A-Za-z_.,;)]*)\Z"
)


class _Occurrence(NamedTuple):
    """A secret in a text, with the characters beside it."""

    before: str
    found: str
    after: str


class KnownSecrets:
    """The secrets that the patterns find in some texts."""

    def __init__(self, texts: Iterable[str] = (), earlier: "KnownSecrets | None" = None) -> None:
        """What `earlier` found in any of the same texts is taken over, and not looked for again."""
        self._secrets: set[str] = set()
        self._short_words: set[str] = set()
        self._pieces: set[str] = set()
        self._piece_finder: StringFinder | None = None
        self._first_pieces: set[str] = set()
        self._last_pieces: set[str] = set()
        # Each start and each end of a secret, of any length up to the certain one, alone and with what stood beside it.
        self._ends: set[str] = set()
        self._heads: set[tuple[str, str]] = set()
        self._tails: set[tuple[str, str]] = set()

        matches = earlier._matches if earlier else {}
        self._matches: dict[str, tuple[_Occurrence, ...]] = {
            text: matches[text] if text in matches else _matches_in(text) for text in dict.fromkeys(texts)
        }
        occurrences = set().union(*self._matches.values())
        for occurrence in occurrences:
            self._add_values(occurrence.found)

        repeats = earlier._repeats if earlier and earlier._secrets == self._secrets else {}
        repeats = repeats | _repeats_in([text for text in self._matches if text not in repeats], self._secrets)
        self._repeats: dict[str, set[_Occurrence]] = {text: repeats[text] for text in self._matches}
        for occurrence in occurrences.union(*self._repeats.values()):
            self._add_ends(occurrence)

    def update(self, other: "KnownSecrets") -> None:
        if not other._pieces <= self._pieces:
            self._piece_finder = None
        self._secrets |= other._secrets
        self._short_words |= other._short_words
        self._pieces |= other._pieces
        self._first_pieces |= other._first_pieces
        self._last_pieces |= other._last_pieces
        self._ends |= other._ends
        self._heads |= other._heads
        self._tails |= other._tails

    def find(self, text: str) -> Iterator[Span]:
        """Where the secrets are, whole or in part."""
        if self._pieces:
            yield from (span for span in self._candidates(text) if self._is_secret(text, *span))
        if self._short_words:
            yield from (word.span() for word in _SHORT_WORD.finditer(text) if word[0] in self._short_words)
        if self._ends:
            for cut in _cuts(text):
                yield from self._stubs(text, cut)

    def _add_ends(self, occurrence: _Occurrence) -> None:
        for length in range(1, _CERTAIN_LENGTH + 1):
            head, tail = occurrence.found[:length], occurrence.found[-length:]
            self._ends.update((head, tail))
            self._heads.add((occurrence.before, head))
            self._tails.add((tail, occurrence.after))

    def _add_values(self, found: str) -> None:
        for secret in set(_secret_values(found)) - self._secrets:
            self._secrets.add(secret)
            if len(secret) < _PIECE_LENGTH:
                self._short_words.add(secret)
            self._first_pieces.add(secret[:_PIECE_LENGTH])
            self._last_pieces.add(secret[-_PIECE_LENGTH:])
            starts = range(len(secret) - _PIECE_LENGTH + 1)
            self._pieces.update(secret[first : first + _PIECE_LENGTH] for first in starts)

    def _candidates(self, text: str) -> list[Span]:
        self._piece_finder = self._piece_finder or StringFinder(self._pieces)
        pieces = set(self._piece_finder.found_in(text))
        if not pieces:
            return []
        candidates: list[Span] = []
        for start in [start for start in range(len(text)) if text[start : start + _PIECE_LENGTH] in pieces]:
            if candidates and start < candidates[-1][1]:
                candidates[-1] = (candidates[-1][0], start + _PIECE_LENGTH)
            else:
                candidates.append((start, start + _PIECE_LENGTH))
        return candidates

    def _is_secret(self, text: str, start: int, stop: int) -> bool:
        """False for a short stretch that a secret merely shares with ordinary words."""
        candidate = text[start:stop]
        if len(candidate) >= _CERTAIN_LENGTH:
            return True
        if text[stop : stop + 1] in _CUT_AFTER and candidate[:_PIECE_LENGTH] in self._first_pieces:
            return True
        if text[start - 1 : start] in _CUT_BEFORE and candidate[-_PIECE_LENGTH:] in self._last_pieces:
            return True
        slices = (candidate[first:last] for last in range(len(candidate) + 1) for first in range(last))
        return not self._secrets.isdisjoint(slices)

    def _stubs(self, text: str, cut: int) -> Iterator[Span]:
        """The start of a secret that ends at the cut, and the end of one that starts there."""
        for start in range(max(cut - _CERTAIN_LENGTH, 1), cut):
            head = text[start:cut]
            if head in self._ends and (_before(text, start), head) in self._heads:
                yield start, cut
        for stop in range(cut + 1, min(cut + _CERTAIN_LENGTH + 1, len(text))):
            tail = text[cut:stop]
            if tail in self._ends and (tail, _after(text, stop)) in self._tails:
                yield cut, stop


def _matches_in(text: str) -> tuple[_Occurrence, ...]:
    """What the patterns find in a text."""
    return tuple(_occurrence(reading.text, *span) for reading in readings(text) for span in find_secrets(reading.text))


def _repeats_in(texts: list[str], secrets: set[str]) -> dict[str, set[_Occurrence]]:
    """Each place where each text holds one of the secrets."""
    repeats: dict[str, set[_Occurrence]] = {text: set() for text in texts}
    needles = sorted(re2.escape(secret.encode("ascii", "replace")) for secret in secrets if len(secret) <= _LONGEST)
    for first in range(0, len(needles), _SOUGHT_AT_ONCE):
        pattern = re2.compile(b"|".join(needles[first : first + _SOUGHT_AT_ONCE]))
        for text in texts:
            for found in pattern.finditer(text.encode("ascii", "replace")):
                repeats[text].add(_occurrence(text, *found.span()))
    return repeats


def _occurrence(text: str, start: int, stop: int) -> _Occurrence:
    return _Occurrence(_before(text, start), text[start:stop], _after(text, stop))


def _cuts(text: str) -> list[int]:
    """Where a text may have been cut: at its ends, and at the marks of a quotation, none of which is ASCII."""
    return [0, len(text)] if text.isascii() else [cut.start() for cut in _CUT.finditer(text)]


def _before(text: str, position: int) -> str:
    """The characters just before a place. White space is left out, since a quotation is put on one line."""
    return "".join(text[max(position - 4 * _BESIDE, 0) : position].split())[-_BESIDE:]


def _after(text: str, position: int) -> str:
    return "".join(text[position : position + 4 * _BESIDE].split())[:_BESIDE]


def _secret_values(found: str) -> list[str]:
    """The parts of a match to hide everywhere. A key's block or the rest of a line can hold ordinary text too."""
    has_lines = "\n" in found or "\\n" in found
    has_prose = " " in found and ("/" in found or len(found) > 64)
    if has_lines or has_prose:
        return _BASE64.findall(found.replace("\\n", " ")) + _COOKIE_VALUE.findall(found)
    if _PLACEHOLDER.match(found):
        return []
    if len(found) < _PIECE_LENGTH:
        return _SHORT_WORD.findall(found)
    return [found, *_COOKIE_VALUE.findall(found)]
