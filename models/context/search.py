"""Did the model see this text? Answered for each step, apart from whether the log holds it."""

import json
import re
from bisect import bisect_left
from dataclasses import dataclass

from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.line_prefixes import LISTING_PREFIX
from inview.models.facts import runs
from inview.models.facts.trace import Invocation

# Between two lines of the text, a read tool puts the next line's number.
_LINE_BREAK = rf"\r?\n(?:{LISTING_PREFIX})?"


@dataclass(frozen=True, slots=True)
class Match:
    """Where the text first stands in one block."""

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


@dataclass(frozen=True, slots=True)
class TextSearch:
    matches: list[Match]
    """Every block of the log that holds the text, whether or not it was ever sent."""
    sightings: list[Sighting]


def spellings_of(text: str) -> str:
    """A pattern, for re or RE2, that also finds the text across line numbers and as JSON escapes it."""
    spellings = [_LINE_BREAK.join(map(re.escape, re.split(r"\r?\n", text)))]
    spellings += [re.escape(json.dumps(text, ensure_ascii=escaped)[1:-1]) for escaped in (False, True)]
    return "|".join(dict.fromkeys(spellings))


def seen(analysis: Reconstruction, text: str, *, ignore_case: bool = False) -> TextSearch:
    pattern = re.compile(spellings_of(text), re.IGNORECASE if ignore_case else 0)
    blocks = analysis.trace.blocks
    matches = []
    for number, block in enumerate(blocks):
        if found := pattern.search(block.text):
            matches.append(Match(number, *found.span()))
    holders = [match.block for match in matches]
    opaque = [number for number, block in enumerate(blocks) if block.opaque]

    sightings = []
    for step in analysis.steps:
        if resident := _among(holders, step.call.input):
            arrival = max(analysis.residency.arrival(step, number) or 0 for number in resident)
            fall = analysis.unexplained_fall(step)
            doubt = f"an unexplained fall at step {fall} may have removed it" if fall and fall > arrival else None
        else:
            doubt = _blind_spot(step.call, holds_opaque=bool(_among(opaque, step.call.input)))
        sightings.append(Sighting(step, bool(resident), doubt))
    return TextSearch(matches, sightings)


def _among(numbers: list[int], held: runs.Runs) -> list[int]:
    """Those of the sorted numbers that the runs hold."""
    found = []
    for start, stop in held:
        found += numbers[bisect_left(numbers, start) : bisect_left(numbers, stop)]
    return found


def _blind_spot(call: Invocation, holds_opaque: bool) -> str | None:
    """Why a text that no recorded block holds may still have been in the input."""
    if call.fidelity in ("partial", "usage_only"):
        return "the log lacks part of this call's history"
    if call.unrecorded:
        parts = {"system": "the system prompt", "tools": "the tool schemas"}
        return "the log lacks " + " and ".join(parts[part] for part in call.unrecorded)
    return "the input holds content that cannot be read" if holds_opaque else None
