"""Counts text with tiktoken, from the vocabularies that ship in the package."""

import gzip
from binascii import a2b_base64
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tiktoken import Encoding

Vocabulary = Literal["o200k_base", "cl100k_base"]

# How each vocabulary splits text before merging. tiktoken keeps these inside the functions that download the tables.
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACE = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_SPLITS: dict[Vocabulary, str] = {
    "o200k_base": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACE}",
    "cl100k_base": rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACE}",
}
# tiktoken panics on a very long run of one character class. Slicing costs at most a token a slice.
_SLICE = 20_000


@cache
def _encoding(vocabulary: Vocabulary) -> "Encoding":
    from tiktoken import Encoding

    packed = files("inview.models.context.tokens") / "vocabularies" / f"{vocabulary}.tiktoken.gz"
    fields = gzip.decompress(packed.read_bytes()).split()
    ranks = dict(zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))
    return Encoding(vocabulary, pat_str=_SPLITS[vocabulary], mergeable_ranks=ranks, special_tokens={})


def count(text: str, vocabulary: Vocabulary = "o200k_base") -> int:
    encode = _encoding(vocabulary).encode_ordinary
    return sum(len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE))
