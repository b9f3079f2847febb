"""What happened, in a few sentences: the Overview page, and the opening of a report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from inview.ingest.store.notes import Note, dismissed, orphans
from inview.models.context.departures import Departure
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.taxonomy import SEVERITIES
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import Badge, Bullets, Card, Composition, Heading, Line, Paragraph, Part
from inview.viewer.wording import phrases
from inview.viewer.wording.phrases import counted, estimate
from inview.viewer.wording.redaction import RedactedText, Redactor

MOST_FINDINGS, MOST_CUTS, _MOST_WARNINGS = 5, 3, 10
_UNLOGGED = {"system": "the system prompt", "tools": "the tool definitions"}
_FIDELITIES = {
    "exact": "recorded as sent",
    "replayed": "rebuilt from the transcript",
    "partial": "known to lack part of the history",
    "usage_only": "not recorded, but for the provider's total",
}


@dataclass(frozen=True)
class Overview:
    analysis: Analysis
    notes: dict[str, Note]
    redactor: Redactor
    agent: str | None = None
    """The one to tell of, or all."""

    @cached_property
    def steps(self) -> list[Step]:
        return [step for step in self.analysis.steps if self.agent in (None, step.call.agent)]

    @cached_property
    def peak(self) -> Step:
        return max(self.steps, key=lambda step: step.input_tokens)

    @cached_property
    def cuts(self) -> list[Departure]:
        """The largest first."""
        own = (cut for cut in self.analysis.cuts if self.agent in (None, cut.agent))
        return sorted(own, key=lambda cut: -(cut.tokens or 0))

    @cached_property
    def standing(self) -> list[Finding]:
        """Those not dismissed: confirmed first, then by severity, and one of each rule before a second of any."""
        aside, times, ranks = dismissed(self.notes), Counter[str](), {}
        for finding in self.analysis.findings:
            if self.agent in (None, finding.agent) and finding.id not in aside:
                times[finding.rule] += 1
                ranks[finding] = (not self.decision(finding), -SEVERITIES.index(finding.severity), times[finding.rule])
        return sorted(ranks, key=ranks.__getitem__)

    def verdict(self) -> Paragraph:
        findings = phrases.findings_verdict(self.analysis, self.agent, dismissed(self.notes))
        return Paragraph([f"{phrases.trace_verdict(self.analysis, self.agent)} {findings}"], "verdict")

    def story(self) -> Iterator[Part]:
        if description := self.redactor.text(self.analysis.trace.description, 600):
            yield Paragraph([description], "dim")
        lines = [self._run(), self._result()]
        if self.redactor.shows_text:
            lines += [self._request(), self._last_reply()]
        if failed := next((step for step in self.steps if step.call.error), None):
            error = self.redactor.text(failed.call.error, 240)
            lines.append([f"The first call to fail was step {failed.number}{': ' if error else '.'}", error])
        yield Bullets([line for line in lines if line])

    def findings(self) -> Iterator[Part]:
        yield Heading(2, ["What matters most"])
        for finding in self.standing[:MOST_FINDINGS]:
            quote = [Paragraph([said], "quote")] if (said := self.quote(finding, 240)) else []
            yield Card(
                finding.severity, [Paragraph(self.headline(finding)), *quote, Paragraph([self.message(finding)])]
            )
        rest = len(self.standing) - MOST_FINDINGS
        more = f"And {counted(rest, 'more finding')}. " if rest > 0 else "" if self.standing else "No finding is open. "
        yield Paragraph([more + phrases.claims_verdict(self.analysis, self.agent)], "dim")

    def pressure(self) -> Iterator[Part]:
        yield Heading(2, ["The peak and the cuts"])
        yield Paragraph([f"The largest input was {phrases.input_size(self.peak)} tokens, at step {self.peak.number}."])
        yield Composition(self.peak)
        lines: list[Line] = []
        for cut in sorted(self.cuts[:MOST_CUTS], key=lambda cut: cut.step):
            trigger = self.redactor.text(cut.trigger, 80)
            told = f"Step {cut.step}: {phrases.cut_size(cut)}; {phrases.BASES[cut.basis]}."
            lines.append([told, *([" Trigger: ", trigger] if trigger else [])])
        if len(self.cuts) > MOST_CUTS:
            lines.append([f"And {counted(len(self.cuts) - MOST_CUTS, 'smaller cut')}."])
        yield Bullets(lines) if lines else Paragraph(["The log shows no cut."])

    def blind_spots(self) -> Iterator[Part]:
        yield Heading(2, ["What the log could not show"])
        warnings = self.analysis.trace.warnings
        lines: list[Line] = [[sentence] for sentence in (*self._gaps(), *self._fidelity(), *self._doubts())]
        if self.redactor.shows_text:
            lines += [
                [Badge("warning"), " ", self.redactor.text(warning, 400)] for warning in warnings[:_MOST_WARNINGS]
            ]
        if (unshown := len(warnings) - _MOST_WARNINGS * self.redactor.shows_text) > 0:
            lines.append([f"Not shown: {counted(unshown, 'warning')} from reading the log."])
        yield Bullets(lines)

    def noted(self) -> Iterator[Part]:
        steps = [(step, self.notes.get(step.call.id)) for step in self.steps]
        findings = [(f, self.notes.get(f.id)) for f in self.analysis.findings if self.agent in (None, f.agent)]
        rows: list[Line] = [
            *((f"step {s.number}", "the step", "", self.redactor.kept(note.text)) for s, note in steps if note),
            *((f"step {f.step}", f, Badge(n.status or "open"), self.redactor.kept(n.text)) for f, n in findings if n),
            *(
                (
                    "gone",
                    self.redactor.text(note.subject, 200),
                    Badge(note.status or "open"),
                    self.redactor.kept(note.text),
                )
                for note in orphans(self.notes, self.analysis)
            ),
        ]
        if rows:
            yield Heading(2, ["Notes and decisions"], "notes")
            yield DisplayTable([">At", "On", "Decision", "Note"], rows)

    def decision(self, finding: Finding) -> str | None:
        return self.notes[finding.id].status if finding.id in self.notes else None

    def headline(self, finding: Finding) -> Line:
        agent = [", ", self.agent_name(finding.agent)] if len(self._agent_names) > 1 else []
        decision: Line = [" ", Badge(status)] if (status := self.decision(finding)) else []
        return [Badge(finding.severity), " ", finding, f" at step {finding.step}", *agent, *decision]

    def message(self, finding: Finding) -> str:
        if self.redactor.shows_text:
            return self.redactor.text(finding.message, 800)
        subject = self.redactor.name(finding.artifact, "artifact") if finding.artifact else finding.source
        return f"{subject}: " * bool(subject) + RULES[finding.rule].meaning

    def quote(self, finding: Finding, length: int) -> RedactedText:
        return RedactedText(phrases.snippet(self.redactor.quote(finding), length))

    def agent_name(self, agent: str) -> str:
        return "main" if self._agent_names[agent] == "main" else self.redactor.name(self._agent_names[agent], "agent")

    @cached_property
    def _agent_names(self) -> dict[str, str]:
        return phrases.agent_names(self.analysis.trace)

    def _run(self) -> Line:
        models = Counter(step.call.model for step in self.steps if step.call.model and self.redactor.shows_text)
        times = [step.call.time for step in self.steps if step.call.time]
        told = (
            f" on {min(times):%Y-%m-%d} from {min(times):%H:%M} UTC{_lasting(max(times) - min(times))}" if times else ""
        )
        others = f" and {counted(len(models) - 1, 'other model')}" * (len(models) > 1)
        model = [" with ", self.redactor.text(models.most_common(1)[0][0], 80), others] if models else []
        return ["It ran", *model, f"{told}."] if model or told else []

    def _result(self) -> Line:
        trace = self.analysis.trace
        facts = {
            "Task": self.redactor.text(trace.task, 200),
            "Outcome": self.redactor.text(trace.outcome, 200),
            "Reward": "" if trace.reward is None else f"{trace.reward:g}",
        }
        return [piece for name, value in facts.items() if value for piece in (f"{name}: ", value, ". ")]

    def _request(self) -> Line:
        blocks = self.analysis.trace.blocks
        for step in self.steps:
            asked = (*self.analysis.budgets[step.number - 1].objective_blocks, *runs.members(step.entered))
            for block in (blocks[number] for number in asked):
                # A slash command is wrapped in tags, and says nothing of the task.
                if block.kind in ("user_message", "task") and block.text.lstrip()[:1] not in ("", "<"):
                    return [f"The request, at step {step.number}: ", *self._opening(block.text)]
        return []

    def _last_reply(self) -> Line:
        blocks, helpers = self.analysis.trace.blocks, {a.id for a in self.analysis.trace.agents if a.parent}
        for step in reversed([s for s in self.steps if self.agent or s.call.agent not in helpers]):
            for block in reversed([blocks[number] for number in runs.members(step.call.output)]):
                if block.kind == "reply" and block.text.strip():
                    return [f"The last reply, at step {step.number}: ", *self._opening(block.text)]
        return []

    def _opening(self, text: str) -> Line:
        start = len(text) - len(text.lstrip())
        # Lists and tables, which make no sense on one line, seldom come in the first paragraph.
        first, _, rest = self.redactor.part(text, start, start + 1200).rstrip().partition("\n\n")
        shown = f"{first} …" if rest and len(first) >= 30 else f"{first} {rest}"
        return ["“", RedactedText(phrases.snippet(shown, 260)), "”"]

    def _gaps(self) -> Iterator[str]:
        reported = [step for step in self.steps if step.reported_tokens]
        if not reported:
            yield "The log has no totals from the provider, so every size is an estimate and what it lacks is unknown."
            return
        step = max(reported, key=lambda step: step.input_tokens)
        gap, total = step.unrecorded_tokens or 0, sum(step.input_tokens for step in reported)
        overall = sum(max(step.unrecorded_tokens or 0, 0) for step in reported) / total
        told = f"At step {step.number}, {estimate(gap)} of {step.input_tokens:,} tokens are."
        if gap <= 0:
            told = (
                f"At step {step.number}, the estimate {f'is {-gap:,} over' if gap else 'equals'} the provider's total."
            )
        yield f"Over all calls, {overall:.0%} of the input is unrecorded. {told}"
        if len(reported) < len(self.steps):
            first = next(step for step in self.steps if not step.reported_tokens)
            missing = counted(len(self.steps) - len(reported), "call")
            yield f"The provider's total is missing for {missing}, first at step {first.number}."

    def _fidelity(self) -> Iterator[str]:
        if parts := [name for part, name in _UNLOGGED.items() if any(part in s.call.unrecorded for s in self.steps)]:
            yield f"The log leaves out {' and '.join(parts)}."
        for fidelity, meaning in _FIDELITIES.items():
            own = [step for step in self.steps if step.call.fidelity == fidelity]
            if len(own) == len(self.steps):
                yield f"Every input is {meaning} (fidelity {fidelity})."
            elif own:
                calls = counted(len(own), "call")
                yield f"The input of {calls} is {meaning} (fidelity {fidelity}), first at step {own[0].number}."

    def _doubts(self) -> Iterator[str]:
        blocks = self.analysis.trace.blocks
        if opaque := sum(blocks[number].opaque for number in runs.members(self.peak.call.input)):
            yield (
                f"The content of {counted(opaque, 'block')} at step {self.peak.number} is hidden, as encrypted "
                "reasoning and images are."
            )
        if falls := sorted(cut.step for cut in self.cuts if cut.kind == "unexplained"):
            yield f"The provider's total fell with no marker at step {falls[0]}, so earlier blocks may be gone."


def _lasting(span: timedelta) -> str:
    seconds = round(span.total_seconds())
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    return next((f", for {counted(round(seconds / size), unit)}" for unit, size in units if seconds >= 2 * size), "")
