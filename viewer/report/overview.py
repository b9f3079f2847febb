"""What happened, in a few sentences: the Overview page, and the opening of a report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from inview.ingest.store.notes import Note, dismissed, orphans
from inview.models.context.departures import Departure
from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.facts import runs
from inview.models.facts.taxonomy import SEVERITIES
from inview.models.results.account import Account, account_of
from inview.models.results.analysis import Analysis
from inview.models.results.summary import is_request, main_calls
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import Badge, Bullets, Card, Composition, Heading, Inline, Line, Paragraph, Part
from inview.viewer.wording import phrases
from inview.viewer.wording.phrases import estimate
from inview.viewer.wording.redaction import RedactedText, Redactor

MOST_FINDINGS = 5
MOST_CUTS = 3
_MOST_WARNINGS = 10
_UNLOGGED = {"system": "the system prompt", "tools": "the tool definitions"}
_FIDELITIES = {
    "exact": "recorded as sent",
    "replayed": "rebuilt from the transcript",
    "partial": "known to lack part of the history",
    "usage_only": "not recorded, but for the provider's total",
}


@dataclass(frozen=True)
class Overview:
    """The sections of an overview, each as the parts of a document."""

    analysis: Analysis
    notes: dict[str, Note]
    redactor: Redactor
    agent: str | None = None
    """The agent to describe. None means all."""

    @cached_property
    def steps(self) -> list[Step]:
        return [step for step in self.analysis.steps if self.agent in (None, step.call.agent)]

    @cached_property
    def peak(self) -> Step:
        return max(self.steps, key=lambda step: step.input_tokens)

    @cached_property
    def cuts(self) -> list[Departure]:
        """The cuts, largest first."""
        own = (cut for cut in self.analysis.cuts if self.agent in (None, cut.agent))
        return sorted(own, key=lambda cut: -(cut.tokens or 0))

    @cached_property
    def standing(self) -> list[Finding]:
        """The findings not dismissed: confirmed first, then by severity, and one of each rule before any repeats."""
        seen_by_rule = Counter[str]()
        ranks = {}
        for finding in self._own_findings:
            decision = self.decision(finding)
            if decision != "dismissed":
                seen_by_rule[finding.rule] += 1
                ranks[finding] = (not decision, -SEVERITIES.index(finding.severity), seen_by_rule[finding.rule])
        return sorted(ranks, key=lambda finding: ranks[finding])

    @cached_property
    def _own_findings(self) -> list[Finding]:
        return [finding for finding in self.analysis.findings if self.agent in (None, finding.agent)]

    def verdict(self) -> Paragraph:
        findings = phrases.findings_verdict(self.analysis, self.agent, dismissed(self.notes))
        return Paragraph([f"{phrases.trace_verdict(self.analysis, self.agent)} {findings}"], "verdict")

    @cached_property
    def account(self) -> Account:
        return account_of(self.analysis, dismissed(self.notes), self.agent)

    def lead(self) -> Paragraph:
        """The first thing that went wrong and what followed from it, or else what was and was not checked."""
        account = self.account
        if not account.parts:
            line = [account.what_was_checked]
            if account.not_checked and self.redactor.shows_text:
                line += [" Not checked: ", self.redactor.text("; ".join(account.not_checked), 600), "."]
            elif account.not_checked:
                line.append(" Some of it could not be checked.")
            return Paragraph(line, "verdict")
        line = ["What went wrong first: "]
        for words, subject in account.wording():
            line.append(words)
            if shown := self.redactor.text(subject, 160):
                line += [" (", shown, ")"]
        return Paragraph([*line, "."], "verdict")

    def story(self) -> Iterator[Part]:
        if description := self.redactor.text(self.analysis.trace.description, 600):
            yield Paragraph([description], "dim")
        lines = [self._run(), self._result()]
        if self.redactor.shows_text:
            lines += [self._request(), self._last_reply()]
        lines.append(self._first_failure())
        yield Bullets([line for line in lines if line])

    def findings(self) -> Iterator[Part]:
        yield Heading(2, ["What matters most"])
        for finding in self.standing[:MOST_FINDINGS]:
            yield Card(finding.severity, list(self.finding_parts(finding, 240)))
        closing = phrases.claims_verdict(self.analysis, self.agent)
        if len(self.standing) > MOST_FINDINGS:
            closing = f"And {counted(len(self.standing) - MOST_FINDINGS, 'more finding')}. {closing}"
        elif not self.standing:
            closing = f"No finding is open. {closing}"
        yield Paragraph([closing], "dim")

    def pressure(self) -> Iterator[Part]:
        yield Heading(2, ["The peak and the cuts"])
        yield Paragraph([f"The largest input was {phrases.input_size(self.peak)} tokens, at step {self.peak.number}."])
        yield Composition(self.peak)
        lines: list[Line] = []
        for cut in sorted(self.cuts[:MOST_CUTS], key=lambda cut: cut.step):
            line = [f"Step {cut.step}: {phrases.cut_size(cut)}; {phrases.BASES[cut.basis]}."]
            if trigger := self.redactor.text(cut.trigger, 80):
                line += [" Trigger: ", trigger]
            lines.append(line)
        if len(self.cuts) > MOST_CUTS:
            lines.append([f"And {counted(len(self.cuts) - MOST_CUTS, 'smaller cut')}."])
        yield Bullets(lines) if lines else Paragraph(["The log shows no cut."])

    def blind_spots(self) -> Iterator[Part]:
        yield Heading(2, ["What the log could not show"])
        warnings = self.analysis.trace.warnings
        lines: list[Line] = [[sentence] for sentence in (*self._gaps(), *self._fidelity(), *self._doubts())]
        shown = warnings[:_MOST_WARNINGS] if self.redactor.shows_text else ()
        lines += [[Badge("warning"), " ", self.redactor.text(warning, 400)] for warning in shown]
        if len(warnings) > len(shown):
            lines.append([f"Not shown: {counted(len(warnings) - len(shown), 'warning')} from reading the log."])
        yield Bullets(lines)

    def noted(self) -> Iterator[Part]:
        rows: list[Line] = []
        for step in self.steps:
            if note := self.notes.get(step.call.id):
                rows.append([f"step {step.number}", "the step", "", self.redactor.kept(note.text)])
        for finding in self._own_findings:
            if note := self.notes.get(finding.id):
                rows.append(
                    [f"step {finding.step}", finding, Badge(note.status or "open"), self.redactor.kept(note.text)]
                )
        for note in orphans(self.notes, self.analysis):
            subject = self.redactor.text(note.subject, 200)
            rows.append(["gone", subject, Badge(note.status or "open"), self.redactor.kept(note.text)])
        if rows:
            yield Heading(2, ["Notes and decisions"], "notes")
            yield DisplayTable([">At", "On", "Decision", "Note"], rows)

    def decision(self, finding: Finding) -> str | None:
        return self.notes[finding.id].status if finding.id in self.notes else None

    def finding_parts(self, finding: Finding, quote_length: int) -> Iterator[Part]:
        """A finding's headline, quotation and message."""
        headline: list[Inline] = [Badge(finding.severity), " ", finding, f" at step {finding.step}"]
        if len(self._agent_names) > 1:
            headline += [", ", self.agent_name(finding.agent)]
        if decision := self.decision(finding):
            headline += [" ", Badge(decision)]
        yield Paragraph(headline)
        if quote := phrases.snippet(self.redactor.quote(finding), quote_length):
            yield Paragraph([RedactedText(quote)], "quote")
        yield Paragraph([self._message(finding)])

    def _message(self, finding: Finding) -> str:
        """A finding's message holds trace text. When that is left out, the meaning of its rule is given instead."""
        if self.redactor.shows_text:
            return self.redactor.text(finding.message, 800)
        subject = self.redactor.name(finding.artifact, "artifact") if finding.artifact else finding.source
        meaning = RULES[finding.rule].meaning
        return f"{subject}: {meaning}" if subject else meaning

    def agent_name(self, agent: str) -> str:
        return "main" if self._agent_names[agent] == "main" else self.redactor.name(self._agent_names[agent], "agent")

    @cached_property
    def _agent_names(self) -> dict[str, str]:
        return phrases.agent_names(self.analysis.trace)

    def _run(self) -> Line:
        """Which model ran, and when."""
        details: list[str] = []
        models = Counter(step.call.model for step in self._main_steps if step.call.model)
        if models and self.redactor.shows_text:
            commonest, _ = models.most_common(1)[0]
            details += [" with ", self.redactor.text(commonest, 80)]
            if len(models) > 1:
                details.append(f" and {counted(len(models) - 1, 'other model')}")
        if times := [step.call.time for step in self.steps if step.call.time]:
            start = min(times)
            details.append(f" on {start:%Y-%m-%d} from {start:%H:%M} UTC{_lasting(max(times) - start)}")
        return ["It ran", *details, "."] if details else []

    def _result(self) -> Line:
        trace = self.analysis.trace
        facts = {
            "Task": self.redactor.text(trace.task, 200),
            "Outcome": self.redactor.text(trace.outcome, 200),
            "Reward": "" if trace.reward is None else f"{trace.reward:g}",
        }
        line: list[str] = []
        for name, value in facts.items():
            if value:
                line += [f"{name}: ", value, ". "]
        return line

    def _first_failure(self) -> Line:
        for step in self.steps:
            if step.call.error:
                sentence = f"The first call to fail was step {step.number}"
                error = self.redactor.text(step.call.error, 240)
                return [f"{sentence}: ", error] if error else [f"{sentence}."]
        return []

    def _request(self) -> Line:
        blocks = self.analysis.trace.blocks
        for step in self._main_steps:
            asked = (*self.analysis.budgets[step.number - 1].objective_blocks, *runs.members(step.entered))
            for block in (blocks[number] for number in asked):
                if block.kind in ("user_message", "task") and is_request(block.text):
                    return [f"The request, at step {step.number}: ", *self._opening(block.text)]
        return []

    @cached_property
    def _main_steps(self) -> list[Step]:
        """Those of the chosen agent, else of the main one."""
        if self.agent:
            return self.steps
        main = {call.id for call in main_calls(self.analysis.trace)}
        return [step for step in self.steps if step.call.id in main]

    def _last_reply(self) -> Line:
        blocks = self.analysis.trace.blocks
        subagents = {agent.id for agent in self.analysis.trace.agents if agent.parent}
        steps = [step for step in self.steps if self.agent or step.call.agent not in subagents]
        for step in reversed(steps):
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
        unrecorded = sum(max(step.unrecorded_tokens or 0, 0) for step in reported)
        total = sum(step.input_tokens for step in reported)
        largest = max(reported, key=lambda step: step.input_tokens)
        yield f"Over all calls, {unrecorded / total:.0%} of the input is unrecorded. {_gap_at(largest)}"
        if len(reported) < len(self.steps):
            first = next(step for step in self.steps if not step.reported_tokens)
            missing = counted(len(self.steps) - len(reported), "call")
            yield f"The provider's total is missing for {missing}, first at step {first.number}."

    def _fidelity(self) -> Iterator[str]:
        unrecorded = {part for step in self.steps for part in step.call.unrecorded}
        if parts := [name for part, name in _UNLOGGED.items() if part in unrecorded]:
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


def _gap_at(step: Step) -> str:
    gap = step.unrecorded_tokens or 0
    if gap > 0:
        return f"At step {step.number}, {estimate(gap)} of {step.input_tokens:,} tokens are."
    if gap < 0:
        return f"At step {step.number}, the estimate is {-gap:,} over the provider's total."
    return f"At step {step.number}, the estimate equals the provider's total."


def _lasting(span: timedelta) -> str:
    seconds = round(span.total_seconds())
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if seconds >= 2 * size:
            return f", for {counted(round(seconds / size), unit)}"
    return ""
