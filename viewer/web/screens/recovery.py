"""Recovery: what was externalised, what stood for it, and whether it could be had back."""

import streamlit as st

from inview.models.analyses.recovery.attempts import Recovery
from inview.models.analyses.recovery.checks import FIELDS
from inview.models.context.text.names import short
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, dim, link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.spans import span_figure
from inview.viewer.web.state.selection import Selection, go_to
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_list
from inview.viewer.wording import palette, phrases

_TONES = {"passed": palette.SOURCES["user_input"], "failed": palette.SEVERITIES["error"], "unchecked": palette.NEUTRAL}


def show(selection: Selection) -> None:
    recoveries = sorted(selection.analysis.recoveries, key=lambda recovery: not recovery.outcome.faults)
    layout.verdict(phrases.recovery_verdict([recovery.outcome for recovery in recoveries]))
    layout.show(
        dim(
            "To externalise is to take content out of the window and promise to get it back. An opaque pointer "
            "is only an "
            "address; a semantic reference adds a cue; an anchor is a short text that is usable without its source. "
            + (
                "inview verify TRACE --root FOLDER tests the contracts against real files."
                if recoveries
                else "A native trace can declare such contracts."
            )
        )
    )
    recoveries = recoveries[layout.paged(len(recoveries), 12, "recoveries")]
    names, rows = phrases.agent_names(selection.trace), []
    for recovery in recoveries:
        for agent in dict.fromkeys(phase.agent for phase in recovery.presence.phases if selection.shows(phase.agent)):
            spans = [(p.first_step, p.last_step, p.state) for p in recovery.presence.phases if p.agent == agent]
            rows.append(
                (
                    short(recovery.payload.contract.pointer, selection.trace.project)
                    + f" · {names[agent]}" * (len(names) > 1),
                    spans,
                )
            )
    if rows and (click := charts.clicked(span_figure(rows, palette.STATES, len(selection.analysis.steps)), "payloads")):
        go_to("step", step=selection.analysis.steps[click[1] - 1].call.id)
    for recovery in recoveries:
        with st.container(border=True):
            _contract(selection, recovery)


def _contract(selection: Selection, recovery: Recovery) -> None:
    payload, outcome, presence = recovery.payload, recovery.outcome, recovery.presence
    story, fields = st.columns(2, gap="medium")
    anchored = tuple((phase.first_step, phase.last_step) for phase in presence.phases if phase.anchored)
    attempts = phrases.counted(len(recovery.attempts), "attempt")
    with story:
        layout.show(
            tag("p", tag("b", short(payload.contract.pointer, selection.trace.project))),
            tag("p", badge(payload.promise), badge(payload.origin)),
            tag("p", f"Cue: “{presence.cue}”" if presence.cue else "It has no cue."),
            tag("p", f"An anchor is resident at steps {phrases.spans(anchored)}.") if anchored else None,
            tag(
                "p",
                f"{attempts} to recover it; reached: {phrases.ENDPOINTS[outcome.endpoint]}."
                if recovery.attempts
                else "The agent never asked for it back.",
            ),
        )
        for fault in outcome.faults:
            where = [" at ", link(f"step {fault.step}", selection.step_url(fault.step))] if fault.step else []
            layout.callout(
                markup.join(
                    [tag("b", fault.diagnosis.capitalize()), f" ({fault.failure_class})", *where, f". {fault.detail}"]
                ),
                "error",
            )
        layout.show(block_list(selection, dict.fromkeys(presence.pointers[:2] + presence.copies[:1])))
    with fields:
        promised = {name: getattr(payload.contract, name) for name in FIELDS}
        promised |= {
            "scope": ", ".join(payload.contract.scope),
            "horizon": promised["horizon"] and f"{promised['horizon']:%Y-%m-%d %H:%M} UTC",
        }
        rows = [
            (
                name,
                tag("span", promised[name], cls="path") if promised[name] else dim("not promised"),
                badge(status, _TONES[status]),
            )
            for name, status in outcome.checks.items()
        ]
        layout.show(table(["Field", "Promised", "Check"], rows))
