"""Compares what two texts say by the terms that they share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Self

from inview.models.context.memory import remembered
from inview.models.context.text.names import mentions

_COMMON = frozenset(
    """about above after again all also already and any are because been before being both but can
    could did does done each else every file files for from had has have here how into its just like
    made make may might more most much must myself need new not now off once one only other our out
    over own same says should show shows some still such than that the their them then there these
    they this those through too under use used uses very want was well were what when where which
    while who why will with would yet you your line lines read checked looked went opened
    contains""".split()  # noqa: SIM905
)
_TOKEN = re.compile(r"[^\W_][\w-]{0,80}(?:[.,]\d+)*")
_IDENTIFIER = re.compile(r"\d.|.\d|\w_\w|[a-z][A-Z]")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|ly|s|e|y)$")


@dataclass(frozen=True, slots=True)
class Terms:
    """What a text says, as its stemmed words and its identifiers."""

    words: frozenset[str]
    identifiers: frozenset[str]
    """Numbers and identifiers, which two texts seldom share by chance."""

    @classmethod
    @remembered
    def of(cls, text: str) -> Self:
        stems: set[str] = set()
        identifiers: set[str] = set()
        for token in set(_TOKEN.findall(_without_names(text))):
            if identifier := _as_identifier(token):
                identifiers.add(identifier)
            else:
                stems.update(_stems_in(token))
        return cls(frozenset(stems), frozenset(identifiers))

    def __len__(self) -> int:
        return len(self.words) + len(self.identifiers)

    def __iter__(self) -> Iterator[str]:
        return chain(self.words, self.identifiers)

    def share_in(self, other: Self) -> float:
        """The share of these terms that the other text has too."""
        return (len(self.words & other.words) + len(self.identifiers & other.identifiers)) / max(len(self), 1)

    def partly_stated_by(self, other: Self) -> bool:
        """Whether the other text shares enough terms to say some of the same."""
        words = len(self.words & other.words)
        identifiers = len(self.identifiers & other.identifiers)
        if identifiers:
            return identifiers + words >= min(2, len(self))
        # When no figure is shared, shared words may only be the topic, so more of them are needed.
        needed = 3 if self.identifiers else min(2, max(len(self), 1))
        return words >= needed and words >= len(self.words) / 5


def _without_names(text: str) -> str:
    """The text without artifacts' names: to name the same file is not to say the same thing. Cited lines stay."""
    kept = []
    position = 0
    for mention in mentions(text):
        kept.append(text[position : mention.start])
        kept += [str(first) for first, _ in mention.lines]
        position = mention.end
    return " ".join([*kept, text[position:]])


@lru_cache(maxsize=2**16)
def _as_identifier(token: str) -> str | None:
    return token.lower().replace(",", "") if _IDENTIFIER.search(token) else None


@lru_cache(maxsize=2**16)
def _stems_in(token: str) -> tuple[str, ...]:
    words = token.lower().split("-")
    return tuple(_ENDING.sub("", word)[:7] for word in words if len(word) > 2 and word not in _COMMON)
