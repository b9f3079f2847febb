"""Traces: load logs, and choose among those that are stored."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from inview.ingest.discovery import find_logs, usual_folders
from inview.ingest.files import printable
from inview.ingest.loading import Problem, read_path
from inview.ingest.store.library import Store, Stored
from inview.models.policy import Policy
from inview.sample_traces import sample_paths
from inview.viewer import markup, palette, wording
from inview.viewer.markup import badge, dim, tag
from inview.viewer.selection import choose, go_to
from inview.viewer.wording import counted

_MOST_MESSAGES = 12


def show(store: Store, policy: Policy | None) -> None:
    library = store.traces()
    markup.heading("inview", [])
    markup.verdict("What was in the model's context at each step, what was cut, and whether it read what it cites.")
    key = f"upload-{st.session_state.setdefault('loads', 0)}"
    uploads = st.file_uploader(
        "Drop a Claude Code session, a Codex rollout, an API log or a list of messages. Gzip and zip work too. "
        "Nothing leaves this machine.",
        accept_multiple_files=True,
        key=key,
    )
    if uploads:
        _load_uploads(store, policy, uploads)
    with st.container(horizontal=True):
        if st.button("Load the samples", icon=":material/science:", type="secondary" if library else "primary"):
            _load(store, policy, sample_paths())
        if st.button("Find my Claude Code and Codex logs", icon=":material/folder_open:"):
            st.session_state["found"] = find_logs()
        with st.popover("Load a path", icon=":material/terminal:"), st.form("path", border=False, width=420):
            path = st.text_input("A file, folder or archive on this machine").strip().strip("\"'")
            if st.form_submit_button("Load") and path:
                _load(store, policy, [Path(path).expanduser()])
    for severity, message in st.session_state.pop("messages", []):
        markup.callout(message, severity)
    if "found" in st.session_state:
        _found(store, policy)
    if library:
        _library(store, library)
    else:
        markup.section(
            "No trace yet?", "The samples are constructed stories, each with something to find. Or load your own:"
        )
        rows = [
            ("Claude Code", "~/.claude/projects/<project>/<session>.jsonl"),
            ("Codex", "~/.codex/sessions/<year>/<month>/<day>/rollout-….jsonl"),
            ("Your own agent", 'One line a call, {"request": …, "response": …}, or just its list of messages as JSON'),
        ]
        markup.show(markup.table(["From", "The log"], rows))


def _load_uploads(store: Store, policy: Policy | None, uploads: Sequence[UploadedFile]) -> None:
    """They are read as one folder, so that a session and its subagents' files meet."""
    with TemporaryDirectory() as folder:
        for place, upload in enumerate(uploads):
            name = PurePosixPath(upload.name.replace("\\", "/").replace("\0", "")).name[-60:].strip(".") or "upload"
            target = Path(folder, name) if not Path(folder, name).exists() else Path(folder, f"{place}-{name}")
            target.write_bytes(upload.getbuffer())
        _load(store, policy, [Path(folder)], uploaded=True)


def _load(store: Store, policy: Policy | None, paths: Sequence[Path], *, uploaded: bool = False) -> None:
    """Opens the trace if there is just one and nothing to tell."""
    bar, messages, ids = st.progress(0.0, "Reading…"), [], list[str]()
    for done, path in enumerate(paths):

        def advance(share: float, name: str, done: int = done) -> None:
            bar.progress((done + share) / len(paths), f"Reading… {counted(len(ids), 'trace')} so far")

        for result in read_path(path, advance):
            if not isinstance(result, Problem):
                outcome = store.add(
                    result.trace, "upload" if uploaded else printable(path.absolute()), result.reader_version, policy
                )
                ids.append(result.trace.id)
                messages += [("warning", f"{result.trace.id}: {wording.OUTCOMES[outcome]}")] * (outcome == "kept")
            elif not uploaded:
                messages.append(("note" if result.skipped else "error", f"{result.path}: {result.message}"))
            elif result.path != str(path):
                messages.append(("error", f"{Path(result.path).relative_to(path)}: {result.message}"))
    st.session_state["loads"] += 1
    st.session_state.pop("found", None)
    if len(ids) == 1 and not messages:
        go_to("timeline", trace=ids[0])
    if len(messages) > _MOST_MESSAGES:
        messages[_MOST_MESSAGES:] = [
            ("note", f"…and {len(messages) - _MOST_MESSAGES:,} more. inview ingest lists them all.")
        ]
    st.session_state["messages"] = [("note", f"Read {counted(len(ids), 'trace')}.")] * bool(ids) + messages
    st.rerun()


def _found(store: Store, policy: Policy | None) -> None:
    logs = st.session_state["found"]
    if not logs:
        markup.callout(f"No logs are in {', '.join(printable(folder) for _, folder in usual_folders())}.")
        return
    markup.section(f"{counted(len(logs), 'log')} found", "None has been opened yet. Tick the ones to load.")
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
        _load(store, policy, [log.path for log in chosen])


def _library(store: Store, library: list[Stored]) -> None:
    markup.section(f"{counted(len(library), 'stored trace')}")
    with st.container(horizontal=True):
        if len(library) > 6:
            text = st.text_input(
                "Filter", placeholder="Filter by title, id, project, model or format…", label_visibility="collapsed"
            ).casefold()
            library = [
                s
                for s in library
                if text
                in " ".join(
                    map(str, (s.summary.title, s.summary.id, s.summary.project, s.summary.model, s.summary.format))
                ).casefold()
            ]
        page = library[markup.paged(len(library), 20, "library")]
    for stored in page:
        summary = stored.summary
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            markup.show(*_described(stored))
            if st.button("Open", key=f"open-{summary.id}"):
                go_to("timeline", trace=summary.id)
            with st.popover("Remove", type="tertiary"):
                st.caption("This takes it out of the store. Its log is not touched.")
                if st.button("Remove it", key=f"remove-{summary.id}"):
                    store.remove(summary.id)
                    choose(trace=None)
                    st.rerun()


def _described(stored: Stored) -> list[markup.Html]:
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
    ]
    title = tag("div", tag("b", summary.title), " ", *[badge("constructed")] * summary.constructed, *badges)
    return [title, dim(" · ".join(str(fact) for fact in facts if fact))]
