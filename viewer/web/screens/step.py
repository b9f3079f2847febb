"""Step: one call's input, what changed since its parent, its response and its budget."""

from typing import Any

import streamlit as st

from inview.ingest.store.notes import Note, dismissed, read_notes, write_note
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

_PAGE = 100
_FIDELITY = {
    "exact": "The request is recorded.",
    "replayed": "The input is rebuilt from the transcript.",
    "partial": "The log lacks part of this call's history.",
    "usage_only": "The log has this call's usage and not its input.",
}


def show(selection: Selection) -> None:
    step = selection.step
    show_stepper(selection)
    notes = read_notes(selection.store.path, selection.trace.id)
    _summary(selection, dismissed(notes))
    _note(selection, notes.get(step.call.id))
    views = {"Input": _input, "Changes": _changes, "Response": _response, "Budget": _budget}
    wanted = _linked_block(selection)
    if (linked := (selection.trace.id, wanted)) != st.session_state.get("linked") and wanted is not None:
        st.session_state["view"] = "Response" if runs.holds(step.call.output, wanted) else "Input"
    st.session_state["linked"] = linked
    if st.query_params.get("view") in views:
        st.session_state["view"] = st.query_params.pop("view")
    st.session_state.setdefault("view", "Input")
    view = st.segmented_control(
        "Show", views, required=True, key="view", label_visibility="collapsed", persist_state="session"
    )
    views[view or "Input"](selection)


def _linked_block(selection: Selection) -> int | None:
    return selection.trace.block_numbers.get(st.query_params.get("block", ""))


def _summary(selection: Selection, aside: set[str]) -> None:
    step, call, analysis = selection.step, selection.step.call, selection.analysis
    agent = f" ({phrases.agent_names(selection.trace)[call.agent]})" if len(selection.trace.agents) > 1 else ""
    largest = max(step.by_source.items(), key=lambda part: part[1], default=None)
    most = f". The largest recorded source is {largest[0]}, at {estimate(largest[1])}" if largest else ""
    blocks = counted(sum(stop - start for start, stop in call.input), "block")
    layout.verdict(
        tag("b", f"Step {step.number} of {len(analysis.steps)}{agent}"),
        f" held {phrases.input_size(step)} tokens in {blocks}{most}.",
    )
    if call.error:
        layout.callout(f"The call failed: {call.error}", "error")
    show_findings(selection, (f for f in analysis.findings if f.step == step.number and f.id not in aside))
    if fall := analysis.unexplained_fall(step):
        layout.callout(
            f"The provider's total fell at step {fall} with no marker, so blocks from before then may be gone.",
            "warning",
        )

    usage, gap = call.usage, step.unrecorded_tokens
    figures = {
        "Reported by the provider": figure(step.reported_tokens),
        "Estimated from the blocks": estimate(step.estimated_tokens),
        "Unrecorded": "unknown" if gap is None else f"{gap:+,}",
        "Read from cache": figure(usage.cache_read_tokens),
        "Output": figure(usage.output_tokens),
        "List price": phrases.dollars(analysis.bills[step.number - 1].dollars),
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
        written = Note(step.call.id, f"step {step.number}", None, st.session_state[key])
        write_note(selection.store.path, selection.trace.id, written)
        st.toast("Saved. It goes in the report.")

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
    analysis, step, wanted = selection.analysis, selection.step, _linked_block(selection)
    placed = list(enumerate(runs.members(step.call.input), 1))
    with st.container(horizontal=True):
        kept: dict[str, Any] = {"label_visibility": "collapsed", "persist_state": "page"}
        classes = [*palette.SOURCES, *palette.TIERS]
        if st.query_params.get("only") in classes:
            st.session_state["only"] = st.query_params.pop("only")
        only = st.selectbox(
            "Source or tier", classes, None, key="only", placeholder="Any source or tier", width=220, **kept
        )
        text = st.text_input("Containing", key="containing", placeholder="Containing…", **kept).casefold()
        order = st.selectbox("Order", ["In order", "Newest first", "Largest first"], key="order", width=160, **kept)
        placed = [
            (place, number)
            for place, number in placed
            if only in (None, analysis.labels[number].source, analysis.labels[number].tier)
            if not text or text in selection.trace.blocks[number].text.casefold()
        ]
        if order != "In order":
            placed.reverse()
        if order == "Largest first":
            placed.sort(key=lambda entry: -(analysis.estimator.size(entry[1], step.profile) or 0))
        start = next((index for index, (_, number) in enumerate(placed) if number == wanted), 0)
        # A link to a block starts the list there, since the page cannot be scrolled to it.
        if start:
            placed = placed[start:]
        page = placed[layout.paged(len(placed), _PAGE, "blocks")]
    if start:
        layout.show(
            dim(
                "From the linked block on. ",
                link(f"Show the {counted(start, 'block')} before it", selection.url("step")),
            )
        )
    rows = (block_row(selection, number, step, place=place, opened=number == wanted) for place, number in page)
    layout.show(*rows if page else [dim("No block fits.")])


def _changes(selection: Selection) -> None:
    step = selection.step
    since = link(f"step {step.parent.number}", selection.url("step", step.parent)) if step.parent else None
    layout.show(
        dim("Compared with its parent, ", since, ".")
        if since
        else dim("This call continues no other, so all of it is new.")
    )
    cuts = [cut for cut in selection.analysis.pruning if cut.step == step.number]
    for cut in cuts:
        trigger = f" Trigger: {cut.trigger}." if cut.trigger else ""
        layout.callout(
            f"{phrases.cut_size(cut).capitalize()}: {phrases.BASES[cut.basis]}.{trigger}",
            "note" if cut.routine else "warning",
        )
    left = list(dict.fromkeys([*runs.members(step.left), *(number for cut in cuts for number in cut.blocks)]))
    for title, numbers, sizer in (
        ("Came in", list(runs.members(step.entered)), step),
        ("Left", left, step.parent or step),
    ):
        tokens = sum(selection.analysis.estimator.size(number, sizer.profile) or 0 for number in numbers)
        layout.section(
            f"{title}: {counted(len(numbers), 'block')}, {estimate(tokens)} tokens" if numbers else f"{title}: nothing"
        )
        if numbers:
            layout.show(block_list(selection, numbers[layout.paged(len(numbers), _PAGE, title)], sizer))


def _response(selection: Selection) -> None:
    call = selection.step.call
    if call.stop_reason:
        layout.show(dim(f"Stop reason: {call.stop_reason}."))
    rows = block_list(selection, runs.members(call.output), selection.step, opened=True)
    layout.show(rows or dim("The log has no response for this call."))


def _budget(selection: Selection) -> None:
    layout.show(
        preflight_table(selection), tag("p", link("The waterfall, and a what-if", selection.url("budget")), cls="dim")
    )
