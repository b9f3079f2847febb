"""Findings and cuts in brief, for the pages that are about something else."""

from collections.abc import Iterable

from inview.ingest.store.notes import dismissed, read_notes
from inview.models.context.departures import Departure
from inview.models.rules.findings import Finding
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, link, table
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import layout
from inview.viewer.wording import palette, phrases


def findings_of(selection: Selection, *families: str) -> list[Finding]:
    """Those that were dismissed are left out."""
    found = [f for f in selection.analysis.findings if f.rule.startswith(families) and selection.shows(f.agent)]
    aside = dismissed(read_notes(selection.store.path, selection.trace.id)) if found else set()
    return [finding for finding in found if finding.id not in aside]


def show_findings(selection: Selection, findings: Iterable[Finding]) -> None:
    for finding in list(findings)[:5]:
        name = link(finding.rule, selection.url("audit", finding=finding.id))
        where = link(f"step {finding.step}", selection.step_url(finding.step))
        layout.callout(markup.join([name, " at ", where, f". {finding.message}"]), finding.severity)


def show_cuts(selection: Selection, cuts: list[Departure]) -> None:
    names = phrases.agent_names(selection.trace)
    rows = [
        (
            link(cut.step, selection.url("pruning", selection.analysis.steps[cut.step - 1])),
            names[cut.agent],
            badge(cut.kind, palette.NEUTRAL if cut.routine else palette.SEVERITIES["warning"]),
            phrases.estimate(cut.tokens),
            len(cut.blocks) or "unknown",
            cut.trigger or "not logged",
            phrases.BASES[cut.basis],
        )
        for cut in cuts[layout.paged(len(cuts), 15, "cuts")]
    ]
    if rows:
        layout.show(table([">Step", "Agent", "Kind", ">Tokens", ">Blocks", "Trigger", "How we know"], rows))
