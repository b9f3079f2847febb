"""What a report is made of, whether it is then written as HTML or as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from inview.models.context.steps import Step
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding
from inview.viewer.report.display_table import DisplayTable


@dataclass(frozen=True)
class Badge:
    text: str


Inline = str | Badge | Finding
"""A piece of a line. A finding is a link with its rule's name. In inview's own words, `step 12` is a link."""
Line = Sequence[Inline]


@dataclass(frozen=True)
class Heading:
    level: int
    line: Line
    anchor: str | None = None


@dataclass(frozen=True)
class Paragraph:
    line: Line
    style: str = ""


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Line]


@dataclass(frozen=True)
class Excerpt:
    """Trace text, shown with its own line breaks."""

    text: str


@dataclass(frozen=True)
class Card:
    """A box around one finding, in the colour of its severity."""

    severity: str
    parts: Sequence["Part"]
    anchor: str | None = None


@dataclass(frozen=True)
class Timeline:
    analysis: Analysis
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Composition:
    """One step's input, by source."""

    step: Step


Part = Heading | Paragraph | Bullets | Excerpt | DisplayTable[Inline] | Card | Timeline | Composition


@dataclass(frozen=True)
class Document:
    title: str
    parts: Sequence[Part]


def step_anchor(number: int) -> str:
    return f"step-{number}"


def finding_anchor(finding: Finding) -> str:
    return f"finding-{finding.id}"
