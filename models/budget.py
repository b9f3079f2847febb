"""The preflight: what the window leaves once the fixed parts of a call are paid for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from inview.models import runs
from inview.models.findings import Finding
from inview.models.steps import Step
from inview.models.tokens.estimator import Estimator
from inview.models.trace import Trace

EXCEEDED = "CONTEXT_BUDGET_EXCEEDED"
_CUT_OFF = {"max_tokens", "length", "max_output_tokens", "model_context_window_exceeded"}
_TOO_LONG = re.compile(
    r"context[ _](?:length|window|limit)|(?:prompt|input|request)[ _](?:is )?too[ _](?:long|large)"
    r"|too many (?:input )?tokens"
    r"|maximum (?:context|number of tokens)",
    re.IGNORECASE,
)

Origin = Literal["you", "the trace", "the model's listing"]


@dataclass(frozen=True, slots=True)
class Budget:
    window: int | None
    window_from: Origin | None
    output_reserve: int | None
    output_reserve_from: Origin | None
    tool_definitions: int | None
    rules: int | None
    objective: int
    objective_blocks: tuple[int, ...]
    objective_guessed: bool
    unrecorded_overhead: int | None

    @property
    def fixed(self) -> int:
        return sum(part or 0 for part in (self.tool_definitions, self.rules, self.objective, self.unrecorded_overhead))

    @property
    def allocatable(self) -> int | None:
        """An upper bound when the reserve is not known."""
        return None if self.window is None else self.window - (self.output_reserve or 0) - self.fixed


def build_budgets(
    trace: Trace, steps: list[Step], estimator: Estimator, window: int | None, output_reserve: int | None
) -> list[Budget]:
    overheads: dict[str, int | None] = {}
    peaks: dict[str | None, int] = {}
    for step in steps:
        if overheads.get(step.call.agent) is None:
            overheads[step.call.agent] = step.unrecorded_tokens
        peaks[step.call.model] = max(peaks.get(step.call.model, 0), step.reported_tokens or 0)

    budgets: list[Budget] = []
    guesses: dict[int, tuple[int, ...]] = {}
    for step in steps:
        call = step.call
        listed = listed_window(call.model) if call.model and window is None and call.window is None else None
        # A call that got through with more than the listed window proves the listing wrong for this deployment.
        listed = listed if listed and peaks[call.model] <= listed else None
        guesses[step.number] = _guess_objective(trace, step, guesses[step.parent.number] if step.parent else ())
        declared = tuple(trace.block_numbers[name] for name in call.objective if name in trace.block_numbers)
        objective = declared or guesses[step.number]
        tools = step.by_source.get("tool_definitions", 0)
        rules = sum(step.tokens["system_instructions", tier] for tier in ("SYSTEM", "ORGANIZATION"))
        budgets.append(
            Budget(
                *_first_known(window, call.window, listed),
                *_first_known(output_reserve, call.output_reserve, None),
                tool_definitions=tools or (None if "tools" in call.unrecorded else 0),
                rules=rules or (None if "system" in call.unrecorded else 0),
                objective=sum(estimator.size(number, step.profile) or 0 for number in objective),
                objective_blocks=objective,
                objective_guessed=not declared,
                unrecorded_overhead=overheads[call.agent] if call.unrecorded else 0,
            )
        )
    return budgets


def _first_known(given: int | None, declared: int | None, listed: int | None) -> tuple[int | None, Origin | None]:
    options: list[tuple[int | None, Origin]] = [
        (given, "you"),
        (declared, "the trace"),
        (listed, "the model's listing"),
    ]
    return next((option for option in options if option[0] is not None), (None, None))


def _guess_objective(trace: Trace, step: Step, inherited: tuple[int, ...]) -> tuple[int, ...]:
    """The first and the latest request in the input: the latest alone is often "ok, do it"."""
    known, fresh = ((), step.call.input) if step.left else (inherited, step.entered)
    requests = [*known, *(n for n in runs.members(fresh) if trace.blocks[n].kind in ("user_message", "task"))]
    return tuple(dict.fromkeys(requests[:1] + requests[-1:]))


@cache
def listed_window(model: str) -> int | None:
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(), model.rpartition("/")[2]).model.context_window
    except LookupError:
        return None


def budget_findings(steps: list[Step], budgets: list[Budget]) -> Iterator[Finding]:
    """Each is reported at the first call of an agent's unbroken series."""
    raised: set[tuple[str, int]] = set()
    for step, budget in zip(steps, budgets, strict=True):
        for rule, message in _faults(step, budget):
            raised.add((rule, step.number))
            if not (step.previous and (rule, step.previous.number) in raised):
                yield Finding.at(step, rule, message, evidence=tuple(runs.members(step.call.output))[-1:])


def _faults(step: Step, budget: Budget) -> Iterator[tuple[str, str]]:
    call, reserve = step.call, budget.output_reserve
    size = f"{'about ' * (step.reported_tokens is None)}{step.input_tokens:,} tokens of input"
    if budget.window is not None and step.input_tokens + (reserve or 0) > budget.window:
        reserved = f" and {reserve:,} reserved for output" if reserve else ""
        yield "budget.exceeded", f"{EXCEEDED}: {size}{reserved} do not fit a window of {budget.window:,}."
    if call.error and _TOO_LONG.search(call.error):
        yield "budget.refused", f"The provider refused {size} for its length: {call.error[:300]}"
    # A limit of a token or so is a probe or a classifier, and is meant to stop there.
    if call.stop_reason in _CUT_OFF and (call.output_reserve is None or call.output_reserve > 5):
        limit = f" of {call.output_reserve:,} tokens" if call.output_reserve else ""
        yield "budget.starved", f"The reply was cut off by its output reserve{limit} ({call.stop_reason})."
