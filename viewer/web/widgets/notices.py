"""Short notices that several pages give: findings, cuts, and that there is no trace to show."""

from collections.abc import Iterable

from markupsafe import Markup

from inview.ingest.store.notes import dismissed
from inview.models.context.departures import Departure
from inview.models.rules.findings import Finding
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, link, table, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import page_url
from inview.viewer.web.widgets import controls, layout
from inview.viewer.wording import palette, phrases

_MOST_FINDINGS = 5


def offer_loading(verdict: str, button: str = "Load traces") -> None:
    """Says why there is no trace to show, with a link to the Traces page."""
    layout.verdict(verdict)
    layout.show(tag("a", button, cls="button", href=page_url(""), target="_self"))


def all_agents(selection: Selection) -> Markup | None:
    """A mark for figures that cover every agent, where the user has picked one."""
    return markup.join([" ", badge("all agents")]) if selection.agent else None


def findings_of(selection: Selection, *prefixes: str) -> list[Finding]:
    """The findings whose rule starts with one of the prefixes, less those that were dismissed."""
    findings = [
        finding
        for finding in selection.analysis.findings
        if finding.rule.startswith(prefixes) and selection.shows(finding.agent)
    ]
    if not findings:
        return []
    dismissed_ids = dismissed(selection.read_notes())
    return [finding for finding in findings if finding.id not in dismissed_ids]


def show_findings(selection: Selection, findings: Iterable[Finding]) -> None:
    findings = list(findings)
    for finding in findings[:_MOST_FINDINGS]:
        name = link(finding.rule, selection.finding_url(finding))
        where = link(f"step {finding.step}", selection.step_url(finding.step))
        layout.callout(markup.join([name, " at ", where, f". {finding.message}"]), finding.severity)
    if len(findings) > _MOST_FINDINGS:
        more = phrases.counted(len(findings) - _MOST_FINDINGS, "more finding")
        layout.hint(link(f"And {more}", selection.url("audit")))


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
        for cut in cuts[controls.paged(len(cuts), 15, "cuts")]
    ]
    if rows:
        layout.show(table([">Step", "Agent", "Kind", ">Tokens", ">Blocks", "Trigger", "How we know"], rows))
