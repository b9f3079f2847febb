"""The two views of a step: its input, and what changed."""

import streamlit as st

from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.facts import runs
from inview.viewer.report.markup import link
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_list, block_row
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.phrases import estimate

_PAGE_SIZE = 100
_PART_SIZE = 20
_ORDERS = {"first": "In order", "newest": "Newest first", "largest": "Largest first"}


def linked_block(selection: Selection) -> int | None:
    return selection.trace.block_numbers.get(st.query_params.get("block", ""))


def _input(selection: Selection) -> None:
    linked = linked_block(selection)
    with st.container(horizontal=True):
        blocks = _filtered_input(selection)
        # A link to a block starts the list there, since the page cannot be scrolled to it.
        skipped = next((index for index, (_, number) in enumerate(blocks) if number == linked), 0)
        blocks = blocks[skipped:]
        page = blocks[controls.paged(len(blocks), _PAGE_SIZE, "blocks")]
    if skipped:
        show_all = link(f"Show the {counted(skipped, 'block')} before it", selection.url("step"))
        layout.hint("From the linked block on. ", show_all)
    if not page:
        layout.hint("No block fits.")
        return
    rows = [
        block_row(selection, number, selection.step, place=place, opened=number == linked) for place, number in page
    ]
    # The next step's input mostly starts as this one does, and a part that is unchanged is not sent or drawn again.
    with st.container(gap=None):
        for start in range(0, len(rows), _PART_SIZE):
            layout.show(*rows[start : start + _PART_SIZE])


def _filtered_input(selection: Selection) -> list[tuple[int, int]]:
    """Draws the filters, and gives each block that fits them as its place in the input and its number."""
    classes = {name: label_of(name) for name in palette.SOURCES}
    classes |= {name: f"Tier: {label_of(name)}" for name in palette.TIERS}
    only = controls.select("Source or tier", "only", {"": "Any source or tier"} | classes, width=220)
    text = controls.text("Containing", "containing", placeholder="Containing…").casefold()
    order = controls.select("Order", "order", _ORDERS, width=160)

    def fits(number: int) -> bool:
        label = selection.analysis.labels[number]
        if only not in ("", label.source, label.tier):
            return False
        return not text or text in selection.trace.blocks[number].text.casefold()

    numbers = runs.members(selection.step.call.input)
    blocks = [(place, number) for place, number in enumerate(numbers, 1) if fits(number)]
    if order != "first":
        blocks.reverse()
    if order == "largest":
        blocks.sort(key=lambda entry: -selection.analysis.size(entry[1], selection.step))
    return blocks


def _changes(selection: Selection) -> None:
    step = selection.step
    if step.parent:
        parent = link(f"step {step.parent.number}", selection.url("step", step.parent, view="Changes"))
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
    layout.show(
        block_list(
            selection, numbers[controls.paged(len(numbers), _PAGE_SIZE, title.lower().replace(" ", "-"))], sized_at
        )
    )


VIEWS = {"Input": _input, "Changes": _changes}
