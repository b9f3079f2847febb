"""The controls that choose what to compare, and some choices that are ready made."""

import streamlit as st

from inview.ingest.store.library import StoredTrace
from inview.viewer.report.markup import link, tag
from inview.viewer.web.state.comparison_choice import (
    MODES,
    Choice,
    Member,
    choose,
    first_and_peak,
    of_groups,
    of_steps,
    of_traces,
    trace_ids,
)
from inview.viewer.web.widgets import layout
from inview.viewer.wording.fleet import unique_titles

_MOST_SUGGESTIONS = 8
_MOST_SUGGESTED_COLUMNS = 12


def show_pickers(choice: Choice, library: list[StoredTrace], step_numbers: list[int]) -> None:
    """Draws the controls. `step_numbers` has each column's step, and counts only when steps are compared."""
    st.session_state["compare-by"] = choice.mode
    st.segmented_control(
        "Compare",
        MODES,
        format_func=str.title,
        key="compare-by",
        required=True,
        label_visibility="collapsed",
        on_change=lambda: choose(_in_mode(choice, st.session_state["compare-by"], library)),
    )
    if choice.mode == "traces":
        _trace_picker(choice, library)
    elif choice.mode == "groups":
        _group_pickers(choice, library)
    else:
        _step_pickers(choice, library, step_numbers)


def show_suggestions(library: list[StoredTrace]) -> None:
    batches = _batches(library)
    latest = library[0]
    offers = []
    if len(batches) > 1:
        new, old = list(batches)[:2]
        offers.append((f"As groups: {old} against {new}", of_groups(batches[old], batches[new])))
    for path, ids in batches.items():
        if len(ids) <= _MOST_SUGGESTED_COLUMNS:
            offers.append((f"The {len(ids)} traces from {path}", of_traces(ids)))
    if len(library) > 1:
        offers.append(("The two latest traces", of_traces([library[1].summary.id, latest.summary.id])))
    if latest.summary.calls > 1:
        offers.append((f"Two steps of “{latest.summary.title}”", first_and_peak(latest)))
    if offers:
        layout.section("Or start from one of these")
        layout.show(*(tag("p", link(text, choice.url)) for text, choice in offers[:_MOST_SUGGESTIONS]))


def _batches(library: list[StoredTrace]) -> dict[str, list[str]]:
    """The paths that gave several traces, the latest first, each with its traces in the order in which they ran."""
    by_path: dict[str, list[str]] = {stored.loaded_from: [] for stored in library}
    for stored in sorted(library, key=lambda stored: stored.summary.started or stored.loaded_at):
        by_path[stored.loaded_from].append(stored.summary.id)
    return {path: ids for path, ids in by_path.items() if len(ids) > 1}


def _trace_picker(choice: Choice, library: list[StoredTrace]) -> None:
    titles = unique_titles(library)
    st.session_state["compare-traces"] = trace_ids(choice.members)
    st.multiselect(
        "Traces. The first is the one that the others are set against.",
        titles,
        format_func=titles.__getitem__,
        key="compare-traces",
        on_change=lambda: choose(of_traces(st.session_state["compare-traces"])),
    )


def _group_pickers(choice: Choice, library: list[StoredTrace]) -> None:
    titles = unique_titles(library)
    groups = list(choice.columns)
    while len(groups) < 2:
        groups.append(())
    keys = [f"compare-group-{place}" for place in range(len(groups))]

    def change() -> None:
        choose(of_groups(*(st.session_state[key] for key in keys)))

    for place, key in enumerate(keys):
        st.session_state[key] = trace_ids(groups[place])
        st.multiselect(f"Group {place + 1}", titles, format_func=titles.__getitem__, key=key, on_change=change)


def _step_pickers(choice: Choice, library: list[StoredTrace], step_numbers: list[int]) -> None:
    titles = unique_titles(library)
    last_steps = {stored.summary.id: stored.summary.calls for stored in library}

    def picked(place: int) -> Member:
        trace_id = st.session_state[f"compare-trace-{place}"]
        number = min(st.session_state[f"compare-step-{place}"], last_steps[trace_id])
        return Member(trace_id, str(number))

    def change() -> None:
        choose(of_steps(picked(place) for place in range(len(step_numbers))))

    for place, (column, number) in enumerate(zip(choice.columns, step_numbers, strict=False)):
        trace_key = f"compare-trace-{place}"
        step_key = f"compare-step-{place}"
        st.session_state.update({trace_key: column[0].trace, step_key: number})
        with st.container(horizontal=True):
            st.selectbox(f"Trace {place + 1}", titles, format_func=titles.__getitem__, key=trace_key, on_change=change)
            st.number_input(f"Step in trace {place + 1}", min_value=1, key=step_key, on_change=change, width=160)


def _in_mode(choice: Choice, mode: str, library: list[StoredTrace]) -> Choice:
    """A choice in another mode, made of the traces that were chosen."""
    ids = trace_ids(choice.members)
    if mode == "traces":
        return of_traces(ids)
    if mode == "groups":
        half = len(ids) // 2
        return of_groups(ids[:half], ids[half:])
    by_id = {stored.summary.id: stored for stored in library}
    if len(ids) < 2:
        return first_and_peak(by_id[ids[0]] if ids else library[0])
    return of_steps(Member(trace_id, str(by_id[trace_id].summary.peak_step)) for trace_id in ids[:2])
