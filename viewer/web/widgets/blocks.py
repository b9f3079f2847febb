"""Blocks on a page: as rows that open to their text and their place in the log, and as links."""

from collections.abc import Iterable

from markupsafe import Markup

from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.viewer.report.markup import badge, dim, join, link, swatch, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.masking import mask, mask_around

_MOST_CHARACTERS = 300_000
_CHARACTERS_AROUND = 400
_LINES_AROUND = 4


def block_list(
    selection: Selection, numbers: Iterable[int], step: Step | None = None, *, opened: bool = False
) -> Markup:
    return join(block_row(selection, number, step, opened=opened) for number in numbers)


def block_row(
    selection: Selection,
    number: int,
    step: Step | None = None,
    *,
    place: int | None = None,
    opened: bool = False,
    mark: tuple[int, int] | None = None,
) -> Markup:
    """A row that opens to a block's text.

    `step` is the call whose model sizes the block. With `mark`, only the text around that span is shown.
    """
    analysis = selection.analysis
    block = analysis.trace.blocks[number]
    label = analysis.labels[number]
    sized_at = step or analysis.first_step_by_block.get(number)
    size = phrases.estimate(analysis.estimator.size(number, sized_at.profile)) if sized_at else "not sent"
    note = phrases.content_note(block)
    preview = phrases.snippet(block.text, 160) or note or ""
    fall = analysis.doubted_since(step, number) if step and place else None
    doubt = badge(f"may have left at step {fall}", palette.SEVERITIES["warning"]) if fall else None
    summary = tag(
        "summary",
        tag("span", place or "", cls="dim figure small"),
        tag("span", doubt, tag("b", phrases.block_name(analysis, number)), dim(preview)),
        tag("span", swatch(label.source, palette.SOURCES), cls="small"),
        tag("span", swatch(label.tier, palette.TIERS), cls="small"),
        tag("span", size, cls="figure"),
    )
    body = [_provenance(selection, number)]
    if note:
        body.append(tag("p", note))
    if block.text:
        body.append(_excerpt(block.text, *mark) if mark else _whole_text(mask(block.text)))
    return tag(
        "details",
        summary,
        tag("div", *body),
        cls="block",
        style=f"--tone:{palette.SOURCES[label.source]}",
        open="" if opened else None,
    )


def block_link(selection: Selection, number: int, text: str | None = None) -> Markup:
    """A link to the block in the transcript."""
    url = selection.block_url(number)
    return tag("span", link(text or phrases.block_name(selection.analysis, number), url), cls="path")


def _provenance(selection: Selection, number: int) -> Markup:
    """How a block was classified, when it came, and where the log has it."""
    block = selection.trace.blocks[number]
    label = selection.analysis.labels[number]
    inherited = ", inherited from what went into it" if label.inherited else ""
    facts: list[object] = [
        f"{label_of(label.source)} ({label.source}), tier {label.tier}{inherited}: ",
        f"rule “{label.rule}” of {label.decided_by}. Role {block.role}. ",
    ]
    if first_step := selection.analysis.first_step_by_block.get(number):
        verb = "Written" if runs.holds(first_step.call.output, number) else "Entered"
        url = selection.block_url(number)
        facts += [f"{verb} at ", link(f"step {first_step.number}", url), ". "]
    if block.file:
        facts.append(f"Line {block.line} of {block.file}." if block.line else f"From {block.file}.")
    return tag("p", *facts, cls="dim")


def _excerpt(text: str, start: int, end: int) -> Markup:
    all_before, marked, all_after = mask_around(text[:start], text[start:end], text[end:])
    before = "\n".join(all_before[-_CHARACTERS_AROUND:].split("\n")[-_LINES_AROUND:])
    if before != all_before:
        before = "…" + before
    after = "\n".join(all_after[:_CHARACTERS_AROUND].split("\n")[:_LINES_AROUND])
    if after != all_after:
        after += "…"
    return tag("pre", before, tag("mark", marked), after)


def _whole_text(text: str) -> Markup:
    # A browser drops a line break that opens a <pre>.
    parts = [tag("pre", tag("span", text[:_MOST_CHARACTERS]))]
    hidden = len(text) - _MOST_CHARACTERS
    if hidden > 0:
        parts.append(tag("p", f"{hidden:,} more characters are not shown; inview export has them.", cls="dim"))
    return tag("div", *parts)
