"""The traces behind a figure of the fleet."""

import streamlit as st

from inview.ingest.store.fleet import GroupMember
from inview.ingest.store.library import Store
from inview.viewer.web.widgets.live import stored_traces
from inview.viewer.web.widgets.scoping import trace_url
from inview.viewer.web.widgets.tagging import offer_tagging, show_tagging_outcome
from inview.viewer.web.widgets.trace_list import ListedTrace, show_rows, sorted_page
from inview.viewer.wording.fleet import rounded


def show_members(
    store: Store, members: list[GroupMember], count_header: str, tokens_header: str | None, page_size: int
) -> None:
    """Lists the traces, each with its part in the figure. Without `tokens_header` that has no tokens."""
    by_id = {stored.summary.id: stored for stored in stored_traces(store)}
    traces = [
        ListedTrace(
            by_id[member.trace_id],
            trace_url(member.trace_id, member.invocation, member.block_id),
            _part(member, count_header, tokens_header),
        )
        for member in members
        if member.trace_id in by_id
    ]
    ids = [member.trace_id for member in members]
    with st.container(horizontal=True):
        page = sorted_page(traces, "Most tokens first" if tokens_header else "Most findings first", page_size)
        if len(ids) > 1:
            offer_tagging(store, ids, f"Tag these {len(ids):,} traces", icon=":material/sell:")
    show_rows(store, page)
    show_tagging_outcome()


def _part(member: GroupMember, count_header: str, tokens_header: str | None) -> str:
    parts = []
    # Every row gives its number of calls anyway.
    if count_header != "Calls":
        parts.append(f"{count_header}: {member.count:,}")
    if tokens_header:
        parts.append(f"{tokens_header}: ~{rounded(member.tokens)}")
    if member.step:
        parts.append(f"opens at step {member.step}")
    return " · ".join(parts)
