"""Adds a tag to traces or takes it off, and says what changed."""

from typing import Any

import streamlit as st

from inview.ingest.store.library import Store
from inview.ingest.store.tags import add_tags, checked_tags, read_tags, remove_tags
from inview.models.context.text.plurals import counted
from inview.models.facts.errors import InviewError
from inview.models.facts.ids import stable_id
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.live import stored_traces


def offer_tagging(store: Store, ids: list[str], label: str, **look: Any) -> None:
    # The form belongs to these traces, so a click that was meant for another list does nothing.
    key = f"tag-{stable_id(label, *sorted(ids))}"
    with st.popover(label, **look), st.form(f"form-{key}", border=False, width=320):
        st.text_input("A tag is your own label, to filter by", key=key, placeholder="before-the-fix")
        with st.container(horizontal=True):
            st.form_submit_button("Add tag", type="primary", on_click=lambda: _retag(store, ids, key, adding=True))
            st.form_submit_button("Take it off", on_click=lambda: _retag(store, ids, key, adding=False))
        show_tagging_outcome(key)


def show_tagging_outcome(key: str | None = None) -> None:
    """Says what the form with this key did. With no key, it speaks for a form that is no longer on the page."""
    form, *outcome = st.session_state.get("tagged", [None])
    if form and key in (None, form):
        del st.session_state["tagged"]
        layout.callout(*outcome)


def _retag(store: Store, ids: list[str], key: str, *, adding: bool) -> None:
    try:
        (name,) = checked_tags([st.session_state[key]])
        st.session_state["tagged"] = (key, _change(store, ids, name, adding), "note")
    except InviewError as error:
        st.session_state["tagged"] = (key, str(error), "error")


def _change(store: Store, ids: list[str], name: str, adding: bool) -> str:
    """Changes the traces that are still stored and need it, and says how many those were."""
    still_stored = {stored.summary.id for stored in stored_traces(store)}.intersection(ids)
    if not still_stored:
        return "Nothing changed: the trace is no longer stored."
    having = {trace_id for trace_id, tags in read_tags(store.path, still_stored).items() if name in tags}
    if adding:
        due = still_stored - having
        add_tags(store.path, due, [name])
        return (
            f"Added “{name}” to {counted(len(due), 'trace')}."
            if due
            else f"Nothing changed: “{name}” was already there."
        )
    remove_tags(store.path, having, [name])
    return (
        f"Took “{name}” off {counted(len(having), 'trace')}." if having else f"Nothing changed: “{name}” was not there."
    )
