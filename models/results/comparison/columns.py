"""Sets the sides next to each other. A group's figures are means over its traces."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from inview.models.context.ledger import Standing
from inview.models.facts.errors import InviewError
from inview.models.facts.taxonomy import SEVERITIES, SOURCES, TIERS, Severity
from inview.models.results.comparison.divergence import Divergence, diverge
from inview.models.results.comparison.figures import Figure, mean
from inview.models.results.comparison.measures import MEASURES, composition, findings_of
from inview.models.results.comparison.reading import read_by
from inview.models.results.comparison.rules import RulesDifference, rule_changes, unrecorded
from inview.models.results.comparison.subjects import Side, Subject, labels_of, pairs_of
from inview.models.rules.findings import Finding


@dataclass(frozen=True)
class Column:
    """Everything that is shown of one side."""

    label: str
    subjects: tuple[Subject, ...]
    figures: dict[str, Figure]
    by_source: dict[str, int]
    by_tier: dict[str, int]
    outcomes: Counter[str]
    models: list[str]
    findings: dict[str, list[tuple[Subject, Finding]]]
    read: dict[str, Counter[Standing]]
    """For each artifact, how many of the subjects had how much of it."""
    divergences: list[Divergence]
    """From the first column: one for each pair of subjects."""
    changes: list[RulesDifference]
    not_compared: list[str]
    """The parts of the rules that a log leaves out."""


@dataclass(frozen=True)
class Comparison:
    kind: Literal["traces", "steps", "groups"]
    columns: list[Column]

    @property
    def rules(self) -> dict[str, Severity]:
        """The rules that any column has a finding of, the most severe first, each with its findings' worst severity."""
        findings = [finding for column in self.columns for found in column.findings.values() for _, finding in found]
        severities: dict[str, Severity] = {}
        for finding in sorted(findings, key=lambda finding: (-SEVERITIES.index(finding.severity), finding.rule)):
            severities.setdefault(finding.rule, finding.severity)
        return severities

    @property
    def artifacts(self) -> dict[str, bool]:
        """Each artifact, and whether the columns differ in it. Those that they differ in come first."""

        def shares(column: Column, name: str) -> frozenset[tuple[str, float]]:
            return frozenset((how, n / len(column.subjects)) for how, n in column.read.get(name, Counter()).items())

        names = dict.fromkeys(name for column in self.columns for name in column.read)
        differs = {name: len({shares(column, name) for column in self.columns}) > 1 for name in names}
        return dict(sorted(differs.items(), key=lambda entry: not entry[1]))

    @property
    def same_tasks(self) -> bool | None:
        """Whether every column holds runs of the same tasks. None where a trace names none."""
        tasks = {frozenset(subject.analysis.trace.task for subject in column.subjects) for column in self.columns}
        return None if any(None in named for named in tasks) else len(tasks) == 1

    def ranked(self, measure: str) -> list[tuple[float, Column]]:
        """The columns in which it is known, from least to most."""
        known = [(value, column) for column in self.columns if (value := column.figures[measure].value) is not None]
        return sorted(known, key=lambda entry: entry[0])


def compare(sides: list[Side]) -> Comparison:
    if len(sides) < 2:
        raise InviewError("a comparison needs at least two traces, steps or groups")
    columns = [
        _column(side, label, sides[0] if place else None)
        for place, (side, label) in enumerate(zip(sides, labels_of(sides), strict=True))
    ]
    if any(side.name or len(side.subjects) > 1 for side in sides):
        return Comparison("groups", columns)
    return Comparison("steps" if all(side.subjects[0].step for side in sides) else "traces", columns)


def _column(side: Side, label: str, first: Side | None) -> Column:
    subjects = side.subjects
    pairs = pairs_of(first, side) if first else []
    pairs_for_rules = pairs
    if first and not pairs:
        # Rules and tools seldom depend on the task, so groups that share none are judged by their first traces.
        pairs_for_rules = [(first.subjects[0], subjects[0])]
    changes = {}
    for pair in pairs_for_rules:
        for difference in rule_changes(*pair):
            changes[difference.part, difference.change.old, difference.change.new] = difference
    sources, tiers = zip(*map(composition, subjects), strict=True)
    outcomes = [subject.analysis.trace.outcome for subject in subjects]
    models = [step.call.model for subject in subjects for step in subject.steps]
    findings = defaultdict(list)
    read = defaultdict[str, Counter[Standing]](Counter)
    for subject in subjects:
        for finding in findings_of(subject):
            findings[finding.rule].append((subject, finding))
        for artifact, standing in read_by(subject).items():
            read[artifact][standing] += 1
    return Column(
        label=label,
        subjects=subjects,
        figures={name: mean([measure(subject) for subject in subjects]) for name, measure in MEASURES.items()},
        by_source=_means(sources, SOURCES),
        by_tier=_means(tiers, TIERS),
        outcomes=Counter(outcome for outcome in outcomes if outcome),
        models=list(dict.fromkeys(model for model in models if model)),
        findings=dict(findings),
        read=dict(read),
        divergences=[diverge(*pair) for pair in pairs],
        changes=list(changes.values()),
        not_compared=sorted({part for pair in pairs_for_rules for part in unrecorded(*pair)}),
    )


def _means(tallies: Sequence[Counter[str]], names: Iterable[str]) -> dict[str, int]:
    totals = {name: sum(tally[name] for tally in tallies) for name in names}
    return {name: round(tokens / len(tallies)) for name, tokens in totals.items() if tokens}
