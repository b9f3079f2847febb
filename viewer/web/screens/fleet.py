"""Fleet: what holds across the stored traces."""

from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from inview.ingest.store.fleet import MOST_GROUPS, Cohort, Fleet, FleetGroup, scan, traces_behind
from inview.ingest.store.library import Store
from inview.ingest.store.scope import Scope
from inview.models.facts.taxonomy import SEVERITIES
from inview.models.rules.registry import RULES
from inview.viewer.report import markup
from inview.viewer.report.markup import Html, badge, dim, link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.members import offer_tagging, show_members, tagging_outcome
from inview.viewer.web.widgets.scoping import has_traces, scope_from_url, scope_url, show_filters
from inview.viewer.wording import fleet as words
from inview.viewer.wording import palette
from inview.viewer.wording.fleet import duration, rounded, share
from inview.viewer.wording.phrases import counted, dollars, snippet

_CARRIED = "Carried is a block's tokens times the calls that held it."
_PAYLOADS = {
    "large": "All large payloads",
    "idle": "Sat idle",
    "needed again": "Sat idle, then needed again",
    "never needed again": "Sat idle, never needed again",
    "pays": "Would have paid to externalise",
}
_RECURRENCES = {
    "text within": "The same text, again in one trace",
    "text across": "The same text, in several traces",
    "file within": "The same file, again in one trace",
    "file across": "The same file, in several traces of a project",
}
# For each facet: what its traces have in common, and the heads of their count and their tokens.
_FACETS = {
    "source": ("Source", "Calls", "Tokens"),
    "rule": ("Rule", "Findings", None),
    "tool": ("Tool", "Uses", "Carried"),
    "file": ("File", "Deliveries", "Carried"),
    "outcome": ("Outcome", "Calls", "Input"),
    "payload": ("Payloads", "Payloads", "Tokens"),
}
_MEASURES: dict[str, tuple[str, Callable[[Cohort], float | None]]] = {
    "Input tokens": (",", lambda cohort: cohort.input_tokens),
    "List price": ("$,.2f", lambda cohort: cohort.price_usd),
    "Traces": (",", lambda cohort: cohort.traces),
    "Median peak input": (",", lambda cohort: cohort.median_peak),
    "Errors and warnings in 100 calls": (",.2~f", lambda cohort: 100 * cohort.faults / cohort.calls),
    "Mean reward": (",.2~f", lambda cohort: cohort.reward),
}


def show(store: Store) -> None:
    layout.heading("Fleet", [])
    if not has_traces(store, "This page adds up what filled their contexts, what it cost and what went wrong."):
        return None
    scope = scope_from_url()
    if (facet := st.query_params.get("by")) in _FACETS:
        return _behind(store, scope, facet, st.query_params.get("name", ""), st.query_params.get("in", ""))
    fleet = _survey(str(store.path), store.stamp(), scope.given)
    layout.verdict(words.fleet_verdict(fleet) if fleet else "No stored trace fits these filters.")
    show_filters(store, scope)
    if fleet is None:
        tagging_outcome()
        return layout.show(link("Clear the filters", "fleet"))
    with st.container(horizontal=True, vertical_alignment="center"):
        made_up = f" Constructed, not real runs: {fleet.totals.constructed:,}." * bool(fleet.totals.constructed)
        layout.show(dim(f"Tokens are summed over all calls' inputs. A row leads to the traces behind it.{made_up}"))
        offer_tagging(store, fleet.members)
    for section in (_composition, _findings, _costliest, _externalising, _outcomes, _trend):
        section(fleet, scope)
    layout.section("The traces", "The largest input first.")
    return show_members(store, fleet.members, "Calls", "Input", 10)


@st.cache_resource(max_entries=8, show_spinner=False)
def _survey(path: str, stamp: object, given: dict[str, Any]) -> Fleet | None:
    """Turning a table's page reruns the script, and should not add everything up again."""
    return scan(Path(path), Scope(**given))


def _behind(store: Store, scope: Scope, facet: str, name: str, within: str) -> None:
    members, (kind, count, tokens) = traces_behind(store.path, scope, facet, name, within), _FACETS[facet]
    subject = (_PAYLOADS | _RECURRENCES).get(name, name) if facet == "payload" else name
    layout.verdict(f"{kind}: ", tag("b", subject), within and f" in {within}", f" ({counted(len(members), 'trace')}).")
    show_filters(store, scope)
    with st.container(horizontal=True, vertical_alignment="center"):
        advice = RULES[name].advice if facet == "rule" and name in RULES else _CARRIED * (tokens == "Carried")
        layout.show(link("Back to the fleet", scope_url("fleet", scope)), dim(advice and f" · {advice}"))
        if members:
            offer_tagging(store, members)
    tagging_outcome()
    if members:
        show_members(store, members, count, tokens, 25)


def _row_link(text: object, scope: Scope, facet: str, name: str, within: str = "") -> Html:
    return link(text, scope_url("fleet", scope, by=facet, name=name, **{"in": within}))


def _composition(fleet: Fleet, scope: Scope) -> None:
    totals, sizes = fleet.totals, {group.name: group.tokens for group in fleet.sources}
    notes = ["Unrecorded is what the provider counted and the log does not show, such as a system prompt or schemas."]
    if unreported := totals.calls - totals.reported_calls:
        notes.append(f"It is unknown for {counted(unreported, 'call')} with no reported total.")
    if totals.overestimated_tokens:
        notes.append(
            f"In other calls the estimates exceed that total, by {rounded(totals.overestimated_tokens)} in all."
        )
    layout.section("What filled the context", " ".join(notes))
    keys = (
        tag(
            "span",
            _row_link(markup.swatch(name, palette.SOURCES), scope, "source", name),
            f" {share(size, totals.input_tokens)}",
            dim(f" ~{rounded(size)}"),
            cls="keyed",
        )
        for name, size in sizes.items()
    )
    layout.show(markup.stacked_bar(sizes, palette.SOURCES), tag("div", *keys, cls="legend"))


def _findings(fleet: Fleet, scope: Scope) -> None:
    dismissed = fleet.totals.findings - sum(group.count for group in fleet.rules)
    note = f" Not counted: {counted(dismissed, 'dismissed finding')}." * bool(dismissed)
    layout.section("Findings by rule", ("What the audit flagged." if fleet.rules else "There are none.") + note)
    rows = (
        (
            _row_link(group.name, scope, "rule", group.name),
            badge(RULES[group.name].severity, palette.SEVERITIES[RULES[group.name].severity]),
            f"{group.count:,}",
            f"{group.traces:,}",
            dim(RULES[group.name].advice),
        )
        for group in sorted(fleet.rules, key=lambda group: -SEVERITIES.index(RULES[group.name].severity))
    )
    if fleet.rules:
        layout.show(table(["Rule", "Severity", ">Findings", ">Traces", "What to do"], rows))


def _costliest(fleet: Fleet, scope: Scope) -> None:
    def name(facet: str, group: FleetGroup) -> Html:
        # Long paths differ at their ends.
        shown = group.name if len(group.name) <= 32 else "…" + group.name[-31:]
        project = group.within.replace("\\", "/").rstrip("/").rpartition("/")[2]
        named = _row_link(shown, scope, facet, group.name, group.within)
        return tag(
            "span", named, " ", dim(snippet(project, 12)), cls="path", title=f"{group.name} {group.within}".strip()
        )

    layout.section(
        "The costliest tools and files",
        f"{_CARRIED} A tool carries its schema, calls and results. A file, URL or document carries its reads, search "
        f"hits and edits, so the two lists overlap. Each stops at the {MOST_GROUPS} costliest.",
    )
    lists = {"tool": fleet.tools, "file": fleet.files}
    for (facet, groups), column in zip(lists.items(), st.columns([4, 5], gap="medium"), strict=True):
        with column:
            top = st.container()
            rows = [
                (name(facet, g), f"{g.traces:,}", f"~{rounded(g.tokens)}", share(g.tokens, fleet.totals.input_tokens))
                for g in groups[layout.paged(len(groups), 10, f"fleet-{facet}")]
            ]
            with top:
                headers = [facet.title(), ">Traces", ">Carried", ">Of input"]
                layout.show(table(headers, rows) if rows else dim(f"These traces record no {facet}."))


def _externalising(fleet: Fleet, scope: Scope) -> None:
    layout.section(
        "Is externalising worth building?",
        "To externalise is to move a large result out of the context and leave a pointer that can bring it back.",
    )
    layout.callout(words.externalising_verdict(fleet))
    whole, large = fleet.totals.input_tokens, fleet.payloads["large"]
    counts = {"large": "carried", "pays": "saved, net"}
    lives = [
        (
            _row_link(label, scope, "payload", name),
            f"{found.count:,}",
            f"{found.traces:,}",
            markup.join([f"~{rounded(found.tokens)} ", dim(counts.get(name, "carried idle"))]),
            share(found.tokens, whole),
            f"{found.median_calls:,} / {found.long_calls:,}",
            duration(found.median_seconds),
            share(found.stayed, found.count),
        )
        for name, label in _PAYLOADS.items()
        if (found := fleet.payloads[name]).count
    ]
    repeats = [
        (
            _row_link(label, scope, "payload", name) if found.count else label,
            f"{found.count:,}",
            share(found.count, large.count),
            f"{found.count / found.distinct:,.1f}" if found.distinct else "",
            share(found.tokens, whole),
        )
        for name, label in _RECURRENCES.items()
        for found in [fleet.recurrences[name]]
    ]
    if large.count:
        again = fleet.payloads["needed again"]
        returns = f" One that was needed again came back {again.returns / (again.count or 1):,.1f} times on average."
        headers = [">Payloads", ">Traces", ">Tokens", ">Of input", ">Calls held", ">Time held", ">To the end"]
        lifetimes = (
            "Calls held is the median and the 90th percentile, and time held the median. To the end is the share "
            f"that its agent's last call still held.{returns * bool(again.count)}"
        )
        layout.show(table(["How long they live", *headers], lives), tag("p", lifetimes, cls="dim"))
        layout.show(table(["How often they recur", ">Payloads", ">Of all", ">Times each", ">Of input"], repeats))
    layout.show(dim(tag("b", "Method. "), words.EXTERNALISING_METHOD))


def _outcomes(fleet: Fleet, scope: Scope) -> None:
    known = sum(cohort.traces for cohort in fleet.outcomes)
    said = f"How a run ended, in its producer's words or by its reward. Recorded in {known:,} of "
    none = "None of these traces records how its run ended. Benchmark logs often do, and the native format can."
    layout.section("Outcomes", f"{said}{counted(fleet.totals.traces, 'trace')}." if known else none)
    rows = [
        (
            tag("span", _row_link(cohort.name, scope, "outcome", cohort.name), cls="path"),
            f"{cohort.traces:,}",
            "unknown" if cohort.reward is None else f"{cohort.reward:,.2f}",
            f"{cohort.calls / cohort.traces:,.1f}",
            f"{cohort.median_peak:,}",
            f"{cohort.faults / cohort.traces:,.2f}",
            dollars(cohort.price_usd),
        )
        for cohort in fleet.outcomes[layout.paged(len(fleet.outcomes), 10, "outcomes")]
    ]
    headers = [">Traces", ">Mean reward", ">Mean calls", ">Median peak", ">Mean errors and warnings", ">List price"]
    if rows:
        layout.show(table(["Outcome", *headers], rows))


def _trend(fleet: Fleet, scope: Scope) -> None:
    if not fleet.trend:
        return layout.section("Over time", "None of these traces records a time.")
    undated = f" Left out: {counted(fleet.totals.undated, 'trace')} with no time." * bool(fleet.totals.undated)
    layout.section(
        "Over time", f"By the {fleet.period} of a trace's first call, in UTC. Click a bar to filter.{undated}"
    )
    known = [name for name, (_, measure) in _MEASURES.items() if any(measure(one) is not None for one in fleet.trend)]
    name = st.segmented_control("Measure", known, default=known[0], required=True, label_visibility="collapsed")
    form, measure = _MEASURES[name]
    days = [cohort.name for cohort in fleet.trend]
    bars = go.Bar(
        x=days,
        y=list(map(measure, fleet.trend)),
        width=0.8 * 86_400_000 * _length(fleet.period, date(2001, 2, 1)).days,
        customdata=days,
        hovertext=[counted(cohort.traces, "trace") for cohort in fleet.trend],
        hovertemplate=f"{fleet.period.title()} of %{{customdata}}: %{{y:{form}}}, %{{hovertext}}<extra></extra>",
        marker_color=palette.ACCENT,
    )
    axis = {"type": "date", "tickformat": "%Y-%m-%d", "tickvals": days if len(days) <= 3 else None}
    scale = {"tickprefix": "$" * form.startswith("$"), "exponentformat": "B", "rangemode": "tozero"}
    figure = charts.styled(go.Figure(bars, {"xaxis": axis, "yaxis": scale}), 220, legend=False)
    # Anywhere above a bar will do, since some are a pixel high.
    if day := charts.clicked(figure.update_layout(hovermode="x"), "trend"):
        first = date.fromisoformat(day)
        last = first + (_length(fleet.period, first) - timedelta(1))
        st.query_params.update(since=str(max(first, scope.since or first)), until=str(min(last, scope.until or last)))
        st.rerun()
    return None


def _length(period: str, first: date) -> timedelta:
    return timedelta({"day": 1, "week": 7, "month": monthrange(first.year, first.month)[1]}[period])
