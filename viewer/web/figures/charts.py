"""What the Plotly figures share: their look, safe labels, and clicks."""

from html import escape
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from inview.viewer.wording.masking import mask

_CONFIG = {"displayModeBar": False}


def label(text: str, length: int = 60) -> str:
    """Trace text made safe for Plotly, which would render its tags and templates."""
    return escape(end_of(text, length), quote=False).replace("%{", "%\u200b{")


def end_of(text: str, length: int) -> str:
    """The text, masked, and cut at its start if it is too long: paths are alike there, and differ at their ends."""
    text = mask(text)
    return text if len(text) <= length else "…" + text[-length + 1 :]


def styled(figure: go.Figure, height: int, *, legend: bool = True) -> go.Figure:
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 8, "t": 8, "b": 0},
        showlegend=legend,
        legend={"orientation": "h", "yanchor": "bottom", "y": 1.0, "x": 0, "traceorder": "normal", "maxheight": 0.25},
        dragmode=False,
        hovermode="closest",
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
    )
    figure.update_traces(unselected={"marker": {"opacity": 1}})
    figure.update_xaxes(fixedrange=True, automargin=True)
    return figure.update_yaxes(fixedrange=True, automargin=True)


def draw(figure: go.Figure) -> None:
    st.plotly_chart(figure, config=_CONFIG)


def clicked(figure: go.Figure, key: str) -> Any:
    """Draws the figure, and gives the `customdata` of a point once, on the run after it is clicked."""
    clicks = st.session_state.setdefault(f"clicks-{key}", 0)
    event = st.plotly_chart(figure, key=f"{key}-{clicks}", on_select="rerun", selection_mode="points", config=_CONFIG)
    data = next((point["customdata"] for point in event.selection.points if "customdata" in point), None)
    if data is not None:
        st.session_state[f"clicks-{key}"] += 1
    return data
