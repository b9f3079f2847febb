"""The trace, agent, step and limits that the URL names. Links carry them from page to page."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NoReturn

import streamlit as st

from inview.ingest.store.library import Store, StoredTrace
from inview.ingest.store.notes import Note, Status, read_notes, write_status, write_text
from inview.models.context.ledger import Reference
from inview.models.context.steps import Step
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding
from inview.viewer.web.state.urls import go_to, page_url, parameter, refine
from inview.viewer.wording import masking

ALL_AGENTS = "*"
CARRIED = ("trace", "agent", "step", "window", "reserve")
"""The parameters that every page about one trace shares."""
_LIMIT_VALUE = re.compile(r"[1-9][0-9]{0,8}|0")


@dataclass(frozen=True)
class Selection:
    """What a page about one trace shows."""

    store: Store
    analysis: Analysis
    agent: str | None
    """None for all agents."""
    step: Step
    step_named: bool = True
    """False if the URL names no step that the trace has. `step` is then the largest."""

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @cached_property
    def steps(self) -> list[Step]:
        return [step for step in self.analysis.steps if self.shows(step.call.agent)]

    def shows(self, agent: str) -> bool:
        return self.agent in (None, agent)

    def url(self, page: str, step: Step | None = None, **more: str | None) -> str:
        """A link to a page that keeps this selection, but for `step` and the parameters in `more`."""
        if step is None and self.step_named:
            step = self.step
        parameters = {
            "trace": self.trace.id,
            "agent": self.agent if step is None or self.shows(step.call.agent) else None,
            "step": step.call.id if step else None,
            "window": self.analysis.window,
            "reserve": self.analysis.output_reserve,
        }
        return page_url(page, **(parameters | more))

    def step_url(self, number: int) -> str:
        return self.url("transcript", self.analysis.steps[number - 1])

    def finding_url(self, finding: Finding, page: str = "transcript") -> str:
        return self.url(page, self.analysis.steps[finding.step - 1], finding=finding.id)

    def block_url(self, number: int) -> str:
        """A link to a block in the transcript, at the step where it first appears."""
        step = self.analysis.first_step_by_block.get(number)
        return self.url("transcript", step, block=self.trace.blocks[number].id)

    def open_step(self, number: int) -> NoReturn:
        go_to(self.step_url(number))

    def read_notes(self) -> dict[str, Note]:
        return dict(_notes(self.store.path, self.trace.id, self.store.stamp()))

    def save_decision(self, target: str, subject: str, status: Status | None) -> None:
        if self._is_stored():
            write_status(self.store.path, self.trace.id, target, subject, status)
            st.toast("Saved. It goes in the report." if status else "The finding is open again.")

    def save_note(self, target: str, subject: str, text: str) -> None:
        if self._is_stored():
            write_text(self.store.path, self.trace.id, target, subject, text)
            st.toast("Saved. It goes in the report." if text.strip() else "The note is removed.")

    def _is_stored(self) -> bool:
        """Whether the trace is still in the store. If not, the user is told that nothing was saved."""
        if self.store.find(self.trace.id) == self.trace.id:
            return True
        st.toast("Not saved: this trace has been removed.")
        return False


def selection_from_url(store: Store, library: list[StoredTrace]) -> Selection | None:
    """The selection that the URL names, with defaults for what it leaves out. None if there is no such trace."""
    name = parameter("trace")
    stored = find_stored(library, name) if name else next(iter(library), None)
    if stored is None:
        return None
    analysis = _analysis(store, str(store.path), stored.summary.id, (stored.revision, stored.loaded_at))
    masking.learn(analysis.trace)
    window, reserve = _limit("window") or None, _limit("reserve")
    if window is not None or reserve is not None:
        analysis = analysis.with_limits(window, reserve)
    agent = next((known.id for known in analysis.trace.agents if known.id == parameter("agent")), None)
    if step := _named_step(analysis, parameter("step")):
        return Selection(store, analysis, agent if agent == step.call.agent else None, step)
    own_steps = (step for step in analysis.steps if agent in (None, step.call.agent))
    return Selection(store, analysis, agent, max(own_steps, key=lambda step: step.input_tokens), step_named=False)


def choose_step(step: Step) -> None:
    refine(step=step.call.id, block=None, finding=None)


def history_parameters(reference: Reference) -> dict[str, str]:
    """The parameters that open an artifact's history. A name that holds a secret is given by its digest."""
    name = reference.artifact
    return {"artifact": name if masking.mask(name) == name else stable_id(name), "of": reference.agent}


def find_stored(library: list[StoredTrace], name: str) -> StoredTrace | None:
    """The trace with this id, or the only one whose id starts so, as `inview list` prints it."""
    candidates = [stored for stored in library if stored.summary.id.startswith(name)]
    if len(candidates) == 1:
        return candidates[0]
    return next((stored for stored in candidates if stored.summary.id == name), None)


def _limit(name: str) -> int | None:
    return int(parameter(name)) if _LIMIT_VALUE.fullmatch(parameter(name)) else None


def _named_step(analysis: Analysis, name: str) -> Step | None:
    """People write step numbers. Links carry ids, which survive a log that grows, so an id comes first."""
    if number := analysis.trace.step_numbers.get(name):
        return analysis.steps[number - 1]
    return next((step for step in analysis.steps if str(step.number) == name), None)


@lru_cache(maxsize=6)
def _notes(store: Path, trace_id: str, stamp: object) -> dict[str, Note]:
    """They are read again only when the store has been written to, so that a click need not wait for its lock."""
    return read_notes(store, trace_id)


@st.cache_resource(max_entries=6, show_spinner="Analysing the trace…")
def _analysis(_store: Store, path: str, trace_id: str, version: object) -> Analysis:
    """A stored trace's analysis. `path` and `version` serve only as the cache's key."""
    analysis = _store.analysis_of(trace_id)
    # The slow part is done now, while the spinner shows.
    analysis.findings  # noqa: B018
    return analysis
