"""References: what each agent had of each artifact, step by step."""

import streamlit as st

from inview.models.context.ledger import Reference, find_reference
from inview.viewer.report.markup import badge, dim, link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.spans import span_figure
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_list
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.phrases import counted

_OBSERVED, _AVAILABLE = "Observed", "Available but never observed"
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
        layout.show(dim("If your own tools read artifacts, a policy can say so."))
        return
    observed = {reference.artifact for reference in references if reference.state == "admitted"}
    others = {reference.artifact for reference in references} - observed
    layout.verdict(
        f"{counted(len(observed), 'artifact')} reached the input, in whole or in part; {len(others):,} more were "
        "available and never observed."
    )

    with st.container(horizontal=True):
        which = st.segmented_control(
            "Show",
            ["All", _OBSERVED, _AVAILABLE],
            default=_OBSERVED if observed else "All",
            required=True,
            label_visibility="collapsed",
        )
        text = st.text_input("Name", placeholder="Name contains…", label_visibility="collapsed").casefold()
        shown = [
            r
            for r in references
            if which in ("All", _OBSERVED if r.state == "admitted" else _AVAILABLE) and text in r.artifact.casefold()
        ]
        shown = shown[layout.paged(len(shown), 20, "references")]
    if shown:
        _grid(selection, shown)
    else:
        layout.show(dim("No artifact fits."))
    name, agent = st.query_params.get("artifact", ""), st.query_params.get("of", "")
    if chosen := find_reference(selection.analysis.references, name, agent):
        _history(selection, chosen)


def _close_history() -> None:
    for name in ("artifact", "of"):
        st.query_params.pop(name, None)


def _grid(selection: Selection, references: list[Reference]) -> None:
    names = phrases.agent_names(selection.trace)
    last = {step.call.agent: step.number for step in selection.analysis.steps}
    several = len({reference.agent for reference in references}) > 1
    rows = [
        (r.artifact + f" · {phrases.snippet(names[r.agent], 14)}" * several, r.spans(last[r.agent])) for r in references
    ]
    figure = span_figure(rows, palette.STANDINGS, len(selection.analysis.steps))
    for row, reference in enumerate(references):
        figure.add_annotation(
            text=_coverage(reference), xref="paper", x=1, y=row, xanchor="left", showarrow=False, xshift=6
        )
    if click := charts.clicked(figure.update_layout(margin={"r": 135}), "references"):
        st.query_params.update(artifact=references[click[0]].artifact, of=references[click[0]].agent)
        st.rerun()
    layout.show(
        dim(
            "Click a bar for that artifact's history. On the right: the lines that were ever delivered. Only "
            "whole and part count as observed; a copy is out of date once the agent has changed the file."
        )
    )


def _coverage(reference: Reference) -> str:
    count, total = sum(last - first + 1 for first, last in reference.lines), reference.total_lines
    if reference.seen_whole:
        return f"all {counted(total, 'line')}" if total else "all of it"
    if count:
        return f"{count:,} of {counted(total, 'line')}" if total else counted(count, "line")
    return "a part" if reference.admitted else ""


@st.dialog("History", width="large", on_dismiss=_close_history)
def _history(selection: Selection, reference: Reference) -> None:
    layout.section(reference.artifact, f"As {phrases.agent_names(selection.trace)[reference.agent]} had it.")
    rungs = (
        tag("div", badge(f"{rung}: {_OUTCOMES[ok][0]}", _OUTCOMES[ok][1]), tag("p", _RUNGS[rung], cls="dim"))
        for rung, ok in reference.rungs().items()
    )
    layout.show(tag("div", *rungs, cls="figures"))
    history = reference.history[layout.paged(len(reference.history), 50, "history")]
    rows = []
    for entry in history:
        outdated = reference.outdated_from(entry)
        rows.append(
            (
                link(entry.step, selection.step_url(entry.step)),
                entry.rung if entry.ok else f"not {entry.rung}",
                entry.description,
                phrases.spans(entry.delivery.lines) if entry.delivery else "",
                phrases.spans(entry.stays) + (f"; out of date from {outdated}" if outdated else ""),
            )
        )
    layout.show(table([">Step", "Rung", "How", "Lines", "Resident at steps"], rows))
    layout.show(block_list(selection, dict.fromkeys(entry.block for entry in history if entry.block is not None)))
