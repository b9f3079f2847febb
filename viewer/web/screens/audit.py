"""Audit: each finding beside its evidence, with the engineer's decision."""

from collections import Counter

import streamlit as st

from inview.ingest.store.notes import Note, Status, dismissed, orphans, read_notes, write_note
from inview.models.context.ledger import find_reference
from inview.models.facts.taxonomy import SEVERITIES
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, dim, link, table, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_row
from inview.viewer.wording import palette, phrases

_DECISIONS: dict[str, Status | None] = {"Open": None, "Confirmed": "confirmed", "Dismissed": "dismissed"}


def show(selection: Selection) -> None:
    analysis, notes = selection.analysis, read_notes(selection.store.path, selection.trace.id)
    counted = phrases.findings_verdict(analysis, selection.agent, dismissed(notes))
    layout.verdict(f"{counted} {phrases.claims_verdict(analysis, selection.agent)}")
    layout.show(
        dim(
            "A claim is prose that asserts what a file, page or document holds, or that it was read. The audit "
            "says whether the model had the evidence, not whether it was right."
        )
    )
    findings = [finding for finding in analysis.findings if selection.shows(finding.agent)]
    if findings:
        counts = Counter(finding.severity for finding in findings)
        present = [severity for severity in reversed(SEVERITIES) if counts[severity]]
        with st.container(horizontal=True):
            wanted = st.pills(
                "Severity",
                present,
                selection_mode="multi",
                default=present,
                format_func=lambda name: phrases.counted(counts[name], name),
                label_visibility="collapsed",
            )
            findings = [finding for finding in findings if finding.severity in wanted]
            findings.sort(key=lambda finding: finding.id != st.query_params.get("finding"))
            findings = findings[layout.paged(len(findings), 10, "findings")]
    for finding in findings:
        with st.container(border=True):
            said, evidence = st.columns(2, gap="medium")
            with said:
                _statement(selection, finding, notes.get(finding.id))
            with evidence:
                _evidence(selection, finding)
    _orphans(selection, notes)
    _claims(selection)


def _statement(selection: Selection, finding: Finding, note: Note | None) -> None:
    agent = f", {phrases.agent_names(selection.trace)[finding.agent]}" if len(selection.trace.agents) > 1 else ""
    step = selection.analysis.steps[finding.step - 1]
    history = find_reference(selection.analysis.references, finding.artifact or "", finding.agent)
    layout.show(
        tag(
            "p",
            badge(finding.severity, palette.SEVERITIES[finding.severity]),
            tag("b", f" {finding.rule}"),
            " at ",
            link(f"step {finding.step}", selection.url("step", step)),
            agent,
            note and note.status and markup.join([" ", badge(note.status)]),
        ),
        finding.quote and tag("blockquote", finding.quote),
        tag(
            "p",
            finding.message,
            " ",
            history
            and link("Its history", selection.url("references", step, artifact=history.artifact, of=history.agent)),
        ),
        tag("p", RULES[finding.rule].advice, cls="dim"),
    )
    key = f"{selection.trace.id}-{finding.id}"

    def save() -> None:
        subject = f"{finding.rule} at step {finding.step}: {finding.quote or finding.message}"
        written = Note(
            finding.id, subject, _DECISIONS[st.session_state[f"decision-{key}"]], st.session_state[f"note-{key}"]
        )
        write_note(selection.store.path, selection.trace.id, written)
        st.toast("Saved. It goes in the report.")

    decision = next(name for name, status in _DECISIONS.items() if status == (note and note.status))
    with st.container(horizontal=True):
        st.segmented_control(
            "Decision",
            _DECISIONS,
            default=decision,
            required=True,
            key=f"decision-{key}",
            on_change=save,
            label_visibility="collapsed",
        )
        st.text_input(
            "Note",
            note.text if note else "",
            key=f"note-{key}",
            on_change=save,
            placeholder="Leave a note…",
            label_visibility="collapsed",
        )


def _evidence(selection: Selection, finding: Finding) -> None:
    rows = []
    for place, number in enumerate(finding.evidence[:9]):
        text = selection.trace.blocks[number].text
        sought = (finding.quote, (finding.artifact or "").rpartition("/")[2])
        mark = next(((at, at + len(part)) for part in sought if part and (at := text.find(part)) >= 0), None)
        rows.append(block_row(selection, number, mark=mark, opened=place == 1 and bool(mark)))
    layout.show(
        dim(
            "Evidence: where it was said, then what the model had."
            if finding.rule.startswith("claim.")
            else "Evidence"
            if rows
            else "The step's budget is the evidence."
        ),
        *rows,
    )


def _orphans(selection: Selection, notes: dict[str, Note]) -> None:
    if gone := orphans(notes, selection.analysis):
        layout.section(
            "Notes on findings and steps that are gone",
            "The log, the policy or inview has changed since they were written.",
        )
        layout.show(table(["On", "Decision", "Note"], [(n.subject, n.status or "open", n.text) for n in gone]))


def _claims(selection: Selection) -> None:
    judgements = [j for j in selection.analysis.judgements if selection.shows(j.step.call.agent)]
    for verdict, title in (("unknown", "Claims that could not be decided"), ("supported", "Supported claims")):
        if found := [judgement for judgement in judgements if judgement.verdict == verdict]:
            with st.expander(f"{title}: {len(found):,}"):
                rows = (
                    (
                        link(j.step.number, selection.url("step", j.step, view="Response")),
                        tag("span", j.artifact, cls="path"),
                        tag("span", phrases.snippet(j.claim.sentence, 220), cls="path"),
                        j.reason,
                    )
                    for j in found[layout.paged(len(found), 50, verdict)]
                )
                layout.show(table([">Step", "Artifact", "Sentence", "Why"], rows))
