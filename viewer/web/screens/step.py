"""Step: one call's input, what changed since its parent, its response and its budget."""

from typing import Any

import streamlit as st

from inview.ingest.store.notes import Note, dismissed
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.viewer.report.markup import composition, dim, link, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_list, block_row
from inview.viewer.web.widgets.notices import show_findings
from inview.viewer.web.widgets.preflight import preflight_table
from inview.viewer.web.widgets.stepping import show_stepper
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.phrases import counted, estimate, figure

_PAGE_SIZE = 100
_FIDELITY = {
    "exact": "The request is recorded.",
    "replayed": "The input is rebuilt from the transcript.",
    "partial": "The log lacks part of this call's history.",
    "usage_only": "The log has this call's usage and not its input.",
}


def show(selection: Selection) -> None:
    show_stepper(selection)
    notes = selection.read_notes()
    _verdict(selection)
    _warnings(selection, dismissed(notes))
    _figures(selection)
    _note(selection, notes.get(selection.step.call.id))
    views = {"Input": _input, "Changes": _changes, "Response": _response, "Budget": _budget}
    _turn_to_linked_block(selection)
    if st.query_params.get("view") in views:
        st.session_state["view"] = st.query_params.pop("view")
    st.session_state.setdefault("view", "Input")
    view = st.segmented_control(
        "Show", views, required=True, key="view", label_visibility="collapsed", persist_state="session"
    )
    views[view or "Input"](selection)


def _linked_block(selection: Selection) -> int | None:
    return selection.trace.block_numbers.get(st.query_params.get("block", ""))


def _turn_to_linked_block(selection: Selection) -> None:
    """Opens the view that holds the linked block. It does so once a link, so that the user can then leave it."""
    block = _linked_block(selection)
    linked = (selection.trace.id, block)
    if block is not None and linked != st.session_state.get("linked"):
        st.session_state["view"] = "Response" if runs.holds(selection.step.call.output, block) else "Input"
    st.session_state["linked"] = linked


def _verdict(selection: Selection) -> None:
    step = selection.step
    title = f"Step {step.number} of {len(selection.analysis.steps)}"
    if len(selection.trace.agents) > 1:
        title += f" ({phrases.agent_names(selection.trace)[step.call.agent]})"
    blocks = counted(sum(stop - start for start, stop in step.call.input), "block")
    held = f" held {phrases.input_size(step)} tokens in {blocks}."
    if step.by_source:
        source, tokens = max(step.by_source.items(), key=lambda part: part[1])
        held += f" The largest recorded source is {source}, at {estimate(tokens)}."
    layout.verdict(tag("b", title), held)


def _warnings(selection: Selection, dismissed_ids: set[str]) -> None:
    step = selection.step
    if step.call.error:
        layout.callout(f"The call failed: {step.call.error}", "error")
    findings = [finding for finding in selection.analysis.findings if finding.step == step.number]
    show_findings(selection, (finding for finding in findings if finding.id not in dismissed_ids))
    if fall := selection.analysis.unexplained_fall(step):
        layout.callout(
            f"The provider's total fell at step {fall} with no marker, so blocks from before then may be gone.",
            "warning",
        )


def _figures(selection: Selection) -> None:
    step = selection.step
    call = step.call
    gap = step.unrecorded_tokens
    figures = {
        "Reported by the provider": figure(step.reported_tokens),
        "Estimated from the blocks": estimate(step.estimated_tokens),
        "Unrecorded": "unknown" if gap is None else f"{gap:+,}",
        "Read from cache": figure(call.usage.cache_read_tokens),
        "Output": figure(call.usage.output_tokens),
        "List price": phrases.dollars(selection.analysis.bills[step.number - 1].dollars),
    }
    when = f", {call.time:%Y-%m-%d %H:%M:%S} UTC" if call.time else ""
    layout.show(
        tag("div", *(tag("div", dim(name), tag("b", value)) for name, value in figures.items()), cls="figures"),
        tag("p", f"{call.model or 'Unknown model'}{when}. {_FIDELITY[call.fidelity]}", cls="dim"),
    )
    by_source, by_tier = st.columns([3, 2], gap="medium")
    with by_source:
        layout.show(composition(step.by_source, gap, palette.SOURCES))
    with by_tier:
        layout.show(composition(step.by_tier, gap, palette.TIERS))


def _note(selection: Selection, note: Note | None) -> None:
    step = selection.step
    key = f"step-note-{selection.trace.id}-{step.call.id}"

    def save() -> None:
        selection.save_note(Note(step.call.id, f"step {step.number}", None, st.session_state[key]))

    st.text_input(
        "Note on this step",
        note.text if note else "",
        key=key,
        on_change=save,
        placeholder="Leave a note on this step, for the report…",
        icon=":material/edit_note:",
        label_visibility="collapsed",
    )


def _input(selection: Selection) -> None:
    linked = _linked_block(selection)
    with st.container(horizontal=True):
        blocks = _filtered_input(selection)
        # A link to a block starts the list there, since the page cannot be scrolled to it.
        skipped = next((index for index, (_, number) in enumerate(blocks) if number == linked), 0)
        blocks = blocks[skipped:]
        page = blocks[layout.paged(len(blocks), _PAGE_SIZE, "blocks")]
    if skipped:
        show_all = link(f"Show the {counted(skipped, 'block')} before it", selection.url("step"))
        layout.hint("From the linked block on. ", show_all)
    if not page:
        layout.hint("No block fits.")
        return
    step = selection.step
    layout.show(*(block_row(selection, number, step, place=place, opened=number == linked) for place, number in page))


def _filtered_input(selection: Selection) -> list[tuple[int, int]]:
    """Draws the filters, and gives each block that fits them as its place in the input and its number."""
    shared: dict[str, Any] = {"label_visibility": "collapsed", "persist_state": "page"}
    classes = [*palette.SOURCES, *palette.TIERS]
    if st.query_params.get("only") in classes:
        st.session_state["only"] = st.query_params.pop("only")
    only = st.selectbox(
        "Source or tier", classes, None, key="only", placeholder="Any source or tier", width=220, **shared
    )
    text = st.text_input("Containing", key="containing", placeholder="Containing…", **shared).casefold()
    order = st.selectbox("Order", ["In order", "Newest first", "Largest first"], key="order", width=160, **shared)

    def fits(number: int) -> bool:
        label = selection.analysis.labels[number]
        if only not in (None, label.source, label.tier):
            return False
        return not text or text in selection.trace.blocks[number].text.casefold()

    numbers = runs.members(selection.step.call.input)
    blocks = [(place, number) for place, number in enumerate(numbers, 1) if fits(number)]
    if order != "In order":
        blocks.reverse()
    if order == "Largest first":
        blocks.sort(key=lambda entry: -selection.analysis.size(entry[1], selection.step))
    return blocks


def _changes(selection: Selection) -> None:
    step = selection.step
    if step.parent:
        parent = link(f"step {step.parent.number}", selection.url("step", step.parent))
        layout.hint("Compared with its parent, ", parent, ".")
    else:
        layout.hint("This call continues no other, so all of it is new.")
    cuts = [cut for cut in selection.analysis.pruning if cut.step == step.number]
    left = list(runs.members(step.left))
    for cut in cuts:
        left += cut.blocks
        trigger = f" Trigger: {cut.trigger}." if cut.trigger else ""
        layout.callout(
            f"{phrases.cut_size(cut).capitalize()}: {phrases.BASES[cut.basis]}.{trigger}",
            "note" if cut.routine else "warning",
        )
    _changed_blocks(selection, "Came in", list(runs.members(step.entered)), step)
    _changed_blocks(selection, "Left", list(dict.fromkeys(left)), step.parent or step)


def _changed_blocks(selection: Selection, title: str, numbers: list[int], sized_at: Step) -> None:
    if not numbers:
        layout.section(f"{title}: nothing")
        return
    tokens = sum(selection.analysis.size(number, sized_at) for number in numbers)
    layout.section(f"{title}: {counted(len(numbers), 'block')}, {estimate(tokens)} tokens")
    layout.show(block_list(selection, numbers[layout.paged(len(numbers), _PAGE_SIZE, title)], sized_at))


def _response(selection: Selection) -> None:
    call = selection.step.call
    if call.stop_reason:
        layout.hint(f"Stop reason: {call.stop_reason}.")
    rows = block_list(selection, runs.members(call.output), selection.step, opened=True)
    layout.show(rows or dim("The log has no response for this call."))


def _budget(selection: Selection) -> None:
    layout.show(
        preflight_table(selection), tag("p", link("The waterfall, and a what-if", selection.url("budget")), cls="dim")
    )
