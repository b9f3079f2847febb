"""The frame around every page: navigation, and the choice of trace and agent."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.resources import files

import streamlit as st

from inview.ingest.store.library import Store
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
from inview.viewer.web.state.selection import ALL_AGENTS, Selection, choose, go_to, register_pages, selection_from_url
from inview.viewer.web.state.site import Site
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.live import keep_up, stored_traces
from inview.viewer.wording import phrases

_MOST_OFFERED = 200
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path fill="#1286df" d="M1 9h4v6H1zM6 5h4v10H6z"/>'
    '<path fill="#e45214" d="M11 1h4v14h-4z"/></svg>'
)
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
    home = st.Page(partial(traces.show, site), title="Traces", icon=":material/inventory_2:", default=True)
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
    sections["Start here"].insert(0, home)
    register_pages([page for pages in sections.values() for page in pages])
    try:
        st.navigation(sections, expanded=True).run()
    except InviewError as error:
        layout.callout(str(error), "error")


def _screen(site: Site, show: Callable[[Selection], None]) -> None:
    library = stored_traces(site.store)
    selection = selection_from_url(site.store, library)
    watched = selection.trace.id if selection else ""
    keep_up(site, library, watched)
    if selection is None:
        layout.verdict("That trace is not in the store." if library else "No trace is loaded yet.")
        if st.button("Choose or load a trace", type="primary"):
            go_to("traces", trace=None)
        return
    titles = {
        stored.summary.id: stored.summary.title
        for place, stored in enumerate(library)
        if place < _MOST_OFFERED or stored.summary.id == selection.trace.id
    }
    agents = phrases.agent_names(selection.trace)
    trace = selection.trace
    with st.container(horizontal=True, vertical_alignment="center", key="head"):
        layout.heading(titles[trace.id], [trace.format, *(["constructed, not a real run"] * trace.constructed)])
        if len(agents) > 1:
            everyone = {ALL_AGENTS: f"All {len(agents)} agents"}
            _picker("Agent", "agent", everyone | agents, selection.agent or ALL_AGENTS, width=190)
        if len(titles) > 1:
            with st.popover("Switch trace"):
                _picker("Trace", "trace", titles, trace.id, width=560)
    show(selection)


def _picker(label: str, name: str, options: dict[str, str], current: str, width: int) -> None:
    # A select box tells its options apart by their labels.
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
