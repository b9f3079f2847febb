"""Short notices that several pages give: findings, cuts, and that there is no trace to show."""

from collections.abc import Iterable

from markupsafe import Markup

from inview.ingest.store.notes import dismissed
from inview.models.context.text.plurals import counted
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, link, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import page_url
from inview.viewer.web.widgets import layout
from inview.viewer.wording import palette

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


def finding_headline(selection: Selection, finding: Finding) -> Markup:
    """A finding's severity, title and step, as a link to its place in the transcript."""
    title = link(tag("b", RULES[finding.rule].title), selection.finding_url(finding))
    severity = badge(finding.severity, palette.SEVERITIES[finding.severity])
    times = f", {finding.count:,} times" if finding.count > 1 else ""
    return tag("span", severity, " ", title, f" at step {finding.step}{times}", title=finding.rule)


def places_of(selection: Selection, finding: Finding) -> Markup | None:
    """A link to each step that holds evidence of a grouped finding."""
    if finding.count < 2:
        return None
    block_by_step: dict[int, int] = {}
    for number in finding.evidence:
        if step := selection.analysis.first_step_by_block.get(number):
            block_by_step.setdefault(step.number, number)
    links = [
        markup.join([" ", link(step, selection.block_url(number))]) for step, number in sorted(block_by_step.items())
    ]
    return tag("p", "Its places, by step:", *links, cls="dim places") if links else None


def show_findings(selection: Selection, findings: Iterable[Finding]) -> None:
    findings = list(findings)
    for finding in findings[:_MOST_FINDINGS]:
        parts = [finding_headline(selection, finding), tag("p", finding.message), places_of(selection, finding)]
        layout.callout(markup.join(filter(None, parts)), finding.severity)
    if len(findings) > _MOST_FINDINGS:
        more = counted(len(findings) - _MOST_FINDINGS, "more finding")
        layout.hint(link(f"And {more}", selection.url("audit")))
