"""Tokens at each step."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import plotly.graph_objects as go

from inview.models.context.steps import Step
from inview.models.results.analysis import Analysis
from inview.models.rules.registry import RULES
from inview.viewer.web.figures import charts
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.glossary import label_of

MOST_BARS = 500
_HEIGHT = 440
_COMPACT_HEIGHT = 250
_LANE_HEIGHT = 20
_MOST_LANES = 16
# A window more than this many times the input would flatten every bar, so it is named and not drawn.
_HEADROOM = 2


def thinned(steps: list[Step]) -> list[Step]:
    """At most MOST_BARS steps: the largest of each group of neighbours."""
    size = ceil(len(steps) / MOST_BARS)
    return [
        max(steps[start : start + size], key=lambda step: step.input_tokens) for start in range(0, len(steps), size)
    ]


def timeline_figure(
    analysis: Analysis, steps: list[Step], *, by_tier: bool = False, compact: bool = False
) -> go.Figure:
    """Stacked bars of each step's input. A bar's or a marker's `customdata` is its step's number.

    A `compact` figure is low, and has no lanes for the agents.
    """
    bars = thinned(steps)
    names = phrases.agent_names(analysis.trace)
    captions = [
        f"Step {step.number} · {charts.label(names[step.call.agent])} · {phrases.input_size(step)} in all"
        for step in bars
    ]
    figure = go.Figure()
    _add_bars(figure, bars, captions, _bar_width(steps, bars), by_tier)
    top = _add_window(figure, analysis, steps, bars)
    _add_marks(figure, analysis, steps, top)
    agents = {step.call.agent: names[step.call.agent] for step in steps}
    height = _COMPACT_HEIGHT if compact else _HEIGHT
    if len(agents) > 1 and not compact:
        height += _add_agent_lanes(figure, bars, captions, agents)
    title = "Input tokens" if len(agents) == 1 else None
    figure.update_layout(barmode="relative", yaxis_tickformat="~s", yaxis_title=title)
    left = steps[0].number - 0.6
    right = max(steps[-1].number, steps[0].number + 7) + 0.6
    figure.update_xaxes(
        title=None if compact else "Step", range=[left, right], tickformat="d", dtick=1 if right - left < 12 else None
    )
    return charts.styled(figure, height)


def _bar_width(steps: list[Step], bars: list[Step]) -> float:
    """A bar's width in steps. Few bars have gaps between them, and many have none."""
    filled = 0.88 if len(bars) < 130 else 1
    return filled * ceil(len(steps) / MOST_BARS)


def _add_bars(figure: go.Figure, bars: list[Step], captions: list[str], width: float, by_tier: bool) -> None:
    numbers = [step.number for step in bars]
    shared = {
        "x": numbers,
        "customdata": numbers,
        "hovertext": captions,
        "hovertemplate": "%{hovertext}<br><b>%{fullData.name}</b> ~%{y:,}<extra></extra>",
        "width": width,
    }
    gaps = [step.unrecorded_tokens for step in bars]
    if any(gaps):
        pattern = {"shape": "/", "size": 5, "solidity": 0.25, "fgcolor": palette.NEUTRAL, "fillmode": "overlay"}
        marker = {"color": "rgba(138,143,152,0.18)", "pattern": pattern, "line": {"width": 0}}
        figure.add_bar(name=label_of("unrecorded"), y=gaps, marker=marker, **shared)
    colours = palette.TIERS if by_tier else palette.SOURCES
    compositions: list[Mapping[Any, int]] = [step.by_tier if by_tier else step.by_source for step in bars]
    for name, colour in colours.items():
        sizes = [composition.get(name, 0) for composition in compositions]
        if any(sizes):
            marker = {"color": colour, "line": {"color": colour, "width": 0.6}}
            figure.add_bar(name=label_of(name), y=sizes, marker=marker, **shared)


def _add_window(figure: go.Figure, analysis: Analysis, steps: list[Step], bars: list[Step]) -> int:
    """Draws the window as a line, or names it where it is far above. Gives the height of all that is drawn."""
    windows = {step.number: analysis.budgets[step.number - 1].window for step in steps}
    peak = max(steps, key=lambda step: step.input_tokens)
    top = max(max(step.input_tokens, step.estimated_tokens) for step in steps) or 1
    if not any(window and window <= _HEADROOM * peak.input_tokens for window in windows.values()):
        if window := windows[peak.number]:
            corner = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "y domain", "y": 1, "yanchor": "top"}
            text = f"↑ the window is {window:,}"
            figure.add_annotation(text=text, showarrow=False, font={"color": palette.NEUTRAL}, **corner)
        return top
    edges, heights = [], []
    for step in bars:
        window = windows[step.number]
        height = window if window and window <= _HEADROOM * top else None
        edges += [step.number - 0.5, step.number + 0.5]
        heights += [height, height]
    line = {"color": palette.NEUTRAL, "dash": "dash", "width": 1.5}
    figure.add_scatter(name="window", x=edges, y=heights, mode="lines", line=line, hoverinfo="skip")
    return max([top, *filter(None, heights)])


def _add_agent_lanes(figure: go.Figure, bars: list[Step], captions: list[str], names: dict[str, str]) -> int:
    """Draws one lane an agent under the bars, and gives the height that the lanes need."""
    agents = list(names)
    numbers = [step.number for step in bars]
    figure.add_scatter(
        x=numbers,
        y=[agents.index(step.call.agent) for step in bars],
        customdata=numbers,
        hovertext=captions,
        hovertemplate="%{hovertext}<extra></extra>",
        mode="markers",
        marker={"symbol": "square", "size": 7, "color": palette.ACCENT},
        yaxis="y2",
        showlegend=False,
    )
    lanes_height = _LANE_HEIGHT * min(len(agents), _MOST_LANES)
    whole_height = _HEIGHT + lanes_height
    lane_axis = {
        "domain": [0, lanes_height / whole_height],
        "range": [len(agents) - 0.5, -0.5],
        "zeroline": False,
        "tickvals": list(range(len(agents))),
        "ticktext": [charts.label(phrases.snippet(name, 26)) for name in names.values()],
    }
    figure.update_layout(yaxis2=lane_axis, yaxis_domain=[(lanes_height + 22) / whole_height, 1], xaxis_anchor="y2")
    return lanes_height


def _add_marks(figure: go.Figure, analysis: Analysis, steps: list[Step], top: int) -> None:
    """Cuts, findings and failed calls, each in a row above the bars."""
    shown = {step.number for step in steps}
    cuts = [(cut.step, phrases.cut_size(cut)) for cut in analysis.cuts if cut.step in shown]
    faults = [
        (finding.step, RULES[finding.rule].title)
        for finding in analysis.findings
        if finding.reaches("warning") and finding.step in shown
    ]
    failures = [(step.number, phrases.snippet(step.call.error, 80)) for step in steps if step.call.error]
    rows = [
        ("cut", cuts, "triangle-down", palette.SEVERITIES["warning"]),
        ("finding", faults, "diamond", palette.SEVERITIES["error"]),
        ("failed call", failures, "x", palette.SEVERITIES["error"]),
    ]
    if cuts:
        edges: list[float] = []
        heights: list[float | None] = []
        for number, _ in cuts:
            # None ends one upright line before the next begins.
            heights += [0, top * 1.03, None]
            edges += [number - 0.5] * 3
        line = {"color": palette.SEVERITIES["warning"], "width": 1, "dash": "dot"}
        figure.add_scatter(x=edges, y=heights, mode="lines", line=line, hoverinfo="skip", showlegend=False)
    level = 1.0
    for name, marks, symbol, colour in rows:
        if marks:
            level += 0.05
            numbers = [step for step, _ in marks]
            figure.add_scatter(
                name=name,
                x=numbers,
                y=[top * level] * len(marks),
                customdata=numbers,
                hovertext=[charts.label(text, 100) for _, text in marks],
                hovertemplate="Step %{x}: %{hovertext}<extra></extra>",
                mode="markers",
                marker={"symbol": symbol, "size": 11, "color": colour},
            )
