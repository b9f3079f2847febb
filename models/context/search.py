"""Did the model see this text? Answered for each step, apart from whether the log holds it."""

import json
import re
from bisect import bisect_left
from dataclasses import dataclass

from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.trace import Block

# Between two lines of the text, a read tool puts the next line's number.
_LINE_BREAK = r"\r?\n(?: {0,6}\d{1,7}[→\t])?"


@dataclass(frozen=True, slots=True)
class Match:
    block: int
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Sighting:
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
    spellings += [re.escape(json.dumps(text, ensure_ascii=plain)[1:-1]) for plain in (False, True)]
    return "|".join(dict.fromkeys(spellings))


def seen(analysis: Reconstruction, text: str, *, ignore_case: bool = False) -> TextSearch:
    pattern = re.compile(spellings_of(text), re.IGNORECASE if ignore_case else 0)
    blocks = analysis.trace.blocks
    matches = [Match(n, *found.span()) for n, block in enumerate(blocks) if (found := pattern.search(block.text))]
    holders = [match.block for match in matches]
    opaque = [number for number, block in enumerate(blocks) if block.opaque]

    sightings = []
    for step in analysis.steps:
        if resident := _among(holders, step.call.input):
            arrival = max(analysis.residency.arrival(step, number) or 0 for number in resident)
            fall = analysis.unexplained_fall(step)
            doubt = f"an unexplained fall at step {fall} may have removed it" if fall and fall > arrival else None
        else:
            doubt = _blind_spot(step, [blocks[number] for number in _among(opaque, step.call.input)[:1]])
        sightings.append(Sighting(step, bool(resident), doubt))
    return TextSearch(matches, sightings)


def _among(numbers: list[int], held: runs.Runs) -> list[int]:
    return [n for start, stop in held for n in numbers[bisect_left(numbers, start) : bisect_left(numbers, stop)]]


def _blind_spot(step: Step, opaque: list[Block]) -> str | None:
    call = step.call
    if call.fidelity in ("partial", "usage_only"):
        return "the log lacks part of this call's history"
    if call.unrecorded:
        parts = {"system": "the system prompt", "tools": "the tool schemas"}
        return "the log lacks " + " and ".join(parts[part] for part in call.unrecorded)
    return "the input holds content that cannot be read" if opaque else None
