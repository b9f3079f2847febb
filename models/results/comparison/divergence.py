"""Where two subjects' inputs first differ, call by call."""

import json
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Block
from inview.models.results.comparison.subjects import Subject

# How many characters an excerpt shows on each side of the first difference.
_BEFORE = 40
_AFTER = 160


@dataclass(frozen=True, slots=True)
class DivergingSide:
    """One side of a divergence."""

    subject: Subject
    step: Step | None
    """None where this side has no further call."""
    block: int | None = None
    """None where its input has ended."""
    span: tuple[int, int] = (0, 0)
    """The part of the block's text to show, around the first difference."""


@dataclass(frozen=True, slots=True)
class Divergence:
    kind: Literal["same", "differs", "ends", "unknown"]
    """`ends`: they are the same until one has no more calls. `unknown`: until one's input is not recorded."""
    shared_calls: int
    shared_blocks: int
    """How many blocks open both inputs alike, in the call that differs."""
    first: DivergingSide
    other: DivergingSide


def diverge(first: Subject, other: Subject) -> Divergence:
    before: tuple[Runs, Runs] = ((), ())
    for shared, (mine, theirs) in enumerate(zip_longest(first.thread, other.thread)):
        if not (mine and theirs):
            return Divergence("ends", shared, 0, DivergingSide(first, mine), DivergingSide(other, theirs))
        if {mine.call.fidelity, theirs.call.fidelity} & {"partial", "usage_only"}:
            return Divergence("unknown", shared, 0, DivergingSide(first, mine), DivergingSide(other, theirs))
        inputs = mine.call.input, theirs.call.input
        for place, one, two in _pairs_to_compare(before, inputs):
            blocks = _block(first, one), _block(other, two)
            if _key(blocks[0]) != _key(blocks[1]):
                span = _around_first_difference(*blocks)
                sides = DivergingSide(first, mine, one, span), DivergingSide(other, theirs, two, span)
                return Divergence("differs", shared, place, *sides)
        before = inputs
    return Divergence("same", len(first.thread), 0, DivergingSide(first, None), DivergingSide(other, None))


def _pairs_to_compare(
    before: tuple[Runs, Runs], inputs: tuple[Runs, Runs]
) -> Iterator[tuple[int, int | None, int | None]]:
    """Each place where two inputs could differ, with their blocks there. The inputs `before` them were alike."""
    added = [runs.minus(now, was) for now, was in zip(inputs, before, strict=True)]
    only_grown = all(runs.join(was, new) == now for was, new, now in zip(before, added, inputs, strict=True))
    skipped = sum(stop - start for start, stop in before[0]) if only_grown else 0
    mine, theirs = added if only_grown else inputs
    for place, (one, two) in enumerate(zip_longest(runs.members(mine), runs.members(theirs)), skipped):
        yield place, one, two


def _block(subject: Subject, number: int | None) -> Block | None:
    return None if number is None else subject.analysis.trace.blocks[number]


def _key(block: Block | None) -> Hashable:
    """What blocks are compared by. Call ids are random, and JSON's spacing is its writer's, so both are left out."""
    if block is None:
        return None
    text = block.text
    if block.kind in ("tool_call", "tool_definition"):
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), sort_keys=True)
    return block.role, block.tool if block.kind == "tool_call" else None, text, block.media


def _around_first_difference(*blocks: Block | None) -> tuple[int, int]:
    texts = [block.text if block else "" for block in blocks]
    first_difference = next((place for place, (one, two) in enumerate(zip_longest(*texts)) if one != two), 0)
    start = max(0, first_difference - _BEFORE)
    return start, start + _BEFORE + _AFTER
