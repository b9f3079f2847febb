"""Search: did the model see this text?"""

from itertools import groupby

import streamlit as st

from inview.models.context.search import Sighting, TextSearch, seen
from inview.viewer.report import markup
from inview.viewer.report.markup import dim, link, table
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.spans import span_figure
from inview.viewer.web.state.selection import Selection, go_to
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_row
from inview.viewer.wording import palette, phrases

_COLOURS = {
    "in the input": palette.STANDINGS["whole"],
    "in the input, not certain": palette.STANDINGS["part"],
    "not in what is recorded": palette.STANDINGS["named"],
    "not in the input": palette.NEUTRAL,
}


def show(selection: Selection) -> None:
    st.session_state.setdefault("sought", st.query_params.get("text", ""))
    with st.form("search", border=False):
        text = st.text_area(
            "Did the model see this text?",
            key="sought",
            height="content",
            persist_state="session",
            placeholder="An error message, a line of a file, an instruction…",
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            st.form_submit_button("Search", type="primary")
            ignore_case = st.checkbox("Ignore case")
    if not text.strip():
        layout.show(
            dim(
                "A log holds more than the model saw: raw tool output, cleared results, a subagent's reads. This "
                "looks at each call's input."
            )
        )
        return
    if len(text) < 1000 and st.query_params.get("text") != text:
        st.query_params["text"] = text
    found = seen(selection.analysis, text.strip("\n"), ignore_case=ignore_case)
    found = TextSearch(
        found.matches, [sighting for sighting in found.sightings if selection.shows(sighting.step.call.agent)]
    )
    layout.verdict(phrases.seen_verdict(found))
    if any(sighting.resident for sighting in found.sightings):
        _steps(selection, found)
    if found.matches:
        _places(selection, found)


def _answer(sighting: Sighting) -> str:
    if sighting.resident:
        return "in the input, not certain" if sighting.doubt else "in the input"
    return "not in what is recorded" if sighting.doubt else "not in the input"


def _steps(selection: Selection, found: TextSearch) -> None:
    chart, rows = [], []
    for agent, name in phrases.agent_names(selection.trace).items():
        own = [sighting for sighting in found.sightings if sighting.step.call.agent == agent]
        series = [list(run) for _, run in groupby(own, lambda sighting: (sighting.resident, sighting.doubt))]
        spans = [(run[0].step.number, run[-1].step.number, _answer(run[0])) for run in series]
        chart += [(name, spans)] if own else []
        if any(sighting.resident for sighting in own):
            for (first, last, answer), run in zip(spans, series, strict=True):
                steps = link(phrases.spans(((first, last),)), selection.step_url(first))
                rows.append((steps, name, markup.swatch(answer, _COLOURS), run[0].doubt or ""))
    if click := charts.clicked(span_figure(chart, _COLOURS, len(selection.analysis.steps)), "sightings"):
        go_to("step", step=selection.analysis.steps[click[1] - 1].call.id)
    layout.show(table([">Steps", "Agent", "Answer", "Not certain, because"], rows))


def _places(selection: Selection, found: TextSearch) -> None:
    residency = selection.analysis.residency
    agents = [agent.id for agent in selection.trace.agents if selection.shows(agent.id)]
    sent = [match for match in found.matches if any(residency.stays(agent, match.block) for agent in agents)]
    unsent = [match for match in found.matches if match not in sent]
    whom = "this agent" if selection.agent else "a model"
    for title, matches in ((f"Sent to {whom}", sent), (f"In the log, but never sent to {whom}", unsent)):
        if matches:
            layout.section(f"{title}: {phrases.counted(len(matches), 'block')}")
            page = matches[layout.paged(len(matches), 20, title)]
            layout.show(
                *(
                    block_row(selection, m.block, opened=place < 3, mark=(m.start, m.end))
                    for place, m in enumerate(page)
                )
            )
