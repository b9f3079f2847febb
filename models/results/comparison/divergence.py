"""Where two subjects' inputs first differ, call by call."""

import json
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Block
from inview.models.results.comparison.subjects import Subject

_BEFORE, _AFTER = 40, 160


@dataclass(frozen=True, slots=True)
class DivergingSide:
    """One side of a divergence."""

    subject: Subject
    step: Step | None
    """None where this side has no further call."""
    block: int | None = None
    """None where its input has ended."""
    excerpt: str | None = None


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
        added = [runs.minus(now, was) for now, was in zip(inputs, before, strict=True)]
        # Inputs that were alike and have only grown can differ only in what was added.
        grown = all(runs.join(was, new) == now for was, new, now in zip(before, added, inputs, strict=True))
        skipped = sum(stop - start for start, stop in before[0]) if grown else 0
        for place, (one, two) in enumerate(zip_longest(*map(runs.members, added if grown else inputs)), skipped):
            blocks = _block(first, one), _block(other, two)
            if _key(blocks[0]) != _key(blocks[1]):
                left, right = _excerpts(*blocks)
                return Divergence(
                    "differs",
                    shared,
                    place,
                    DivergingSide(first, mine, one, left),
                    DivergingSide(other, theirs, two, right),
                )
        before = inputs
    return Divergence("same", len(first.thread), 0, DivergingSide(first, None), DivergingSide(other, None))


def _block(subject: Subject, number: int | None) -> Block | None:
    return None if number is None else subject.analysis.trace.blocks[number]


def _key(block: Block | None) -> Hashable:
    """Call ids are random, and the spacing of JSON is its writer's, so neither makes a difference."""
    if block is None:
        return None
    text = block.text
    if block.kind in ("tool_call", "tool_definition"):
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), sort_keys=True)
    return block.role, block.tool if block.kind == "tool_call" else None, text, block.media


def _excerpts(*blocks: Block | None) -> list[str | None]:
    texts = [block.text if block else "" for block in blocks]
    start = max(0, next((n for n, (a, b) in enumerate(zip_longest(*texts)) if a != b), 0) - _BEFORE)
    end = start + _BEFORE + _AFTER
    return ["…" * bool(start) + text[start:end] + "…" * (end < len(text)) if text else None for text in texts]
