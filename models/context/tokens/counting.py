"""Counts text with tiktoken, from the vocabularies that ship in the package.

Claude's tokenisers are not public. Their count is estimated by adding up a weight for each o200k token, which says what
that token costs Claude on average. `tests/benchmarks/fit_claude_weights.py` fits the weights.
"""

import gzip
import struct
from binascii import a2b_base64
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from operator import itemgetter
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tiktoken import Encoding

Vocabulary = Literal["o200k_base", "cl100k_base"]
Weights = Literal["claude_3", "claude_4_7"]
# A table of weights has a little-endian 16-bit number for each token, in hundredths of a token.
WEIGHT_UNIT = 100

# How each vocabulary splits text before merging. tiktoken keeps these inside the functions that download the tables.
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPLITS: dict[Vocabulary, str] = {
    "o200k_base": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+",
    "cl100k_base": rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+",
}
# Both end with these. The look-ahead makes tiktoken try alternatives one by one, unless the others are in a group.
_SPACES = r"\s+(?!\S)|\s+"
# tiktoken panics on a very long run of one character class. Slicing costs at most a token a slice.
_SLICE = 20_000


def _unpacked(name: str) -> bytes:
    return gzip.decompress((files("inview.models.context.tokens") / "vocabularies" / f"{name}.gz").read_bytes())


@cache
def encoding(vocabulary: Vocabulary) -> "Encoding":
    from tiktoken import Encoding

    # Each line has a token and its rank, in order of rank.
    tokens = _unpacked(f"{vocabulary}.tiktoken").split()[::2]
    ranks = dict(zip(map(a2b_base64, tokens), range(len(tokens)), strict=True))
    pattern = f"(?:{_SPLITS[vocabulary]})|{_SPACES}"
    return Encoding(vocabulary, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


@cache
def _weight_table(weights: Weights) -> list[int]:
    table = _unpacked(f"{weights}.weights")
    # Equal weights share one object, which keeps the table in the processor's cache.
    shared: dict[int, int] = {}
    return [shared.setdefault(weight, weight) for weight in struct.unpack(f"<{len(table) // 2}h", table)]


def _encoded_slices(text: str, vocabulary: Vocabulary) -> Iterator[list[int]]:
    encode = encoding(vocabulary).encode_ordinary
    return (encode(text[start : start + _SLICE]) for start in range(0, len(text), _SLICE))


def count(text: str, vocabulary: Vocabulary = "o200k_base") -> int:
    return sum(map(len, _encoded_slices(text, vocabulary)))


def weighted_count(text: str, weights: Weights) -> float:
    table = _weight_table(weights)
    total = 0
    for tokens in _encoded_slices(text, "o200k_base"):
        # itemgetter is twice as quick as a loop, but for a single index it gives no tuple.
        total += sum(itemgetter(*tokens)(table)) if len(tokens) > 1 else table[tokens[0]]
    return total / WEIGHT_UNIT
