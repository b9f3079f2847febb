"""Which findings count against a build: those that nobody has dismissed and no baseline accepts.

A finding's id names its invocation, and so is new whenever the agent is run again. A baseline goes by a fingerprint
that leaves the invocation out, by how many findings of one trace had it, and by how bad they were.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from inview.models.context.text.names import short
from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import Severity
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding


@dataclass(frozen=True, slots=True)
class Allowance:
    """What a baseline accepts of one fingerprint. A bound that is None is not compared."""

    count: int
    """How many such findings one trace may have."""
    measure: float | None = None
    """The most that each one's `measure` may be."""
    repeats: int | None = None
    """The most that each one's `count` may be."""

    def exceeded_by(self, finding: Finding) -> str | None:
        """How the finding is worse than what was accepted, if it is."""
        if self.measure is not None and finding.measure is not None and finding.measure > self.measure:
            return f"It measures {finding.measure:,.10g}, and the baseline accepts {self.measure:,.10g}."
        repeats = self.repeats
        # A baseline without `repeats` counted each repeat of a claim as a finding of its own.
        if repeats is None and self.count and finding.rule.startswith("claim."):
            repeats = self.count
        if repeats is not None and finding.count > repeats:
            return f"It occurs {finding.count:,} times, and the baseline accepts {repeats:,}."
        return None


@dataclass(frozen=True, slots=True)
class Ruling:
    """A finding, with what decides whether it counts against a build."""

    finding: Finding
    subject: str | None
    """Its artifact, relative to the folder that the agent worked in, or its source."""
    fingerprint: str
    occurrence: int
    """Its place, from 1, among the trace's findings with this fingerprint."""
    in_baseline: bool
    dismissed: bool
    worse: str | None
    """How it is worse than the baseline's entry for it."""

    @property
    def suppressed(self) -> Literal["dismissed", "baseline"] | None:
        if self.dismissed:
            return "dismissed"
        return "baseline" if self.in_baseline else None

    def fails(self, severity: Severity) -> bool:
        return not self.suppressed and self.finding.reaches(severity)


def rule_on(analysis: Analysis, baseline: Mapping[str, Allowance], dismissed: Container[str]) -> list[Ruling]:
    """A ruling for each finding. Where a trace has more of one than the baseline does, the later ones are new."""
    trace = analysis.trace
    seen = Counter[str]()
    rulings = []
    for finding in analysis.findings:
        cwd = trace.invocations[finding.step - 1].cwd
        subject = short(finding.artifact, cwd) if finding.artifact else finding.source
        fingerprint = stable_id(finding.rule, subject, trace.task)
        seen[fingerprint] += 1
        allowance = baseline.get(fingerprint, Allowance(0))
        worse = allowance.exceeded_by(finding)
        known = seen[fingerprint] <= allowance.count and not worse
        rulings.append(Ruling(finding, subject, fingerprint, seen[fingerprint], known, finding.id in dismissed, worse))
    return rulings


def baseline_for(rulings: Iterable[Ruling]) -> dict[str, Allowance]:
    """The strictest baseline that would pass these."""
    by_fingerprint = defaultdict(list)
    for ruling in rulings:
        by_fingerprint[ruling.fingerprint].append(ruling)
    return {
        fingerprint: Allowance(
            count=max(ruling.occurrence for ruling in alike),
            measure=max((one.finding.measure for one in alike if one.finding.measure is not None), default=None),
            repeats=max(ruling.finding.count for ruling in alike),
        )
        for fingerprint, alike in by_fingerprint.items()
    }
