"""Checks each cue, summary and report against the text that it stands for."""

from collections.abc import Iterator

from inview.models.analyses.audit.overstatement import Overstatement, OverstatementFinder
from inview.models.analyses.recovery.attempts import Recovery
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.rules.findings import Finding


def digest_findings(facts: Reconstruction, recoveries: list[Recovery]) -> Iterator[Finding]:
    finder = OverstatementFinder(facts.trace)
    yield from _overstated_cues(facts, recoveries, finder)
    yield from _overstated_summaries(facts, finder)


def _overstated_cues(
    facts: Reconstruction, recoveries: list[Recovery], finder: OverstatementFinder
) -> Iterator[Finding]:
    for recovery in recoveries:
        presence = recovery.presence
        pointer = recovery.payload.contract.pointer
        shown = next((phase for phase in presence.phases if phase.state == "semantic reference"), None)
        if presence.cue and shown:
            shown_in = next(number for number in presence.pointers if presence.cue in facts.trace.blocks[number].text)
            if found := finder.first_in(presence.cue, presence.copies, is_cue=True):
                yield _finding(facts.steps[shown.first_step - 1], f"The cue for {pointer}", shown_in, found, pointer)


def _overstated_summaries(facts: Reconstruction, finder: OverstatementFinder) -> Iterator[Finding]:
    """At most one a step. A summary stands for what it replaced, and a report for its author's last input."""
    replaced = {number: cut.blocks for cut in facts.cuts if cut.kind == "compacted" for number in cut.replaced_by}
    latest: dict[str, Step] = {}
    for step in facts.steps:
        for number in runs.members(step.entered):
            block = facts.trace.blocks[number]
            sources = list(replaced.get(number, ()))
            if not sources and block.kind != "task" and block.author in latest and block.author != step.call.agent:
                sources = list(runs.members(latest[block.author].call.input))
            if sources and (found := finder.first_in(block.text, sources)):
                yield _finding(step, "A summary" if block.kind == "summary" else "A report", number, found)
                break
        latest[step.call.agent] = step


def _finding(step: Step, what: str, block: int, found: Overstatement, artifact: str | None = None) -> Finding:
    message = f"{what} states as a finding what its source only suspected: “{found.suspected}”"
    evidence = (block, found.source)
    return Finding.at(step, "digest.overstated", message, artifact=artifact, quote=found.stated, evidence=evidence)
