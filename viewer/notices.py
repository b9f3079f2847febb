"""Findings and cuts in brief, for the pages that are about something else."""

from collections.abc import Iterable

from inview.ingest.store.notes import dismissed, read_notes
from inview.models.findings import Finding
from inview.models.pruning.log import Departure
from inview.viewer import markup, palette, wording
from inview.viewer.markup import badge, link, table
from inview.viewer.selection import Selection


def findings_of(selection: Selection, *families: str) -> list[Finding]:
    """Those that were dismissed are left out."""
    found = [f for f in selection.analysis.findings if f.rule.startswith(families) and selection.shows(f.agent)]
    aside = dismissed(read_notes(selection.store.path, selection.trace.id)) if found else set()
    return [finding for finding in found if finding.id not in aside]


def show_findings(selection: Selection, findings: Iterable[Finding]) -> None:
    for finding in list(findings)[:5]:
        name = link(finding.rule, selection.url("audit", finding=finding.id))
        where = link(f"step {finding.step}", selection.step_url(finding.step))
        markup.callout(markup.join([name, " at ", where, f". {finding.message}"]), finding.severity)


def show_cuts(selection: Selection, cuts: list[Departure]) -> None:
    names = wording.agent_names(selection.trace)
    rows = [
        (
            link(cut.step, selection.url("pruning", selection.analysis.steps[cut.step - 1])),
            names[cut.agent],
            badge(cut.kind, palette.NEUTRAL if cut.routine else palette.SEVERITIES["warning"]),
            wording.estimate(cut.tokens),
            len(cut.blocks) or "unknown",
            cut.trigger or "not logged",
            wording.BASES[cut.basis],
        )
        for cut in cuts[markup.paged(len(cuts), 15, "cuts")]
    ]
    if rows:
        markup.show(table([">Step", "Agent", "Kind", ">Tokens", ">Blocks", "Trigger", "How we know"], rows))
