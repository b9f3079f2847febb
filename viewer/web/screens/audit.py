"""Audit: each finding beside its evidence, with the engineer's decision."""

from collections import Counter

import streamlit as st

from inview.ingest.store.notes import Note, dismissed, orphans
from inview.models.context.ledger import find_reference
from inview.models.context.text.plurals import counted
from inview.models.facts.taxonomy import SEVERITIES
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report.markup import badge, dim, link, table, tag
from inview.viewer.web.state.selection import Selection, history_parameters
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_row
from inview.viewer.web.widgets.notes import decision_field, note_field
from inview.viewer.web.widgets.notices import finding_headline, places_of
from inview.viewer.wording import phrases

_EVIDENCE_PAGE = 8
_CLAIMS = {
    "secondhand": "Claims that rest on someone else's description",
    "unknown": "Claims that could not be decided",
    "supported": "Supported claims",
}


def show(selection: Selection) -> None:
    analysis = selection.analysis
    notes = selection.read_notes()
    findings_verdict = phrases.findings_verdict(analysis, selection.agent, dismissed(notes))
    layout.verdict(f"{findings_verdict} {phrases.claims_verdict(analysis, selection.agent)}")
    layout.hint("The audit says whether the model had the evidence for what it said and did, not whether it was right.")
    for finding in _chosen_findings(selection):
        with st.container(border=True, key=f"finding-{finding.id}"):
            statement, evidence = st.columns(2, gap="medium")
            with statement:
                _statement(selection, finding, notes.get(finding.id))
                _decision(selection, finding, notes.get(finding.id))
            with evidence:
                _evidence(selection, finding)
    _orphans(selection, notes)
    _claims(selection)


def _chosen_findings(selection: Selection) -> list[Finding]:
    """Draws the filter, and gives one page of findings. A finding that the URL names comes first."""
    findings = [finding for finding in selection.analysis.findings if selection.shows(finding.agent)]
    if not findings:
        return []
    counts = Counter(finding.severity for finding in findings)
    present = [severity for severity in reversed(SEVERITIES) if counts[severity]]
    with st.container(horizontal=True):
        labels: dict[str, str] = {severity: counted(counts[severity], severity) for severity in present}
        severities = controls.pills("Severity", "severity", labels)
        findings = [finding for finding in findings if finding.severity in severities]
        findings.sort(key=lambda finding: finding.id != st.query_params.get("finding"))
        return findings[controls.paged(len(findings), 10, "findings")]


def _statement(selection: Selection, finding: Finding, note: Note | None) -> None:
    step = selection.analysis.steps[finding.step - 1]
    headline: list[str] = [finding_headline(selection, finding)]
    if len(selection.trace.agents) > 1:
        headline.append(f", {phrases.agent_names(selection.trace)[finding.agent]}")
    if note and note.status:
        headline += [" ", badge(note.status)]
    history = None
    if reference := find_reference(selection.analysis.references, finding.artifact or "", finding.agent):
        url = selection.url("references", step, **history_parameters(reference))
        history = link("Its history", url)
    layout.show(
        tag("p", *headline),
        tag("blockquote", finding.quote) if finding.quote else None,
        tag("p", finding.message, " ", history),
        places_of(selection, finding),
        tag("p", RULES[finding.rule].advice, " ", tag("code", finding.rule), cls="dim"),
    )


def _decision(selection: Selection, finding: Finding, note: Note | None) -> None:
    subject = f"{finding.rule} at step {finding.step}: {finding.quote or finding.message}"
    with st.container(horizontal=True):
        decision_field(selection, finding.id, subject, note)
        note_field(selection, finding.id, subject, note, label="Note", placeholder="Leave a note…")


def _evidence(selection: Selection, finding: Finding) -> None:
    rows = []
    page = controls.paged(len(finding.evidence), _EVIDENCE_PAGE, f"evidence-{finding.id}")
    for place, number in enumerate(finding.evidence[page], page.start):
        mark = _span_to_mark(finding, selection.trace.blocks[number].text)
        rows.append(block_row(selection, number, mark=mark, opened=place == 1 and mark is not None))
    caption: str
    if finding.rule.startswith("claim."):
        caption = "Evidence: where it was said, then what the model had."
    elif rows:
        caption = "Evidence"
    else:
        caption = link("The step's budget is the evidence", selection.finding_url(finding, "budget"))
    layout.show(dim(caption), *rows)


def _span_to_mark(finding: Finding, text: str) -> tuple[int, int] | None:
    """Where a text holds the finding's quote, or else the name of its file."""
    file_name = (finding.artifact or "").rpartition("/")[2]
    for sought in (finding.quote, file_name):
        if sought and sought in text:
            start = text.index(sought)
            return start, start + len(sought)
    return None


def _orphans(selection: Selection, notes: dict[str, Note]) -> None:
    if gone := orphans(notes, selection.analysis):
        layout.section(
            "Notes on findings and steps that are gone",
            "The log, the policy or inview has changed since they were written.",
        )
        rows = [(note.subject, note.status or "open", note.text) for note in gone]
        layout.show(table(["On", "Decision", "Note"], rows))


def _claims(selection: Selection) -> None:
    judgements = [
        judgement for judgement in selection.analysis.judgements if selection.shows(judgement.step.call.agent)
    ]
    for verdict, title in _CLAIMS.items():
        if found := [judgement for judgement in judgements if judgement.verdict == verdict]:
            with controls.expander(f"{title}: {len(found):,}", verdict):
                rows = (
                    (
                        link(judgement.step.number, selection.step_url(judgement.step.number)),
                        tag("span", judgement.artifact, cls="path"),
                        tag("span", phrases.snippet(judgement.claim.sentence, 220), cls="path"),
                        judgement.reason,
                    )
                    for judgement in found[controls.paged(len(found), 50, verdict)]
                )
                layout.show(table([">Step", "Artifact", "Sentence", "Why"], rows))
