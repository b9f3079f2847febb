"""The fleet over time: one measure, by day, week or month."""

from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta

import plotly.graph_objects as go
import streamlit as st

from inview.ingest.store.fleet import Cohort, Fleet
from inview.ingest.store.scope import Scope
from inview.models.context.text.plurals import counted
from inview.viewer.web.figures import charts
from inview.viewer.web.state.urls import refine
from inview.viewer.web.widgets import controls, layout
from inview.viewer.wording import palette
from inview.viewer.wording.phrases import not_counting

_MILLISECONDS_A_DAY = 86_400_000
# Bars are as wide as the shortest month, so that none overlap.
_SHORTEST_MONTH = date(2001, 2, 1)
# Each measure's number format, as Plotly writes it, and its value.
_MEASURES: dict[str, tuple[str, Callable[[Cohort], float | None]]] = {
    "Input tokens": (",", lambda cohort: cohort.input_tokens),
    "List price": ("$,.2f", lambda cohort: cohort.price_usd),
    "Traces": (",", lambda cohort: cohort.traces),
    "Median peak input": (",", lambda cohort: cohort.median_peak),
    "Errors and warnings in 100 calls": (",.2~f", lambda cohort: 100 * cohort.faults / cohort.calls),
    "Mean reward": (",.2~f", lambda cohort: cohort.reward),
}


def show_trend(fleet: Fleet, scope: Scope) -> None:
    if not fleet.trend:
        layout.section("Over time", "None of these traces records a time.")
        return
    explanation = f"By the {fleet.period} of a trace's first call, in UTC. Click a bar to filter."
    if fleet.totals.undated:
        explanation += f" Left out: {counted(fleet.totals.undated, 'trace')} with no time."
    layout.section("Over time", explanation)
    known = []
    for name, (_, value_of) in _MEASURES.items():
        if any(value_of(cohort) is not None for cohort in fleet.trend):
            known.append(name)
    measure = controls.tabs("Measure", "measure", known)
    if day := charts.clicked(_trend_figure(fleet, measure), "trend"):
        first = date.fromisoformat(day)
        last = first + timedelta(_days_in(fleet.period, first) - 1)
        refine(since=str(max(first, scope.since or first)), until=str(min(last, scope.until or last)))
        st.rerun()


def _trend_figure(fleet: Fleet, measure: str) -> go.Figure:
    number_format, value_of = _MEASURES[measure]
    days = [cohort.name for cohort in fleet.trend]
    hover = f"{fleet.period.title()} of %{{customdata}}: %{{y:{number_format}}}, %{{hovertext}}<extra></extra>"
    bars = go.Bar(
        x=days,
        y=[value_of(cohort) for cohort in fleet.trend],
        width=0.8 * _MILLISECONDS_A_DAY * _days_in(fleet.period, _SHORTEST_MONTH),
        customdata=days,
        hovertext=[_hover_text(cohort, measure) for cohort in fleet.trend],
        hovertemplate=hover,
        marker_color=palette.ACCENT,
    )
    x_axis = {"type": "date", "tickformat": "%Y-%m-%d", "tickvals": days if len(days) <= 3 else None}
    y_axis = {"tickprefix": "$" if number_format.startswith("$") else "", "exponentformat": "B", "rangemode": "tozero"}
    figure = charts.styled(go.Figure(bars, {"xaxis": x_axis, "yaxis": y_axis}), 220, legend=False)
    # A click anywhere above a bar will do, since some are a pixel high.
    return figure.update_layout(hovermode="x")


def _hover_text(cohort: Cohort, measure: str) -> str:
    omitted = not_counting(cohort.unpriced_calls, cohort.partly_priced_calls) if measure == "List price" else ""
    return counted(cohort.traces, "trace") + omitted


def _days_in(period: str, first: date) -> int:
    return {"day": 1, "week": 7, "month": monthrange(first.year, first.month)[1]}[period]
