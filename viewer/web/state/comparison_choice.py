"""What the Compare page compares. It lives in the URL: one `col` a column, as ID, ID@STEP or ID,ID,…"""

from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

import streamlit as st

from inview.ingest.store.library import StoredTrace
from inview.viewer.web.state.selection import stored_as

MODES = ("traces", "steps", "groups")


class Member(NamedTuple):
    trace: str
    step: str | None = None


class Choice(NamedTuple):
    mode: str
    columns: tuple[tuple[Member, ...], ...]

    @property
    def parameters(self) -> dict[str, str | list[str]]:
        def written(member: Member) -> str:
            return "@".join(quote(part, safe="") for part in member if part is not None)

        return {"by": self.mode, "col": [",".join(map(written, column)) for column in self.columns]}

    @property
    def url(self) -> str:
        return f"compare?{urlencode(self.parameters, doseq=True)}"


def chosen(library: list[StoredTrace]) -> tuple[Choice, list[str]]:
    """The choice, and the names in it that no one stored trace has. Streamlit empties the URL at a change of page."""
    if "col" in st.query_params or "by" in st.query_params:
        wanted = _from_url()
    else:
        wanted = st.session_state.get("compared", Choice(MODES[0], ()))
    ids = {member.trace: _id(library, member.trace) for column in wanted.columns for member in column}
    columns = [tuple(Member(found, m.step) for m in column if (found := ids[m.trace])) for column in wanted.columns]
    kept = tuple(column for column in columns if column or wanted.mode == "groups")
    return Choice(wanted.mode, kept), [name for name, found in ids.items() if not found]


def remember(choice: Choice) -> None:
    st.session_state["compared"] = choice
    if _from_url() != choice:
        st.query_params.from_dict(choice.parameters)


def pickers(choice: Choice, library: list[StoredTrace], steps: list[int]) -> None:
    """`steps` are the numbers of the chosen steps."""
    titles = {stored.summary.id: f"{stored.summary.title} ({stored.summary.id[:8]})" for stored in library}
    if len(set(titles.values())) < len(titles):
        titles = {stored.summary.id: f"{stored.summary.title} ({stored.summary.id})" for stored in library}
    st.session_state["compare-by"] = choice.mode
    st.segmented_control(
        "Compare",
        MODES,
        format_func=str.title,
        key="compare-by",
        required=True,
        label_visibility="collapsed",
        on_change=lambda: remember(_switched(choice, st.session_state["compare-by"], library)),
    )
    if choice.mode == "traces":
        st.session_state["compare-traces"] = list(dict.fromkeys(column[0].trace for column in choice.columns))
        st.multiselect(
            "Traces. The first is the one that the others are set against.",
            titles,
            format_func=titles.__getitem__,
            key="compare-traces",
            on_change=lambda: remember(of_traces(st.session_state["compare-traces"])),
        )
    elif choice.mode == "groups":
        _group_pickers(choice, titles)
    else:
        _step_pickers(choice, titles, steps, {stored.summary.id: stored.summary.calls for stored in library})


def of_traces(ids: list[str]) -> Choice:
    return Choice("traces", tuple((Member(identity),) for identity in ids))


def of_groups(*groups: list[str]) -> Choice:
    return Choice("groups", tuple(tuple(map(Member, ids)) for ids in groups))


def first_and_peak(stored: StoredTrace) -> Choice:
    summary = stored.summary
    later = summary.peak_step if summary.peak_step > 1 else summary.calls
    return Choice("steps", tuple((Member(summary.id, str(step)),) for step in (1, later)))


def batches(library: list[StoredTrace]) -> dict[str, list[str]]:
    """The paths that gave several traces, the latest first, each with its traces in the order in which they ran."""
    by_path: dict[str, list[str]] = {stored.path: [] for stored in library}
    for stored in sorted(library, key=lambda stored: stored.summary.started or stored.loaded_at):
        by_path[stored.path].append(stored.summary.id)
    return {path: ids for path, ids in by_path.items() if len(ids) > 1}


def _group_pickers(choice: Choice, titles: dict[str, str]) -> None:
    groups = [*choice.columns, (), ()][: max(2, len(choice.columns))]
    keys = [f"compare-group-{place}" for place in range(len(groups))]
    for place, (key, group) in enumerate(zip(keys, groups, strict=True), 1):
        st.session_state[key] = list(dict.fromkeys(member.trace for member in group))
        st.multiselect(
            f"Group {place}",
            titles,
            format_func=titles.__getitem__,
            key=key,
            on_change=lambda: remember(of_groups(*(st.session_state[key] for key in keys))),
        )


def _step_pickers(choice: Choice, titles: dict[str, str], steps: list[int], calls: dict[str, int]) -> None:
    def change() -> None:
        state = st.session_state
        picked = [(state[f"compare-trace-{n}"], state[f"compare-step-{n}"]) for n in range(len(steps))]
        remember(Choice("steps", tuple((Member(trace, str(min(step, calls[trace]))),) for trace, step in picked)))

    for place, (column, step) in enumerate(zip(choice.columns, steps, strict=False)):
        trace_key, step_key = f"compare-trace-{place}", f"compare-step-{place}"
        st.session_state.update({trace_key: column[0].trace, step_key: step})
        with st.container(horizontal=True):
            st.selectbox(f"Trace {place + 1}", titles, format_func=titles.__getitem__, key=trace_key, on_change=change)
            st.number_input(f"Step in trace {place + 1}", min_value=1, key=step_key, on_change=change, width=160)


def _switched(choice: Choice, mode: str, library: list[StoredTrace]) -> Choice:
    """The traces that were chosen carry over."""
    ids = list(dict.fromkeys(member.trace for column in choice.columns for member in column))
    if mode != "steps":
        return of_traces(ids) if mode == "traces" else of_groups(ids[: len(ids) // 2], ids[len(ids) // 2 :])
    known = {stored.summary.id: stored for stored in library}
    if len(ids) < 2:
        return first_and_peak(known[ids[0]] if ids else library[0])
    return Choice(mode, tuple((Member(identity, str(known[identity].summary.peak_step)),) for identity in ids[:2]))


def _from_url() -> Choice:
    def member(text: str) -> Member:
        trace, _, step = text.partition("@")
        return Member(unquote(trace), unquote(step) or None)

    columns = [tuple(map(member, filter(None, text.split(",")))) for text in st.query_params.get_all("col")]
    if any(len(column) > 1 for column in columns) or st.query_params.get("by") == "groups":
        return of_groups(*([one.trace for one in column] for column in columns))
    members = [column[0] for column in columns if column]
    if any(one.step for one in members):
        return Choice("steps", tuple((Member(one.trace, one.step or "1"),) for one in members))
    return of_traces([one.trace for one in members])


def _id(library: list[StoredTrace], name: str) -> str | None:
    stored = stored_as(library, name)
    return stored.summary.id if stored else None
