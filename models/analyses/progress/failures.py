"""Calls that keep failing, and failures that end a run."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest

from inview.models.analyses.budget.window import is_refused_for_length
from inview.models.analyses.progress.moves import calls_of
from inview.models.context.conventions import CALL_AS_TEXT, FORMAT_COMPLAINT, STOPPED_BY_USER
from inview.models.context.memory import carried
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.trace import MAIN
from inview.models.rules.findings import Finding

_LEAST_IN_A_ROW = 4
# Calls that fail side by side have one cause, and the agent has not yet had a chance to mend it.
_LEAST_STEPS = 2
_LEAST_SAME_ERROR = 3
_MCP_TEXT = re.compile(r'"text": ?"([^"]+)"')
_FAILED_COMMAND = "failed command"


@dataclass(frozen=True, slots=True)
class _Try:
    """A tool call, or a model call that gave nothing to run. `fault` is None if it went well."""

    step: Step
    fault: str | None = None
    quote: str | None = None
    evidence: tuple[int, ...] = ()


def failure_findings(facts: Reconstruction, steps: list[Step]) -> Iterator[Finding]:
    """For one agent's steps: one finding for its streaks of failures, and one if failures end the run."""
    tries = [one for step, after in zip_longest(steps, steps[1:]) for one in _all_tries(facts, step, after)]
    streaks = [list(series) for failed, series in groupby(tries, lambda one: bool(one.fault)) if failed]
    if streaks and steps[0].call.agent == MAIN and streaks[-1][-1] is tries[-1] and _ends_run(streaks[-1], steps[-1]):
        last = streaks.pop()
        yield _finding(last, f"The run ends in {_counted(last)}.")
    long = [one for one in streaks if _is_long(one)]
    if long:
        message = f"From step {long[0][0].step.number} to {long[0][-1].step.number}, {_counted(long[0])} came in a row."
        if len(long) > 1:
            message += f" Later streaks start at step {', '.join(str(one[0].step.number) for one in long[1:])}."
        yield _finding([one for streak in long for one in streak], message)


def _is_long(streak: list[_Try]) -> bool:
    if len(streak) < _LEAST_IN_A_ROW or len({one.step for one in streak}) < _LEAST_STEPS:
        return False
    # Commands that each get as far as a new error are how a program is debugged.
    errors = Counter(one.quote for one in streak if one.fault == _FAILED_COMMAND)
    return errors.total() < len(streak) / 2 or max(errors.values()) >= _LEAST_SAME_ERROR


def _ends_run(streak: list[_Try], last: Step) -> bool:
    return streak[-1].step is last and (len({one.step for one in streak}) > 1 or bool(last.call.error))


@carried
def _all_tries(facts: Reconstruction, step: Step, after: Step | None) -> list[_Try]:
    return list(_tries(facts, step, after))


def _tries(facts: Reconstruction, step: Step, after: Step | None) -> Iterator[_Try]:
    blocks = facts.trace.blocks
    if error := step.call.error:
        if not (is_refused_for_length(error) or STOPPED_BY_USER.search(error)):
            yield _Try(step, "failed model call", error)
        return
    calls = calls_of(facts, step)
    replies = facts.trace.of_kind(step.call.output, "reply")
    answers = [n for n in runs.members(after.entered) if blocks[n].role != "assistant"] if after else []
    complained = any(FORMAT_COMPLAINT.search(blocks[number].text, 0, 200) for number in answers)
    wrote_call = not calls and any(CALL_AS_TEXT.search(blocks[number].text) for number in replies)
    if complained or wrote_call:
        yield _Try(step, "badly formed reply", None, (*replies[-1:], *answers[:1]))
        return
    for call in calls:
        outcome = facts.outcomes[call.block]
        if outcome == "succeeded":
            yield _Try(step)
        # A command that fails and prints nothing is an answer, as when a search finds no match.
        elif outcome == "failed" and (body := call.output.body.strip()):
            fault = _FAILED_COMMAND if call.action == "shell" else "failed tool call"
            yield _Try(step, fault, _error_line(body), (call.block, call.results[0]))


def _error_line(body: str) -> str:
    """The text of an MCP result that is given whole, else the last line."""
    if inner := _MCP_TEXT.findall(body[:2000]):
        return str(inner[-1])
    return body.splitlines()[-1]


def _counted(streak: list[_Try]) -> str:
    faults = {one.fault for one in streak}
    fault = str(faults.pop()) if len(faults) == 1 else "failed call"
    if len(streak) == 1:
        return f"a {fault}"
    return f"{len(streak)} {fault.replace('reply', 'replie')}s"


def _finding(streak: list[_Try], message: str) -> Finding:
    evidence = tuple(number for one in streak for number in one.evidence)
    return Finding.at(
        streak[0].step, "run.failing", message, quote=streak[0].quote, evidence=evidence, count=len(streak)
    )
