"""The chosen trace, agent, step and limits. They live in the URL and carry over from page to page."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from inview.ingest.store.library import Store, StoredTrace
from inview.ingest.store.notes import Note, Status, read_notes, write_status, write_text
from inview.models.context.steps import Step
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.viewer.web.state.urls import page_url
from inview.viewer.wording import masking

ALL_AGENTS = "*"
_SAVED = "Saved. It goes in the report."
_LIMITS = ("window", "reserve")
_PARAMETERS = ("trace", "agent", "step", *_LIMITS)
_LIMIT_VALUE = re.compile(r"[1-9][0-9]{0,8}|0")


@dataclass(frozen=True)
class Selection:
    """What a page about one trace shows."""

    store: Store
    analysis: Analysis
    agent: str | None
    """None for all agents."""
    step: Step

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @cached_property
    def steps(self) -> list[Step]:
        return [step for step in self.analysis.steps if self.shows(step.call.agent)]

    def shows(self, agent: str) -> bool:
        return self.agent in (None, agent)

    def url(self, page: str, step: Step | None = None, **more: str) -> str:
        """A link to a page that keeps this selection, but for `step` and the parameters in `more`."""
        step = step or self.step
        parameters = {
            "trace": self.trace.id,
            "agent": self.agent if self.agent == step.call.agent else ALL_AGENTS,
            "step": step.call.id,
            "window": self.analysis.window,
            "reserve": self.analysis.output_reserve,
        }
        return page_url(page, **(parameters | more))

    def step_url(self, number: int) -> str:
        return self.url("step", self.analysis.steps[number - 1])

    def open_step(self, number: int) -> None:
        go_to("step", step=self.analysis.steps[number - 1].call.id)

    def read_notes(self) -> dict[str, Note]:
        return read_notes(self.store.path, self.trace.id)

    def save_decision(self, target: str, subject: str, status: Status | None) -> None:
        write_status(self.store.path, self.trace.id, target, subject, status)
        st.toast(_SAVED)

    def save_note(self, target: str, subject: str, text: str) -> None:
        write_text(self.store.path, self.trace.id, target, subject, text)
        st.toast(_SAVED)


def selection_from_url(store: Store, library: list[StoredTrace]) -> Selection | None:
    """The selection that the URL names, with defaults for what it leaves out. None if there is no such trace."""
    parameters = _parameters()
    stored = find_stored(library, parameters["trace"]) if "trace" in parameters else next(iter(library), None)
    if stored is None:
        return None
    analysis = _analysis(store, str(store.path), stored.summary.id, stored.revision)
    masking.learn(analysis.trace)
    limits = {name: parameters[name] for name in _LIMITS if _LIMIT_VALUE.fullmatch(parameters.get(name, ""))}
    if limits:
        window = int(limits.get("window", 0)) or None
        reserve = int(limits["reserve"]) if "reserve" in limits else None
        analysis = analysis.with_limits(window, reserve)
    agent = parameters.get("agent")
    if all(known.id != agent for known in analysis.trace.agents):
        agent = None
    step = _named_or_largest_step(analysis, agent, parameters.get("step"))
    _remember({"trace": stored.summary.id, "agent": agent or ALL_AGENTS, "step": step.call.id, **limits})
    return Selection(store, analysis, agent, step)


def choose(**changes: str | None) -> None:
    """Changes the selection. None forgets a parameter, and a change of trace forgets all the others."""
    chosen = {} if "trace" in changes else _parameters()
    st.query_params.clear()
    _remember({name: value for name, value in {**chosen, **changes}.items() if value is not None})


def go_to(page: str, **changes: str | None) -> None:
    choose(**changes)
    st.switch_page(st.session_state["pages"][page], query_params=st.session_state["chosen"])


def register_pages(pages: Iterable[StreamlitPage]) -> None:
    st.session_state["pages"] = {page.title.lower(): page for page in pages}


def find_stored(library: list[StoredTrace], name: str) -> StoredTrace | None:
    """The trace with this id, or the only one whose id starts so, as `inview list` prints it."""
    candidates = [stored for stored in library if stored.summary.id.startswith(name)]
    if len(candidates) == 1:
        return candidates[0]
    return next((stored for stored in candidates if stored.summary.id == name), None)


def _named_or_largest_step(analysis: Analysis, agent: str | None, name: str | None) -> Step:
    steps = [step for step in analysis.steps if agent in (None, step.call.agent)]
    for step in steps:
        # People write step numbers; links carry ids, which survive a log that grows.
        if name in (step.call.id, str(step.number)):
            return step
    return max(steps, key=lambda step: step.input_tokens)


def _parameters() -> dict[str, str]:
    """The selection's parameters. Streamlit empties the URL at a change of page, so the session holds a copy."""
    source = st.query_params if "trace" in st.query_params else st.session_state.get("chosen", {})
    return {name: source[name] for name in _PARAMETERS if name in source}


def _remember(chosen: dict[str, str]) -> None:
    st.session_state["chosen"] = chosen
    if any(st.query_params.get(name) != value for name, value in chosen.items()):
        st.query_params.update(chosen)


@st.cache_resource(max_entries=6, show_spinner="Analysing the trace…")
def _analysis(_store: Store, path: str, trace_id: str, revision: str) -> Analysis:
    """A stored trace's analysis. `path` and `revision` serve only as the cache's key."""
    analysis = Analysis(*_store.open(trace_id))
    # The slow part is done now, while the spinner shows.
    analysis.findings  # noqa: B018
    return analysis
