"""Search: did the model see this text?"""

from dataclasses import replace
from itertools import groupby

import streamlit as st

from inview.models.context.search import Sighting, TextSearch, seen
from inview.models.context.text.plurals import counted
from inview.viewer.report import markup
from inview.viewer.report.markup import link, table
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import refine
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_row
from inview.viewer.web.widgets.spans import SpanRow, span_chart
from inview.viewer.wording import palette, phrases

_COLOURS = {
    "in the input": palette.STANDINGS["whole"],
    "in the input, not certain": palette.STANDINGS["part"],
    phrases.SEEN_AS["relayed"]: palette.STANDINGS["digest"],
    phrases.SEEN_AS["echo"]: palette.STANDINGS["evicted"],
    phrases.SEEN_AS["own"]: palette.STANDINGS["out of date"],
    "not in what is recorded": palette.STANDINGS["named"],
    "not in the input": palette.NEUTRAL,
}


def show(selection: Selection) -> None:
    text, ignore_case = controls.search_form("Did the model see this text?", "Search")
    if not text.strip():
        layout.hint(
            "A log holds more than the model saw: raw tool output, cleared results, a subagent's reads. This "
            "looks at each call's input."
        )
        return
    everywhere = seen(selection.analysis, text, ignore_case=ignore_case)
    sightings = [sighting for sighting in everywhere.sightings if selection.shows(sighting.step.call.agent)]
    found = replace(everywhere, sightings=sightings)
    layout.verdict(phrases.seen_verdict(found))
    if any(sighting.resident for sighting in found.sightings):
        _steps(selection, found)
    if found.matches:
        _places(selection, found)
    if near := found.near_miss:
        spelled = selection.trace.blocks[near.block].text[near.start : near.end]
        layout.section(f"The same but for {near.differs_in}")
        layout.show(block_row(selection, near.block, opened=True, mark=(near.start, near.end)))
        st.button("Search for it as the log has it", on_click=lambda: refine(text=spelled))


def _answer(sighting: Sighting) -> str:
    if sighting.resident and not sighting.delivered:
        return phrases.SEEN_AS[sighting.words]
    if sighting.resident:
        return "in the input, not certain" if sighting.doubt else "in the input"
    return "not in what is recorded" if sighting.doubt else "not in the input"


def _steps(selection: Selection, found: TextSearch) -> None:
    chart_rows, table_rows = [], []
    for agent, name in phrases.agent_names(selection.trace).items():
        sightings = [sighting for sighting in found.sightings if sighting.step.call.agent == agent]
        if not sightings:
            continue
        series = [list(run) for _, run in groupby(sightings, lambda sighting: (sighting.words, sighting.doubt))]
        spans = [(run[0].step.number, run[-1].step.number, _answer(run[0])) for run in series]
        chart_rows.append(SpanRow(name, spans))
        if any(sighting.resident for sighting in sightings):
            for (first, last, answer), run in zip(spans, series, strict=True):
                steps = link(phrases.spans(((first, last),)), selection.step_url(first))
                table_rows.append((steps, name, markup.swatch(answer, _COLOURS), run[0].doubt or ""))
    layout.show(span_chart(selection, chart_rows, _COLOURS))
    layout.show(table([">Steps", "Agent", "Answer", "Not certain, because"], table_rows))


def _places(selection: Selection, found: TextSearch) -> None:
    residency = selection.analysis.residency
    agents = [agent.id for agent in selection.trace.agents if selection.shows(agent.id)]
    sent = [match for match in found.matches if any(residency.stays(agent, match.block) for agent in agents)]
    unsent = [match for match in found.matches if match not in sent]
    whom = "this agent" if selection.agent else "a model"
    groups = {"sent": (f"Sent to {whom}", sent), "unsent": (f"In the log, but never sent to {whom}", unsent)}
    for name, (title, matches) in groups.items():
        if matches:
            layout.section(f"{title}: {counted(len(matches), 'block')}")
            page = matches[controls.paged(len(matches), 20, name)]
            rows = (
                block_row(selection, match.block, opened=place < 3, mark=(match.start, match.end))
                for place, match in enumerate(page)
            )
            layout.show(*rows)
