"""The preflight: what the window leaves once the fixed parts of a call are paid for."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from inview.models.context.steps import Step
from inview.models.context.tokens.estimator import Estimator
from inview.models.facts import runs
from inview.models.facts.trace import Trace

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
