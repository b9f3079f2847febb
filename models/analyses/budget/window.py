"""Calls that did not fit their window, were refused for their length, or were cut off."""

import re
from collections.abc import Iterator
from dataclasses import replace

from inview.models.context.budget import Budget
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.rules.findings import Finding

EXCEEDED = "CONTEXT_BUDGET_EXCEEDED"
_CUT_OFF = {"max_tokens", "length", "max_output_tokens", "model_context_window_exceeded"}
_TOO_LONG = re.compile(
    r"context[ _](?:length|window|limit)|(?:prompt|input|request)[ _](?:is )?too[ _](?:long|large)"
    r"|too many (?:input )?tokens"
    r"|maximum (?:context|number of tokens)",
    re.IGNORECASE,
)


def budget_findings(steps: list[Step], budgets: list[Budget]) -> list[Finding]:
    """One finding for each unbroken series of an agent's calls with the same fault, at its first call."""
    findings: list[Finding] = []
    # For each rule and step that has the fault, the place in `findings` of its series.
    places: dict[tuple[str, int], int] = {}
    for step, budget in zip(steps, budgets, strict=True):
        for rule, message, measure in _faults(step, budget):
            place = places.get((rule, step.previous.number)) if step.previous else None
            if place is None:
                place = len(findings)
                evidence = tuple(runs.members(step.call.output))[-1:]
                findings.append(Finding.at(step, rule, message, evidence=evidence, measure=measure))
            else:
                first = findings[place]
                worst = max(first.measure or 0, measure) if measure else None
                findings[place] = replace(first, count=first.count + 1, measure=worst)
            places[rule, step.number] = place
    return [finding.once_of(finding.count, "call") for finding in findings]


def is_refused_for_length(error: str) -> bool:
    return bool(_TOO_LONG.search(error))


def input_size(step: Step) -> str:
    """A call's input tokens for a message, with "about" if they are estimated."""
    return f"about {step.input_tokens:,}" if step.reported_tokens is None else f"{step.input_tokens:,}"


def _faults(step: Step, budget: Budget) -> Iterator[tuple[str, str, int | None]]:
    """The rule, the message and the size of each fault."""
    call = step.call
    reserve = budget.output_reserve
    size = f"{input_size(step)} tokens of input"
    if budget.window is not None and step.input_tokens + (reserve or 0) > budget.window:
        reserved = f" and {reserve:,} reserved for output" if reserve else ""
        excess = step.input_tokens + (reserve or 0) - budget.window
        yield "budget.exceeded", f"{EXCEEDED}: {size}{reserved} do not fit a window of {budget.window:,}.", excess
    if call.error and is_refused_for_length(call.error):
        yield "budget.refused", f"The provider refused {size} for its length: {call.error[:300]}", step.input_tokens
    # A limit of a token or so is a probe or a classifier, and is meant to stop there.
    if call.stop_reason in _CUT_OFF and (call.output_reserve is None or call.output_reserve > 5):
        limit = f" of {call.output_reserve:,} tokens" if call.output_reserve else ""
        yield "budget.starved", f"The reply was cut off by its output reserve{limit} ({call.stop_reason}).", None
