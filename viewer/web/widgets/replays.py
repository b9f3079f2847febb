"""The replays of a step, as sections for the panel beside it."""

from pathlib import Path
from typing import Any

import streamlit as st

from inview.ingest.store.replays import read_replays
from inview.models.analyses.replay.records import Replay
from inview.models.context.steps import Step
from inview.viewer.report.replays import replay_lines
from inview.viewer.web.state.selection import Selection
from inview.viewer.wording.phrases import visible
from inview.viewer.wording.redaction import Redactor


def replay_sections(selection: Selection, step: Step) -> list[dict[str, Any]]:
    """Each has a `title` and `lines` of masked text. The latest comes first."""
    redactor = Redactor.as_shown(selection.trace)
    sections = []
    for replay in reversed(_replays(str(selection.store.path), selection.trace.id, selection.store.stamp())):
        if replay.invocation == step.call.id:
            title, *lines = map(visible, replay_lines(replay, selection.analysis, redactor))
            sections.append({"title": title, "lines": lines})
    return sections


@st.cache_resource(max_entries=3, show_spinner=False)
def _replays(store: str, trace_id: str, stamp: object) -> list[Replay]:
    """The store's stamp serves only as the cache's key, so that moving between steps opens no connection."""
    return read_replays(Path(store), trace_id)
