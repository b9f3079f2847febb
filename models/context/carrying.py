"""Finds what a grown trace has in common with the one that was analysed last, and gives it the same objects.

This is the only place that decides what is unchanged. Other code then goes by identity:

- A tool call is the same object only if it and its results are the same blocks, at the same numbers.
- A step is the same object only if its call, its parent and its agent's earlier steps are, and every block is
  unchanged up to the highest that it holds or writes: with its label, tool call, deliveries and writer.
- A step's entry in `Timeline.pasts` is the same object only if it and all earlier steps are, of every agent.

So a result that reads no more than that still holds. One that looks ahead does not.
"""

from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from inview.models.context.classification import Label
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.memory import hand_over
from inview.models.context.steps import Step, build_steps
from inview.models.context.tokens.estimator import Estimator
from inview.models.context.tools.calls import ToolCall
from inview.models.facts.trace import Trace
from inview.models.rules.policy import Policy

_FACTS_OF_CALL = attrgetter("block", "tool", "action", "cwd", "results", "answer")


class StepSources(NamedTuple):
    """All that steps are made from."""

    trace: Trace
    policy: Policy
    calls: dict[int, ToolCall]
    deliveries: list[Delivery]
    labels: list[Label]
    estimator: Estimator


class Timeline(NamedTuple):
    """The steps, and how much of what they stand on is as it was in the last analysis."""

    steps: list[Step]
    pasts: list[object]
    """For each step, a key that stands for the whole run up to it."""
    same_blocks: int
    """How many blocks at the start are unchanged."""


def with_earlier_calls(trace: Trace, calls: dict[int, ToolCall]) -> dict[int, ToolCall]:
    """The calls, each replaced by the last analysis's where that is the same."""
    kept = dict(calls)
    if earlier := hand_over(with_earlier_calls, (trace.blocks, kept)):
        old_blocks, old_calls = earlier
        same = {number for number, (old, new) in enumerate(zip(old_blocks, trace.blocks, strict=False)) if old is new}
        for number, call in calls.items():
            old = old_calls.get(call.block)
            if old and _FACTS_OF_CALL(old) == _FACTS_OF_CALL(call) and same.issuperset([call.block, *call.results]):
                kept[number] = old
    return kept


def timeline_from(sources: StepSources) -> Timeline:
    """The steps. Those that are unchanged are the last analysis's, and unchanged blocks keep their sizes."""
    steps: list[Step] = []
    pasts: list[object] = []
    old, old_steps, old_pasts = hand_over(timeline_from, (sources, steps, pasts)) or (None, [], [])
    same_blocks = 0
    if old:
        same_blocks = _within_whole_responses(_count_same_blocks(old, sources), sources.trace)
        sources.estimator.take_sizes(old.estimator, same_blocks)
    candidates = {step.number: step for step in old_steps if _lies_below(step, same_blocks)}
    steps += build_steps(sources.trace, sources.labels, sources.estimator, candidates)
    for old_step, step, past in zip(old_steps, steps, old_pasts, strict=False):
        if old_step is not step:
            break
        pasts.append(past)
    pasts += [object() for _ in steps[len(pasts) :]]
    return Timeline(steps, pasts, same_blocks)


def _count_same_blocks(old: StepSources, new: StepSources) -> int:
    """How many blocks at the start are unchanged, in themselves and in what is known of them."""
    if old.policy != new.policy or old.trace.project != new.trace.project:
        return 0
    had, has = _by_block(old.deliveries), _by_block(new.deliveries)
    old_writers, writers = old.estimator.writers, new.estimator.writers
    for number, (old_block, block) in enumerate(zip(old.trace.blocks, new.trace.blocks, strict=False)):
        if (
            old_block is not block
            or old_writers.get(number) is not writers.get(number)
            or old.calls.get(number) is not new.calls.get(number)
            or old.labels[number] != new.labels[number]
            or had.get(number) != has.get(number)
        ):
            return number
    return min(len(old.labels), len(new.labels))


def _within_whole_responses(count: int, trace: Trace) -> int:
    """The count, lowered until it parts no response: the size of each of its blocks depends on the others."""
    outputs = (call.output for call in trace.invocations if call.output)
    for end, start in sorted(((max(output)[1], min(output)[0]) for output in outputs), reverse=True):
        if start < count < end:
            count = start
    return count


def _lies_below(step: Step, count: int) -> bool:
    return all(stop <= count for _, stop in (*step.entered, *step.call.output))


def _by_block(deliveries: list[Delivery]) -> dict[int, list[Delivery]]:
    by_block = defaultdict(list)
    for delivery in deliveries:
        by_block[delivery.block].append(delivery)
    return by_block
