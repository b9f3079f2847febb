"""Decides whether one text repeats another. Each test answers its own question, from the strictest to the loosest.

- `missing_from`: are these the same words? Only case, spacing, punctuation, line numbers, gaps and remarks may differ.
- `is_restatement`: do two sentences say the same? Most terms of the shorter one must be shared.
- `is_mentioned`: does a passage still speak of a sentence? The passage may say much else.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from inview.models.context.text.line_prefixes import without_line_numbers
from inview.models.context.text.scanning import StringFinder
from inview.models.context.text.terms import Terms

_GAP = re.compile(r"\.\.\.|…|\[[^\]\n]{0,40}\]|\n")
_ESCAPE = re.compile(r"\\[nrt]|\\u([0-9a-fA-F]{4})")
_MOST_SOUGHT_ONE_BY_ONE = 100
_REMARK = re.compile(r"\s(?://|#|<-|←)\s.*")


def pieces_of(quotation: str) -> set[str]:
    """The letters of each stretch of a quotation between its gaps."""
    pieces = (letters_of(without_remark(piece)) for piece in _GAP.split(without_line_numbers(quotation)))
    return {piece for piece in pieces if len(piece) > 2}


def missing_from(pieces: set[str], texts: Iterable[str]) -> set[str]:
    """The pieces of a quotation that none of the texts holds."""
    for text in texts:
        if not pieces:
            break
        if len(pieces) > _MOST_SOUGHT_ONE_BY_ONE:
            pieces = pieces.difference(*map(StringFinder(pieces).found_in, forms_of(text)))
        else:
            pieces = {piece for piece in pieces if not any(piece in form for form in forms_of(text))}
    return pieces


def without_remark(line: str) -> str:
    return _REMARK.sub("", line)


def is_restatement(sentence: Terms, source: Terms) -> bool:
    shared = sentence.share_in(source) * len(sentence)
    least = 3 if len(sentence) > 2 else 2
    return shared >= least and shared >= 0.6 * min(len(sentence), len(source)) and shared >= 0.4 * len(sentence)


def is_mentioned(sentence: Terms, passages: Iterable[Terms]) -> bool:
    """Whether one passage holds more than half of the sentence's terms."""
    return any(sentence.share_in(passage) > 0.5 for passage in passages)


@lru_cache(maxsize=32)
def forms_of(text: str) -> set[str]:
    """The text's letters: as it is, without line numbers, and also with JSON escapes undone."""
    spellings = {text, _ESCAPE.sub(_unescaped, text)}
    return {letters_of(text)} | {letters_of(without_line_numbers(spelling)) for spelling in spellings}


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\n"


def letters_of(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
