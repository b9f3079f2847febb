"""A strip of bars, one a step, each a link to it.

It is plain HTML, since a browser takes longer to load Plotly than to draw all the rest of a step's page. The mark on
the present step is an element of its own, so the bars are neither sent nor drawn again when the step changes.
"""

from functools import lru_cache
from math import ceil
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from inview.models.context.steps import Step
from inview.viewer.report.markup import tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import changed, first_pages, page_url
from inview.viewer.web.widgets import layout

_MOST_BARS = 500
_MOST_SPACED_BARS = 130


def show_scrubber(selection: Selection, page: str) -> None:
    steps = selection.steps
    kept = changed(**first_pages(), trace=selection.trace.id, step=None, block=None, finding=None)
    bars, peak = _bars(tuple(steps), page_url(page, **kept))
    step = selection.step
    length = steps[-1].number - steps[0].number + 1
    place = f"left:{(step.number - steps[0].number) / length:.3%};width:{1 / length:.3%}"
    with st.container(key="scrubber"):
        layout.show(bars)
        layout.show(tag("i", cls="present-step", style=f"{place};--height:{step.input_tokens / peak:.0%}"))


@lru_cache(maxsize=1)
def _bars(steps: tuple[Step, ...], url: str) -> tuple[Markup, int]:
    """The strip, and the tokens that its height stands for. In a long run a bar is the largest of some neighbours."""
    size = ceil(len(steps) / _MOST_BARS)
    groups = [steps[start : start + size] for start in range(0, len(steps), size)]
    first, stop = steps[0].number, steps[-1].number + 1
    peak = max(step.input_tokens for step in steps) or 1
    filled = 0.88 if len(groups) < _MOST_SPACED_BARS else 1
    links = []
    # A link reaches up to the next one, over any steps of other agents.
    ends = [group[0].number for group in groups[1:]] + [stop]
    for group, end in zip(groups, ends, strict=True):
        step = max(group, key=lambda step: step.input_tokens)
        reach = end - group[0].number
        style = (
            f"flex:{reach};--at:{(step.number - first) / (stop - first):.0%};"
            f"background-size:{filled * len(group) / reach:.1%} {step.input_tokens / peak:.0%}"
        )
        label = {"aria-label": f"Step {step.number}: {step.input_tokens:,} tokens"}
        address = f"{url}&{urlencode({'step': step.call.id})}"
        links.append(tag("a", href=address, target="_self", tabindex="-1", style=style, **label))
    return tag("div", *links, cls="scrubber"), peak
