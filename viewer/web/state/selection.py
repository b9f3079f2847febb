"""The chosen trace, agent, step and limits. They live in the URL and carry over from page to page."""

import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from inview.ingest.store.library import Store, StoredTrace
from inview.models.context.steps import Step
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis

ALL_AGENTS = "*"
_LIMITS = ("window", "reserve")
_KEPT = ("trace", "agent", "step", *_LIMITS)


@dataclass(frozen=True)
class Selection:
    store: Store
    analysis: Analysis
    agent: str | None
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
        step = step or self.step
        agent = self.agent if self.agent == step.call.agent else ALL_AGENTS
        limits = dict(zip(_LIMITS, (self.analysis.window, self.analysis.output_reserve), strict=True))
        chosen = {"trace": self.trace.id, "agent": agent, "step": step.call.id, **limits, **more}
        return f"{page}?{urlencode({name: value for name, value in chosen.items() if value is not None})}"

    def step_url(self, number: int) -> str:
        return self.url("step", self.analysis.steps[number - 1])


def selection_from_url(store: Store, library: list[StoredTrace]) -> Selection | None:
    """Streamlit empties the URL at a change of page, so the session remembers the choice and puts it back."""
    wanted = _wanted()
    stored = stored_as(library, wanted["trace"]) if "trace" in wanted else next(iter(library), None)
    if stored is None:
        return None
    analysis = _analysis(store, str(store.path), stored.summary.id, stored.revision)
    limits = {name: wanted[name] for name in _LIMITS if re.fullmatch(r"[1-9][0-9]{0,8}|0", wanted.get(name, ""))}
    if limits:
        window, reserve = (int(limits[name]) if name in limits else None for name in _LIMITS)
        analysis = analysis.with_limits(window or None, reserve)
    agent = next((agent.id for agent in analysis.trace.agents if agent.id == wanted.get("agent")), None)
    steps = [step for step in analysis.steps if agent in (None, step.call.agent)]
    # People write step numbers; links carry ids, which survive a log that grows.
    named = next((s for s in steps if wanted.get("step") in (s.call.id, str(s.number))), None)
    step = named or max(steps, key=lambda step: step.input_tokens)
    _remember({"trace": stored.summary.id, "agent": agent or ALL_AGENTS, "step": step.call.id, **limits})
    return Selection(store, analysis, agent, step)


def choose(**changes: str | None) -> None:
    """Another trace starts afresh. None forgets a choice."""
    chosen = {} if "trace" in changes else _wanted()
    st.query_params.clear()
    _remember({name: value for name, value in {**chosen, **changes}.items() if value is not None})


def go_to(page: str, **changes: str | None) -> None:
    choose(**changes)
    st.switch_page(st.session_state["pages"][page], query_params=st.session_state["chosen"])


def register_pages(pages: list[StreamlitPage]) -> None:
    st.session_state["pages"] = {page.title.lower(): page for page in pages}


def stored_as(library: list[StoredTrace], name: str) -> StoredTrace | None:
    """The start of an id will do, as `inview list` prints it."""
    fitting = [stored for stored in library if stored.summary.id.startswith(name)]
    return next((stored for stored in fitting if len(fitting) == 1 or stored.summary.id == name), None)


def _wanted() -> dict[str, str]:
    source = st.query_params if "trace" in st.query_params else st.session_state.get("chosen", {})
    return {name: source[name] for name in _KEPT if name in source}


def _remember(chosen: dict[str, str]) -> None:
    st.session_state["chosen"] = chosen
    if any(st.query_params.get(name) != value for name, value in chosen.items()):
        st.query_params.update(chosen)


@st.cache_resource(max_entries=6, show_spinner="Analysing the trace…")
def _analysis(_store: Store, path: str, trace_id: str, revision: str) -> Analysis:
    analysis = Analysis(*_store.open(trace_id))
    analysis.findings  # noqa: B018
    return analysis
