"""A trace's postmortem: the overview, and then the record behind it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from inview.ingest.loading.formats import READERS
from inview.models.context.ledger import Reference
from inview.models.context.steps import Step
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import (
    Card,
    Composition,
    Document,
    Excerpt,
    Heading,
    Inline,
    Line,
    Paragraph,
    Part,
    Timeline,
    finding_anchor,
    step_anchor,
)
from inview.viewer.report.overview import MOST_CUTS, MOST_FINDINGS, Overview
from inview.viewer.wording import phrases
from inview.viewer.wording.phrases import counted, estimate, figure
from inview.viewer.wording.redaction import MASK

_MOST_EVIDENCE = 3
_BEFORE, _EXCERPT = 120, 420
DISCLOSURES = {
    "masked": f"Secrets that match known patterns are shown as {MASK}. Others may remain; read this before sharing it.",
    "plain": "Secrets are not masked.",
    "none": "The trace's text is left out. The notes are the engineer's own.",
}


@dataclass(frozen=True)
class Postmortem:
    overview: Overview
    most_rows: int
    """Of findings, cuts and artifacts, each."""
    steps: Sequence[Step] = ()
    """Those to give the budget of. By default, the ones that the overview and the notes speak of."""

    def document(self) -> Document:
        overview, heading = self.overview, self.overview.redactor.title()
        parts = [
            Heading(1, [heading]),
            Paragraph(self._byline(), "dim"),
            overview.verdict(),
            *overview.story(),
            *overview.findings(),
            *overview.pressure(),
            *overview.blind_spots(),
            *overview.noted(),
            Heading(2, ["Timeline"]),
            Timeline(overview.analysis, overview.standing),
            Paragraph([phrases.cost_verdict(overview.analysis)]),
            *self._findings(),
            *self._budgets(),
            *self._pruning(),
            *self._ledger(),
            Paragraph([f"Written by inview. ~ marks an estimate. {DISCLOSURES[overview.redactor.mode]}"], "dim"),
        ]
        return Document(heading, parts)

    def _byline(self) -> Line:
        redactor = self.overview.redactor
        trace = redactor.trace
        # A native trace names its own format, in any words.
        format_ = (
            trace.format if any(reader.name == trace.format for reader in READERS) else redactor.text(trace.format, 40)
        )
        constructed = " Constructed, not a real run." * trace.constructed
        return ["Trace ", redactor.kept(trace.id), *([", format ", format_] if format_ else []), f".{constructed}"]

    def _findings(self) -> Iterator[Part]:
        overview = self.overview
        aside = [finding for finding in overview.analysis.findings if overview.decision(finding) == "dismissed"]
        for name, findings in (("Findings", overview.standing), ("Dismissed findings", aside)):
            if findings:
                yield Heading(2, [name])
                for finding in findings[: self.most_rows]:
                    yield Card(finding.severity, list(self._finding(finding)), finding_anchor(finding))
                yield from self._rest(findings, "finding", "findings")

    def _finding(self, finding: Finding) -> Iterator[Part]:
        overview, note = self.overview, self.overview.notes.get(finding.id)
        yield Paragraph(overview.headline(finding))
        if quote := overview.quote(finding, 600):
            yield Paragraph([quote], "quote")
        yield Paragraph([overview.message(finding)])
        if note and note.text.strip():
            yield Paragraph(["Note: ", overview.redactor.kept(note.text)], "note")
        if overview.decision(finding) != "dismissed":
            yield Paragraph([f"What to do: {RULES[finding.rule].advice}"], "dim")
            for number in finding.evidence[:_MOST_EVIDENCE]:
                yield from self._evidence(finding, number)

    def _evidence(self, finding: Finding, number: int) -> Iterator[Part]:
        analysis, redactor = self.overview.analysis, self.overview.redactor
        block, label, home = (
            analysis.trace.blocks[number],
            analysis.labels[number],
            analysis.first_step_by_block.get(number),
        )
        name = redactor.text(phrases.block_name(analysis, number, redactor.text)) or block.kind.replace("_", " ")
        facts = f" ({label.source}, {label.tier}), " + (f"from step {home.number}" if home else "never sent")
        place = (
            [f", line {block.line} of " if block.line else ", in ", redactor.name(block.file, "log")]
            if block.file
            else []
        )
        yield Paragraph(["Evidence: ", name, facts, *place], "dim")
        sought = (finding.quote, (finding.artifact or "").rpartition("/")[2])
        at = next((at for part in sought if part and (at := block.text.find(part)) >= 0), 0)
        if redactor.shows_text and block.text.strip() not in ("", finding.quote):
            start = max(0, at - _BEFORE)
            shown = redactor.part(block.text, start, start + _EXCERPT).strip("\n")
            yield Excerpt("…" * bool(start) + shown + "…" * (start + _EXCERPT < len(block.text)))

    def _chosen(self) -> dict[int, list[str]]:
        """The steps, each with the reasons for it."""
        overview, reasons = self.overview, dict[int, list[str]]()
        wanted = [(overview.peak.number, "the peak")]
        wanted += [(cut.step, "after a cut") for cut in overview.cuts[:MOST_CUTS]]
        wanted += [(f.step, f.rule) for f in overview.standing[:MOST_FINDINGS] if f.reaches("warning")]
        wanted += [(step.number, "noted") for step in overview.steps if step.call.id in overview.notes]
        for number, reason in dict.fromkeys(wanted):
            reasons.setdefault(number, []).append(reason)
        return {n: reasons.get(n, []) for n in sorted({step.number for step in self.steps} or reasons)}

    def _budgets(self) -> Iterator[Part]:
        analysis = self.overview.analysis
        yield Heading(2, ["Budget"])
        yield Paragraph(["Allocatable is the window less the five figures after it."], "dim")
        for number, reasons in self._chosen().items():
            step, budget = analysis.steps[number - 1], analysis.budgets[number - 1]
            agent = [", ", self.overview.agent_name(step.call.agent)] if len(analysis.trace.agents) > 1 else []
            yield Heading(
                3, [f"Step {number}", *agent, f" ({', '.join(reasons)})" * bool(reasons)], step_anchor(number)
            )
            yield Paragraph([phrases.budget_verdict(step, budget, "give it with --window")])
            if note := self.overview.notes.get(step.call.id):
                yield Paragraph(["Note: ", self.overview.redactor.kept(note.text)], "note")
            yield Composition(step)
            figures = {
                ">Input": phrases.input_size(step),
                ">Window": figure(budget.window),
                ">Output reserve": figure(budget.output_reserve),
                ">Tools": estimate(budget.tool_definitions),
                ">Rules": estimate(budget.rules),
                ">Objective" + " (a guess)" * budget.objective_guessed: estimate(budget.objective),
                ">Unrecorded overhead": estimate(budget.unrecorded_overhead),
                ">Allocatable": estimate(budget.allocatable),
            }
            yield DisplayTable(list(figures), [list(figures.values())])

    def _pruning(self) -> Iterator[Part]:
        overview, analysis = self.overview, self.overview.analysis
        routine = len(analysis.pruning) - len(analysis.cuts)
        shed = f" Not listed: {counted(routine, 'turn')} at which only earlier reasoning was shed." * bool(routine)
        yield Heading(2, ["Pruning log"])
        yield Paragraph([phrases.cuts_verdict(analysis) + shed])
        rows = (
            (
                f"step {cut.step}",
                overview.agent_name(cut.agent),
                cut.kind,
                estimate(cut.tokens),
                ", ".join(sorted(by_source := analysis.by_source(cut), key=lambda name: -by_source[name])[:2]),
                overview.redactor.text(cut.trigger, 80),
                phrases.BASES[cut.basis],
            )
            for cut in sorted(overview.cuts[: self.most_rows], key=lambda cut: cut.step)
        )
        yield from self._table([">Gone at", "Agent", "Kind", ">Tokens", "Mostly", "Trigger", "How we know"], rows)
        yield from self._rest(overview.cuts, "smaller cut", "pruning")

    def _ledger(self) -> Iterator[Part]:
        overview, references = self.overview, self.overview.analysis.references
        cited = {finding.artifact for finding in overview.standing}
        observed = {reference.artifact for reference in references if reference.state == "admitted"}
        others = {reference.artifact for reference in references} - observed
        # A single listing can name thousands.
        listed = [r for r in references if r.state != "rendered" or r.artifact in cited]
        listed.sort(key=lambda reference: (reference.artifact not in cited, reference.state != "admitted"))
        yield Heading(2, ["Reference ledger"])
        yield Paragraph(
            [
                f"{counted(len(observed), 'artifact')} reached the input, in whole or in part; {len(others):,} more "
                "were available and never observed. One that was only named is listed if a finding concerns it."
            ]
        )
        rows = (
            (
                overview.redactor.name(r.artifact, "artifact"),
                overview.agent_name(r.agent),
                r.state,
                _delivered(r),
                f"step {r.first_step}",
                f"step {r.last_resident_step}" if r.last_resident_step else "never",
            )
            for r in listed[: self.most_rows]
        )
        yield from self._table(["Artifact", "Agent", "Reached", "Delivered", ">At", ">Last resident"], rows)
        yield from self._rest(listed, "more row", "ledger")

    def _table(self, headers: list[str], rows: Iterable[Sequence[Inline]]) -> Iterator[Part]:
        """Its second column is the agent, which says nothing where there is one."""
        table = DisplayTable(headers, list(rows))
        if len(self.overview.analysis.trace.agents) == 1:
            table = replace(table, headers=headers[:1] + headers[2:], rows=[(r[0], *r[2:]) for r in table.rows])
        if table.rows:
            yield table

    def _rest(self, everything: Sequence[object], noun: str, table: str) -> Iterator[Paragraph]:
        if (rest := len(everything) - self.most_rows) > 0:
            yield Paragraph([f"Left out: {counted(rest, noun)}. inview export --table {table} has them all."], "dim")


def _delivered(reference: Reference) -> str:
    if reference.seen_whole:
        return "all of it"
    total = f" of {reference.total_lines:,}" if reference.total_lines else ""
    return (
        f"lines {phrases.spans(reference.lines, 3)}{total}" if reference.lines else "a part" * bool(reference.admitted)
    )
