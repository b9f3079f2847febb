"""The pruning log: what left each agent's window, at which step, and how we know."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from inview.models.context.steps import Step
from inview.models.context.tokens.estimator import Estimator
from inview.models.context.tokens.profiles import Profile
from inview.models.facts import runs
from inview.models.facts.run_weights import Weights
from inview.models.facts.taxonomy import CutKind
from inview.models.facts.trace import Block, Cut, Trace

Basis = Literal["declared", "diff", "usage"]

# A fall in the provider's total below both of these is the harness rewording its own unlogged text.
_LEAST_FALL = 500
_LEAST_SHARE = 0.1
# Some providers' totals wander by this much over a history that only grows.
_JITTER = 0.01
_NEW_TURN = "a new user turn, which sheds earlier reasoning"
# Kinds of block that a harness sends with every call, and may rewrite.
_STANDING = {"system_prompt", "managed_policy", "tool_definition", "tool_preamble", "budget_notice"}
_POINTER = re.compile(r"artifact://|\b(?:saved|stored|written|moved) (?:to|in|at)\b")


@dataclass(frozen=True, slots=True)
class Departure:
    """Content that left one agent's window, in one way, at one step."""

    step: int
    """The first call without the content."""
    agent: str
    kind: CutKind
    basis: Basis
    trigger: str | None
    tokens: int | None
    blocks: tuple[int, ...] = ()
    replaced_by: tuple[int, ...] = ()

    @property
    def routine(self) -> bool:
        """Only the model's earlier reasoning went, as it does at every turn with some providers."""
        return self.trigger == _NEW_TURN


def pruning_log(trace: Trace, steps: list[Step], estimator: Estimator) -> list[Departure]:
    @cache
    def reasoning(profile: Profile) -> Weights:
        return Weights(
            estimator.total([number], profile) if block.kind == "reasoning" else 0
            for number, block in enumerate(trace.blocks)
        )

    log: list[Departure] = []
    for step in steps:
        may_have_lost = step.left or step.call.cuts or step.previous is not step.parent
        entries = list(_StepCuts(trace, step, estimator).departures()) if may_have_lost else []
        log += entries
        if all(entry.kind == "truncated" or entry.routine for entry in entries):
            fall = _fall_in_usage(trace, step, reasoning)
            if fall:
                log.append(fall)
    return log


class _StepCuts:
    """The departures at one step that the log declares, or that a change in the input shows."""

    def __init__(self, trace: Trace, step: Step, estimator: Estimator) -> None:
        self.trace = trace
        self.step = step
        self.estimator = estimator
        entered = list(runs.members(step.entered))
        self.summaries = tuple(number for number in entered if trace.blocks[number].kind == "summary")
        self.successors = {_slot(trace.blocks[number]): number for number in reversed(entered)}
        self.successors.pop(None, None)

    def departures(self) -> Iterator[Departure]:
        step = self.step
        call = step.call
        same_window = step.parent and step.parent.call.agent == call.agent
        left = list(runs.members(step.left)) if same_window else []
        abandoned = self._abandoned()
        if abandoned and not any(cut.kind == "rewound" for cut in call.cuts):
            yield self._entry("rewound", "diff", None, abandoned)
        # Cuts that name their blocks go first, and the others take what remains.
        for cut in sorted(call.cuts, key=lambda cut: not cut.blocks):
            taken = self._taken_by(cut, left)
            if cut.kind == "rewound":
                undone = list(dict.fromkeys(abandoned + taken)) if left else abandoned
                if undone:
                    yield self._entry("rewound", "declared", cut.trigger, undone)
                abandoned = []
            else:
                yield self._entry(cut.kind, "declared", cut.trigger, taken, cut.tokens)
            left = sorted(set(left) - set(taken))
        # Where the log lacks history, a missing block says nothing about the model's window.
        if call.fidelity not in ("partial", "usage_only"):
            yield from self._undeclared(left)

    def _abandoned(self) -> list[int]:
        """The blocks of the branch that this call turned away from."""
        step = self.step
        if not step.previous or step.previous is step.parent:
            return []
        shared = step.parent.call.input if step.parent else ()
        return list(runs.members(runs.minus(runs.minus(step.previous.call.input, step.call.input), shared)))

    def _taken_by(self, cut: Cut, left: list[int]) -> list[int]:
        if named := self.trace.numbers_of(cut.blocks):
            return named
        # An output can be truncated before any call has held it, so other departures are not this cut's.
        if cut.kind == "truncated":
            return [number for number in left if _slot(self.trace.blocks[number]) in self.successors]
        return left

    def _undeclared(self, left: list[int]) -> Iterator[Departure]:
        by_kind: dict[CutKind, list[int]] = defaultdict(list)
        for number in left:
            if kind := self._infer(self.trace.blocks[number]):
                by_kind[kind].append(number)
        for kind, numbers in by_kind.items():
            only_reasoning = all(self.trace.blocks[number].kind == "reasoning" for number in numbers)
            trigger = _NEW_TURN if only_reasoning and _opens_turn(self.trace, self.step) else None
            yield self._entry(kind, "diff", trigger, numbers)

    def _infer(self, block: Block) -> CutKind | None:
        """How a block left, judged by what took its place. None if it was only rewritten."""
        successor = self.successors.get(_slot(block))
        if successor is None:
            return "compacted" if self.summaries else "dropped"
        text = self.trace.blocks[successor].text
        if block.kind in _STANDING or len(text) >= len(block.text):
            return None
        if len(text) >= 40 and text[:40] == block.text[:40]:
            return "truncated"
        return "externalised" if _POINTER.search(text) else "cleared"

    def _entry(
        self, kind: CutKind, basis: Basis, trigger: str | None, numbers: list[int], declared: int | None = None
    ) -> Departure:
        step = self.step
        tokens = self.estimator.total(numbers, (step.parent or step).profile) if numbers else declared
        if kind == "compacted":
            replaced_by = self.summaries
        else:
            slots = dict.fromkeys(_slot(self.trace.blocks[number]) for number in numbers)
            replaced_by = tuple(self.successors[slot] for slot in slots if slot in self.successors)
        return Departure(step.number, step.call.agent, kind, basis, trigger, tokens, tuple(numbers), replaced_by)


def _slot(block: Block) -> tuple[str, str | None] | None:
    """The place that a later version of this block would take."""
    if block.kind in _STANDING:
        return block.kind, block.tool
    return (block.kind, block.call_id) if block.call_id else None


def _opens_turn(trace: Trace, step: Step) -> bool:
    return any(trace.blocks[number].role == "user" for number in runs.members(step.entered))


def _last_reported(step: Step) -> Step | None:
    """The agent's latest earlier step with a reported total, unless content left in between."""
    before = step.previous
    while before and before.reported_tokens is None:
        if before.left:
            return None
        before = before.previous
    return before


def _fall_in_usage(trace: Trace, step: Step, reasoning: Callable[[Profile], Weights]) -> Departure | None:
    """A fall in the provider's total that no recorded change accounts for. `reasoning` weighs the reasoning blocks."""
    if step.reported_tokens is None:
        return None
    before = _last_reported(step)
    if before is None:
        return None
    fall = before.input_tokens - step.input_tokens
    if fall <= 0 or fall < min(_LEAST_FALL, _JITTER * before.input_tokens):
        return None
    # With server-side tools the provider adds up several passes, so the earlier total was never one window.
    if trace.of_kind(before.call.output, "tool_result"):
        return None
    # A call that writes an encrypted summary is billed by rules of its own.
    if trace.of_kind(step.call.output, "summary"):
        return None
    missing = fall
    if step.profile is before.profile:
        missing += step.estimated_tokens - before.estimated_tokens
    if missing < min(_LEAST_FALL, _LEAST_SHARE * before.input_tokens):
        return None
    if _opens_turn(trace, step) and missing <= 1.1 * reasoning(step.profile).total(step.call.input):
        return Departure(step.number, step.call.agent, "dropped", "usage", _NEW_TURN, missing)
    trigger = "a change of model" if step.call.model != before.call.model else None
    return Departure(step.number, step.call.agent, "unexplained", "usage", trigger, missing)
