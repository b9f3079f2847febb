"""Overview: what happened, on one screen, and the report to take away."""

import re
from functools import partial

import streamlit as st
from markupsafe import Markup

from inview.ingest.store.notes import dismissed
from inview.ingest.store.replays import read_replays
from inview.models.analyses.cost.money import total_of_bills
from inview.models.context.text.plurals import counted
from inview.models.results.growth import largest_growth
from inview.models.rules.findings import Finding
from inview.viewer.report.as_html import Renderer
from inview.viewer.report.formats import FORMATS, Format
from inview.viewer.report.markup import badge, dim, link, tag
from inview.viewer.report.overview import Overview
from inview.viewer.report.postmortem import DISCLOSURES, Postmortem
from inview.viewer.report.tables import TABLE_WRITERS, TABLES, table_rows
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.timeline import timeline_figure
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.folds import folded
from inview.viewer.web.widgets.notices import finding_headline
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.masking import showing
from inview.viewer.wording.redaction import Mode, Redactor

_MODES: dict[str, Mode] = {"Secrets masked": "masked", "As it is": "plain", "Left out": "none"}
_MOST_FINDINGS = 3
_LABELS = {"html": "HTML", "markdown": "Markdown", "csv": "CSV", "parquet": "Parquet"}


def show(selection: Selection) -> None:
    analysis = selection.analysis
    notes = selection.read_notes()
    overview = Overview(analysis, notes, Redactor.as_shown(selection.trace), selection.agent)

    def address(target: int | Finding) -> str:
        if isinstance(target, int):
            return selection.step_url(target)
        return selection.finding_url(target)

    drawn = Renderer(address).parts
    layout.show(drawn([overview.lead()]))
    story, figures = st.columns([6, 5], gap="medium")
    with story:
        layout.show(tag("div", drawn(overview.story()), cls="story"))
    with figures:
        layout.show(_figures(selection, overview), _findings(selection, overview))
    figure = timeline_figure(analysis.without(dismissed(notes)), selection.steps, compact=True)
    if number := charts.clicked(figure, "overview"):
        selection.open_step(number)
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.popover("Report", icon=":material/download:", type="primary"):
            _report(selection)
        with st.popover("Tables", icon=":material/table:"):
            _tables(selection)
        layout.hint("Click a bar to read the transcript there.")
    _, *blind_spots = overview.blind_spots()
    warnings = selection.trace.warnings
    warned = badge(counted(len(warnings), "warning"), palette.SEVERITIES["warning"]) if warnings else None
    layout.show(folded([tag("b", "What the log could not show"), warned], drawn(blind_spots)), drawn(overview.noted()))


def _figures(selection: Selection, overview: Overview) -> Markup:
    """The size, the largest growth and cut, and the price. Each leads to its evidence."""
    analysis = selection.analysis
    steps = selection.steps
    peak = overview.peak
    agents = len({step.call.agent for step in steps})
    tiles = [
        _tile("Calls", f"{len(steps):,}", selection.url("timeline"), f"by {agents} agents" if agents > 1 else ""),
        _tile("Peak input", phrases.input_size(peak), selection.url("budget", peak), f"step {peak.number}"),
    ]
    if growth := largest_growth(steps):
        size = phrases.estimate(growth.tokens) if growth.estimated else f"+{growth.tokens:,}"
        url = selection.url("step", growth.step, view="Changes")
        tiles.append(_tile("Largest growth", size, url, f"step {growth.step.number}"))
    if overview.cuts:
        cut = overview.cuts[0]
        url = selection.url("pruning", analysis.steps[cut.step - 1])
        tiles.append(_tile("Largest cut", phrases.estimate(cut.tokens), url, f"step {cut.step}"))
    else:
        tiles.append(_tile("Largest cut", "none", selection.url("pruning"), "in the log"))
    bill = total_of_bills([analysis.bills[step.number - 1] for step in steps])
    in_part = bill.dollars is not None and (bill.unpriced_calls or bill.partly_priced_calls)
    tiles.append(
        _tile("List price", phrases.dollars(bill.dollars), selection.url("cost"), "or more" if in_part else "")
    )
    return tag("div", *tiles, cls="figures tiles")


def _tile(name: str, value: str, url: str, remark: str) -> Markup:
    return tag("div", dim(name), tag("b", link(value, url)), dim(remark))


def _findings(selection: Selection, overview: Overview) -> Markup:
    lines = [_finding_line(selection, finding) for finding in overview.standing[:_MOST_FINDINGS]]
    counts = phrases.findings_verdict(selection.analysis, selection.agent, dismissed(overview.notes))
    return tag("div", *lines, tag("p", link(counts, selection.url("audit")), cls="dim"))


def _finding_line(selection: Selection, finding: Finding) -> Markup:
    """The headline, and the file that tells it from another of the same rule and step."""
    artifact = dim(" ", charts.end_of(finding.artifact, 48)) if finding.artifact else None
    return tag("p", finding_headline(selection, finding), artifact, cls="finding-line")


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
        replays = read_replays(selection.store.path, selection.trace.id)
        with showing(masked=mode != "plain"):
            return form.write([Postmortem(overview, form.most_rows, steps, replays).document()])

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
