"""Rows that open on a click, and the differences that some of them hold."""

from collections.abc import Sequence

from markupsafe import Markup

from inview.viewer.report.markup import tag
from inview.viewer.wording import palette

MOST_DIFF_LINES = 400
_DIFF_CLASSES = {"+": "added", "-": "removed"}


def folded(title: Sequence[object], *body: object, opened: bool = False) -> Markup:
    return tag(
        "details",
        tag("summary", tag("span", *title)),
        tag("div", *body),
        cls="block plain",
        style=f"--tone:{palette.NEUTRAL}",
        open="" if opened else None,
    )


def coloured_diff(diff: Sequence[str]) -> Markup:
    """The first MOST_DIFF_LINES lines of a unified diff."""
    lines = (tag("span", line + "\n", cls=_DIFF_CLASSES.get(line[:1], "dim")) for line in diff[:MOST_DIFF_LINES])
    return tag("pre", *lines)
