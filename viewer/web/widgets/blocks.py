"""Blocks on a page: as rows that open to their text and their place in the log, as links, and in sum."""

from collections.abc import Iterable

from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.viewer.report.markup import Html, dim, join, link, swatch, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.wording import palette, phrases

_MOST_SHOWN = 300_000
_AROUND = 400


def block_list(selection: Selection, numbers: Iterable[int], step: Step | None = None, *, opened: bool = False) -> Html:
    return join(block_row(selection, number, step, opened=opened) for number in numbers)


def block_row(
    selection: Selection,
    number: int,
    step: Step | None = None,
    *,
    place: int | None = None,
    opened: bool = False,
    mark: tuple[int, int] | None = None,
) -> Html:
    """`step` is the call whose model sizes it. With `mark`, only the text around that span is shown."""
    analysis = selection.analysis
    block, label, home = (
        analysis.trace.blocks[number],
        analysis.labels[number],
        analysis.first_step_by_block.get(number),
    )
    sizer = step or home
    size = phrases.estimate(analysis.estimator.size(number, sizer.profile)) if sizer else "not sent"
    note = phrases.content_note(block)
    summary = tag(
        "summary",
        tag("span", place or "", cls="dim figure small"),
        tag(
            "span", tag("b", phrases.block_name(analysis, number)), dim(phrases.snippet(block.text, 160) or note or "")
        ),
        tag("span", swatch(label.source, palette.SOURCES), cls="small"),
        tag("span", swatch(label.tier, palette.TIERS), cls="small"),
        tag("span", size, cls="figure"),
    )
    inherited = ", inherited from what went into it" if label.inherited else ""
    facts: list[object] = [
        f"{label.source}, {label.tier}{inherited}: rule “{label.rule}” of {label.decided_by}. Role {block.role}. "
    ]
    if home:
        verb = "Written" if runs.holds(home.call.output, number) else "Entered"
        facts += [f"{verb} at ", link(f"step {home.number}", selection.url("step", home, block=block.id)), ". "]
    if block.file:
        facts.append(f"Line {block.line} of {block.file}." if block.line else f"From {block.file}.")
    body = tag(
        "div", tag("p", *facts, cls="dim"), note and tag("p", note), _text(block.text, mark) if block.text else None
    )
    return tag(
        "details",
        summary,
        body,
        cls="block",
        style=f"--tone:{palette.SOURCES[label.source]}",
        open="" if opened else None,
    )


def block_link(selection: Selection, number: int, text: str | None = None) -> Html:
    """Opens the block in the step where it first appears."""
    url = selection.url(
        "step", selection.analysis.first_step_by_block.get(number), block=selection.trace.blocks[number].id
    )
    return tag("span", link(text or phrases.block_name(selection.analysis, number), url), cls="path")


def _text(text: str, mark: tuple[int, int] | None) -> Html:
    if mark:
        start, end = mark
        before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
        before, after = "\n".join(before.split("\n")[-4:]), "\n".join(after.split("\n")[:4])
        return tag(
            "pre",
            "…" * (start > len(before)),
            before,
            tag("mark", text[start:end]),
            after,
            "…" * (end + len(after) < len(text)),
        )
    rest = len(text) - _MOST_SHOWN
    more = tag("p", f"{rest:,} more characters are not shown; inview export has them.", cls="dim") if rest > 0 else None
    # A browser drops a line break that opens a <pre>.
    return tag("div", tag("pre", tag("span", text[:_MOST_SHOWN])), more)
