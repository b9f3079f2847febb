"""Timeline: tokens at each step."""

from collections import defaultdict

import streamlit as st

from inview.ingest.store.notes import dismissed, read_notes
from inview.models.context.steps import Step
from inview.viewer.report import markup
from inview.viewer.report.markup import link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.timeline import MOST_BARS, timeline_figure
from inview.viewer.web.state.selection import Selection, go_to
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.notices import show_cuts
from inview.viewer.wording import phrases

_ZOOM_FROM = 120


def show(selection: Selection) -> None:
    analysis, steps = selection.analysis, selection.steps
    aside = dismissed(read_notes(selection.store.path, selection.trace.id))
    findings = phrases.findings_verdict(analysis, selection.agent, aside)
    layout.verdict(
        phrases.trace_verdict(analysis, selection.agent),
        " ",
        link(findings, selection.url("audit")) if analysis.findings else findings,
    )
    if selection.trace.description:
        layout.show(markup.dim(selection.trace.description))
    if selection.trace.warnings:
        layout.callout(markup.join(tag("p", warning) for warning in selection.trace.warnings), "warning")

    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        stacking = st.segmented_control(
            "Stack by",
            ["By source", "By trust tier"],
            default="By source",
            required=True,
            key="stack",
            label_visibility="collapsed",
            persist_state="session",
        )
        if len(steps) > _ZOOM_FROM:
            ends = steps[0].number, steps[-1].number
            first, last = st.slider(
                "Steps", *ends, ends, label_visibility="collapsed", key=f"zoom-{selection.trace.id}-{ends}"
            )
            steps = [step for step in steps if first <= step.number <= last] or steps
    if number := charts.clicked(timeline_figure(analysis.without(aside), steps, stacking != "By source"), "timeline"):
        go_to("step", step=analysis.steps[number - 1].call.id)
    layout.show(markup.dim(" ".join(_notes(selection, steps))))
    _cuts(selection)
    if len(selection.trace.agents) > 1:
        _agents(selection)


def _notes(selection: Selection, steps: list[Step]) -> list[str]:
    notes = ["Click a bar to open its step."]
    if any(step.unrecorded_tokens for step in steps):
        lacking = (
            "mostly the system prompt and tool schemas, which this log leaves out"
            if steps[0].call.unrecorded
            else "the estimate's error"
        )
        notes.append(f"Hatched is the provider's total less our estimate: {lacking}.")
    if any((step.unrecorded_tokens or 0) < 0 for step in steps):
        notes.append("Below zero, the estimate is too high.")
    if not any(selection.analysis.budgets[step.number - 1].window for step in steps):
        notes.append("The window is not known.")
    if len(steps) > MOST_BARS:
        notes.append("Each bar is the largest of several neighbouring steps; narrow the range to see them all.")
    return notes


def _cuts(selection: Selection) -> None:
    if cuts := [cut for cut in selection.analysis.cuts if selection.shows(cut.agent)]:
        layout.section("What left the window", "The step is the first call without the content.")
        show_cuts(selection, cuts)


def _agents(selection: Selection) -> None:
    names, own = phrases.agent_names(selection.trace), defaultdict(list)
    for step in selection.analysis.steps:
        own[step.call.agent].append(step)
    layout.section(
        "Agents", "Each has a context window of its own. A parent sees a subagent's report, and not what it read."
    )
    rows = []
    for agent in selection.trace.agents:
        peak = max(own[agent.id], key=lambda step: step.input_tokens)
        rows.append(
            (
                link(names[agent.id], selection.url("timeline", peak, agent=agent.id)),
                names.get(agent.parent or "", ""),
                peak.call.model or "unknown",
                len(own[agent.id]),
                link(phrases.input_size(peak), selection.url("step", peak)),
            )
        )
    layout.show(table(["Agent", "Started by", "Model", ">Calls", ">Peak input"], rows))
