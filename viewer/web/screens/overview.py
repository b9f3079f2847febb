"""Overview: what happened, what matters most, and the report to take away."""

import re
from collections.abc import Iterable
from functools import partial

import streamlit as st

from inview.ingest.store.notes import dismissed
from inview.models.rules.findings import Finding
from inview.viewer.report.as_html import Renderer
from inview.viewer.report.document import Part
from inview.viewer.report.formats import FORMATS, Format
from inview.viewer.report.markup import link, tag
from inview.viewer.report.overview import Overview
from inview.viewer.report.postmortem import DISCLOSURES, Postmortem
from inview.viewer.report.tables import TABLE_WRITERS, TABLES, table_rows
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.timeline import timeline_figure
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import layout
from inview.viewer.wording.masking import is_on, showing
from inview.viewer.wording.redaction import Mode, Redactor

_MODES: dict[str, Mode] = {"Secrets masked": "masked", "As it is": "plain", "Left out": "none"}
_LABELS = {"html": "HTML", "markdown": "Markdown", "csv": "CSV", "parquet": "Parquet"}


def show(selection: Selection) -> None:
    analysis = selection.analysis
    notes = selection.read_notes()
    overview = Overview(analysis, notes, Redactor(selection.trace, "masked" if is_on() else "plain"), selection.agent)

    def address(target: int | Finding) -> str:
        if isinstance(target, int):
            return selection.step_url(target)
        return selection.url("audit", analysis.steps[target.step - 1], finding=target.id)

    def draw(parts: Iterable[Part], *more: object) -> None:
        layout.show(Renderer(address).parts(parts), *more)

    draw([overview.verdict(), *overview.story()])
    with st.container(horizontal=True):
        with st.popover("Report", icon=":material/download:", type="primary"):
            _report(selection)
        with st.popover("Tables", icon=":material/table:"):
            _tables(selection)
    left, right = st.columns(2, gap="large")
    with left:
        draw(overview.findings(), tag("p", link("Every finding, with its evidence", selection.url("audit")), cls="dim"))
    with right:
        more = tag("p", link("What each cut took", selection.url("pruning")), cls="dim") if overview.cuts else None
        draw(overview.pressure(), more)
        draw(overview.blind_spots())
    draw(overview.noted())
    layout.section("Timeline", "Click a bar to open its step.")
    figure = timeline_figure(analysis.without(dismissed(notes)), selection.steps)
    if number := charts.clicked(figure, "overview"):
        selection.open_step(number)


def _report(selection: Selection) -> None:
    analysis = selection.analysis
    mode = _MODES[st.segmented_control("Trace text", _MODES, default="Secrets masked", required=True)]
    numbers = analysis.trace.step_numbers
    calls = st.multiselect(
        "Give the budget at steps",
        numbers,
        format_func=lambda call: str(numbers[call]),
        placeholder="The peak, cuts, findings and notes",
        key=f"report-steps-{selection.trace.id}",
    )

    def written(form: Format) -> str:
        notes = selection.read_notes()
        overview = Overview(analysis, notes, Redactor(selection.trace, mode))
        steps = [analysis.steps[numbers[call] - 1] for call in calls]
        with showing(masked=mode != "plain"):
            return form.write([Postmortem(overview, form.most_rows, steps).document()])

    with st.container(horizontal=True):
        for name, form in FORMATS.items():
            file = _file_name(selection, f"report{form.suffix}")
            st.download_button(_LABELS[name], partial(written, form), file, form.media_type, on_click="ignore")
    layout.hint(f"It covers every agent, and holds your notes and decisions. {DISCLOSURES[mode]}")


def _tables(selection: Selection) -> None:
    name = st.selectbox("Table", TABLES)
    mode: Mode = "masked" if st.toggle("Mask secrets", True) else "plain"

    def written(form: str) -> bytes:
        notes = selection.read_notes()
        rows = table_rows(name, selection.analysis, notes, Redactor(selection.trace, mode))
        with showing(masked=mode != "plain"):
            return TABLE_WRITERS[form](name, rows)

    with st.container(horizontal=True):
        for form in TABLE_WRITERS:
            file = _file_name(selection, f"{name}.{form}")
            st.download_button(_LABELS[form], partial(written, form), file, on_click="ignore")


def _file_name(selection: Selection, ending: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "-", selection.trace.id[:18]).strip("-")
    return f"inview-{name}-{ending}"
