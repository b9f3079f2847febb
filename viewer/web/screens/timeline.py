"""Timeline: tokens at each step."""

from collections import defaultdict

import streamlit as st

from inview.ingest.store.notes import dismissed
from inview.models.context.steps import Step
from inview.viewer.report import markup
from inview.viewer.report.markup import link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.timeline import MOST_BARS, timeline_figure
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import change
from inview.viewer.web.widgets import controls, layout
from inview.viewer.wording import phrases

_ZOOM_FROM = 120


def show(selection: Selection) -> None:
    analysis = selection.analysis
    dismissed_ids = dismissed(selection.read_notes())
    findings = phrases.findings_verdict(analysis, selection.agent, dismissed_ids)
    layout.verdict(
        phrases.trace_verdict(analysis, selection.agent),
        " ",
        link(findings, selection.url("audit")) if analysis.findings else findings,
    )
    if selection.trace.description:
        layout.hint(selection.trace.description)
    if selection.trace.warnings:
        layout.callout(markup.join(tag("p", warning) for warning in selection.trace.warnings), "warning")

    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        stacking = controls.tabs("Stack by", "stack", {"source": "By source", "tier": "By trust tier"})
        steps = _zoomed(selection)
    figure = timeline_figure(analysis.without(dismissed_ids), steps, by_tier=stacking == "tier")
    if number := charts.clicked(figure, "timeline"):
        selection.open_step(number)
    layout.hint(" ".join(_reading_hints(selection, steps)))
    if len(selection.trace.agents) > 1:
        _agents(selection)


def _zoomed(selection: Selection) -> list[Step]:
    """The steps to draw. Where there are many, a slider narrows them."""
    steps = selection.steps
    if len(steps) <= _ZOOM_FROM:
        return steps
    ends = (steps[0].number, steps[-1].number)
    first = controls.whole_number("first", *ends) or ends[0]
    last = controls.whole_number("last", first, ends[1]) or ends[1]
    controls.show_value("zoom", (first, last))

    def zoom() -> None:
        low, high = st.session_state["zoom"]
        change(first=str(low) if low > ends[0] else None, last=str(high) if high < ends[1] else None)

    st.slider("Steps", *ends, label_visibility="collapsed", key="zoom", on_change=zoom)
    return [step for step in steps if first <= step.number <= last] or steps


def _reading_hints(selection: Selection, steps: list[Step]) -> list[str]:
    hints = ["Click a bar to open its step."]
    if any(step.unrecorded_tokens for step in steps):
        if steps[0].call.unrecorded:
            cause = "mostly the system prompt and tool schemas, which this log leaves out"
        else:
            cause = "the estimate's error"
        hints.append(f"Hatched is the provider's total less our estimate: {cause}.")
    if any((step.unrecorded_tokens or 0) < 0 for step in steps):
        hints.append("Below zero, the estimate is too high.")
    if not any(selection.analysis.budgets[step.number - 1].window for step in steps):
        hints.append("The window is not known.")
    if len(steps) > MOST_BARS:
        hints.append("Each bar is the largest of several neighbouring steps; narrow the range to see them all.")
    return hints


def _agents(selection: Selection) -> None:
    names = phrases.agent_names(selection.trace)
    steps_by_agent = defaultdict(list)
    for step in selection.analysis.steps:
        steps_by_agent[step.call.agent].append(step)
    layout.section(
        "Agents", "Each has a context window of its own. A parent sees a subagent's report, and not what it read."
    )
    rows = []
    for agent in selection.trace.agents:
        peak = max(steps_by_agent[agent.id], key=lambda step: step.input_tokens)
        rows.append(
            (
                link(names[agent.id], selection.url("timeline", peak, agent=agent.id)),
                names.get(agent.parent or "", ""),
                peak.call.model or "unknown",
                len(steps_by_agent[agent.id]),
                link(phrases.input_size(peak), selection.step_url(peak.number)),
            )
        )
    layout.show(table(["Agent", "Started by", "Model", ">Calls", ">Peak input"], rows))
