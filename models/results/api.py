"""The supported way to analyse a trace from Python: plain records, with nothing of `Analysis` in them."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from inview.models.facts.errors import InviewError
from inview.models.facts.taxonomy import Source, Tier
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding
from inview.models.rules.policy import Policy, load_policy


@dataclass(frozen=True)
class StepTokens:
    """What one call's input was made of."""

    step: int
    invocation: str
    agent: str
    input_tokens: int
    """The provider's total where there is one, else the estimate."""
    reported_tokens: int | None
    estimated_tokens: int
    by_source: dict[Source, int]
    by_tier: dict[Tier, int]


@dataclass(frozen=True)
class Result:
    steps: tuple[StepTokens, ...] = field(repr=False)
    peak: StepTokens
    findings: tuple[Finding, ...]
    """The most severe first, and then in order of step."""


def analyse(
    trace: Trace,
    *,
    policy: str | PathLike[str] | None = None,
    window: int | None = None,
    output_reserve: int | None = None,
) -> Result:
    """Reads no store, and no policy but the file that is named. Raises InviewError for a mistake in an argument."""
    if not isinstance(trace, Trace):
        raise TypeError(f"analyse takes one Trace from the list that load returns, not a {type(trace).__name__}")
    if not trace.invocations:
        raise InviewError("the trace holds no model call")
    if (window is not None and window < 1) or (output_reserve or 0) < 0:
        raise InviewError("the window must be at least 1, and the output reserve at least 0")
    analysis = Analysis(trace, load_policy(Path(policy)) if policy else Policy(), window, output_reserve)
    steps = tuple(
        StepTokens(
            step.number,
            step.call.id,
            step.call.agent,
            step.input_tokens,
            step.reported_tokens,
            step.estimated_tokens,
            step.by_source,
            step.by_tier,
        )
        for step in analysis.steps
    )
    return Result(steps, steps[analysis.peak.number - 1], tuple(analysis.findings))
