"""The supported way to analyse a trace from Python: plain records, each worked out when it is first asked for."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from inview.models.facts.errors import InviewError
from inview.models.facts.taxonomy import Source, Tier
from inview.models.facts.trace import Trace
from inview.models.results import records
from inview.models.results.analysis import Analysis
from inview.models.results.coverage import coverage_of
from inview.models.results.provenance import provenance_of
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
    _analysis: Analysis = field(repr=False, compare=False)
    _accept_partial: bool = field(repr=False)

    @cached_property
    def judged_calls(self) -> int:
        """How many of the steps could be audited."""
        return coverage_of(self._analysis).judged_calls

    @cached_property
    def not_judged(self) -> tuple[str, ...]:
        """Each reason why the audit could have missed a fault."""
        return coverage_of(self._analysis).gaps

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The most severe first, and then in order of step.

        Raises InviewError if the trace could be judged only in part and that was not accepted, so that no test passes
        for want of evidence.
        """
        if self.not_judged and not self._accept_partial:
            raise InviewError(
                f"judged {self.judged_calls:,} of {len(self.steps):,} calls: {'; '.join(self.not_judged)}. "
                "For the findings all the same, give analyse accept_partial=True"
            )
        return tuple(self._analysis.findings)

    @cached_property
    def blocks(self) -> tuple[records.BlockDetails, ...]:
        """Every block, sent or not, in the order of `Trace.blocks`. A finding's `evidence` holds positions in it."""
        return records.block_records(self._analysis)

    @cached_property
    def pruning(self) -> tuple[records.PruningRecord, ...]:
        """Each time that content left a window."""
        return records.pruning_records(self._analysis)

    @cached_property
    def references(self) -> tuple[records.ReferenceRecord, ...]:
        """How far each file, URL or document came towards each agent's input."""
        return records.reference_records(self._analysis)

    @cached_property
    def origins(self) -> tuple[records.OriginRecord, ...]:
        """Where each value in a reply or a tool call came from."""
        return tuple(records.origin_record(self._analysis, origin) for origin in self._analysis.origins)

    @cached_property
    def cost(self) -> records.CostRecord:
        return records.cost_record(self._analysis)

    def origin(self, text: str, step: int | None = None) -> records.OriginRecord:
        """Where any text came from, by default at the first step that wrote it."""
        if not any(character.isalnum() for character in text):
            raise InviewError("the text has no letter or digit to look for")
        return records.origin_record(self._analysis, provenance_of(self._analysis, text, step).origin)

    def __getstate__(self) -> dict[str, Any]:
        """For pickling. The analysis goes without its working state, which it can make again."""
        return vars(self) | {"_analysis": replace(self._analysis)}


def analyse(
    trace: Trace,
    *,
    policy: str | PathLike[str] | None = None,
    window: int | None = None,
    output_reserve: int | None = None,
    accept_partial: bool = False,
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
    return Result(
        steps=steps,
        peak=steps[analysis.peak.number - 1],
        _analysis=analysis,
        _accept_partial=accept_partial or analysis.policy.gate.accept_partial,
    )
