"""The one type that every analysis reports through."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import SEVERITIES, Severity, Source
from inview.models.facts.trace import Invocation
from inview.models.rules.registry import RULES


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

    def once_of(self, times: int, noun: str) -> Self:
        """The first of several findings of one pattern, standing for them all."""
        later = times - 1
        if later < 1:
            return self
        nouns = noun if later == 1 else f"{noun}s"
        return replace(self, message=f"{self.message} The same holds for {later:,} later {nouns}.", count=times)

    def reaches(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)
