"""The pruning log: what left each agent's window, at which step, and how we know."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from inview.models.context.steps import Step
from inview.models.context.tokens.estimator import Estimator
from inview.models.facts import runs
from inview.models.facts.taxonomy import CutKind
from inview.models.facts.trace import Block, Trace

Basis = Literal["declared", "diff", "usage"]

# A fall in the provider's total below both of these is the harness rewording its own unlogged text.
_LEAST_FALL, _LEAST_SHARE = 500, 0.1
# Some providers' totals wander by this much over a history that only grows.
_JITTER = 0.01
_NEW_TURN = "a new user turn, which sheds earlier reasoning"
_STANDING = {"system_prompt", "managed_policy", "tool_definition", "tool_preamble", "budget_notice"}
_POINTER = re.compile(r"artifact://|\b(?:saved|stored|written|moved) (?:to|in|at)\b")


@dataclass(frozen=True, slots=True)
class Departure:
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
    log: list[Departure] = []
    for step in steps:
        entries = list(_StepCuts(trace, step, estimator).departures())
        if all(entry.kind == "truncated" or entry.routine for entry in entries):
            entries += _fall(trace, step, estimator)
        log += entries
    return log


class _StepCuts:
    def __init__(self, trace: Trace, step: Step, estimator: Estimator) -> None:
        self.trace, self.step, self.estimator = trace, step, estimator
        self.entered = list(runs.members(step.entered))
        self.summaries = tuple(n for n in self.entered if trace.blocks[n].kind == "summary")
        self.successors = {_slot(trace.blocks[n]): n for n in reversed(self.entered)}
        self.successors.pop(None, None)

    def departures(self) -> Iterator[Departure]:
        step, call = self.step, self.step.call
        same_window = step.parent and step.parent.call.agent == call.agent
        left = list(runs.members(step.left)) if same_window else []
        abandoned: list[int] = []
        if step.previous and step.previous is not step.parent:
            shared = step.parent.call.input if step.parent else ()
            abandoned = list(runs.members(runs.minus(step.previous.call.input, shared + call.input)))
        if abandoned and not any(cut.kind == "rewound" for cut in call.cuts):
            yield self._entry("rewound", "diff", None, abandoned)
        for cut in sorted(call.cuts, key=lambda cut: not cut.blocks):
            named = [self.trace.block_numbers[name] for name in cut.blocks if name in self.trace.block_numbers]
            # An output can be truncated before any call has held it, so other departures are not this cut's.
            taken = named or [
                n for n in left if cut.kind != "truncated" or _slot(self.trace.blocks[n]) in self.successors
            ]
            if cut.kind != "rewound":
                yield self._entry(cut.kind, "declared", cut.trigger, taken, cut.tokens)
            elif undone := list(dict.fromkeys(abandoned + (taken if left else []))):
                yield self._entry("rewound", "declared", cut.trigger, undone)
                abandoned = []
            left = sorted(set(left) - set(taken))
        # Where the log lacks history, a missing block says nothing about the model's window.
        if call.fidelity in ("partial", "usage_only"):
            return
        by_kind: dict[CutKind, list[int]] = defaultdict(list)
        for number in left:
            if kind := self._infer(self.trace.blocks[number]):
                by_kind[kind].append(number)
        for kind, numbers in by_kind.items():
            routine = all(self.trace.blocks[number].kind == "reasoning" for number in numbers)
            yield self._entry(kind, "diff", _NEW_TURN if routine and _opens_turn(self.trace, step) else None, numbers)

    def _infer(self, block: Block) -> CutKind | None:
        """None for a prompt, schema or result that was only rewritten."""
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
        self, kind: CutKind, basis: Basis, trigger: str | None, numbers: Iterable[int], declared: int | None = None
    ) -> Departure:
        blocks, step = tuple(numbers), self.step
        profile = (step.parent or step).profile
        tokens = sum(self.estimator.size(number, profile) or 0 for number in blocks) if blocks else declared
        slots = dict.fromkeys(_slot(self.trace.blocks[number]) for number in blocks)
        replacements = (
            self.summaries if kind == "compacted" else [self.successors[s] for s in slots if s in self.successors]
        )
        return Departure(step.number, step.call.agent, kind, basis, trigger, tokens, blocks, tuple(replacements))


def _slot(block: Block) -> tuple[str, str | None] | None:
    """The place that a later version of this block would take."""
    if block.kind in _STANDING:
        return block.kind, block.tool
    return (block.kind, block.call_id) if block.call_id else None


def _opens_turn(trace: Trace, step: Step) -> bool:
    return any(trace.blocks[number].role == "user" for number in runs.members(step.entered))


def _fall(trace: Trace, step: Step, estimator: Estimator) -> list[Departure]:
    """A fall in the provider's total that no recorded change accounts for."""
    now, before = step.reported_tokens, step.previous
    while now is not None and before and before.reported_tokens is None:
        if before.left:
            return []
        before = before.previous
    if now is None or before is None or (was := before.reported_tokens) is None or now >= was:
        return []
    if was - now < min(_LEAST_FALL, _JITTER * was):
        return []
    # With server-side tools the provider adds up several passes, so the earlier total was never one window.
    if any(trace.blocks[number].kind == "tool_result" for number in runs.members(before.call.output)):
        return []
    # A call that writes an encrypted summary is billed by rules of its own.
    if any(trace.blocks[number].kind == "summary" for number in runs.members(step.call.output)):
        return []
    missing = was - now + step.estimated_tokens - before.estimated_tokens
    if step.profile is not before.profile:
        missing = was - now
    if missing < min(_LEAST_FALL, _LEAST_SHARE * was):
        return []
    if _opens_turn(trace, step):
        thoughts = tuple(n for n in runs.members(step.call.input) if trace.blocks[n].kind == "reasoning")
        if missing <= 1.1 * sum(estimator.size(number, step.profile) or 0 for number in thoughts):
            return [Departure(step.number, step.call.agent, "dropped", "usage", _NEW_TURN, missing)]
    changed = "a change of model" if step.call.model != before.call.model else None
    return [Departure(step.number, step.call.agent, "unexplained", "usage", changed, missing)]
