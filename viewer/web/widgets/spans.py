"""Rows by steps, coloured by state: artifacts that were observed, externalised payloads, and a search's answers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from inview.viewer.report.markup import dim, link, swatch, tag
from inview.viewer.web.figures.charts import end_of
from inview.viewer.web.state.selection import Selection
from inview.viewer.wording import phrases
from inview.viewer.wording.glossary import label_of


class SpanRow(NamedTuple):
    name: str
    spans: Sequence[tuple[int, int, str]]
    """A first step, a last step, and the state from one to the other."""
    url: str | None = None
    remark: str = ""


def span_chart(selection: Selection, rows: Sequence[SpanRow], colours: Mapping[str, str]) -> Markup:
    """Each bar is a link to the transcript at its first step."""
    states = {state for row in rows for _, _, state in row.spans}
    legend = tag("div", *(swatch(state, colours) for state in colours if state in states), cls="legend")
    last_step = len(selection.analysis.steps)
    marks = ["Step 1", f"{last_step:,}"]
    axis = tag("div", tag("span"), tag("div", *map(dim, marks), cls="axis"), cls="span-row")
    return tag("div", legend, *(_row(selection, row, colours) for row in rows), axis, cls="spans")


def _row(selection: Selection, row: SpanRow, colours: Mapping[str, str]) -> Markup:
    steps = len(selection.analysis.steps)
    bars = []
    for first, last, state in row.spans:
        place = f"left:{(first - 1) / steps:.3%};width:{(last - first + 1) / steps:.3%};background:{colours[state]}"
        meaning = f"{label_of(state)}: {'step' if first == last else 'steps'} {phrases.spans(((first, last),))}"
        bars.append(tag("a", href=selection.step_url(first), target="_self", style=place, title=meaning, tabindex="-1"))
    name = end_of(row.name, 46)
    title = tag("span", link(name, row.url) if row.url else name, title=row.name)
    return tag("div", title, tag("div", *bars, cls="track"), dim(row.remark), cls="span-row")
