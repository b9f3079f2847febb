"""Step: one call's input, and what changed since its parent."""

import streamlit as st

from inview.ingest.store.notes import Note, dismissed
from inview.models.context.text.plurals import counted
from inview.models.facts import runs
from inview.viewer.report.markup import composition, dim, tag
from inview.viewer.web.screens.step.views import VIEWS, linked_block
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import correct, parameter
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.notes import note_field
from inview.viewer.web.widgets.notices import show_findings
from inview.viewer.web.widgets.stepping import show_stepper
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.phrases import estimate, figure

_PAGES_OF_VIEWS = {"Response": "transcript", "Budget": "budget"}
_FIDELITY = {
    "exact": "The request is recorded.",
    "replayed": "The input is rebuilt from the transcript.",
    "partial": "The log lacks part of this call's history.",
    "usage_only": "The log has this call's usage and not its input.",
}


def show(selection: Selection) -> None:
    if url := _shown_elsewhere(selection):
        correct(url)
        return
    show_stepper(selection, "step")
    notes = selection.read_notes()
    _verdict(selection)
    # Steps differ in their number of warnings. In here, they do not move what follows, which is then not drawn anew.
    with st.container(key="warnings"):
        _warnings(selection, dismissed(notes))
    _figures(selection)
    _note(selection, notes.get(selection.step.call.id))
    VIEWS[controls.tabs("Show", "view", list(VIEWS))](selection)


def _shown_elsewhere(selection: Selection) -> str | None:
    """Where a link leads that asks for the step's response or its budget."""
    block = linked_block(selection)
    if block is not None and runs.holds(selection.step.call.output, block):
        return selection.block_url(block)
    page = _PAGES_OF_VIEWS.get(parameter("view"))
    return selection.url(page, selection.step) if page else None


def _verdict(selection: Selection) -> None:
    step = selection.step
    title = f"Step {step.number} of {len(selection.analysis.steps)}"
    if len(selection.trace.agents) > 1:
        title += f" ({phrases.agent_names(selection.trace)[step.call.agent]})"
    blocks = counted(sum(stop - start for start, stop in step.call.input), "block")
    held = f" held {phrases.input_size(step)} tokens in {blocks}."
    if step.by_source:
        source, tokens = max(step.by_source.items(), key=lambda part: part[1])
        held += f" The largest recorded source is {label_of(source).lower()}, at {estimate(tokens)}."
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
        "List price": phrases.call_price(selection.analysis.bills[step.number - 1]),
    }
    when = f", {call.time:%Y-%m-%d %H:%M:%S} UTC" if call.time else ""
    layout.show(
        tag("div", *(tag("div", dim(name), tag("b", value)) for name, value in figures.items()), cls="figures"),
        tag("p", f"{call.model or 'Unknown model'}{when}. {_FIDELITY[call.fidelity]}", cls="dim"),
        tag("p", phrases.estimate_error(step), cls="dim"),
    )
    by_source, by_tier = st.columns([3, 2], gap="medium")
    with by_source:
        layout.show(composition(step.by_source, gap, palette.SOURCES))
    with by_tier:
        layout.show(composition(step.by_tier, gap, palette.TIERS))


def _note(selection: Selection, note: Note | None) -> None:
    step = selection.step
    note_field(
        selection,
        step.call.id,
        f"step {step.number}",
        note,
        label="Note on this step",
        placeholder="Leave a note on this step, for the report…",
        icon=":material/edit_note:",
    )
