"""Traces: load logs, and choose among those that are stored."""

from pathlib import Path

import streamlit as st

from inview.ingest.store.library import Store, StoredTrace
from inview.ingest.store.received import UnusedSpans, unused_spans
from inview.ingest.store.tags import read_tags
from inview.models.context.text.plurals import counted
from inview.viewer.report import markup
from inview.viewer.web.state.site import Site
from inview.viewer.web.state.urls import page_url, parameter
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.confirming import PendingRemoval, ask, show_question_or_outcome
from inview.viewer.web.widgets.live import stored_traces
from inview.viewer.web.widgets.loading import show_loading
from inview.viewer.web.widgets.tagging import show_tagging_outcome
from inview.viewer.web.widgets.trace_list import ListedTrace, show_rows, sorted_page
from inview.viewer.wording.masking import mask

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
    if not library:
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
    tags = read_tags(store.path, [stored.summary.id for stored in library]) if parameter("filter") else {}
    with st.container(horizontal=True):
        hint = "Filter by title, file, id, project, model, format, outcome or tag…"
        words = controls.text("Filter", "filter", placeholder=hint).casefold().split()
        traces = [
            ListedTrace(stored, page_url("overview", trace=stored.summary.id))
            for stored in library
            if _fits(stored, tags.get(stored.summary.id, []), words)
        ]
        page = sorted_page(traces, "Last loaded first", 20)
    if not page:
        layout.hint("No trace fits. Try fewer words, or Find text to search inside the traces.")

    def offer_removing(stored: StoredTrace) -> None:
        key = f"remove-{stored.summary.id}"
        st.button("Remove", type="tertiary", key=key, on_click=ask, args=[_removal(store, stored)])

    show_rows(store, page, offer_removing)
    show_tagging_outcome()


def _removal(store: Store, stored: StoredTrace) -> PendingRemoval:
    trace_id = stored.summary.id
    subject = f"“{mask(stored.summary.title)}” ({trace_id})"

    def carry_out() -> str:
        if store.find(trace_id) != trace_id:
            return f"{subject} was no longer in the store."
        store.remove(trace_id)
        return f"Removed {subject}."

    consequence = "A log that it was read from is not touched. Telemetry that was received cannot be had back."
    return PendingRemoval(subject, consequence, "Remove it", carry_out)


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

    removal = PendingRemoval(
        subject, "Spans that have arrived since are kept. These cannot be had back.", "Remove them", carry_out
    )
    with st.container(horizontal=True, vertical_alignment="center", key="unused-spans"):
        layout.hint(f"The store also holds {subject}.")
        st.button("Remove these spans", type="tertiary", on_click=ask, args=[removal])


@st.cache_resource(max_entries=1, show_spinner=False)
def _unused_spans(store: Path, stamp: object) -> list[UnusedSpans]:
    return unused_spans(store)


def _fits(stored: StoredTrace, tags: list[str], words: list[str]) -> bool:
    summary = stored.summary
    facts = (
        summary.title,
        summary.id,
        summary.project,
        summary.model,
        summary.format,
        stored.outcome,
        stored.file,
        *tags,
    )
    text = " ".join(fact for fact in facts if fact).casefold()
    return all(word in text for word in words)
