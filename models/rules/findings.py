"""The one type that every analysis reports through."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import SEVERITIES, Severity, Source
from inview.models.facts.trace import Invocation
from inview.models.rules.registry import RULES

_MOST_LISTED = 5


class NumberedCall(Protocol):
    """A call with its step number, as `context.steps.Step` is."""

    @property
    def number(self) -> int: ...

    @property
    def call(self) -> Invocation: ...


@dataclass(frozen=True, slots=True)
class Finding:
    id: str
    rule: str
    severity: Severity
    step: int
    invocation: str
    agent: str
    message: str
    artifact: str | None
    quote: str | None
    evidence: tuple[int, ...]
    """Positions in `Trace.blocks`, the most important first."""
    source: Source | None = None
    """The source that is over its limit."""
    measure: float | None = None
    """How bad it is, in its rule's own unit, such as tokens or dollars. More is worse. None if it has no size."""
    count: int = 1
    """How many occurrences of the fault it stands for."""

    @classmethod
    def at(
        cls,
        step: NumberedCall,
        rule: str,
        message: str,
        *,
        artifact: str | None = None,
        quote: str | None = None,
        evidence: tuple[int, ...] = (),
        source: Source | None = None,
        measure: float | None = None,
        count: int = 1,
        subject: str | None = None,
    ) -> Self:
        """`subject` tells apart two findings of one rule at one call that name no artifact, such as two values."""
        return cls(
            id=stable_id(rule, step.call.id, artifact or source or subject),
            rule=rule,
            severity=RULES[rule].severity,
            step=step.number,
            invocation=step.call.id,
            agent=step.call.agent,
            message=message,
            artifact=artifact,
            quote=quote,
            evidence=evidence,
            source=source,
            measure=measure,
            count=count,
        )

    def with_repeats(self, later: Sequence["Finding"]) -> Self:
        """This finding, standing also for later ones of the same fault. It takes in all their evidence."""
        if not later:
            return self
        alike: list[Finding] = [self, *later]
        steps = listed_steps(finding.step for finding in alike)
        count = sum(finding.count for finding in alike)
        return replace(
            self,
            message=f"{self.message} This happens {count:,} times, at {steps}.",
            evidence=tuple(dict.fromkeys(number for finding in alike for number in finding.evidence)),
            measure=max((finding.measure for finding in alike if finding.measure is not None), default=None),
            count=count,
        )

    def once_of(self, times: int, noun: str) -> Self:
        """This finding, standing for an unbroken series that it begins, as of calls that all overflow."""
        if times < 2:
            return self
        return replace(self, message=f"{self.message} This holds for {times:,} {noun}s in a row.", count=times)

    def reaches(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)


def listed_steps(numbers: Iterable[int]) -> str:
    """Steps in words and in order: "step 3", "steps 3 and 5", "steps 3, 5, 6, 8, 9 and 12 more"."""
    names = [str(number) for number in sorted(set(numbers))]
    if len(names) == 1:
        return f"step {names[0]}"
    if len(names) > _MOST_LISTED + 1:
        names[_MOST_LISTED:] = [f"{len(names) - _MOST_LISTED:,} more"]
    return f"steps {', '.join(names[:-1])} and {names[-1]}"
