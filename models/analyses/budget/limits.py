"""Holds a trace to the policy's limits."""

from collections.abc import Iterator

from inview.models.analyses.budget.window import input_size
from inview.models.analyses.cost.money import bills
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.taxonomy import Source
from inview.models.rules.findings import Finding

_MOST_EVIDENCE = 3
# A sum of floats can pass a limit that the prices only reach.
_PRICE_DIGITS = 9


def limit_findings(facts: Reconstruction) -> Iterator[Finding]:
    """Findings for the limits that were passed. Each is at the first call that is over, and names the worst."""
    limits = facts.policy.limits
    if limits.peak_tokens:
        yield from _peaks(facts, limits.peak_tokens)
    for source, limit in limits.share.items():
        yield from _share(facts, source, limit)
    if limits.price_usd:
        yield from _price(facts, limits.price_usd)
    if limits.calls:
        yield from _calls(facts, limits.calls)


def _peaks(facts: Reconstruction, limit: int) -> Iterator[Finding]:
    by_agent: dict[str, list[Step]] = {}
    for step in facts.steps:
        if step.input_tokens > limit:
            by_agent.setdefault(step.call.agent, []).append(step)
    for over in by_agent.values():
        worst = max(over, key=lambda step: step.input_tokens)
        size = input_size(worst)
        message = f"The input passed the policy's limit of {limit:,} tokens, and reached {size} at step {worst.number}."
        yield Finding.at(over[0], "limit.peak", message, evidence=_largest(facts, over[0]), measure=worst.input_tokens)


def _share(facts: Reconstruction, source: Source, limit: float) -> Iterator[Finding]:
    def share(step: Step) -> float:
        return step.by_source.get(source, 0) / max(step.input_tokens, step.estimated_tokens, 1)

    # Every conversation opens small, with one or two sources making up all of it.
    large = (step for step in facts.steps if 2 * step.input_tokens >= facts.peak.input_tokens)
    if over := [step for step in large if share(step) > limit]:
        worst = max(over, key=share)
        message = (
            f"{source} passed the policy's limit of {100 * limit:g}% of the input, and reached about "
            f"{share(worst):.1%} at step {worst.number}."
        )
        evidence = _largest(facts, over[0], source)
        yield Finding.at(over[0], "limit.share", message, evidence=evidence, source=source, measure=share(worst))


def _price(facts: Reconstruction, limit: float) -> Iterator[Finding]:
    spent = 0.0
    first_over = None
    for bill in bills(facts.steps):
        spent += bill.dollars or 0
        if first_over is None and round(spent, _PRICE_DIGITS) > limit:
            first_over = bill.step
    if first_over:
        message = f"The run passed the policy's limit of ${limit:g}, and its priced calls came to ${spent:,.4f}."
        yield Finding.at(first_over, "limit.price", message, evidence=_largest(facts, first_over), measure=spent)


def _calls(facts: Reconstruction, limit: int) -> Iterator[Finding]:
    """Every call counts: those of subagents, and those that failed."""
    calls = len(facts.steps)
    if calls > limit:
        first_over = facts.steps[limit]
        message = f"The run made {calls:,} model calls, and the policy's limit is {limit:,}."
        reply = tuple(runs.members(first_over.call.output))[-1:]
        yield Finding.at(first_over, "limit.calls", message, evidence=reply, measure=calls)


def _largest(facts: Reconstruction, step: Step, source: Source | None = None) -> tuple[int, ...]:
    held = (number for number in runs.members(step.call.input) if source in (None, facts.labels[number].source))
    return tuple(sorted(held, key=lambda number: -facts.size(number, step))[:_MOST_EVIDENCE])
