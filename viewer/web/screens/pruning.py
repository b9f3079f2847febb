"""Pruning: what each cut dropped that was needed later, what else it took, and what a summary kept."""

from collections import Counter

import streamlit as st

from inview.models.analyses.pruning.needs import CutReview, Need, review_cut
from inview.models.analyses.pruning.survival import CutItem
from inview.models.context.departures import Departure
from inview.models.context.steps import Step
from inview.models.context.text.names import short
from inview.models.context.text.plurals import counted
from inview.viewer.report.markup import badge, composition, dim, link, table, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import changed, page_url
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_link, block_list
from inview.viewer.web.widgets.notices import findings_of, show_findings
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.phrases import estimate

# In the order in which they are listed.
_ANSWERS = {
    False: ("lost", palette.SEVERITIES["error"]),
    None: ("cannot tell", palette.NEUTRAL),
    True: ("still mentioned", palette.SOURCES["user_input"]),
}
_NEED_KINDS = {"constraint": "A user's constraint", "value": "A value", "artifact": "A file or page"}


def show(selection: Selection) -> None:
    analysis = selection.analysis
    layout.verdict(phrases.cuts_verdict(analysis, selection.agent))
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
    needs = Counter(need.cut for need in analysis.needs)
    detailed = [cut for cut in departures if selection.step_named and cut.step == selection.step.number]
    if not detailed:
        detailed = [max(departures, key=lambda cut: (needs[cut], cut.tokens or 0))]
    if len(departures) > 1:
        _all_cuts(selection, departures, needs, detailed)
    for place, cut in enumerate(detailed):
        _cut(selection, cut, f"cut{place}")
    show_findings(selection, findings_of(selection, "pruning."))
    _refetches(selection)


def _all_cuts(selection: Selection, cuts: list[Departure], needs: Counter[Departure], shown: list[Departure]) -> None:
    names = phrases.agent_names(selection.trace)
    rows = []
    for cut in cuts[controls.paged(len(cuts), 8, "cuts")]:
        url = page_url("pruning", **changed(step=selection.analysis.steps[cut.step - 1].call.id))
        rows.append(
            (
                tag("b", cut.step) if cut in shown else link(cut.step, url),
                names[cut.agent],
                badge(cut.kind, palette.NEUTRAL if cut.routine else palette.SEVERITIES["warning"]),
                needs[cut] if cut.blocks else "unknown",
                estimate(cut.tokens),
                len(cut.blocks) or "unknown",
                cut.trigger or "not logged",
            )
        )
    layout.show(table([">Step", "Agent", "Kind", ">Needed later", ">Tokens", ">Blocks", "Trigger"], rows))


def _cut(selection: Selection, cut: Departure, key: str) -> None:
    step = selection.analysis.steps[cut.step - 1]
    before = step.previous or step.parent
    facts = (
        [f"The input went from {phrases.input_size(before)} to {phrases.input_size(step)} tokens."] if before else []
    )
    facts.append(f"How we know: {phrases.BASES[cut.basis]}.")
    if cut.trigger:
        facts.append(f"Trigger: {cut.trigger}.")
    layout.show(
        tag("h2", f"Step {cut.step}: {phrases.cut_size(cut)}"),
        tag("p", " ".join(facts), " ", link("Read the transcript there", selection.step_url(cut.step)), cls="dim"),
    )
    if not cut.blocks:
        layout.hint("The log does not say which blocks left, so anything that entered before this step may be gone.")
        return
    review = review_cut(selection.analysis, cut, selection.analysis.needs)
    layout.callout(phrases.cut_review_verdict(review), "warning" if review.needs else "note")
    _needs(selection, review.needs, key)
    left, right = st.columns(2, gap="medium")
    with left:
        _what_left(selection, cut, step, before)
    with right:
        _what_replaced_it(selection, cut, step)
    if cut.kind in ("compacted", "dropped"):
        _survival(selection, review, key)


def _needs(selection: Selection, needs: list[Need], key: str) -> None:
    rows = []
    for need in needs[controls.paged(len(needs), 10, f"{key}-needs")]:
        step = selection.analysis.steps[need.step - 1]
        url = selection.url("transcript", step, block=selection.trace.blocks[need.needed_by].id)
        dropped = block_link(selection, need.block, phrases.snippet(need.text, 200))
        rows.append((_NEED_KINDS[need.kind], dropped, link(phrases.need_sign(need), url)))
    if rows:
        layout.show(table(["Needed later", "What was dropped", "What showed the need"], rows))


def _refetches(selection: Selection) -> None:
    refetches = [refetch for refetch in selection.analysis.refetches if selection.shows(refetch.agent)]
    if not refetches:
        return
    tokens = estimate(sum(refetch.tokens for refetch in refetches))
    layout.section(f"Read again after a cut: {counted(len(refetches), 'read')}, {tokens} tokens")
    rows = (
        (
            link(refetch.step, selection.block_url(refetch.block)),
            tag("span", short(refetch.artifact, selection.trace.project), cls="path"),
            block_link(selection, refetch.earlier, "the copy that was cut"),
            estimate(refetch.tokens),
        )
        for refetch in refetches[controls.paged(len(refetches), 15, "refetches")]
    )
    layout.show(table([">Step", "What", "Before", ">Tokens"], rows))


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


def _survival(selection: Selection, review: CutReview, key: str) -> None:
    items = [*review.lost, *review.untold, *review.kept]
    groups = {
        "What the user asked for": [item for item in items if item.kind != "artifact"],
        "Files and pages whose content left": [item for item in items if item.kind == "artifact"],
    }
    columns = st.columns(2, gap="medium")
    for place, (title, group) in enumerate(groups.items()):
        with columns[place]:
            if not group:
                layout.section(f"{title}: none")
                continue
            layout.section(f"{title}: {len(group):,}", _answer_counts(group))
            rows = []
            for item in group[controls.paged(len(group), 15, f"{key}-items{place}")]:
                text = block_link(selection, item.block, phrases.snippet(item.text, 200))
                remark = dim(" (constraint)") if item.kind == "constraint" else None
                rows.append((badge(*_ANSWERS[item.mentioned]), tag("span", text, remark, cls="path")))
            layout.show(table(["", ""], rows))
    layout.hint(
        "Mentioned means that the name, or most of a sentence's words, is still in the input. A paraphrase "
        "can be missed."
    )


def _answer_counts(items: list[CutItem]) -> str:
    counts = Counter(item.mentioned for item in items)
    return ", ".join(
        f"{words}: {counts[answer]:,}" for answer, (words, _) in _ANSWERS.items() if counts[answer]
    ).capitalize()
