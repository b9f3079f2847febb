"""Transcript: the whole run in one scroll, with what the model had in view at each step.

The page is one component inside a fragment. The browser puts its questions in the component's state, the fragment
alone runs again, and the answers go back as the component's data.
"""

from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st

from inview.models.facts.ids import stable_id
from inview.models.results.analysis import Analysis
from inview.models.results.transcript.reading import RunTranscript
from inview.viewer.web.screens.transcript.answers import Answerer
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.switch import as_switched
from inview.viewer.wording import masking

# Streamlit loads a component as one module, which can import no other, so these are joined in this order.
_SCRIPTS = ("dom", "channel", "marks", "scroller", "rows", "strip", "panel", "toolbar", "reader")
_PAGE_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding-bottom: 0 !important; max-width: 1800px !important; }
[data-stale="true"]:has(.stBidiComponent) { opacity: 1 !important; }
@media (max-width: 700px) { [data-testid="stMainBlockContainer"] { padding-inline: .5rem !important; } }
</style>"""


def show(selection: Selection) -> None:
    st.html(_PAGE_STYLE)
    analysis = selection.analysis
    _reader(selection, _transcript(analysis, id(analysis.trace), analysis.window, analysis.output_reserve))


@st.fragment
def _reader(selection: Selection, transcript: RunTranscript) -> None:
    key = f"transcript-{stable_id(selection.trace.id)}"
    request = st.session_state.get(key, {}).get("request")
    with as_switched():
        masking.learn(selection.trace)
        data = _reply(Answerer(selection, transcript), request)
    script, style = _sources()
    component = st.components.v2.component("transcript", js=script, css=style)
    component(key=key, data=data, on_request_change=lambda: None)


def _reply(answerer: Answerer, request: dict[str, Any] | None) -> dict[str, Any]:
    """The answers to the browser's questions. Until it has asked any, it is sent the place that the URL names."""
    version = f"{id(answerer.transcript)}-{len(answerer.transcript.entries)}-{masking.is_on()}"
    if request is None:
        return {"version": version, "first": answerer.open(st.query_params.to_dict())}
    # A request stays in the state, and comes again whenever the whole page is drawn.
    is_new = st.session_state.get("transcript-request") != request["id"]
    answers = [
        answerer.answer(name, arguments, is_new=is_new, is_current=request["version"] == version)
        for name, arguments in request["questions"]
    ]
    st.session_state["transcript-request"] = request["id"]
    return {"version": version, "id": request["id"], "answers": answers}


@st.cache_resource(max_entries=3, show_spinner=False)
def _transcript(_analysis: Analysis, trace: int, window: int | None, reserve: int | None) -> RunTranscript:
    """The other arguments serve only as the cache's key."""
    return RunTranscript(_analysis)


@cache
def _sources() -> tuple[str, str]:
    folder = files(__name__)
    script = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return script, (folder / "transcript.css").read_text("utf-8")
