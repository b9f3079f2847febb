"""Did the model see this text? Answered for each step, apart from whether the log holds it."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inview.models.context.authorship import Authorship, Words
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.line_prefixes import LISTING_PREFIX
from inview.models.facts import runs
from inview.models.facts.trace import Block, Invocation

# Between two lines of the text, a read tool puts the next line's number.
_LINE_BREAK = rf"\r?\n(?:{LISTING_PREFIX})?"
_SPACING = rf"(?:{_LINE_BREAK}|\s|\\[nrt])"
_BEST_FIRST: tuple[Words, ...] = ("delivered", "relayed", "echo", "own")

_SUMMARY = "the input holds an encrypted or unlogged summary"
_NO_HISTORY = "the log lacks part of this call's history"
_UNREADABLE = "the input holds content that cannot be read"
_MEDIA = "the input holds an image or other media"
_REASONING = "the input holds hidden reasoning"
_PREAMBLE = "the provider adds its own text about tools"
_HIDDEN_KINDS = {"summary": _SUMMARY, "reasoning": _REASONING, "tool_preamble": _PREAMBLE}
_UNLOGGED = {
    frozenset({"system", "tools"}): "the log lacks the system prompt and the tool schemas",
    frozenset({"system"}): "the log lacks the system prompt",
    frozenset({"tools"}): "the log lacks the tool schemas",
}
# What is particular to a call comes before what holds for nearly every call of its log.
_DOUBTS = (_SUMMARY, _NO_HISTORY, _UNREADABLE, _MEDIA, *_UNLOGGED.values(), _REASONING, _PREAMBLE)


@dataclass(frozen=True, slots=True)
class Match:
    """Where the text first stands in one block."""

    block: int
    start: int
    end: int
    words: Words


@dataclass(frozen=True, slots=True)
class NearMiss:
    """Where a block has the text, but for its case or its white space."""

    differs_in: str
    block: int
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Sighting:
    """Whether the text was in one step's input."""

    step: Step
    resident: bool
    doubt: str | None
    """Why the answer could be wrong; None when it is certain."""
    words: Words | None = None
    """Whose words it is there, in the block that is furthest from being the agent's own. None if not resident."""

    @property
    def delivered(self) -> bool:
        return self.words == "delivered"


@dataclass(frozen=True, slots=True)
class TextSearch:
    matches: list[Match]
    """Every block of the log that holds the text, whether or not it was ever sent."""
    sightings: list[Sighting]
    near_miss: NearMiss | None = None
    """Looked for only if no input held the text."""

    @property
    def blind_spot(self) -> str | None:
        """The likeliest way in which a call could have had the text without the log showing it."""
        doubts = (sighting.doubt for sighting in self.sightings if sighting.doubt and not sighting.resident)
        return min(doubts, key=_DOUBTS.index, default=None)


def spellings_of(text: str) -> str:
    """A pattern, for re or RE2, that also finds the text across line numbers and as JSON escapes it."""
    spellings = [_LINE_BREAK.join(map(re.escape, re.split(r"\r?\n", text)))]
    spellings += [re.escape(json.dumps(text, ensure_ascii=escaped)[1:-1]) for escaped in (False, True)]
    return "|".join(dict.fromkeys(spellings))


def seen(analysis: Reconstruction, text: str, *, ignore_case: bool = False) -> TextSearch:
    blocks = analysis.trace.blocks
    places = _places(blocks, spellings_of(text), ignore_case)
    words = Authorship(analysis).of(places) if places else {}
    holders = list(places)
    hidden = _hidden_by_doubt(blocks)

    sightings = []
    for step in analysis.steps:
        resident = list(runs.among(holders, step.call.input))[::-1]
        if not resident:
            sightings.append(Sighting(step, False, _blind_spot(step.call, hidden)))
            continue
        best = min((words[number] for number in resident), key=_BEST_FIRST.index)
        falls = [analysis.doubted_since(step, number) for number in resident]
        doubt = f"an unexplained fall at step {falls[-1]} may have removed it" if all(falls) else None
        sightings.append(Sighting(step, True, doubt, best))
    matches = [Match(number, *span, words[number]) for number, span in places.items()]
    if any(sighting.resident for sighting in sightings):
        return TextSearch(matches, sightings)
    return TextSearch(matches, sightings, _near_miss(blocks, text, ignore_case, places))


def _places(blocks: Sequence[Block], pattern: str, ignore_case: bool) -> dict[int, tuple[int, int]]:
    """By block, the span of the first match."""
    search = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
    return {number: found.span() for number, block in enumerate(blocks) if (found := search(block.text))}


def _near_miss(blocks: Sequence[Block], text: str, ignore_case: bool, exact: Container[int]) -> NearMiss | None:
    """The first block, of those without the exact text, that has it but for case, white space or both."""
    if not text.strip():
        return None
    spaced = _with_any_spacing(text)
    if not _places(blocks, spaced, ignore_case=True):
        return None
    tries = [
        ("case", spellings_of(text), True),
        ("white space", spaced, ignore_case),
        ("case and white space", spaced, True),
    ]
    for differs_in, pattern, any_case in tries:
        for number, span in _places(blocks, pattern, any_case).items():
            if number not in exact:
                return NearMiss(differs_in, number, *span)
    return None


def _with_any_spacing(text: str) -> str:
    """A pattern that asks for some white space between two words, and allows any beside punctuation."""
    pieces = re.findall(r"\w+|\S", text)
    pattern = [re.escape(pieces[0])]
    for before, piece in pairwise(pieces):
        between_words = re.fullmatch(r"\w\w", before[-1] + piece[0])
        pattern += [_SPACING, "++" if between_words else "*+", re.escape(piece)]
    return "".join(pattern)


def _hidden_by_doubt(blocks: Sequence[Block]) -> dict[str, list[int]]:
    """The blocks whose content the log does not show, by the doubt that they raise."""
    hidden = defaultdict(list)
    for number, block in enumerate(blocks):
        if block.opaque:
            doubt = _MEDIA if block.media else _HIDDEN_KINDS.get(block.kind, _UNREADABLE)
            hidden[doubt].append(number)
    return hidden


def _blind_spot(call: Invocation, hidden: dict[str, list[int]]) -> str | None:
    """Why a text that no recorded block holds may still have been in the input: the likeliest of the reasons."""
    doubts = [doubt for doubt, numbers in hidden.items() if list(runs.among(numbers, call.input))]
    if call.fidelity in ("partial", "usage_only"):
        doubts.append(_NO_HISTORY)
    if call.unrecorded:
        doubts.append(_UNLOGGED[frozenset(call.unrecorded)])
    return min(doubts, key=_DOUBTS.index, default=None)
