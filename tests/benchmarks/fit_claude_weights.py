"""Fits what each o200k token costs in one of Claude's tokenisers, and writes the table that ships in the package.

    python tests/benchmarks/fit_claude_weights.py claude_3|claude_4_7 LOG_FOLDER_OR_TXT...

It needs `ctok` (PyPI, Python 3.12 or later), which reconstructs Claude's counts and is too slow to ship. A token's
weight starts as what ctok charges for it between two words. Real text then corrects it: first for all tokens of its
shape, then for the token itself. Traces of Claude are skipped, so that they remain a fair test for `fit_tokens.py`.
Logs hold little but English, so give it text files in other scripts too. The shipped tables had Django's translations.
"""

import gzip
import random
import sys
from pathlib import Path

import numpy as np
from ctok import token_count

from inview.ingest import load
from inview.models.context.tokens import counting

VERSIONS = {"claude_3": "3.0", "claude_4_7": "4.7"}
VOCABULARY_SIZE = 199_998
# What stands before and after a token when it is priced alone: joined to a word, and at the start of a line.
SURROUNDINGS = [("the", " the"), ("the\n", "(the")]
PASSAGES, PASSAGES_A_SOURCE, PASSAGE_LENGTH = 20_000, 800, 250
RIDGE = 5


def passages_of(text):
    passage = ""
    for line in text.splitlines(keepends=True):
        passage += line[:1500]
        if len(passage) > PASSAGE_LENGTH:
            yield passage.strip()
            passage = ""


def sources(paths):
    """The texts of each trace, or the one text of a text file."""
    for path in paths:
        if path.endswith(".txt"):
            yield [Path(path).read_text(encoding="utf-8")]
            continue
        for trace in load(path):
            if not any("claude" in (call.model or "") for call in trace.invocations):
                yield [block.text[:12_000] for block in trace.blocks if block.kind != "tool_call"]


def sample(paths):
    """Distinct passages, with no source giving too many."""
    chance, found = random.Random(0), set()
    for texts in sources(paths):
        own = sorted({passage for text in texts for passage in passages_of(text)} - {""})
        found.update(chance.sample(own, min(len(own), PASSAGES_A_SOURCE)))
    return chance.sample(sorted(found), min(len(found), PASSAGES))


def sort_of(character):
    if character in " \t\n":
        return character
    if not character.isascii():
        if not character.isalpha():
            return "symbol"
        return "ideograph" if character >= "\u2e80" else "letter"
    if character.isalpha():
        return "lower" if character.islower() else "upper"
    return "digit" if character.isdigit() else "punctuation"


def describe(tokens, version):
    """The number of each token's shape, and its cost in each of the surroundings."""
    empty = [token_count(before + after, version) for before, after in SURROUNDINGS]
    shapes, costs = [], []
    for token in tokens:
        try:
            text = token.decode()
        except UnicodeDecodeError:
            shapes.append(f"part of a character {min(len(token), 3)}")
            costs.append(np.add(empty, 1))
        else:
            shapes.append(f"{sort_of(text[0])} {sort_of(text[-1])} {min(len(text), 3)}")
            costs.append([token_count(before + text + after, version) for before, after in SURROUNDINGS])
    return np.unique(shapes, return_inverse=True)[1], np.array(costs) - empty


def conjugate_gradients(multiply, target, diagonal):
    """Solves multiply(x) = target, for a matrix that is too large to write out."""
    solution, rest = np.zeros(len(target)), target
    direction = rest / diagonal
    for _ in range(120):
        product, size = multiply(direction), rest @ (rest / diagonal)
        step = size / (direction @ product)
        solution, rest = solution + step * direction, rest - step * product
        direction = rest / diagonal + rest @ (rest / diagonal) / size * direction
    return solution


def fit(shapes, costs, encoded, counts):
    """Ridge regression. The unknowns are three corrections for each shape, and then one for each token."""
    start = costs.mean(axis=1)
    traits = np.array([np.ones(len(start)), costs[:, 0] - costs[:, 1], start - 1])
    tokens = np.concatenate(encoded)
    passages = np.repeat(np.arange(len(encoded)), [len(one) for one in encoded])
    importance = 30 / (counts + 10)

    def corrections(unknowns):
        by_shape, by_token = np.split(unknowns, [-len(start)])
        return (traits * by_shape.reshape(len(traits), -1)[:, shapes]).sum(axis=0) + by_token

    def totals(weights):
        return np.bincount(passages, weights[tokens])

    def shares(errors, traits=traits):
        by_token = np.bincount(tokens, (importance * errors)[passages], len(start))
        return np.concatenate([*(np.bincount(shapes, by_token * trait) for trait in traits), by_token])

    unknowns = conjugate_gradients(
        lambda guess: shares(totals(corrections(guess))) + RIDGE * guess,
        shares(counts - totals(start)),
        shares(1, 3 * traits**2) + RIDGE,
    )
    return start + corrections(unknowns)


def main(name, *paths):
    version, encoding = VERSIONS[name], counting.encoding("o200k_base")
    texts = sample(paths)
    frame = token_count("a", version) - 1
    counts = np.array([token_count(text, version) - frame for text in texts])
    shapes, costs = describe(encoding.decode_tokens_bytes(range(VOCABULARY_SIZE)), version)
    weights = fit(shapes, costs, encoding.encode_ordinary_batch(texts), counts)
    table = np.round(weights * counting.WEIGHT_UNIT).astype("<i2").tobytes()
    target = Path(counting.__file__).parent / "vocabularies" / f"{name}.weights.gz"
    target.write_bytes(gzip.compress(table, mtime=0))
    print(f"Wrote {target}, from {len(texts):,} passages.")


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in VERSIONS:
        sys.exit(__doc__)
    main(*sys.argv[1:])
