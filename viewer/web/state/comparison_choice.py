"""What the Compare page compares. It lives in the URL: one `col` a column, as ID, ID@STEP or ID,ID,…"""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, unquote

import streamlit as st

from inview.ingest.store.library import StoredTrace
from inview.viewer.web.state.selection import find_stored
from inview.viewer.web.state.urls import page_url, refine

MODES = ("traces", "steps", "groups")


class Member(NamedTuple):
    """A trace in a column, or one step of it."""

    trace: str
    step: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Member":
        trace, _, step = text.partition("@")
        return cls(unquote(trace), unquote(step) or None)

    def written(self) -> str:
        return "@".join(quote(part, safe="") for part in (self.trace, self.step) if part is not None)


class Choice(NamedTuple):
    """The columns to compare, and which of MODES they are."""

    mode: str
    columns: tuple[tuple[Member, ...], ...]

    @property
    def members(self) -> list[Member]:
        return [member for column in self.columns for member in column]

    @property
    def parameters(self) -> dict[str, str | list[str]]:
        return {"by": self.mode, "col": [",".join(map(Member.written, column)) for column in self.columns]}

    @property
    def url(self) -> str:
        return page_url("compare", **self.parameters)


def of_traces(ids: Iterable[str]) -> Choice:
    return Choice("traces", tuple((Member(trace_id),) for trace_id in ids))


def of_steps(members: Iterable[Member]) -> Choice:
    return Choice("steps", tuple((member,) for member in members))


def of_groups(*groups: list[str]) -> Choice:
    return Choice("groups", tuple(tuple(map(Member, ids)) for ids in groups))


def first_and_peak(stored: StoredTrace) -> Choice:
    """A trace's first step against its largest, or against its last where the first is the largest."""
    summary = stored.summary
    later = summary.peak_step if summary.peak_step > 1 else summary.calls
    return of_steps([Member(summary.id, "1"), Member(summary.id, str(later))])


def trace_ids(members: Iterable[Member]) -> list[str]:
    """The ids in order, each once."""
    return list(dict.fromkeys(member.trace for member in members))


def current_choice(library: list[StoredTrace]) -> tuple[Choice, list[str]]:
    """The choice with its traces' full ids, and the names that were left out because no one stored trace has them."""
    asked_for = _from_url()
    full_ids, missing = {}, []
    for name in trace_ids(asked_for.members):
        if stored := find_stored(library, name):
            full_ids[name] = stored.summary.id
        else:
            missing.append(name)
    columns = []
    for column in asked_for.columns:
        members = tuple(Member(full_ids[member.trace], member.step) for member in column if member.trace in full_ids)
        if members or asked_for.mode == "groups":
            columns.append(members)
    return Choice(asked_for.mode, tuple(columns)), missing


def choose(choice: Choice) -> None:
    refine(**choice.parameters)


def _from_url() -> Choice:
    columns = [[Member.parse(part) for part in text.split(",") if part] for text in st.query_params.get_all("col")]
    if any(len(column) > 1 for column in columns) or st.query_params.get("by") == "groups":
        return of_groups(*([member.trace for member in column] for column in columns))
    members = [column[0] for column in columns if column]
    if any(member.step for member in members):
        return of_steps(Member(member.trace, member.step or "1") for member in members)
    return of_traces(member.trace for member in members)
