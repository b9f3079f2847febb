"""A trace's postmortem: the overview, and then the record behind it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from inview.ingest.readers import built_in_readers
from inview.models.analyses.replay.records import Replay
from inview.models.context.departures import Departure
from inview.models.context.ledger import Reference
from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.results.transcript.reading import RunTranscript
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import (
    Card,
    Composition,
    Document,
    Excerpt,
    Heading,
    Line,
    Paragraph,
    Part,
    Timeline,
    finding_anchor,
    step_anchor,
)
from inview.viewer.report.overview import MOST_CUTS, MOST_FINDINGS, Overview
from inview.viewer.report.replays import replays_section
from inview.viewer.report.turns import turns_around
from inview.viewer.wording import phrases
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.phrases import estimate, figure
from inview.viewer.wording.secrets.search import MASK

_MOST_EVIDENCE = 3
_EXCERPT_LEAD = 120
_EXCERPT_LENGTH = 420
DISCLOSURES = {
    "masked": f"Secrets that match known patterns are shown as {MASK}. Others may remain; read this before sharing it.",
    "plain": "Secrets are not masked.",
    "none": "The trace's text is left out. The notes are the engineer's own.",
}


@dataclass(frozen=True)
class Postmortem:
    overview: Overview
    most_rows: int
    """The most findings to list, and likewise the most cuts and the most artifacts."""
    steps: Sequence[Step] = ()
    """The steps whose budget is shown. By default, those that the overview and the notes speak of."""
    replays: Sequence[Replay] = ()

    def document(self) -> Document:
        overview = self.overview
        title = overview.redactor.title()
        parts = [
            Heading(1, [title]),
            Paragraph(self._byline(), "dim"),
            overview.lead(),
            overview.verdict(),
            *overview.story(),
            *overview.findings(),
            *overview.pressure(),
            *overview.blind_spots(),
            *overview.noted(),
            *replays_section(self.replays, overview.analysis, overview.redactor),
            Heading(2, ["Timeline"]),
            Timeline(overview.analysis, overview.standing),
            Paragraph([phrases.cost_verdict(overview.analysis)]),
            *self._findings(),
            *self._budgets(),
            *self._pruning(),
            *self._ledger(),
            Paragraph([f"Written by inview. ~ marks an estimate. {DISCLOSURES[overview.redactor.mode]}"], "dim"),
        ]
        return Document(title, parts)

    def _byline(self) -> Line:
        redactor = self.overview.redactor
        trace = redactor.trace
        line = ["Trace ", redactor.kept(trace.id)]
        if any(reader.name == trace.format for reader in built_in_readers()):
            line += [", format ", trace.format]
        elif own_format := redactor.text(trace.format, 40):
            # A native trace names its own format, in any words.
            line += [", format ", own_format]
        line.append(". Constructed, not a real run." if trace.constructed else ".")
        return line

    def _findings(self) -> Iterator[Part]:
        overview = self.overview
        dismissed = [finding for finding in overview.analysis.findings if overview.decision(finding) == "dismissed"]
        for name, findings in (("Findings", overview.standing), ("Dismissed findings", dismissed)):
            if findings:
                yield Heading(2, [name])
                for finding in findings[: self.most_rows]:
                    yield Card(finding.severity, list(self._finding(finding)), finding_anchor(finding))
                yield from self._rest(findings, "finding", "findings")

    def _finding(self, finding: Finding) -> Iterator[Part]:
        overview = self.overview
        yield from overview.finding_parts(finding, 600)
        note = overview.notes.get(finding.id)
        if note and note.text.strip():
            yield Paragraph(["Note: ", overview.redactor.kept(note.text)], "note")
        if overview.decision(finding) != "dismissed":
            yield Paragraph([f"What to do: {RULES[finding.rule].advice}"], "dim")
            for number in finding.evidence[:_MOST_EVIDENCE]:
                yield from self._evidence(finding, number)
            if overview.redactor.shows_text:
                yield turns_around(self._transcript, finding, overview.redactor)

    @cached_property
    def _transcript(self) -> RunTranscript:
        return RunTranscript(self.overview.analysis)

    def _evidence(self, finding: Finding, number: int) -> Iterator[Part]:
        analysis = self.overview.analysis
        redactor = self.overview.redactor
        block = analysis.trace.blocks[number]
        label = analysis.labels[number]
        name = redactor.text(phrases.block_name(analysis, number, redactor.text)) or block.kind.replace("_", " ")
        first_step = analysis.first_step_by_block.get(number)
        since = f"from step {first_step.number}" if first_step else "never sent"
        line = ["Evidence: ", name, f" ({label_of(label.source)}; {label_of(label.tier)}), {since}"]
        if block.file:
            line += [f", line {block.line} of " if block.line else ", in ", redactor.name(block.file, "log")]
        yield Paragraph(line, "dim")
        if redactor.shows_text and block.text.strip() not in ("", finding.quote):
            yield self._excerpt(finding, block.text)

    def _excerpt(self, finding: Finding, text: str) -> Excerpt:
        start = max(0, _first_mention(finding, text) - _EXCERPT_LEAD)
        stop = start + _EXCERPT_LENGTH
        shown = self.overview.redactor.part(text, start, stop).strip("\n")
        if start > 0:
            shown = f"…{shown}"
        if stop < len(text):
            shown += "…"
        return Excerpt(shown)

    def _reasons_by_step(self) -> dict[int, list[str]]:
        """The steps that the overview and the notes speak of, each with the reasons why."""
        overview = self.overview
        mentions = [(overview.peak.number, "the peak")]
        mentions += [(cut.step, "after a cut") for cut in overview.cuts[:MOST_CUTS]]
        leading = overview.standing[:MOST_FINDINGS]
        mentions += [(finding.step, finding.rule) for finding in leading if finding.reaches("warning")]
        mentions += [(step.number, "noted") for step in overview.steps if step.call.id in overview.notes]
        reasons: dict[int, list[str]] = {}
        for number, reason in dict.fromkeys(mentions):
            reasons.setdefault(number, []).append(reason)
        return reasons

    def _budgets(self) -> Iterator[Part]:
        yield Heading(2, ["Budget"])
        yield Paragraph(["Allocatable is the window less the five figures after it."], "dim")
        reasons = self._reasons_by_step()
        for number in sorted({step.number for step in self.steps} or reasons):
            yield from self._budget(number, reasons.get(number, []))

    def _budget(self, number: int, reasons: list[str]) -> Iterator[Part]:
        overview = self.overview
        step = overview.analysis.steps[number - 1]
        budget = overview.analysis.budgets[number - 1]
        heading = [f"Step {number}"]
        if len(overview.analysis.trace.agents) > 1:
            heading += [", ", overview.agent_name(step.call.agent)]
        if reasons:
            heading.append(f" ({', '.join(reasons)})")
        yield Heading(3, heading, step_anchor(number))
        yield Paragraph([phrases.budget_verdict(step, budget, "give it with --window")])
        if note := overview.notes.get(step.call.id):
            yield Paragraph(["Note: ", overview.redactor.kept(note.text)], "note")
        yield Composition(step)
        objective = ">Objective (a guess)" if budget.objective_guessed else ">Objective"
        figures = {
            ">Input": phrases.input_size(step),
            ">Window": figure(budget.window),
            ">Output reserve": figure(budget.output_reserve),
            ">Tools": estimate(budget.tool_definitions),
            ">Rules": estimate(budget.rules),
            objective: estimate(budget.objective),
            ">Unrecorded overhead": estimate(budget.unrecorded_overhead),
            ">Allocatable": estimate(budget.allocatable),
        }
        yield DisplayTable(list(figures), [list(figures.values())])

    def _pruning(self) -> Iterator[Part]:
        overview = self.overview
        verdict = phrases.cuts_verdict(overview.analysis)
        if routine := len(overview.analysis.pruning) - len(overview.analysis.cuts):
            verdict += f" Not listed: {counted(routine, 'turn')} at which only earlier reasoning was shed."
        yield Heading(2, ["Pruning log"])
        yield Paragraph([verdict])
        rows = [self._cut_row(cut) for cut in sorted(overview.cuts[: self.most_rows], key=lambda cut: cut.step)]
        yield from self._table([">Gone at", "Agent", "Kind", ">Tokens", "Mostly", "Trigger", "How we know"], rows)
        yield from self._rest(overview.cuts, "smaller cut", "pruning")

    def _cut_row(self, cut: Departure) -> Line:
        by_source = self.overview.analysis.by_source(cut)
        largest_sources = sorted(by_source, key=lambda name: -by_source[name])[:2]
        return [
            f"step {cut.step}",
            self.overview.agent_name(cut.agent),
            cut.kind,
            estimate(cut.tokens),
            ", ".join(map(label_of, largest_sources)),
            self.overview.redactor.text(cut.trigger, 80),
            phrases.BASES[cut.basis],
        ]

    def _ledger(self) -> Iterator[Part]:
        references = self.overview.analysis.references
        cited = {finding.artifact for finding in self.overview.standing}
        observed = {reference.artifact for reference in references if reference.state == "admitted"}
        others = {reference.artifact for reference in references} - observed
        # A single listing can name thousands.
        listed = [reference for reference in references if reference.state != "rendered" or reference.artifact in cited]
        listed.sort(key=lambda reference: (reference.artifact not in cited, reference.state != "admitted"))
        yield Heading(2, ["Reference ledger"])
        yield Paragraph(
            [
                f"{counted(len(observed), 'artifact')} reached the input, in whole or in part; {len(others):,} more "
                "were available and never observed. One that was only named is listed if a finding concerns it."
            ]
        )
        rows = [self._reference_row(reference) for reference in listed[: self.most_rows]]
        yield from self._table(["Artifact", "Agent", "Reached", "Delivered", ">At", ">Last resident"], rows)
        yield from self._rest(listed, "more row", "ledger")

    def _reference_row(self, reference: Reference) -> Line:
        return [
            self.overview.redactor.name(reference.artifact, "artifact"),
            self.overview.agent_name(reference.agent),
            reference.state,
            _delivered(reference),
            f"step {reference.first_step}",
            _last_resident(reference),
        ]

    def _table(self, headers: list[str], rows: list[Line]) -> Iterator[Part]:
        """A table, unless it is empty. Its second column is the agent, which is left out if the trace has only one."""
        if len(self.overview.analysis.trace.agents) == 1:
            headers = [headers[0], *headers[2:]]
            rows = [[row[0], *row[2:]] for row in rows]
        if rows:
            yield DisplayTable(headers, rows)

    def _rest(self, everything: Sequence[object], noun: str, table: str) -> Iterator[Paragraph]:
        """Says how many rows were left out, if any."""
        rest = len(everything) - self.most_rows
        if rest > 0:
            yield Paragraph([f"Left out: {counted(rest, noun)}. inview export --table {table} has them all."], "dim")


def _first_mention(finding: Finding, text: str) -> int:
    """Where the text has the finding's quotation, or else its artifact's file name. 0 if it has neither."""
    file_name = (finding.artifact or "").rpartition("/")[2]
    for words in (finding.quote, file_name):
        if words and words in text:
            return text.index(words)
    return 0


def _last_resident(reference: Reference) -> str:
    if not reference.last_resident_step:
        return "never"
    doubt = f", or gone from step {reference.uncertain_from}" if reference.uncertain_from else ""
    return f"step {reference.last_resident_step}{doubt}"


def _delivered(reference: Reference) -> str:
    if reference.seen_whole:
        return "all of it"
    if reference.lines:
        total = f" of {reference.total_lines:,}" if reference.total_lines else ""
        return f"lines {phrases.spans(reference.lines, 3)}{total}"
    return "a part" if reference.admitted else ""
