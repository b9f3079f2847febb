"""Traces: load logs, and choose among those that are stored."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st
from markupsafe import Markup

from inview.ingest.store.library import Store, StoredTrace
from inview.ingest.store.received import UnusedSpans, unused_spans
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, dim, tag
from inview.viewer.web.state.selection import choose, go_to
from inview.viewer.web.state.site import Site
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.confirming import Removal, ask, show_question_or_outcome
from inview.viewer.web.widgets.live import keep_up, stored_traces
from inview.viewer.web.widgets.loading import show_loading
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.masking import mask
from inview.viewer.wording.phrases import counted

_ORDERS: dict[str, Callable[[StoredTrace], Any]] = {
    "Last loaded first": lambda stored: stored.loaded_at,
    "Worst findings first": lambda stored: (stored.summary.error_findings, stored.summary.warning_findings),
    "Largest input first": lambda stored: stored.summary.peak_tokens,
}
_WHERE_LOGS_ARE = [
    ("Claude Code", "~/.claude/projects/<project>/<session>.jsonl"),
    ("Codex", "~/.codex/sessions/<year>/<month>/<day>/rollout-….jsonl"),
    ("Gemini CLI, pi, OpenCode", "~/.gemini/tmp/<project>/chats/, ~/.pi/agent/sessions/, or opencode export"),
    ("OpenTelemetry, Langfuse, LangSmith", "An export as JSON, or live: inview view --otlp"),
    ("A benchmark run", "The trajectory or results file of Harbor, SWE-agent, OpenHands, tau-bench or Inspect"),
    ("Your own agent", 'One line a call, {"request": …, "response": …}, or just its list of messages as JSON'),
]


def show(site: Site) -> None:
    library = stored_traces(site.store)
    keep_up(site, library)
    layout.heading("inview")
    layout.verdict("What was in the model's context at each step, what was cut, and whether it read what it cites.")
    show_loading(site, store_is_empty=not library)
    with st.container():
        show_question_or_outcome()
    if library:
        _library(site.store, library)
    else:
        layout.section(
            "No trace yet?", "The samples are constructed stories, each with something to find. Or load your own:"
        )
        layout.show(markup.table(["From", "The log"], _WHERE_LOGS_ARE))
    _offer_removing_spans(site.store)


def _library(store: Store, library: list[StoredTrace]) -> None:
    layout.section(counted(len(library), "stored trace"))
    with st.container(horizontal=True):
        if len(library) > 6:
            hint = "Filter by title, id, project, model, format or outcome…"
            words = st.text_input("Filter", placeholder=hint, label_visibility="collapsed").casefold().split()
            order = st.selectbox("Order", _ORDERS, label_visibility="collapsed", width=190)
            library = sorted((stored for stored in library if _fits(stored, words)), key=_ORDERS[order], reverse=True)
        page = library[layout.paged(len(library), 20, "library")]
    if not page:
        layout.hint("No trace fits. Try fewer words, or Find text to search inside the traces.")
    for stored in page:
        summary = stored.summary
        with st.container(horizontal=True, vertical_alignment="center", border=True, key=f"trace-{summary.id}"):
            layout.show(*_description(stored))
            if st.button("Open", key=f"open-{summary.id}"):
                go_to("overview", trace=summary.id)
            st.button(
                "Remove", type="tertiary", key=f"remove-{summary.id}", on_click=ask, args=[_removal(store, stored)]
            )


def _removal(store: Store, stored: StoredTrace) -> Removal:
    trace_id = stored.summary.id
    subject = f"“{mask(stored.summary.title)}” ({trace_id})"

    def carry_out() -> str:
        if store.find(trace_id) != trace_id:
            return f"{subject} was no longer in the store."
        store.remove(trace_id)
        choose(trace=None)
        return f"Removed {subject}."

    consequence = "A log that it was read from is not touched. Telemetry that was received cannot be had back."
    return Removal(subject, consequence, "Remove it", carry_out)


def _offer_removing_spans(store: Store) -> None:
    unused = _unused_spans(store.path, store.stamp())
    if not unused:
        return
    ids = [spans.id for spans in unused]
    size = counted(sum(spans.characters for spans in unused), "character")
    latest = max(spans.received_at for spans in unused)
    subject = f"{size} of spans that led to no model call, received up to {latest:%Y-%m-%d %H:%M:%S} UTC"

    def carry_out() -> str:
        store.remove(unused_spans=ids)
        return f"Removed {subject}."

    removal = Removal(
        subject, "Spans that have arrived since are kept. These cannot be had back.", "Remove them", carry_out
    )
    with st.container(horizontal=True, vertical_alignment="center", key="unused-spans"):
        layout.hint(f"The store also holds {subject}.")
        st.button("Remove these spans", type="tertiary", on_click=ask, args=[removal])


@st.cache_resource(max_entries=1, show_spinner=False)
def _unused_spans(store: Path, stamp: object) -> list[UnusedSpans]:
    return unused_spans(store)


def _fits(stored: StoredTrace, words: list[str]) -> bool:
    summary = stored.summary
    facts = (summary.title, summary.id, summary.project, summary.model, summary.format, stored.outcome)
    text = " ".join(fact for fact in facts if fact).casefold()
    return all(word in text for word in words)


def _description(stored: StoredTrace) -> list[Markup]:
    summary = stored.summary
    counts = {"error": summary.error_findings, "warning": summary.warning_findings}
    badges = [badge(counted(count, name), palette.SEVERITIES[name]) for name, count in counts.items() if count]
    if summary.constructed:
        badges.insert(0, badge("constructed"))
    if stored.outdated:
        badges.append(badge("read by an older inview: load it again", palette.SEVERITIES["warning"]))
    facts = [fact for fact in (summary.format, summary.model) if fact]
    if summary.started:
        facts.append(f"{summary.started:%Y-%m-%d %H:%M} UTC")
    facts.append(counted(summary.calls, "call"))
    if summary.agents > 1:
        facts.append(counted(summary.agents, "agent"))
    facts.append(f"peak {summary.peak_tokens:,} tokens")
    if summary.cuts:
        facts.append(counted(summary.cuts, "cut"))
    if outcome := phrases.snippet(stored.outcome or "", 40):
        facts.append(outcome)
    if stored.reward is not None:
        facts.append(f"reward {stored.reward:g}")
    return [tag("div", tag("b", summary.title), " ", *badges), dim(" · ".join(facts))]
