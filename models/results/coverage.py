"""How much of a trace an audit could judge. Having no findings means little where it could not look."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.facts.trace import MAIN
from inview.models.results.analysis import Analysis
from inview.models.rules.registry import RULES

# A reader's warning is taken to mean that something was lost, unless it is one of these.
_HARMLESS_WARNING = re.compile(r"[\d,]+ [^,']*\b(?:counted once|unreadable times?),|stored by an older version")
_LACKING = {"partial": "part of the input", "usage_only": "the input"}


@dataclass(frozen=True, slots=True)
class Coverage:
    calls: int
    judged_calls: int
    """Those whose whole input is known."""
    gaps: tuple[str, ...]
    """Each reason why a fault could have been missed."""


def coverage_of(analysis: Analysis) -> Coverage:
    judged = [step for step in analysis.steps if step.call.fidelity not in _LACKING]
    gaps = [warning for warning in analysis.trace.warnings if not _HARMLESS_WARNING.match(warning)]
    gaps += _missing_inputs(analysis)
    gaps += _missing_prices(analysis)
    # A run whose only call was refused for its length has no reply, and has been judged all the same.
    found_error = any(finding.severity == "error" for finding in analysis.findings)
    if not found_error and not any(step.call.output for step in judged):
        return Coverage(len(analysis.steps), 0, tuple(gaps) or ("no call has a reply to audit",))
    return Coverage(len(analysis.steps), len(judged), tuple(gaps))


def checks_made(analysis: Analysis, agent: str | None = None) -> Iterator[str]:
    """What the audit could decide, of one agent or of all."""
    steps = [step for step in analysis.steps if agent in (None, step.call.agent)]
    if whole := sum(step.call.fidelity not in _LACKING for step in steps):
        yield f"the input of {counted(whole, 'model call')}"
    undecided = _undecided(analysis, agent)
    for noun, tried in _tried(analysis, agent).items():
        if decided := tried - undecided[noun]:
            yield counted(decided, noun)


def checks_missed(analysis: Analysis, agent: str | None = None) -> Iterator[str]:
    """What the audit could not decide in the calls that it judged. Unlike a gap, this fails no gate."""
    for noun, undecided in _undecided(analysis, agent).items():
        if undecided:
            yield f"{counted(undecided, noun)} that the log cannot decide"
    if foreign := [step for step in analysis.foreign_replies if agent in (None, step.call.agent)]:
        yield f"the sentences of {_calls(foreign)}, which are not in English"
    if turned_off := [rule for rule in RULES if analysis.policy.severity_of(rule) == "off"]:
        yield f"{', '.join(turned_off)}, which the policy turns off"


def _tried(analysis: Analysis, agent: str | None) -> dict[str, int]:
    """How many checks there are, by the name of what they are made on."""
    return {
        "value": sum(agent in (None, one.step.call.agent) for one in analysis.values),
        "claim": sum(agent in (None, one.step.call.agent) for one in analysis.judgements),
        "tool result": len(_outcomes(analysis, agent)),
    }


def _undecided(analysis: Analysis, agent: str | None) -> dict[str, int]:
    """How many of those checks have no answer."""
    origins = [one.origin for one in analysis.checked_origins if agent in (None, one.step.call.agent)]
    verdicts = [one.verdict for one in analysis.judgements if agent in (None, one.step.call.agent)]
    return {
        "value": origins.count("unknown"),
        "claim": verdicts.count("unknown"),
        "tool result": _outcomes(analysis, agent).count("unknown"),
    }


def _outcomes(analysis: Analysis, agent: str | None) -> list[str]:
    steps = [step for step in analysis.steps if agent in (None, step.call.agent)]
    calls = [number for step in steps for number in analysis.trace.of_kind(step.call.output, "tool_call")]
    return [analysis.outcomes[number] for number in calls if not analysis.tool_calls[number].answer]


def _missing_inputs(analysis: Analysis) -> Iterator[str]:
    steps = analysis.steps
    calls_by_agent = Counter(step.call.agent for step in steps)
    summarisers = {agent.id for agent in analysis.trace.agents if agent.name == "compaction"}

    def needs_judging(step: Step) -> bool:
        """False for a call that failed, and for one that the harness made on the side, as to write a summary."""
        call = step.call
        if call.agent in summarisers:
            return False
        is_aside = call.fidelity == "usage_only" and call.agent != MAIN and calls_by_agent[call.agent] == 1
        return bool(call.output) or not (call.error or is_aside)

    for fidelity, what in _LACKING.items():
        if lacking := [step for step in steps if step.call.fidelity == fidelity and needs_judging(step)]:
            yield f"the log lacks {what} of {_calls(lacking)}"


def _missing_prices(analysis: Analysis) -> Iterator[str]:
    if analysis.policy.limits.price_usd is None or analysis.policy.severity_of("limit.price") == "off":
        return
    billed = [bill for bill in analysis.bills if not bill.step.call.error]
    if unpriced := [bill.step for bill in billed if bill.dollars is None or bill.unpriced]:
        yield f"the policy limits the price, of which some or all is unknown for {_calls(unpriced)}"


def _calls(steps: list[Step]) -> str:
    if len(steps) == 1:
        return f"the call at step {steps[0].number}"
    return f"{len(steps):,} calls, the first at step {steps[0].number}"
