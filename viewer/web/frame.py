"""The frame around every page: the menu, the trace's heading, and keeping up with the store."""

from functools import partial
from importlib.resources import files

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from inview.ingest.store.library import StoredTrace
from inview.models.facts.errors import InviewError
from inview.viewer.report.markup import tag
from inview.viewer.web.screens import (
    audit,
    budget,
    compare,
    cost,
    find,
    fleet,
    overview,
    pruning,
    recovery,
    references,
    search,
    sql,
    step,
    timeline,
    traces,
    transcript,
    trust,
)
from inview.viewer.web.state.selection import CARRIED, Selection, find_stored, selection_from_url
from inview.viewer.web.state.site import Site
from inview.viewer.web.state.switch import as_switched, draw_switch, start_switch
from inview.viewer.web.state.urls import changed, correct, follow_links, page_url, parameter
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.confirming import disarm
from inview.viewer.web.widgets.controls import drawing
from inview.viewer.web.widgets.heading import say_what_is_missing, show_heading
from inview.viewer.web.widgets.live import keep_up, stored_traces
from inview.viewer.web.widgets.menu import Links, MenuEntry, View
from inview.viewer.web.widgets.notices import offer_loading
from inview.viewer.wording.stored_secrets import learn_titles

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path fill="#1286df" d="M1 9h4v6H1zM6 5h4v10H6z"/>'
    '<path fill="#e45214" d="M11 1h4v14h-4z"/></svg>'
)
STORE_PLACES: list[MenuEntry[Site]] = [
    MenuEntry("Traces", "Which run?", [View("", "Stored traces", traces.show), View("find", "Find text", find.show)]),
    MenuEntry(
        "Fleet",
        "What holds across runs?",
        [View("fleet", "Totals", fleet.show), View("compare", "Compare", compare.show), View("sql", "SQL", sql.show)],
    ),
]
TRACE_PLACES: list[MenuEntry[Selection]] = [
    MenuEntry(
        "Overview",
        "What happened?",
        [View("overview", "Summary", overview.show), View("timeline", "Timeline", timeline.show)],
    ),
    MenuEntry(
        "Transcript",
        "What was said and done?",
        [
            View("transcript", "The whole run", transcript.show),
            View("step", "One call's input", step.show),
        ],
    ),
    MenuEntry(
        "Findings",
        "What went wrong?",
        [View("audit", "Audit", audit.show), View("trust", "Trust and policy", trust.show)],
    ),
    MenuEntry(
        "Observed",
        "What did the model see?",
        [View("references", "Observed or only available", references.show), View("search", "Search", search.show)],
    ),
    MenuEntry(
        "Pruning",
        "What left the context?",
        [View("pruning", "Cuts", pruning.show), View("recovery", "Recovery", recovery.show)],
    ),
    MenuEntry(
        "Budget and cost",
        "Did it fit, and what did it cost?",
        [View("budget", "Budget", budget.show), View("cost", "Cost", cost.show)],
    ),
]


def main(site: Site) -> None:
    st.set_page_config(page_icon=_ICON, layout="wide")
    # A table's own CSV button would hand a spreadsheet trace text as formulas.
    st.set_option("client.disableDataExport", True)
    st.html(f"<style>{(files('inview.viewer.report') / 'style.css').read_text('utf-8')}</style>")
    follow_links()
    page = st.navigation(_pages(site), position="hidden")
    if page.title != st.session_state.get("page"):
        st.session_state["page"] = page.title
        disarm()
    start_switch(masked=site.masked)
    with as_switched(), drawing(page.url_path):
        try:
            learn_titles(site.store)
            page.run()
        except InviewError as error:
            layout.callout(str(error), "error")


def _pages(site: Site) -> list[StreamlitPage]:
    draws = [(view, partial(_store_page, site, place, view)) for place in STORE_PLACES for view in place.views]
    pages = [
        st.Page(draw, title=f"{view.title} · inview", url_path=view.path or None, default=not view.path)
        for view, draw in draws
    ]
    for place in TRACE_PLACES:
        for view in place.views:
            pages.append(
                st.Page(partial(_trace_page, site, place, view), title=f"{view.title} · inview", url_path=view.path)
            )
    return pages


def _store_page(site: Site, place: MenuEntry[Site], view: View[Site]) -> None:
    library = stored_traces(site.store)
    _top_bar(site, library, _links_to_last_trace(view.path, library))
    layout.show(Links(view.path, page_url).tabs(place))
    view.show(site)


def _trace_page(site: Site, place: MenuEntry[Selection], view: View[Selection]) -> None:
    library = stored_traces(site.store)
    # The spinner comes and goes in here, so that what follows keeps its place and is not drawn anew.
    with st.container(key="analysing"):
        selection = selection_from_url(site.store, library)
    if selection is None:
        _top_bar(site, library, _links_to_last_trace(view.path, library))
        offer_loading(
            "That trace is not in the store." if library else "No trace is loaded yet.", "Choose or load a trace"
        )
        return
    st.session_state["last-trace"] = selection.trace.id
    links = Links(view.path, selection.url, CARRIED)
    _top_bar(site, library, links, selection.trace.id)
    # The transcript shows every agent, and says itself what a link names in vain.
    is_transcript = view.path == "transcript"
    show_heading(selection, library, by_agent=not is_transcript)
    with st.container(key="tabs"):
        layout.show(links.tabs(place))
        if not is_transcript:
            say_what_is_missing(selection)
        if not parameter("trace"):
            # Without its id, the page would turn to the next trace that is loaded.
            correct(page_url(view.path, **changed(trace=selection.trace.id)))
    view.show(selection)


def _links_to_last_trace(path: str, library: list[StoredTrace]) -> Links:
    """Links for a page that names no trace: they lead to the one that was open last, or else to the latest."""
    last = st.session_state.get("last-trace")
    stored = find_stored(library, last) if last else None
    stored = stored or next(iter(library), None)
    return Links(path, partial(page_url, trace=stored.summary.id if stored else None))


def _top_bar(site: Site, library: list[StoredTrace], trace_links: Links, trace_id: str = "") -> None:
    all_traces = Links(trace_links.open_path, page_url).places(STORE_PLACES)
    entries = [tag("b", "inview"), *all_traces, tag("i", cls="divider"), *trace_links.places(TRACE_PLACES)]
    with st.container(horizontal=True, vertical_alignment="center", key="top-bar"):
        layout.show(tag("nav", *entries, cls="menu", **{"aria-label": "Places"}))
        keep_up(site, library, trace_id)
        draw_switch()
