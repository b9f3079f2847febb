"""The ways to load traces from a page: uploads, the samples, a path, and the logs found on this machine."""

import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from inview.ingest.files.discovery import find_logs, usual_folders
from inview.ingest.files.log_files import printable
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.loading.scan import Problem
from inview.ingest.loading.workers import workers
from inview.models.context.text.plurals import counted
from inview.sample_traces import sample_paths
from inview.viewer.web.state.site import Site
from inview.viewer.web.state.urls import go_to, page_url
from inview.viewer.web.widgets import layout
from inview.viewer.wording import phrases

_MOST_MESSAGES = 12
_LONGEST_NAME = 255
_PROGRESS_SECONDS = 0.2


def show_loading(site: Site, *, store_is_empty: bool) -> None:
    key = f"upload-{st.session_state.setdefault('loads', 0)}"
    privacy = "The whole team will see it." if site.shared else "Nothing leaves this machine."
    uploads = st.file_uploader(
        "Drop a coding agent's session, an API log, a telemetry export, a benchmark run or a list of messages. "
        f"Gzip and zip work too. {privacy}",
        accept_multiple_files=True,
        key=key,
    )
    if uploads:
        _load_uploads(site, uploads)
    with st.container(horizontal=True):
        if st.button("Load the samples", icon=":material/science:", type="primary" if store_is_empty else "secondary"):
            _load(site, sample_paths())
        if not site.shared:
            _offer_own_disk(site)
    for severity, message in st.session_state.pop("messages", []):
        layout.callout(message, severity)
    if "found" in st.session_state:
        _offer_found_logs(site)


def _offer_own_disk(site: Site) -> None:
    if st.button("Find my coding agents' logs", icon=":material/folder_open:"):
        st.session_state["found"] = find_logs()
    with st.popover("Load a path", icon=":material/terminal:"), st.form("path", border=False, width=420):
        path = st.text_input("A file, folder or archive on this machine").strip().strip("\"'")
        if st.form_submit_button("Load") and path:
            _load(site, [Path(os.path.expanduser(path))])  # noqa: PTH111


def _load_uploads(site: Site, uploads: Sequence[UploadedFile]) -> None:
    """Loads uploaded files as one folder, so that a session and its subagents' files meet."""
    with TemporaryDirectory() as folder:
        for place, upload in enumerate(uploads, 1):
            name = _safe_name(upload.name)
            target = Path(folder, name)
            if target.exists():
                target = Path(folder, f"upload {place}", name)
                target.parent.mkdir(exist_ok=True)
            target.write_bytes(upload.getbuffer())
        _load(site, [Path(folder)], uploaded=True)


def _safe_name(given: str) -> str:
    """An upload's own name, by which its evidence is cited, without any folder and no longer than a disk allows."""
    name = PurePosixPath(given.replace("\\", "/").replace("\0", "")).name
    name = name.encode(errors="replace")[-_LONGEST_NAME:].decode(errors="ignore")
    return name if name.strip(".") else "upload"


def _load(site: Site, paths: Sequence[Path], *, uploaded: bool = False) -> None:
    """Loads the paths into the store. If they give one trace and no message, that trace opens."""
    ids, messages = _ingest(site, paths, uploaded)
    st.session_state["loads"] += 1
    st.session_state.pop("found", None)
    if len(ids) == 1 and not messages:
        go_to(page_url("overview", trace=ids[0]))
    hidden = len(messages) - _MOST_MESSAGES
    if hidden > 0:
        messages = [*messages[:_MOST_MESSAGES], ("note", f"…and {hidden:,} more. inview ingest lists them all.")]
    if ids:
        messages.insert(0, ("note", f"Read {counted(len(ids), 'trace')}."))
    st.session_state["messages"] = messages
    st.rerun()


def _ingest(site: Site, paths: Sequence[Path], uploaded: bool) -> tuple[list[str], list[tuple[str, str]]]:
    """Reads the paths behind a progress bar. Gives the traces' ids, and each message after its severity."""
    ids: dict[str, None] = {}
    messages = []
    bar = st.progress(0.0, "Reading…")
    drawn_at = 0.0

    def advance(paths_done: int, share: float, name: str) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at > _PROGRESS_SECONDS:
            drawn_at = time.monotonic()
            bar.progress((paths_done + share) / len(paths), f"Reading… {counted(len(ids), 'trace')} so far")

    shown_as = "upload" if uploaded else None
    with workers() as pool:
        for paths_done, path in enumerate(paths):
            for result in ingest_path(site.store, path, site.policy, pool, partial(advance, paths_done), shown_as):
                if not isinstance(result, Problem):
                    for gone in result.absorbed:
                        ids.pop(gone, None)
                    ids[result.id] = None
                    if result.outcome == "kept":
                        messages.append(("warning", f"{result.id}: {phrases.OUTCOMES['kept']}"))
                elif not uploaded:
                    messages.append(("note" if result.skipped else "error", f"{result.path}: {result.message}"))
                elif result.path != str(path):
                    file_name = result.path.removeprefix(f"{path}{os.sep}")
                    messages.append(("error", f"{file_name}: {result.message}"))
    return list(ids), messages


def _offer_found_logs(site: Site) -> None:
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
    # A tick is a row's place, so the ticks must go when the list changes.
    key = f"found-{hash(tuple(log.path for log in logs))}"
    ticked = st.dataframe(rows, hide_index=True, on_select="rerun", selection_mode="multi-row", key=key).selection.rows
    chosen = [logs[row] for row in ticked] or logs[:10]
    if st.button(f"Load the {len(chosen)} {'ticked' if ticked else 'newest'}", type="primary"):
        _load(site, [log.path for log in chosen])
