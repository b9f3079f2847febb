"""References: what each agent had of each artifact, step by step."""

import streamlit as st

from inview.models.context.ledger import Reference, find_reference
from inview.models.context.text.plurals import counted
from inview.models.facts.ids import stable_id
from inview.viewer.report.markup import badge, link, table, tag
from inview.viewer.web.state.selection import Selection, history_parameters
from inview.viewer.web.state.switch import as_switched
from inview.viewer.web.state.urls import PAGER, change, changed, page_url
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_list
from inview.viewer.web.widgets.spans import SpanRow, span_chart
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.masking import learn

_SHOWN = {"all": "All", "observed": "Observed", "available": "Available but never observed"}
_RUNGS = {
    "rendered": "named in the input",
    "attempted": "the agent asked for it",
    "checked": "identity and access were checked",
    "returned": "it came back to the runtime",
    "admitted": "its content was in a call's input",
}
_OUTCOMES = {
    True: ("passed", palette.SOURCES["user_input"]),
    False: ("failed", palette.SEVERITIES["error"]),
    None: ("not shown", palette.NEUTRAL),
}


def show(selection: Selection) -> None:
    references = [reference for reference in selection.analysis.references if selection.shows(reference.agent)]
    if not references:
        layout.verdict("No file, URL or document is named or read in this trace.")
        layout.hint("If your own tools read artifacts, a policy can say so.")
        return
    observed = {reference.artifact for reference in references if reference.state == "admitted"}
    others = {reference.artifact for reference in references} - observed
    layout.verdict(
        f"{counted(len(observed), 'artifact')} reached the input, in whole or in part; {len(others):,} more were "
        "available and never observed."
    )

    with st.container(horizontal=True):
        which = controls.tabs("Show", "show", _SHOWN, "observed" if observed else "all")
        text = controls.text("Name", "name", placeholder="Name contains…").casefold()
        shown = [reference for reference in references if text in reference.artifact.casefold()]
        if which == "observed":
            shown = [reference for reference in shown if reference.state == "admitted"]
        elif which == "available":
            shown = [reference for reference in shown if reference.state != "admitted"]
        shown = shown[controls.paged(len(shown), 20, "references")]
    if shown:
        _grid(selection, shown)
    else:
        layout.hint("No artifact fits.")
    name = st.query_params.get("artifact", "")
    if chosen := _named_reference(selection, name, st.query_params.get("of", "")):
        _history(selection, chosen)
    elif name:
        layout.callout(f"This trace has no artifact “{phrases.snippet(name)}”.", "warning")


def _named_reference(selection: Selection, name: str, agent: str) -> Reference | None:
    references = selection.analysis.references
    if not name:
        return None
    artifact = next((one.artifact for one in references if stable_id(one.artifact) == name), name)
    return find_reference(references, artifact, agent)


def _close_history() -> None:
    change(artifact=None, of=None, **{f"{PAGER}history": None})


def _grid(selection: Selection, references: list[Reference]) -> None:
    names = phrases.agent_names(selection.trace)
    last_steps = {step.call.agent: step.number for step in selection.analysis.steps}
    several_agents = len({reference.agent for reference in references}) > 1
    rows = []
    for reference in references:
        name = reference.artifact
        if several_agents:
            name += f" · {phrases.snippet(names[reference.agent], 14)}"
        url = page_url("references", **changed(**history_parameters(reference)))
        rows.append(SpanRow(name, reference.spans(last_steps[reference.agent]), url, _coverage(reference)))
    layout.show(span_chart(selection, rows, palette.STANDINGS))
    layout.hint(
        "A name opens its history, and a bar the transcript. On the right: the lines that were ever delivered. Only "
        "the whole or a part counts as observed; a copy is out of date once the agent has changed the file."
    )


def _coverage(reference: Reference) -> str:
    count = sum(last - first + 1 for first, last in reference.lines)
    total = reference.total_lines
    if reference.seen_whole:
        return f"all {counted(total, 'line')}" if total else "all of it"
    if count:
        return f"{count:,} of {counted(total, 'line')}" if total else counted(count, "line")
    return "a part" if reference.admitted else ""


@st.dialog("History", width="large", on_dismiss=_close_history)
def _history(selection: Selection, reference: Reference) -> None:
    with as_switched():
        learn(selection.trace)
        _draw_history(selection, reference)


def _draw_history(selection: Selection, reference: Reference) -> None:
    layout.section(reference.artifact, f"As {phrases.agent_names(selection.trace)[reference.agent]} had it.")
    if fall := reference.uncertain_from:
        layout.callout(
            f"The provider's total fell at step {fall} with no marker, so it may be gone from there.", "warning"
        )
    rungs = []
    for rung, passed in reference.rungs().items():
        outcome, colour = _OUTCOMES[passed]
        rungs.append(tag("div", badge(f"{rung}: {outcome}", colour), tag("p", _RUNGS[rung], cls="dim")))
    layout.show(tag("div", *rungs, cls="figures"))
    history = reference.history[controls.paged(len(reference.history), 50, "history")]
    rows = []
    for entry in history:
        stays = phrases.spans(entry.stays)
        if outdated := reference.outdated_from(entry):
            stays += f"; out of date from {outdated}"
        rows.append(
            (
                link(entry.step, selection.step_url(entry.step)),
                entry.rung if entry.ok else f"not {entry.rung}",
                entry.description,
                phrases.spans(entry.delivery.lines) if entry.delivery else "",
                stays,
            )
        )
    layout.show(table([">Step", "Rung", "How", "Lines", "In the input at steps"], rows))
    layout.show(block_list(selection, dict.fromkeys(entry.block for entry in history if entry.block is not None)))
