"""Which findings count against a build: those that nobody has dismissed and no baseline knows.

A finding's id names its invocation, and so is new whenever the agent is run again. A baseline goes by a fingerprint
that leaves the invocation out, and by how many findings of one trace had it.
"""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from inview.models.context.text.names import short
from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import Severity
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding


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

    @property
    def suppressed(self) -> Literal["dismissed", "baseline"] | None:
        if self.dismissed:
            return "dismissed"
        return "baseline" if self.in_baseline else None

    def fails(self, severity: Severity) -> bool:
        return not self.suppressed and self.finding.reaches(severity)


def rule_on(analysis: Analysis, baseline: Mapping[str, int], dismissed: Container[str]) -> list[Ruling]:
    """A ruling for each finding. Where a trace has more of one than the baseline does, the later ones are new."""
    trace = analysis.trace
    seen = Counter[str]()
    rulings = []
    for finding in analysis.findings:
        cwd = trace.invocations[finding.step - 1].cwd
        subject = short(finding.artifact, cwd) if finding.artifact else finding.source
        fingerprint = stable_id(finding.rule, subject, trace.task)
        seen[fingerprint] += 1
        known = seen[fingerprint] <= baseline.get(fingerprint, 0)
        rulings.append(Ruling(finding, subject, fingerprint, seen[fingerprint], known, finding.id in dismissed))
    return rulings


def most_in_one_trace(rulings: Iterable[Ruling]) -> dict[str, int]:
    """The baseline that would pass these."""
    counts: dict[str, int] = {}
    for ruling in rulings:
        counts[ruling.fingerprint] = max(counts.get(ruling.fingerprint, 0), ruling.occurrence)
    return counts
