"""The budget's preflight and the what-if, for a request that has not been sent yet."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.messages import message_parts, system_parts
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.files.anomalies import MALFORMED, Anomalies, Place
from inview.models.facts import runs
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import MAIN, Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy, load_policy


@dataclass(frozen=True)
class PlannedCut:
    message: int
    """Its index in the request's `messages` or `input`."""
    call_id: str | None
    """The tool call or result within that message, if it is one."""
    source: str
    shrink_class: str
    rule: str
    tokens: int
    kept_tokens: int


@dataclass(frozen=True)
class Preflight:
    tokens: int
    """The request's estimated input."""
    allocatable: int
    fits: bool
    """Whether it fits as it stands."""
    cuts: tuple[PlannedCut, ...]
    """What would have to go for it to fit, in the shrink order."""
    error: str | None
    """CONTEXT_BUDGET_EXCEEDED when the protected content alone does not fit."""


def preflight(
    request: dict[str, Any],
    *,
    window: int | None = None,
    output_reserve: int | None = None,
    policy: str | PathLike[str] | None = None,
) -> Preflight:
    """Checks the body of an Anthropic Messages, OpenAI Chat or OpenAI Responses request, and changes nothing in it.

    The window defaults to the model's listed one, and the reserve to the request's own limit on output.
    """
    trace = _as_trace(request)
    rules = load_policy(Path(policy)) if policy else Policy()
    analysis = Analysis(trace, rules, window, output_reserve)
    budget = analysis.budgets[0]
    if budget.window is None or budget.allocatable is None:
        raise InviewError(f"the window of {request.get('model')!r} is not known; pass window=")
    plan = analysis.shrinker.what_if(analysis.steps[0], budget.window, budget.output_reserve or 0)
    cuts = tuple(
        PlannedCut(
            message=trace.blocks[removal.block].line or 0,
            call_id=trace.blocks[removal.block].call_id,
            source=analysis.labels[removal.block].source,
            shrink_class=removal.shrink,
            rule=removal.rule,
            tokens=removal.tokens,
            kept_tokens=removal.kept,
        )
        for removal in plan.removals
    )
    return Preflight(plan.before, budget.allocatable, plan.before <= plan.room, cuts, plan.error)


def _as_trace(request: dict[str, Any]) -> Trace:
    """The request as a trace of one call. A block's line is the index of its message."""
    builder = TraceBuilder(Anomalies())
    head = Place("request", 0)
    try:
        messages = request.get("messages") or request.get("input") or []
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        system = request.get("system") or request.get("instructions")
        numbers = builder.add(MAIN, definition_parts(request.get("tools")) + system_parts(system), head)
        for index, message in enumerate(messages):
            fields = message.model_dump(exclude_none=True) if hasattr(message, "model_dump") else message
            numbers += builder.add(MAIN, message_parts(fields), Place("messages", index))
        limit = request.get("max_tokens") or request.get("max_completion_tokens") or request.get("max_output_tokens")
        builder.call("request", head, input=runs.of(numbers), model=request.get("model"), output_reserve=limit)
    except MALFORMED as error:
        raise InviewError(f"not a request that inview can read: {type(error).__name__}: {error}") from error
    if request.get("previous_response_id") or request.get("conversation"):
        raise InviewError("the server holds this request's history, so its size cannot be known from the request")
    return builder.build("request", "request")
