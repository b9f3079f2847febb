"""The preflight: what the window leaves once the fixed parts of a call are paid for."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from inview.models.context.memory import carried, remembered
from inview.models.context.steps import Step
from inview.models.context.tokens.estimator import Estimator
from inview.models.facts.run_weights import Weights
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import Invocation, Trace

Origin = Literal["you", "the trace", "the model's listing"]
_Limit = tuple[int | None, Origin | None]

_REQUESTS: tuple[Kind, ...] = ("user_message", "task")


@dataclass(frozen=True, slots=True)
class Budget:
    """One call's window and its fixed parts, in tokens. None means that the log does not show a part."""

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
    input_tokens: int
    """The provider's total. Where it gave none, as for a refused call, the estimate and the overhead."""

    @property
    def fixed(self) -> int:
        return sum(part or 0 for part in (self.tool_definitions, self.rules, self.objective, self.unrecorded_overhead))

    @property
    def used(self) -> int:
        """The input beside the fixed parts. Their sizes are estimates, and can add up to more than the input."""
        return max(0, self.input_tokens - self.fixed)

    @property
    def allocatable(self) -> int | None:
        """An upper bound when the reserve is not known."""
        return None if self.window is None else self.window - (self.output_reserve or 0) - self.fixed


class _Objective(NamedTuple):
    blocks: tuple[int, ...]
    tokens: int
    is_guessed: bool


def build_budgets(
    trace: Trace, steps: list[Step], estimator: Estimator, window: int | None, output_reserve: int | None
) -> list[Budget]:
    overheads = _first_unrecorded_tokens(steps)
    peaks: dict[str | None, int] = {}
    for step in steps:
        peaks[step.call.model] = max(peaks.get(step.call.model, 0), step.reported_tokens or 0)

    budgets: list[Budget] = []
    guesses: dict[int, tuple[int, ...]] = {}
    requests = Weights(int(block.kind in _REQUESTS) for block in trace.blocks)
    for step in steps:
        call = step.call
        inherited = guesses[step.parent.number] if step.parent else ()
        guesses[step.number] = _guess_objective(requests, step, inherited)
        declared = tuple(trace.numbers_of(call.objective))
        blocks = declared or guesses[step.number]
        objective = _Objective(blocks, estimator.total(blocks, step.profile), not declared)
        overhead = overheads.get(call.agent) if call.unrecorded else 0
        budgets.append(_budget(step, objective, overhead, _window(window, call, peaks[call.model]), output_reserve))
    return budgets


@remembered
def _budget(
    step: Step, objective: _Objective, overhead: int | None, window: _Limit, output_reserve: int | None
) -> Budget:
    call = step.call
    tools = step.by_source.get("tool_definitions", 0)
    rules = sum(step.tokens["system_instructions", tier] for tier in ("SYSTEM", "ORGANIZATION"))
    if overhead and step.reported_tokens is not None:
        # A later call can be smaller than the first one's overhead, as when the harness sends it no tools.
        overhead = max(0, min(overhead, step.input_tokens - tools - rules - objective.tokens))
    return Budget(
        *window,
        *_given_or_declared(output_reserve, call.output_reserve),
        tool_definitions=None if not tools and "tools" in call.unrecorded else tools,
        rules=None if not rules and "system" in call.unrecorded else rules,
        objective=objective.tokens,
        objective_blocks=objective.blocks,
        objective_guessed=objective.is_guessed,
        unrecorded_overhead=overhead,
        input_tokens=step.reported_tokens or step.estimated_tokens + (overhead or 0),
    )


def _first_unrecorded_tokens(steps: list[Step]) -> dict[str, int]:
    """Each agent's unrecorded input, at its first call with a reported total."""
    overheads: dict[str, int] = {}
    for step in steps:
        if step.call.agent not in overheads and step.unrecorded_tokens is not None:
            overheads[step.call.agent] = max(0, step.unrecorded_tokens)
    return overheads


def _given_or_declared(given: int | None, declared: int | None) -> _Limit:
    if given is not None:
        return given, "you"
    if declared is not None:
        return declared, "the trace"
    return None, None


def _window(given: int | None, call: Invocation, peak: int) -> _Limit:
    if given is None and call.window is None and call.model:
        listed = _listed_window(call.model)
        # A call that got through with more than the listed window proves the listing wrong for this deployment.
        if listed and peak <= listed:
            return listed, "the model's listing"
    return _given_or_declared(given, call.window)


@carried
def _guess_objective(requests: Weights, step: Step, inherited: tuple[int, ...]) -> tuple[int, ...]:
    """The first and the latest request in the input: the latest alone is often "ok, do it"."""
    if step.left:
        return tuple(dict.fromkeys(requests.outermost(step.call.input)))
    held = [*inherited, *requests.outermost(step.entered)]
    return tuple(dict.fromkeys(held[:1] + held[-1:]))


@cache
def _listed_window(model: str) -> int | None:
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(), model.rpartition("/")[2]).model.context_window
    except LookupError:
        return None
