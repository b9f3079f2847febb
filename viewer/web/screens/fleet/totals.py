"""The fleet's totals by source, rule, tool, file and outcome."""

import streamlit as st
from markupsafe import Markup

from inview.ingest.store.fleet import MOST_GROUPS, Fleet, FleetGroup
from inview.ingest.store.scope import Scope
from inview.models.context.text.plurals import counted
from inview.models.facts.taxonomy import SEVERITIES
from inview.models.rules.registry import RULES
from inview.viewer.report.markup import badge, dim, stacked_bar, swatch, table, tag
from inview.viewer.web.figures.charts import end_of
from inview.viewer.web.screens.fleet.facets import CARRIED, row_link
from inview.viewer.web.widgets import controls, layout
from inview.viewer.wording import palette
from inview.viewer.wording.fleet import cohort_price, rounded, share
from inview.viewer.wording.phrases import snippet


def show_composition(fleet: Fleet, scope: Scope) -> None:
    totals = fleet.totals
    notes = ["Unrecorded is what the provider counted and the log does not show, such as a system prompt or schemas."]
    if unreported := totals.calls - totals.reported_calls:
        notes.append(f"It is unknown for {counted(unreported, 'call')} with no reported total.")
    if excess := totals.overestimated_tokens:
        notes.append(f"In other calls the estimates exceed that total, by {rounded(excess)} in all.")
    layout.section("What filled the context", " ".join(notes))
    sizes = {group.name: group.tokens for group in fleet.sources}
    legend = []
    for name, size in sizes.items():
        source = row_link(swatch(name, palette.SOURCES), scope, "source", name)
        legend.append(tag("span", source, " ", share(size, totals.input_tokens), dim(" ~", rounded(size)), cls="keyed"))
    layout.show(stacked_bar(sizes, palette.SOURCES), tag("div", *legend, cls="legend"))


def show_findings(fleet: Fleet, scope: Scope) -> None:
    explanation = "What the audit flagged." if fleet.rules else "There are none."
    if dismissed := fleet.totals.findings - sum(group.count for group in fleet.rules):
        explanation += f" Not counted: {counted(dismissed, 'dismissed finding')}."
    layout.section("Findings by rule", explanation)
    rows = []
    for group in sorted(fleet.rules, key=lambda group: -SEVERITIES.index(fleet.severities[group.name])):
        rule = RULES[group.name]
        name = tag("div", row_link(rule.title, scope, "rule", group.name), tag("div", dim(group.name)))
        severity = badge(fleet.severities[group.name], palette.SEVERITIES[fleet.severities[group.name]])
        rows.append((name, severity, f"{group.count:,}", f"{group.traces:,}", dim(rule.advice)))
    if rows:
        layout.show(table(["Finding", "Severity", ">Findings", ">Traces", "What to do"], rows))


def show_costliest(fleet: Fleet, scope: Scope) -> None:
    layout.section(
        "The costliest tools and files",
        f"{CARRIED} A tool carries its schema, calls and results. A file, URL or document carries its reads, search "
        f"hits and edits, so the two lists overlap. Each stops at the {MOST_GROUPS} costliest.",
    )
    left, right = st.columns([4, 5], gap="medium")
    with left:
        _cost_table(fleet.tools, "tool", scope, fleet.totals.input_tokens)
    with right:
        _cost_table(fleet.files, "file", scope, fleet.totals.input_tokens)


def _cost_table(groups: list[FleetGroup], facet: str, scope: Scope, input_tokens: int) -> None:
    above_pager = st.container()
    rows = []
    for group in groups[controls.paged(len(groups), 10, f"fleet-{facet}")]:
        name = _group_name(group, facet, scope)
        rows.append((name, f"{group.traces:,}", f"~{rounded(group.tokens)}", share(group.tokens, input_tokens)))
    with above_pager:
        if rows:
            layout.show(table([facet.title(), ">Traces", ">Carried", ">Of input"], rows))
        else:
            layout.hint(f"These traces record no {facet}.")


def _group_name(group: FleetGroup, facet: str, scope: Scope) -> Markup:
    name = row_link(end_of(group.name, 32), scope, facet, group.name, group.within)
    project = group.within.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return tag("span", name, " ", dim(snippet(project, 12)), cls="path", title=f"{group.name} {group.within}".strip())


def show_outcomes(fleet: Fleet, scope: Scope) -> None:
    if not fleet.outcomes:
        layout.section(
            "Outcomes",
            "None of these traces records how its run ended. Benchmark logs often do, and the native format can.",
        )
        return
    known = sum(cohort.traces for cohort in fleet.outcomes)
    layout.section(
        "Outcomes",
        "How a run ended, in its producer's words or by its reward. "
        f"Recorded in {known:,} of {counted(fleet.totals.traces, 'trace')}.",
    )
    rows = [
        (
            tag("span", row_link(cohort.name, scope, "outcome", cohort.name), cls="path"),
            f"{cohort.traces:,}",
            "unknown" if cohort.reward is None else f"{cohort.reward:,.2f}",
            f"{cohort.calls / cohort.traces:,.1f}",
            f"{cohort.median_peak:,}",
            f"{cohort.faults / cohort.traces:,.2f}",
            cohort_price(cohort),
        )
        for cohort in fleet.outcomes[controls.paged(len(fleet.outcomes), 10, "outcomes")]
    ]
    headers = [">Traces", ">Mean reward", ">Mean calls", ">Median peak", ">Mean errors and warnings", ">List price"]
    layout.show(table(["Outcome", *headers], rows))
