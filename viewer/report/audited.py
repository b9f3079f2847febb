"""One trace's audit, as the files for CI tell it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inview.ingest.files.log_files import log_file
from inview.ingest.loading.scan import Problem
from inview.ingest.store.notes import Note
from inview.models.results.gate import Ruling
from inview.models.rules.registry import RULES
from inview.viewer.wording.phrases import visible
from inview.viewer.wording.redaction import Redactor, masked
from inview.viewer.wording.secrets import find_secrets


@dataclass(frozen=True)
class Place:
    path: Path
    line: int | None


@dataclass(frozen=True)
class Told:
    """A ruling, with its words masked."""

    ruling: Ruling
    subject: str | None
    message: str
    quote: str
    why_suppressed: str | None
    places: list[Place]
    """The most telling first. There is always one."""

    @property
    def in_full(self) -> str:
        finding = self.ruling.finding
        quote = f"\n“{self.quote}”" if self.quote else ""
        return f"Step {finding.step}: {self.message}{quote}\n{RULES[finding.rule].advice}"


@dataclass(frozen=True)
class Audited:
    """Holds no trace, so that a folder of thousands fits in memory."""

    trace_id: str
    title: str
    task: str | None
    origin: Path
    findings: list[Told]

    @classmethod
    def of(cls, origin: Path, rulings: list[Ruling], notes: dict[str, Note], redactor: Redactor) -> Self:
        told = [_told(ruling, origin, notes, redactor) for ruling in rulings]
        task = visible(redactor.text(redactor.trace.task, 200)) or None
        return cls(visible(redactor.kept(redactor.trace.id)), visible(redactor.title()), task, origin, told)


def masked_errors(problems: list[Problem]) -> list[Problem]:
    """A reader's complaint can quote the log."""
    return [
        Problem(problem.path, masked(text, find_secrets(text), 0, len(text)))
        for problem in problems
        if not problem.skipped and (text := problem.message)
    ]


def _told(ruling: Ruling, origin: Path, notes: dict[str, Note], redactor: Redactor) -> Told:
    finding, trace = ruling.finding, redactor.trace
    placed = [*(trace.blocks[number] for number in finding.evidence), trace.invocations[finding.step - 1]]
    places = [Place(path, p.line or None) for p in placed if p.file and (path := log_file(origin, p.file))]
    why = "In the baseline." if ruling.in_baseline else None
    if ruling.dismissed:
        why = visible(f"Dismissed in inview. {redactor.kept(notes[finding.id].text)}".strip())
    return Told(
        ruling,
        ruling.subject and visible(redactor.text(ruling.subject, 300)),
        visible(redactor.text(finding.message, 800)),
        visible(redactor.quote(finding))[:600],
        why,
        list(dict.fromkeys(places)) or [Place(origin, None)],
    )
