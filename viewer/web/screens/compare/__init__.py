"""Compare: traces, steps or groups of traces side by side."""

import streamlit as st

from inview.ingest.store.library import Store, StoredTrace
from inview.ingest.store.notes import dismissed, read_notes
from inview.models.facts.errors import InviewError
from inview.models.results.comparison.columns import Comparison, compare
from inview.models.results.comparison.subjects import Side, Subject
from inview.viewer.web.screens.compare import differences, pickers, tables
from inview.viewer.web.state.comparison_choice import Choice, Member, current_choice, of_steps, trace_ids
from inview.viewer.web.state.site import Site
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.live import stored_traces
from inview.viewer.web.widgets.notices import offer_loading
from inview.viewer.wording import comparison as words
from inview.viewer.wording.masking import learn
from inview.viewer.wording.phrases import snippet

_EXAMPLE = "python -m inview.sample_traces.examples.six_ways six-ways\ninview view six-ways"


def show(site: Site) -> None:
    store = site.store
    library = stored_traces(store)
    if not library:
        offer_loading("No trace is loaded yet. Load two, and see where they part and what each cost.")
        _example()
        return
    choice, missing = current_choice(library)
    if missing:
        layout.callout(f"Not in the store, and left out: {snippet(', '.join(missing), 300)}", "warning")
    if comparison := _try_comparing(store, library, choice):
        _show_comparison(comparison, choice, library)
    else:
        _ask_for_choice(choice, library)


def _show_comparison(comparison: Comparison, choice: Choice, library: list[StoredTrace]) -> None:
    for column in comparison.columns:
        for subject in column.subjects:
            learn(subject.analysis.trace)
    step_numbers = []
    if choice.mode == "steps":
        subjects = [column.subjects[0] for column in comparison.columns]
        step_numbers = [subject.steps[0].number for subject in subjects]
        # Links carry ids, which survive a log that grows.
        choice = of_steps(Member(subject.analysis.trace.id, subject.steps[0].call.id) for subject in subjects)
    layout.verdict(words.verdict(comparison))
    layout.hint(" ".join(words.caveats(comparison)))
    with st.expander("What is compared", expanded="compare-touched" in st.session_state):
        pickers.show_pickers(choice, library, step_numbers)
    tables.show_figures(comparison)
    tables.show_composition(comparison)
    differences.show_divergences(comparison)
    differences.show_rule_changes(comparison)
    tables.show_artifacts(comparison)
    tables.show_findings(comparison)


def _ask_for_choice(choice: Choice, library: list[StoredTrace]) -> None:
    layout.verdict(f"Choose at least two {choice.mode} to compare.")
    layout.hint("Each becomes a column.")
    with st.expander("What is compared", expanded=True):
        pickers.show_pickers(choice, library, [1] * len(choice.columns))
    st.session_state["compare-touched"] = True
    pickers.show_suggestions(library)
    _example()


def _try_comparing(store: Store, library: list[StoredTrace], choice: Choice) -> Comparison | None:
    """The comparison. None if fewer than two columns are chosen, or if it failed, which the page then says."""
    if sum(1 for column in choice.columns if column) < 2:
        return None
    revision_by_id = {stored.summary.id: stored.revision for stored in library}
    revisions = tuple(revision_by_id[member.trace] for member in choice.members)
    try:
        ids = trace_ids(choice.members)
        dismissals = {trace_id: sorted(dismissed(read_notes(store.path, trace_id))) for trace_id in ids}
        return _comparison(store, str(store.path), choice, revisions, dismissals)
    except InviewError as error:
        layout.callout(str(error), "error")
        return None


@st.cache_resource(max_entries=2, show_spinner="Comparing…")
def _comparison(
    _store: Store, path: str, choice: Choice, revisions: tuple[str, ...], dismissals: dict[str, list[str]]
) -> Comparison:
    analyses = {trace_id: _store.analysis_of(trace_id).without(set(ids)) for trace_id, ids in dismissals.items()}
    sides = []
    for place, column in enumerate(choice.columns, 1):
        if column:
            subjects = tuple(Subject.at(analyses[member.trace], member.step) for member in column)
            sides.append(Side(subjects, f"Group {place}" if choice.mode == "groups" else None))
    return compare(sides)


def _example() -> None:
    layout.section("Try an example", "This records one task with a large source kept six ways, and works offline.")
    st.code(_EXAMPLE, "sh")
