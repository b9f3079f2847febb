"""What the files for CI (JUnit, SARIF and the baseline) need to know of an audit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inview.ingest.files.log_files import log_file
from inview.ingest.loading.scan import Problem
from inview.ingest.store.notes import Note
from inview.models.facts.trace import Trace
from inview.models.results.coverage import Coverage
from inview.models.results.gate import Ruling
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.wording.masking import mask
from inview.viewer.wording.phrases import visible
from inview.viewer.wording.redaction import Redactor


@dataclass(frozen=True)
class LogLocation:
    path: Path
    line: int | None


@dataclass(frozen=True)
class AuditedFinding:
    """A finding and the gate's ruling on it, with its words masked."""

    ruling: Ruling
    subject: str | None
    message: str
    quote: str
    why_suppressed: str | None
    places: list[LogLocation]
    """Those of the evidence, and then that of the call. There is at least one."""

    @property
    def in_full(self) -> str:
        finding = self.ruling.finding
        quote = f"\n“{self.quote}”" if self.quote else ""
        worse = f" {self.ruling.worse}" if self.ruling.worse else ""
        return f"Step {finding.step}: {self.message}{worse}{quote}\n{RULES[finding.rule].advice}"


@dataclass(frozen=True)
class AuditedTrace:
    """One trace's audit. It does not hold the trace, so that a folder of thousands fits in memory."""

    trace_id: str
    title: str
    task: str | None
    findings: list[AuditedFinding]
    coverage: Coverage

    @classmethod
    def of(
        cls, origin: Path, rulings: list[Ruling], notes: dict[str, Note], redactor: Redactor, coverage: Coverage
    ) -> Self:
        findings = [_audited_finding(ruling, origin, notes, redactor) for ruling in rulings]
        task = visible(redactor.text(redactor.trace.task, 200)) or None
        return cls(visible(redactor.kept(redactor.trace.id)), visible(redactor.title()), task, findings, coverage)


def masked_errors(problems: list[Problem]) -> list[Problem]:
    """The problems that are errors. They are masked, because a reader's message can quote the log."""
    errors = []
    for problem in problems:
        text = problem.message
        if text and not problem.skipped:
            errors.append(Problem(problem.path, mask(text)))
    return errors


def _audited_finding(ruling: Ruling, origin: Path, notes: dict[str, Note], redactor: Redactor) -> AuditedFinding:
    finding = ruling.finding
    why_suppressed = None
    if ruling.dismissed:
        why_suppressed = visible(f"Dismissed in inview. {redactor.kept(notes[finding.id].text)}".strip())
    elif ruling.in_baseline:
        why_suppressed = "In the baseline."
    return AuditedFinding(
        ruling,
        subject=ruling.subject and visible(redactor.text(ruling.subject, 300)),
        message=visible(redactor.text(finding.message, 800)),
        quote=visible(redactor.quote(finding))[:600],
        why_suppressed=why_suppressed,
        places=_places(finding, redactor.trace, origin),
    )


def _places(finding: Finding, trace: Trace, origin: Path) -> list[LogLocation]:
    evidence = [trace.blocks[number] for number in finding.evidence]
    places = []
    for record in (*evidence, trace.invocations[finding.step - 1]):
        if record.file and (path := log_file(origin, record.file)):
            places.append(LogLocation(path, record.line or None))
    return list(dict.fromkeys(places)) or [LogLocation(origin, None)]
