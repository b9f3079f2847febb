"""Keeps pages up with the store. The URL holds the user's place, so a redraw does not lose it."""

import streamlit as st

from inview.ingest.store.library import Store, StoredTrace
from inview.models.context.text.plurals import counted
from inview.viewer.report import markup
from inview.viewer.web.state.site import Site
from inview.viewer.web.widgets import layout

_EVERY_SECONDS = 1.5


def stored_traces(store: Store) -> list[StoredTrace]:
    """The store's traces. They are read again only when the store has been written to."""
    return _traces(store, str(store.path), store.stamp())


def keep_up(site: Site, shown: list[StoredTrace], trace_id: str = "") -> None:
    """Redraws the page when that trace changes or, with none named, when any does; and when a load ends."""
    loading = site.loading
    # The load may have ended since `shown` was read.
    if loading and loading.ended and len(stored_traces(site.store)) == len(shown):
        loading = None

    def revisions(library: list[StoredTrace]) -> list[str]:
        return [stored.revision for stored in library if trace_id in ("", stored.summary.id)]

    @st.fragment(run_every=_EVERY_SECONDS)
    def watch() -> None:
        if loading:
            st.progress(loading.share, f"Loading… {counted(loading.traces, 'trace')}")
        else:
            layout.show(markup.tag("span", markup.badge("live", "#0bac69"), title=_activity(site).capitalize()))
        # Its first run is part of drawing the page, and a rerun there would lose the click that caused it.
        if st.session_state.pop("drawing", False):
            return
        if (loading and loading.ended) or revisions(stored_traces(site.store)) != revisions(shown):
            st.rerun()

    if loading or site.live:
        st.session_state["drawing"] = True
        with st.container(width=150 if loading else 50):
            watch()


def _activity(site: Site) -> str:
    activities = []
    if site.following:
        activities.append("following the log")
    if site.receiving:
        activities.append("receiving telemetry")
    return " and ".join(activities)


@st.cache_resource(max_entries=2, show_spinner=False)
def _traces(_store: Store, path: str, stamp: object) -> list[StoredTrace]:
    return _store.traces()
