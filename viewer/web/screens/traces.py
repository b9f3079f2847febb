"""Traces: load logs, and choose among those that are stored."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from inview.ingest.files.discovery import find_logs, usual_folders
from inview.ingest.files.log_files import printable
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.loading.scan import Problem
from inview.ingest.loading.workers import workers
from inview.ingest.store.library import Store, StoredTrace
from inview.sample_traces import sample_paths
from inview.viewer.report import markup
from inview.viewer.report.markup import badge, dim, tag
from inview.viewer.web.state.selection import choose, go_to
from inview.viewer.web.state.site import Site
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.live import keep_up, stored_traces
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.phrases import counted

_MOST_MESSAGES = 12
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
    layout.heading("inview", [])
    layout.verdict("What was in the model's context at each step, what was cut, and whether it read what it cites.")
    key = f"upload-{st.session_state.setdefault('loads', 0)}"
    uploads = st.file_uploader(
        "Drop a coding agent's session, an API log, a telemetry export, a benchmark run or a list of messages. "
        "Gzip and zip work too. " + ("The whole team will see it." if site.shared else "Nothing leaves this machine."),
        accept_multiple_files=True,
        key=key,
    )
    if uploads:
        _load_uploads(site, uploads)
    with st.container(horizontal=True):
        if st.button("Load the samples", icon=":material/science:", type="secondary" if library else "primary"):
            _load(site, sample_paths())
        if not site.shared:
            _own_disk(site)
    for severity, message in st.session_state.pop("messages", []):
        layout.callout(message, severity)
    if "found" in st.session_state:
        _found(site)
    if library:
        _library(site.store, library)
    else:
        layout.section(
            "No trace yet?", "The samples are constructed stories, each with something to find. Or load your own:"
        )
        layout.show(markup.table(["From", "The log"], _WHERE_LOGS_ARE))


def _own_disk(site: Site) -> None:
    if st.button("Find my coding agents' logs", icon=":material/folder_open:"):
        st.session_state["found"] = find_logs()
    with st.popover("Load a path", icon=":material/terminal:"), st.form("path", border=False, width=420):
        path = st.text_input("A file, folder or archive on this machine").strip().strip("\"'")
        if st.form_submit_button("Load") and path:
            _load(site, [Path(os.path.expanduser(path))])  # noqa: PTH111


def _load_uploads(site: Site, uploads: Sequence[UploadedFile]) -> None:
    """They are read as one folder, so that a session and its subagents' files meet."""
    with TemporaryDirectory() as folder:
        for place, upload in enumerate(uploads):
            name = PurePosixPath(upload.name.replace("\\", "/").replace("\0", "")).name[-60:].strip(".") or "upload"
            target = Path(folder, name) if not Path(folder, name).exists() else Path(folder, f"{place}-{name}")
            target.write_bytes(upload.getbuffer())
        _load(site, [Path(folder)], uploaded=True)


def _load(site: Site, paths: Sequence[Path], *, uploaded: bool = False) -> None:
    """Opens the trace if there is just one and nothing to tell."""
    bar, shown, messages, ids = st.progress(0.0, "Reading…"), 0.0, [], list[str]()
    with workers() as pool:
        for done, path in enumerate(paths):

            def advance(share: float, name: str, done: int = done) -> None:
                nonlocal shown
                if time.monotonic() - shown > 0.2:
                    shown = time.monotonic()
                    bar.progress((done + share) / len(paths), f"Reading… {counted(len(ids), 'trace')} so far")

            for result in ingest_path(site.store, path, site.policy, pool, advance, "upload" if uploaded else None):
                if not isinstance(result, Problem):
                    ids.append(result.id)
                    messages += [("warning", f"{result.id}: {phrases.OUTCOMES['kept']}")] * (result.outcome == "kept")
                elif not uploaded:
                    messages.append(("note" if result.skipped else "error", f"{result.path}: {result.message}"))
                elif result.path != str(path):
                    messages.append(("error", f"{result.path.removeprefix(f'{path}{os.sep}')}: {result.message}"))
    st.session_state["loads"] += 1
    st.session_state.pop("found", None)
    if len(ids) == 1 and not messages:
        go_to("overview", trace=ids[0])
    if len(messages) > _MOST_MESSAGES:
        messages[_MOST_MESSAGES:] = [
            ("note", f"…and {len(messages) - _MOST_MESSAGES:,} more. inview ingest lists them all.")
        ]
    st.session_state["messages"] = [("note", f"Read {counted(len(ids), 'trace')}.")] * bool(ids) + messages
    st.rerun()


def _found(site: Site) -> None:
    logs = st.session_state["found"]
    if not logs:
        layout.callout(f"No logs are in {', '.join(printable(folder) for _, folder in usual_folders())}.")
        return
    layout.section(f"{counted(len(logs), 'log')} found", "None has been opened yet. Tick the ones to load.")
    rows = [
        {
            "Modified (UTC)": f"{log.modified:%Y-%m-%d %H:%M}",
            "From": log.producer,
            "MB": round(log.size / 1e6, 1),
            "Log": printable(f"{log.path.parent.name}/{log.path.name}"),
        }
        for log in logs
    ]
    ticked = st.dataframe(rows, hide_index=True, on_select="rerun", selection_mode="multi-row").selection.rows
    chosen = [logs[row] for row in ticked] or logs[:10]
    if st.button(f"Load the {len(chosen)} {'ticked' if ticked else 'newest'}", type="primary"):
        _load(site, [log.path for log in chosen])


def _library(store: Store, library: list[StoredTrace]) -> None:
    layout.section(f"{counted(len(library), 'stored trace')}")
    with st.container(horizontal=True):
        if len(library) > 6:
            hint = "Filter by title, id, project, model, format or outcome…"
            words = st.text_input("Filter", placeholder=hint, label_visibility="collapsed").casefold().split()
            order = st.selectbox("Order", _ORDERS, label_visibility="collapsed", width=190)
            library = sorted((stored for stored in library if _fits(stored, words)), key=_ORDERS[order], reverse=True)
        page = library[layout.paged(len(library), 20, "library")]
    if not page:
        layout.show(dim("No trace fits. Try fewer words, or Find text to search inside the traces."))
    for stored in page:
        summary = stored.summary
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            layout.show(*_described(stored))
            if st.button("Open", key=f"open-{summary.id}"):
                go_to("overview", trace=summary.id)
            with st.popover("Remove", type="tertiary"):
                st.caption("This takes it out of the store. Its log is not touched.")
                if st.button("Remove it", key=f"remove-{summary.id}"):
                    store.remove(summary.id)
                    choose(trace=None)
                    st.rerun()


def _fits(stored: StoredTrace, words: list[str]) -> bool:
    summary = stored.summary
    facts = (summary.title, summary.id, summary.project, summary.model, summary.format, stored.outcome)
    return all(word in " ".join(filter(None, facts)).casefold() for word in words)


def _described(stored: StoredTrace) -> list[markup.Html]:
    summary = stored.summary
    counts = {"error": summary.error_findings, "warning": summary.warning_findings}
    badges = [badge(counted(count, name), palette.SEVERITIES[name]) for name, count in counts.items() if count]
    facts = [
        summary.format,
        summary.model,
        summary.started and f"{summary.started:%Y-%m-%d %H:%M} UTC",
        counted(summary.calls, "call"),
        summary.agents > 1 and counted(summary.agents, "agent"),
        f"peak {summary.peak_tokens:,} tokens",
        summary.cuts and counted(summary.cuts, "cut"),
        stored.outcome and phrases.snippet(stored.outcome, 40),
        stored.reward is not None and f"reward {stored.reward:g}",
    ]
    title = tag("div", tag("b", summary.title), " ", *[badge("constructed")] * summary.constructed, *badges)
    return [title, dim(" · ".join(str(fact) for fact in facts if fact))]
