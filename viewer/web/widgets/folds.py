"""Rows that open on a click, and the differences that some of them hold."""

from collections.abc import Sequence

from markupsafe import Markup

from inview.viewer.report.markup import tag
from inview.viewer.wording import palette

_MOST_DIFF_LINES = 400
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
    """A unified diff, or the start of a long one."""
    lines = [tag("span", line + "\n", cls=_DIFF_CLASSES.get(line[:1], "dim")) for line in diff[:_MOST_DIFF_LINES]]
    if len(diff) > _MOST_DIFF_LINES:
        lines.append(tag("b", f"The first {_MOST_DIFF_LINES} of {len(diff):,} lines."))
    return tag("pre", *lines)
