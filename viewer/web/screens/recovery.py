"""Recovery: what was externalised, what stood for it, and whether it could be had back."""

import streamlit as st
from markupsafe import Markup

from inview.models.analyses.recovery.attempts import Recovery
from inview.models.analyses.recovery.checks import FIELDS
from inview.models.context.text.names import short
from inview.models.context.text.plurals import counted
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, dim, link, table, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_list
from inview.viewer.web.widgets.notices import all_agents
from inview.viewer.web.widgets.spans import SpanRow, span_chart
from inview.viewer.wording import palette, phrases

_TONES = {"passed": palette.SOURCES["user_input"], "failed": palette.SEVERITIES["error"], "unchecked": palette.NEUTRAL}


def show(selection: Selection) -> None:
    recoveries = sorted(selection.analysis.recoveries, key=lambda recovery: not recovery.outcome.faults)
    layout.verdict(phrases.recovery_verdict([recovery.outcome for recovery in recoveries]), all_agents(selection))
    if recoveries:
        advice = "inview verify TRACE --root FOLDER tests the contracts against real files."
    else:
        advice = "A native trace can declare such contracts."
    layout.hint(
        "To externalise is to take content out of the window and promise to get it back. An opaque pointer is only an "
        "address; a semantic reference adds a cue; an anchor is a short text that is usable without its source. ",
        advice,
    )
    page = recoveries[controls.paged(len(recoveries), 12, "recoveries")]
    _chart(selection, page)
    for recovery in page:
        with st.container(border=True):
            story, contract = st.columns(2, gap="medium")
            with story:
                _story(selection, recovery)
            with contract:
                layout.show(_contract_table(recovery))


def _chart(selection: Selection, recoveries: list[Recovery]) -> None:
    """One row for each payload and agent, coloured by what stood in the input."""
    names = phrases.agent_names(selection.trace)
    rows = []
    for recovery in recoveries:
        pointer = short(recovery.payload.contract.pointer, selection.trace.project)
        phases = [phase for phase in recovery.presence.phases if selection.shows(phase.agent)]
        for agent in dict.fromkeys(phase.agent for phase in phases):
            name = f"{pointer} · {names[agent]}" if len(names) > 1 else pointer
            spans = [(phase.first_step, phase.last_step, phase.state) for phase in phases if phase.agent == agent]
            rows.append(SpanRow(name, spans))
    if rows:
        layout.show(span_chart(selection, rows, palette.STATES))


def _story(selection: Selection, recovery: Recovery) -> None:
    payload = recovery.payload
    presence = recovery.presence
    sentences = [f"Cue: “{presence.cue}”" if presence.cue else "It has no cue."]
    if anchored := tuple((phase.first_step, phase.last_step) for phase in presence.phases if phase.anchored):
        sentences.append(f"An anchor is resident at steps {phrases.spans(anchored)}.")
    if recovery.attempts:
        attempts = counted(len(recovery.attempts), "attempt")
        sentences.append(f"{attempts} to recover it; reached: {phrases.ENDPOINTS[recovery.outcome.endpoint]}.")
    else:
        sentences.append("The agent never asked for it back.")
    layout.show(
        tag("p", tag("b", short(payload.contract.pointer, selection.trace.project))),
        tag("p", badge(payload.promise), badge(payload.origin)),
        *(tag("p", sentence) for sentence in sentences),
    )
    for fault in recovery.outcome.faults:
        parts: list[str] = [tag("b", fault.diagnosis.capitalize()), f" ({fault.failure_class})"]
        if fault.step:
            parts += [" at ", link(f"step {fault.step}", selection.step_url(fault.step))]
        layout.callout(markup.join([*parts, f". {fault.detail}"]), "error")
    layout.show(block_list(selection, dict.fromkeys(presence.pointers[:2] + presence.copies[:1])))


def _contract_table(recovery: Recovery) -> Markup:
    contract = recovery.payload.contract
    promised = {name: getattr(contract, name) for name in FIELDS}
    promised["scope"] = ", ".join(contract.scope)
    if contract.horizon:
        promised["horizon"] = f"{contract.horizon:%Y-%m-%d %H:%M} UTC"
    rows = []
    for name, status in recovery.outcome.checks.items():
        promise = tag("span", promised[name], cls="path") if promised[name] else dim("not promised")
        rows.append((name, promise, badge(status, _TONES[status])))
    return table(["Field", "Promised", "Check"], rows)
