"""Rows by steps, coloured by state: artifacts on the References page, payloads on Recovery, agents on Search."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from inview.viewer.web.figures import charts

Span = tuple[int, int, str]
"""A first step, a last step, and the state from one to the other."""


def span_figure(rows: Sequence[tuple[str, Sequence[Span]]], colours: Mapping[str, str], last_step: int) -> go.Figure:
    """One row of bars for each name and its spans. A bar's `customdata` is its row and its first step."""
    figure = go.Figure()
    for state, colour in colours.items():
        bars = []
        for row, (_, spans) in enumerate(rows):
            bars += [(row, first, last) for first, last, span_state in spans if span_state == state]
        if bars:
            figure.add_bar(
                name=state,
                orientation="h",
                y=[row for row, _, _ in bars],
                base=[first - 0.5 for _, first, _ in bars],
                x=[last - first + 1 for _, first, last in bars],
                customdata=[[row, first] for row, first, _ in bars],
                hovertext=[
                    f"{charts.label(rows[row][0], 90)}<br>{state}, steps {first}–{last}" for row, first, last in bars
                ],
                hovertemplate="%{hovertext}<extra></extra>",
                marker={"color": _rgba(colour), "line": {"width": 0}},
                width=0.72,
            )
    figure.update_layout(barmode="overlay")
    figure.update_xaxes(title="Step", range=[0.5, last_step + 0.5], tickformat="d", dtick=1 if last_step < 12 else None)
    names = [charts.label(name, 52) for name, _ in rows]
    figure.update_yaxes(
        tickvals=list(range(len(rows))), ticktext=names, range=[len(rows) - 0.5, -0.5], showgrid=False, zeroline=False
    )
    return charts.styled(figure, 90 + 22 * len(rows))


def _rgba(colour: str) -> str:
    red, green, blue, alpha = bytes.fromhex((colour[1:] + "ff")[:8])
    return f"rgba({red},{green},{blue},{alpha / 255:.2f})"
