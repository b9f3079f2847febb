"""The frame around every page: navigation, and the choice of trace and agent."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import chain

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from inview.ingest.store.library import Store, StoredTrace
from inview.models.facts.errors import InviewError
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
    trust,
)
from inview.viewer.web.state.selection import ALL_AGENTS, Selection, choose, register_pages, selection_from_url
from inview.viewer.web.state.site import Site
from inview.viewer.web.state.switch import as_switched, draw_switch
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.confirming import disarm
from inview.viewer.web.widgets.live import keep_up, stored_traces
from inview.viewer.web.widgets.notices import offer_loading
from inview.viewer.wording import phrases
from inview.viewer.wording.masking import mask
from inview.viewer.wording.stored_secrets import learn_titles

_MOST_OFFERED = 200
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path fill="#1286df" d="M1 9h4v6H1zM6 5h4v10H6z"/>'
    '<path fill="#e45214" d="M11 1h4v14h-4z"/></svg>'
)
# The pages about one trace, by section of the menu: name, icon, and what draws it.
SCREENS: dict[str, list[tuple[str, str, Callable[[Selection], None]]]] = {
    "Start here": [("overview", "summarize", overview.show)],
    "What was in context": [
        ("timeline", "stacked_bar_chart", timeline.show),
        ("step", "view_agenda", step.show),
        ("search", "search", search.show),
    ],
    "What was cut, and the cost": [
        ("budget", "waterfall_chart", budget.show),
        ("pruning", "content_cut", pruning.show),
        ("cost", "payments", cost.show),
    ],
    "What it relied on": [
        ("audit", "fact_check", audit.show),
        ("references", "description", references.show),
        ("recovery", "link", recovery.show),
        ("trust", "shield", trust.show),
    ],
}
# The pages about all traces: name, title, icon, and what draws it.
STORE_SCREENS: list[tuple[str, str, str, Callable[[Store], None]]] = [
    ("fleet", "Fleet", "monitoring", fleet.show),
    ("compare", "Compare", "compare_arrows", compare.show),
    ("find", "Find text", "manage_search", find.show),
    ("sql", "SQL", "database", sql.show),
]


def main(site: Site) -> None:
    st.set_page_config(page_title="inview", page_icon=_ICON, layout="wide", initial_sidebar_state=260)
    # A table's own CSV button would hand a spreadsheet trace text as formulas.
    st.set_option("client.disableDataExport", True)
    st.html(f"<style>{(files('inview.viewer.report') / 'style.css').read_text('utf-8')}</style>")
    sections = _menu(site)
    register_pages(chain.from_iterable(sections.values()))
    page = st.navigation(sections, expanded=True)
    if page.title != st.session_state.get("page"):
        st.session_state["page"] = page.title
        disarm()
    draw_switch(masked=site.masked)
    with as_switched():
        try:
            learn_titles(site.store)
            page.run()
        except InviewError as error:
            layout.callout(str(error), "error")


def _menu(site: Site) -> dict[str, list[StreamlitPage]]:
    sections = {
        section: [
            st.Page(partial(_screen, site, show), title=name.title(), icon=f":material/{icon}:", url_path=name)
            for name, icon, show in screens
        ]
        for section, screens in SCREENS.items()
    }
    sections["All traces"] = [
        st.Page(partial(show, site.store), title=title, icon=f":material/{icon}:", url_path=name)
        for name, title, icon, show in STORE_SCREENS
    ]
    home = st.Page(partial(traces.show, site), title="Traces", icon=":material/inventory_2:", default=True)
    sections["Start here"].insert(0, home)
    return sections


def _screen(site: Site, show: Callable[[Selection], None]) -> None:
    """Draws a page about one trace, under that trace's heading."""
    library = stored_traces(site.store)
    selection = selection_from_url(site.store, library)
    keep_up(site, library, selection.trace.id if selection else "")
    if selection is None:
        verdict = "That trace is not in the store." if library else "No trace is loaded yet."
        offer_loading(verdict, "Choose or load a trace")
        return
    _trace_heading(selection, library)
    show(selection)


def _trace_heading(selection: Selection, library: list[StoredTrace]) -> None:
    trace = selection.trace
    titles = {
        stored.summary.id: stored.summary.title
        for place, stored in enumerate(library)
        if place < _MOST_OFFERED or stored.summary.id == trace.id
    }
    agents = phrases.agent_names(trace)
    badges: list[str] = [trace.format]
    if trace.constructed:
        badges.append("constructed, not a real run")
    with st.container(horizontal=True, vertical_alignment="center", key="head"):
        layout.heading(titles[trace.id], *badges)
        if len(agents) > 1:
            everyone = {ALL_AGENTS: f"All {len(agents)} agents"}
            _picker("Agent", "agent", everyone | agents, selection.agent or ALL_AGENTS, width=190)
        if len(titles) > 1:
            with st.popover("Switch trace"):
                _picker("Trace", "trace", titles, trace.id, width=560)


def _picker(label: str, name: str, options: dict[str, str], current: str, width: int) -> None:
    # A select box tells its options apart by their labels.
    options = {value: mask(text) for value, text in options.items()}
    uses = Counter(options.values())
    labels = {value: f"{text} ({value[:13]})" if uses[text] > 1 else text for value, text in options.items()}
    key = f"pick-{name}"
    st.session_state[key] = current
    st.selectbox(
        label,
        labels,
        format_func=labels.__getitem__,
        key=key,
        label_visibility="collapsed",
        width=width,
        on_change=lambda: choose(**{name: st.session_state[key]}),
    )
