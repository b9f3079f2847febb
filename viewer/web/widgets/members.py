"""The traces behind a figure of the Fleet page, and tagging them."""

import streamlit as st

from inview.ingest.store.fleet import GroupMember
from inview.ingest.store.library import Store
from inview.ingest.store.tags import add_tags, read_tags, remove_tags
from inview.models.facts.errors import InviewError
from inview.viewer.report.markup import badge, dim, link, table, tag
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.scoping import trace_url
from inview.viewer.wording.fleet import rounded
from inview.viewer.wording.phrases import counted


def show_members(store: Store, members: list[GroupMember], count: str, tokens: str | None, size: int) -> None:
    """`count` and `tokens` head the two columns of figures."""
    page = members[layout.paged(len(members), size, "members")]
    tags = read_tags(store.path, [member.trace_id for member in page])
    rows = []
    for member in page:
        title = link(member.title, trace_url(member.trace_id, member.invocation, member.block_id))
        labels = map(badge, ["constructed"] * member.constructed + tags[member.trace_id])
        facts = (member.format, member.model, member.started, member.step and f"opens at step {member.step}")
        about = tag("div", dim(" · ".join(str(fact) for fact in facts if fact)))
        figures = [f"{member.count:,}", *["~" + rounded(member.tokens)] * bool(tokens)]
        rows.append((tag("div", title, " ", *labels, about, cls="path"), *figures))
    layout.show(table(["Trace", f">{count}", *[f">{tokens}"] * bool(tokens)], rows))


def offer_tagging(store: Store, members: list[GroupMember]) -> None:
    ids = [member.trace_id for member in members]
    label = "Tag this trace" if len(ids) == 1 else f"Tag these {len(ids):,} traces"
    with st.popover(label, icon=":material/sell:"), st.form("tagging", border=False, width=320):
        st.text_input("A tag is your own label, to filter by", key="new-tag", placeholder="before-the-fix")
        with st.container(horizontal=True):
            st.form_submit_button("Add", type="primary", on_click=_retag, args=(store, ids, True))
            st.form_submit_button("Remove", on_click=_retag, args=(store, ids, False))
        tagging_outcome()


def tagging_outcome() -> None:
    if outcome := st.session_state.pop("tagged", None):
        layout.callout(*outcome)


def _retag(store: Store, ids: list[str], adding: bool) -> None:
    name = st.session_state["new-tag"].strip()
    try:
        (add_tags if adding else remove_tags)(store.path, ids, [name])
        st.session_state["tagged"] = (f"“{name}” is now {'on' if adding else 'off'} {counted(len(ids), 'trace')}.",)
    except InviewError as error:
        st.session_state["tagged"] = (str(error), "error")
