"""A list of the fleet's traces, and tagging them."""

import streamlit as st
from markupsafe import Markup

from inview.ingest.store.fleet import GroupMember
from inview.ingest.store.library import Store
from inview.ingest.store.tags import add_tags, read_tags, remove_tags
from inview.models.facts.errors import InviewError
from inview.models.facts.ids import stable_id
from inview.viewer.report.markup import badge, dim, link, table, tag
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.scoping import trace_url
from inview.viewer.wording.fleet import rounded
from inview.viewer.wording.phrases import counted


def show_members(
    store: Store, members: list[GroupMember], count_header: str, tokens_header: str | None, page_size: int
) -> None:
    """Draws a table of traces. Without `tokens_header` it has no column of tokens."""
    page = members[layout.paged(len(members), page_size, "members")]
    tags = read_tags(store.path, [member.trace_id for member in page])
    headers = ["Trace", f">{count_header}"]
    if tokens_header:
        headers.append(f">{tokens_header}")
    rows = []
    for member in page:
        row = [_description(member, tags[member.trace_id]), f"{member.count:,}"]
        if tokens_header:
            row.append(f"~{rounded(member.tokens)}")
        rows.append(row)
    layout.show(table(headers, rows))


def _description(member: GroupMember, tags: list[str]) -> Markup:
    title = link(member.title, trace_url(member.trace_id, member.invocation, member.block_id))
    labels = ["constructed", *tags] if member.constructed else tags
    facts = [str(fact) for fact in (member.format, member.model, member.started) if fact]
    if member.step:
        facts.append(f"opens at step {member.step}")
    return tag("div", title, " ", *map(badge, labels), tag("div", dim(" · ".join(facts))), cls="path")


def offer_tagging(store: Store, members: list[GroupMember]) -> None:
    ids = [member.trace_id for member in members]
    label = "Tag this trace" if len(ids) == 1 else f"Tag these {len(ids):,} traces"
    # The form belongs to these traces, so a click that was meant for another list does nothing.
    with (
        st.popover(label, icon=":material/sell:"),
        st.form(f"tagging-{stable_id(*sorted(ids))}", border=False, width=320),
    ):
        st.text_input("A tag is your own label, to filter by", key="new-tag", placeholder="before-the-fix")
        with st.container(horizontal=True):
            st.form_submit_button("Add", type="primary", on_click=lambda: _retag(store, ids, adding=True))
            st.form_submit_button("Remove", on_click=lambda: _retag(store, ids, adding=False))
        show_tagging_outcome()


def show_tagging_outcome() -> None:
    if outcome := st.session_state.pop("tagged", None):
        layout.callout(*outcome)


def _retag(store: Store, ids: list[str], *, adding: bool) -> None:
    name = st.session_state["new-tag"].strip()
    change = add_tags if adding else remove_tags
    try:
        change(store.path, ids, [name])
    except InviewError as error:
        st.session_state["tagged"] = (str(error), "error")
        return
    state = "on" if adding else "off"
    st.session_state["tagged"] = (f"“{name}” is now {state} {counted(len(ids), 'trace')}.", "note")
