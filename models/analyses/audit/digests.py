"""Checks each cue, summary and report against the text that it stands for."""

from collections.abc import Iterator

from inview.models.analyses.audit.overstatement import Overstatement, Overstatements
from inview.models.analyses.recovery.attempts import Recovery
from inview.models.context.departures import Departure
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.trace import Trace
from inview.models.rules.findings import Finding


def digest_findings(
    trace: Trace, steps: list[Step], cuts: list[Departure], recoveries: list[Recovery]
) -> Iterator[Finding]:
    overstatements = Overstatements(trace)

    def finding(step: Step, what: str, block: int, found: Overstatement, artifact: str | None = None) -> Finding:
        message = f"{what} states as a finding what its source only suspected: “{found.suspected}”"
        return Finding.at(
            step, "digest.overstated", message, artifact=artifact, quote=found.stated, evidence=(block, found.source)
        )

    for recovery in recoveries:
        presence, pointer = recovery.presence, recovery.payload.contract.pointer
        shown = next((phase for phase in presence.phases if phase.state == "semantic reference"), None)
        if presence.cue and shown:
            shown_in = next(number for number in presence.pointers if presence.cue in trace.blocks[number].text)
            if found := next(overstatements.find(presence.cue, presence.copies, is_cue=True), None):
                yield finding(steps[shown.first_step - 1], f"The cue for {pointer}", shown_in, found, pointer)

    replaced = {number: cut.blocks for cut in cuts if cut.kind == "compacted" for number in cut.replaced_by}
    latest: dict[str, Step] = {}
    for step in steps:
        for number in runs.members(step.entered):
            block = trace.blocks[number]
            sources = list(replaced.get(number, ()))
            if not sources and block.kind != "task" and block.author in latest and block.author != step.call.agent:
                sources = list(runs.members(latest[block.author].call.input))
            if sources and (found := next(overstatements.find(block.text, sources), None)):
                yield finding(step, "A summary" if block.kind == "summary" else "A report", number, found)
                break
        latest[step.call.agent] = step
