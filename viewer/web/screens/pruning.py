"""Pruning: what was cut, what set it off, and what a summary kept of it."""

import streamlit as st

from inview.models.analyses.pruning.survival import Survival
from inview.models.context.departures import Departure
from inview.models.context.steps import Step
from inview.viewer.report.markup import badge, composition, dim, link, table, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_link, block_list
from inview.viewer.web.widgets.notices import findings_of, show_cuts, show_findings
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.phrases import counted, estimate

# In the order in which they are listed.
_ANSWERS = {
    False: ("lost", palette.SEVERITIES["error"]),
    None: ("cannot tell", palette.NEUTRAL),
    True: ("still mentioned", palette.SOURCES["user_input"]),
}


def show(selection: Selection) -> None:
    analysis = selection.analysis
    layout.verdict(phrases.cuts_verdict(analysis, selection.agent))
    show_findings(selection, findings_of(selection, "pruning."))
    departures = [cut for cut in analysis.pruning if selection.shows(cut.agent)]
    routine = sum(cut.routine for cut in departures)
    with_routine = False
    if routine:
        with_routine = controls.toggle(
            f"Include the {counted(routine, 'turn')} at which only earlier reasoning was shed", "routine"
        )
    if not with_routine:
        departures = [cut for cut in departures if not cut.routine]
    if not departures:
        layout.hint(
            "To see what a smaller window would have cut, try the ", link("what-if", selection.url("budget")), "."
        )
        return
    show_cuts(selection, departures)
    detailed = [cut for cut in analysis.pruning if cut.step == selection.step.number]
    if not detailed:
        detailed = [max(departures, key=lambda cut: cut.tokens or 0)]
    for cut in detailed:
        _cut(selection, cut)


def _cut(selection: Selection, cut: Departure) -> None:
    step = selection.analysis.steps[cut.step - 1]
    before = step.previous or step.parent
    layout.section(
        f"Step {cut.step}: {phrases.cut_size(cut)}",
        f"The input went from {phrases.input_size(before)} to {phrases.input_size(step)} tokens." if before else None,
    )
    if not cut.blocks:
        layout.hint("The log does not say which blocks left, so anything that entered before this step may be gone.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        _what_left(selection, cut, step, before)
    with right:
        _what_replaced_it(selection, cut, step)
    if cut.kind in ("compacted", "dropped"):
        _survival(selection, cut)


def _what_left(selection: Selection, cut: Departure, step: Step, before: Step | None) -> None:
    layout.show(
        tag("b", f"Before: {counted(len(cut.blocks), 'block')} that left"),
        composition(selection.analysis.by_source(cut), None, palette.SOURCES),
    )
    largest = sorted(cut.blocks, key=lambda number: -selection.analysis.size(number))
    layout.show(
        block_list(selection, largest[:8], before),
        dim(link("All of them, in order", selection.url("step", step, view="Changes"))),
    )


def _what_replaced_it(selection: Selection, cut: Departure, step: Step) -> None:
    tokens = sum(selection.analysis.size(number, step) for number in cut.replaced_by)
    amount = f"{estimate(tokens or None)} tokens" if cut.replaced_by else "nothing"
    layout.show(tag("b", f"After: {amount} in their place"))
    layout.show(block_list(selection, cut.replaced_by[:8], step, opened=len(cut.replaced_by) == 1))


def _survival(selection: Selection, cut: Departure) -> None:
    items = sorted(Survival(selection.analysis, cut).items(), key=lambda item: list(_ANSWERS).index(item.mentioned))
    groups = {
        "What the user asked for": [item for item in items if item.kind != "artifact"],
        "Artifacts whose content left": [item for item in items if item.kind == "artifact"],
    }
    for column, (title, group) in zip(st.columns(2, gap="medium"), groups.items(), strict=True):
        with column:
            if not group:
                layout.section(f"{title}: none")
                continue
            lost = sum(item.mentioned is False for item in group)
            layout.section(f"{title}: {lost} of {len(group)} lost")
            rows = []
            for item in group[controls.paged(len(group), 15, f"{title}-{cut.kind}")]:
                text = block_link(selection, item.block, phrases.snippet(item.text, 200))
                remark = dim(" (constraint)") if item.kind == "constraint" else None
                rows.append((badge(*_ANSWERS[item.mentioned]), tag("span", text, remark, cls="path")))
            layout.show(table(["", ""], rows))
    layout.hint(
        "Mentioned means that the name, or most of a sentence's words, is still in the input. A paraphrase "
        "can be missed."
    )
