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
    ) -> Self:
        call = step.call
        severity = RULES[rule].severity
        identity = stable_id(rule, call.id, artifact or source)
        return cls(
            identity, rule, severity, step.number, call.id, call.agent, message, artifact, quote, evidence, source
        )

    def once_of(self, times: int, noun: str) -> Self:
        """The first of several findings of one pattern, standing for them all."""
        later = times - 1
        if later < 1:
            return self
        nouns = noun if later == 1 else f"{noun}s"
        return replace(self, message=f"{self.message} The same holds for {later:,} later {nouns}.")

    def reaches(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)
