"""Tokens at each step."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import plotly.graph_objects as go

from inview.models.context.steps import Step
from inview.models.results.analysis import Analysis
from inview.viewer.web.figures import charts
from inview.viewer.wording import palette, phrases

MOST_BARS = 500
_LANE = 20
_HEADROOM = 2


def thinned(steps: list[Step]) -> list[Step]:
    """At most MOST_BARS steps: the largest of each group of neighbours."""
    size = ceil(len(steps) / MOST_BARS)
    return [
        max(steps[start : start + size], key=lambda step: step.input_tokens) for start in range(0, len(steps), size)
    ]


def _window_fits(analysis: Analysis, steps: list[Step]) -> bool:
    """A window far above the input would flatten every bar."""
    windows = [analysis.budgets[step.number - 1].window for step in steps]
    return any(window and window <= _HEADROOM * max(step.input_tokens for step in steps) for window in windows)


def timeline_figure(analysis: Analysis, steps: list[Step], by_tier: bool) -> go.Figure:
    bars, figure = thinned(steps), go.Figure()
    numbers, names = [step.number for step in bars], phrases.agent_names(analysis.trace)
    agents = list(dict.fromkeys(step.call.agent for step in steps))
    about = [f"Step {s.number} · {charts.label(names[s.call.agent])} · {phrases.input_size(s)} in all" for s in bars]
    shared = {
        "x": numbers,
        "customdata": numbers,
        "hovertext": about,
        "width": _width(steps, 0.88 if len(bars) < 130 else 1),
    }
    parts: list[Mapping[Any, int]] = [step.by_tier if by_tier else step.by_source for step in bars]
    hover = "%{hovertext}<br><b>%{fullData.name}</b> ~%{y:,}<extra></extra>"
    if any(gaps := [step.unrecorded_tokens for step in bars]):
        pattern = {"shape": "/", "size": 5, "solidity": 0.25, "fgcolor": palette.NEUTRAL, "fillmode": "overlay"}
        marker = {"color": "rgba(138,143,152,0.18)", "pattern": pattern, "line": {"width": 0}}
        figure.add_bar(name="unrecorded", y=gaps, marker=marker, hovertemplate=hover, **shared)
    for name, colour in (palette.TIERS if by_tier else palette.SOURCES).items():
        if any(sizes := [part.get(name, 0) for part in parts]):
            figure.add_bar(
                name=name,
                y=sizes,
                marker={"color": colour, "line": {"color": colour, "width": 0.6}},
                hovertemplate=hover,
                **shared,
            )

    top = max(max(step.input_tokens, step.estimated_tokens) for step in steps) or 1
    if _window_fits(analysis, steps):
        windows = [analysis.budgets[number - 1].window for number in numbers]
        windows = [window if window and window <= _HEADROOM * top else None for window in windows]
        top = max(top, *filter(None, windows))
        edges = [number + side for number in numbers for side in (-0.5, 0.5)]
        line = {"color": palette.NEUTRAL, "dash": "dash", "width": 1.5}
        figure.add_scatter(
            name="window", x=edges, y=[w for w in windows for _ in "ab"], mode="lines", line=line, hoverinfo="skip"
        )
    elif window := analysis.budgets[max(steps, key=lambda step: step.input_tokens).number - 1].window:
        corner = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "y domain", "y": 1, "yanchor": "top"}
        figure.add_annotation(
            text=f"↑ the window is {window:,}", showarrow=False, font={"color": palette.NEUTRAL}, **corner
        )
    _mark(figure, analysis, steps, top)

    lanes = _LANE * min(len(agents), 16) if len(agents) > 1 else 0
    height = 440 + lanes
    if lanes:
        figure.add_scatter(
            x=numbers,
            y=[agents.index(step.call.agent) for step in bars],
            customdata=numbers,
            hovertext=about,
            hovertemplate="%{hovertext}<extra></extra>",
            mode="markers",
            marker={"symbol": "square", "size": 7, "color": palette.ACCENT},
            yaxis="y2",
            showlegend=False,
        )
        ticks = {
            "tickvals": list(range(len(agents))),
            "ticktext": [charts.label(phrases.snippet(names[a], 26)) for a in agents],
        }
        lane_axis = {"domain": [0, lanes / height], "range": [len(agents) - 0.5, -0.5], "zeroline": False, **ticks}
        figure.update_layout(yaxis2=lane_axis, yaxis_domain=[(lanes + 22) / height, 1], xaxis_anchor="y2")
    figure.update_layout(barmode="relative", yaxis_tickformat="~s", yaxis_title="Input tokens" if not lanes else None)
    span = [steps[0].number - 0.6, max(steps[-1].number, steps[0].number + 7) + 0.6]
    figure.update_xaxes(title="Step", range=span, tickformat="d", dtick=1 if span[1] - span[0] < 32 else None)
    return charts.styled(figure, height)


def scrubber_figure(steps: list[Step], current: Step) -> go.Figure:
    bars = sorted({*thinned(steps), current}, key=lambda step: step.number)
    numbers = [step.number for step in bars]
    bar = go.Bar(
        x=numbers,
        y=[step.input_tokens for step in bars],
        customdata=numbers,
        width=_width(steps, 0.88 if len(bars) < 130 else 1),
        marker={
            "color": [palette.ACCENT if step is current else "rgba(138,143,152,0.4)" for step in bars],
            "line": {"width": 0},
        },
        hovertemplate="Step %{x}: %{y:,} tokens<extra></extra>",
    )
    figure = charts.styled(go.Figure(bar), 52, legend=False).update_layout(hovermode="x", margin={"t": 0})
    figure.add_vline(current.number, line={"color": palette.ACCENT, "width": 2})
    return figure.update_xaxes(visible=False).update_yaxes(visible=False)


def _width(steps: list[Step], share: float) -> float:
    return share * ceil(len(steps) / MOST_BARS)


def _mark(figure: go.Figure, analysis: Analysis, steps: list[Step], top: int) -> None:
    """Cuts, findings and failed calls, each in a row above the bars."""
    shown = {step.number for step in steps}
    cuts = [(cut.step, phrases.cut_size(cut)) for cut in analysis.cuts]
    faults = [(f.step, f"{f.rule} {f.artifact or ''}") for f in analysis.findings if f.reaches("warning")]
    failures = [(step.number, phrases.snippet(step.call.error, 80)) for step in steps if step.call.error]
    rows = [
        ("cut", cuts, "triangle-down", palette.SEVERITIES["warning"]),
        ("finding", faults, "diamond", palette.SEVERITIES["error"]),
        ("failed call", failures, "x", palette.SEVERITIES["error"]),
    ]
    if edges := [(step - 0.5, height) for step, _ in cuts if step in shown for height in (0, top * 1.03, None)]:
        line = {"color": palette.SEVERITIES["warning"], "width": 1, "dash": "dot"}
        xs, ys = zip(*edges, strict=True)
        figure.add_scatter(x=xs, y=ys, mode="lines", line=line, hoverinfo="skip", showlegend=False)
    level = 1.0
    for name, found, symbol, colour in rows:
        if marks := [(step, text) for step, text in found if step in shown]:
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
