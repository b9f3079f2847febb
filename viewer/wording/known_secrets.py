"""Finds a trace's secrets again where no pattern would: repeated with no context, or cut short by an analysis.

Each secret is split into overlapping pieces of a fixed length. A stretch of text made of such pieces is a candidate.
"""

import re
from collections.abc import Iterable, Iterator

from inview.viewer.wording.secrets import Span, find_secrets

_PIECE_LENGTH = 8
_CERTAIN_LENGTH = 20
"""A candidate of this length is no coincidence."""
_AFTER_A_CUT = ("", "…", "”")
_BATCH_LENGTH = 2**22
_BATCH_SEPARATOR = "\n\0\n"
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{40,}")
# A value that only names a secret or says where it is kept: a path, a variable, a call, a short word.
_PLACEHOLDER = re.compile(
    r"[/~.$<{%]|[A-Za-z]:[\\/]|[A-Za-z_][\w.]*+[(\[]|(?:[A-Za-z_.,;)-]{,11}|[A-Z_]+|[a-z]++[_.][A-Za-z_.,;)]*)\Z"
)


class KnownSecrets:
    """The secrets that the patterns find in some texts."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._secrets: set[str] = set()
        for found in set(_secrets_in(texts)):
            self._secrets.update(value for value in _secret_values(found) if len(value) >= _PIECE_LENGTH)
        self._first_pieces = {secret[:_PIECE_LENGTH] for secret in self._secrets}
        self._pieces = {
            secret[start : start + _PIECE_LENGTH]
            for secret in self._secrets
            for start in range(len(secret) - _PIECE_LENGTH + 1)
        }

    def near(self, text: str, start: int, stop: int) -> list[Span]:
        """Where the secrets are, whole or in part, in and just around `text[start:stop]`."""
        if not self._secrets:
            return []
        candidates = self._candidates(text, max(start - _CERTAIN_LENGTH, 0), min(stop + _CERTAIN_LENGTH, len(text)))
        return [(first, last) for first, last in candidates if self._is_secret(text[first:last], text[last : last + 1])]

    def _candidates(self, text: str, start: int, stop: int) -> list[Span]:
        candidates: list[Span] = []
        for position in range(start, stop):
            end = position + _PIECE_LENGTH
            if text[position:end] not in self._pieces:
                continue
            if candidates and position < candidates[-1][1]:
                candidates[-1] = (candidates[-1][0], end)
            else:
                candidates.append((position, end))
        return candidates

    def _is_secret(self, candidate: str, next_character: str) -> bool:
        """False for a short stretch that a secret merely shares with ordinary words."""
        if len(candidate) >= _CERTAIN_LENGTH:
            return True
        if next_character in _AFTER_A_CUT and candidate[:_PIECE_LENGTH] in self._first_pieces:
            return True
        slices = (candidate[first:last] for last in range(len(candidate) + 1) for first in range(last))
        return not self._secrets.isdisjoint(slices)


def _secret_values(found: str) -> list[str]:
    """The parts of a match to hide everywhere. A key's block or the rest of a line can hold ordinary text too."""
    has_lines = "\n" in found or "\\n" in found
    has_prose = " " in found and ("/" in found or len(found) > 64)
    if has_lines or has_prose:
        return _BASE64.findall(found.replace("\\n", " "))
    if _PLACEHOLDER.match(found):
        return []
    return [found]


def _secrets_in(texts: Iterable[str]) -> Iterator[str]:
    for batch in _batches(texts):
        for start, stop in find_secrets(batch):
            yield batch[start:stop]


def _batches(texts: Iterable[str]) -> Iterator[str]:
    """Joins the texts into a few long ones, because starting a search costs more than searching a short text."""
    batch: list[str] = []
    length = 0
    for text in texts:
        batch.append(text)
        length += len(text)
        if length > _BATCH_LENGTH:
            yield _BATCH_SEPARATOR.join(batch)
            batch = []
            length = 0
    yield _BATCH_SEPARATOR.join(batch)
