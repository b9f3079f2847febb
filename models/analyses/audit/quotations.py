"""Whether a quotation is in a text, allowing for what quoting fairly changes."""

import re
from functools import lru_cache
from itertools import islice

_NUMBERING = re.compile(r"^ {0,8}\d{1,7}(?:→|\t| ?\| ?|: )", re.MULTILINE)
_GAP = re.compile(r"\.\.\.|…|\[[^\]\n]{0,40}\]|\n")
_ESCAPE = re.compile(r"\\[nrt]|\\u([0-9a-fA-F]{4})")
_MOST_PIECES = 1000
_REMARK = re.compile(r"\s(?://|#|<-|←)\s.*")


def is_quoted_from(quotation: str, texts: list[str]) -> bool:
    """Case, spacing, punctuation, line numbers, elisions and remarks added at a line's end make no difference."""
    sources = [form for text in texts for form in _forms(text)]
    pieces = (_letters(_REMARK.sub("", piece)) for piece in _GAP.split(_NUMBERING.sub("", quotation)))
    return all(any(piece in source for source in sources) for piece in islice(pieces, _MOST_PIECES) if len(piece) > 2)


@lru_cache(maxsize=32)
def _forms(text: str) -> set[str]:
    return {_letters(text), *(_letters(_NUMBERING.sub("", form)) for form in {text, _ESCAPE.sub(_unescaped, text)})}


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\n"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
