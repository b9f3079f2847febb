"""A list of traces, with the price, findings and outcome of each, to sort by and to tag."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import streamlit as st
from markupsafe import Markup

from inview.ingest.store.library import Store, StoredTrace
from inview.ingest.store.tags import read_tags
from inview.models.context.text.plurals import counted
from inview.viewer.report.markup import badge, dim, link, tag
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.live import stored_traces
from inview.viewer.web.widgets.tagging import offer_tagging
from inview.viewer.wording import fleet as words
from inview.viewer.wording import palette


class ListedTrace(NamedTuple):
    stored: StoredTrace
    url: str
    remark: str = ""
    """Why it is in this list."""


def _worst_outcome(stored: StoredTrace) -> tuple[object, ...]:
    """The lowest reward first, then the outcomes by name, and last the runs that record neither."""
    return stored.reward is None, stored.reward or 0, not stored.outcome, stored.outcome or ""


# By the value of the parameter `order`: a label, and the key to sort by.
_ORDERS: Mapping[str, tuple[str, Callable[[StoredTrace], Any]]] = {
    "findings": (
        "Worst findings first",
        lambda stored: (-stored.summary.error_findings, -stored.summary.warning_findings),
    ),
    "price": ("Highest price first", lambda stored: (stored.price_usd is None, -(stored.price_usd or 0))),
    "outcome": ("Worst outcome first", _worst_outcome),
    "peak": ("Largest peak first", lambda stored: -stored.summary.peak_tokens),
}


def sorted_page(traces: list[ListedTrace], given_order: str, size: int) -> list[ListedTrace]:
    """Draws the choice of order and of page, and gives that page. `given_order` names the order that they come in."""
    labels = {"": given_order} | {name: label for name, (label, _) in _ORDERS.items()}
    if order := controls.select("Order", "order", labels, width=200):
        _, key = _ORDERS[order]
        traces = sorted(traces, key=lambda listed: key(listed.stored))
    return traces[controls.paged(len(traces), size, "traces")]


def show_rows(store: Store, page: list[ListedTrace], more: Callable[[StoredTrace], None] | None = None) -> None:
    """`more` draws further buttons at the end of a row."""
    marks = words.distinctions(stored_traces(store))
    tags = read_tags(store.path, [listed.stored.summary.id for listed in page])
    with st.container(gap=None, key="trace-list"):
        for listed in page:
            trace_id = listed.stored.summary.id
            with st.container(horizontal=True, vertical_alignment="center", key=f"row-{trace_id}"):
                layout.show(_row(listed, marks.get(trace_id), tags[trace_id]))
                offer_tagging(store, [trace_id], "Tag", type="tertiary")
                if more:
                    more(listed.stored)


def _row(listed: ListedTrace, mark: str | None, tags: list[str]) -> Markup:
    stored = listed.stored
    summary = stored.summary
    labels = [badge(name, palette.ACCENT) for name in tags]
    if summary.constructed:
        labels.insert(0, badge("constructed"))
    if stored.outdated:
        labels.append(badge("read by an older inview: load it again", palette.SEVERITIES["warning"]))
    facts = filter(None, [listed.remark, mark, *_facts(stored)])
    name = tag("div", link(tag("b", summary.title), listed.url), " ", *labels, tag("div", dim(" · ".join(facts))))
    counts = {"error": summary.error_findings, "warning": summary.warning_findings}
    findings = [badge(counted(count, name), palette.SEVERITIES[name]) for name, count in counts.items() if count]
    return tag(
        "div",
        name,
        tag("div", *findings),
        tag("div", words.trace_outcome(stored)),
        tag("div", words.trace_price(stored), cls="dim price" if stored.price_usd is None else "price"),
        cls="listed",
    )


def _facts(stored: StoredTrace) -> list[str]:
    summary = stored.summary
    facts = [summary.format, summary.model or ""]
    if summary.started:
        facts.append(f"{summary.started:%Y-%m-%d %H:%M} UTC")
    facts.append(counted(summary.calls, "call"))
    if summary.agents > 1:
        facts.append(counted(summary.agents, "agent"))
    facts.append(f"peak {summary.peak_tokens:,} tokens")
    if summary.cuts:
        facts.append(counted(summary.cuts, "cut"))
    return facts
