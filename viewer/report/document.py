"""What a report is made of, whether it is then written as HTML or as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from inview.models.context.steps import Step
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding


@dataclass(frozen=True)
class Badge:
    text: str


Inline = str | Badge | Finding
"""A finding stands for its rule's name, as a link. In inview's own words, `step 12` becomes a link too."""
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
    text: str


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    """One that starts with > heads a column of figures."""
    rows: Sequence[Sequence[Inline]]


@dataclass(frozen=True)
class Card:
    severity: str
    parts: Sequence["Part"]
    anchor: str | None = None


@dataclass(frozen=True)
class Timeline:
    analysis: Analysis
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Composition:
    step: Step


Part = Heading | Paragraph | Bullets | Excerpt | Table | Card | Timeline | Composition


@dataclass(frozen=True)
class Document:
    title: str
    parts: Sequence[Part]


def step_anchor(number: int) -> str:
    return f"step-{number}"


def finding_anchor(finding: Finding) -> str:
    return f"finding-{finding.id}"
