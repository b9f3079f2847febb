"""Fleet: what holds across the stored traces."""

from pathlib import Path
from typing import Any

import streamlit as st

from inview.ingest.store.fleet import Fleet, scan
from inview.ingest.store.scope import Scope
from inview.viewer.report.markup import link
from inview.viewer.web.screens.fleet import externalising, facets, totals, trend
from inview.viewer.web.screens.fleet.members import show_members
from inview.viewer.web.state.site import Site
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.scoping import has_traces, scope_from_url, show_filters
from inview.viewer.web.widgets.tagging import show_tagging_outcome
from inview.viewer.wording import fleet as words


def show(site: Site) -> None:
    store = site.store
    if not has_traces(store, "This page adds up what filled their contexts, what it cost and what went wrong."):
        return
    scope = scope_from_url()
    facet = st.query_params.get("by")
    if facet in facets.FACETS:
        facets.show_traces_behind(store, scope, facet, st.query_params.get("name", ""), st.query_params.get("in", ""))
        return
    fleet = _scan(str(store.path), store.stamp(), scope.given)
    layout.verdict(words.fleet_verdict(fleet) if fleet else "No stored trace fits these filters.")
    show_filters(store, scope)
    if fleet is None:
        show_tagging_outcome()
        layout.show(link("Clear the filters", "fleet"))
        return
    hint = "Tokens are summed over all calls' inputs. A row leads to the traces behind it."
    if fleet.totals.constructed:
        hint += f" Constructed, not real runs: {fleet.totals.constructed:,}."
    layout.hint(hint)
    totals.show_composition(fleet, scope)
    totals.show_findings(fleet, scope)
    totals.show_costliest(fleet, scope)
    externalising.show_externalising(fleet, scope)
    totals.show_outcomes(fleet, scope)
    trend.show_trend(fleet, scope)
    layout.section("The traces")
    show_members(store, fleet.members, "Calls", "Input", page_size=10)


@st.cache_resource(max_entries=8, show_spinner=False)
def _scan(path: str, stamp: object, filters: dict[str, Any]) -> Fleet | None:
    """The fleet's figures. They are cached because turning a table's page reruns the script."""
    return scan(Path(path), Scope(**filters))
