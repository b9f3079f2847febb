"""The heading of a page about one trace: its title, and the choice of agent and of trace."""

import streamlit as st

from inview.ingest.store.library import StoredTrace
from inview.models.context.text.plurals import counted
from inview.viewer.web.state.selection import ALL_AGENTS, Selection
from inview.viewer.web.state.urls import parameter, refine
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.controls import show_value
from inview.viewer.wording import phrases
from inview.viewer.wording.fleet import distinctions, unique_titles
from inview.viewer.wording.masking import mask

_MOST_OFFERED = 200


def show_heading(selection: Selection, library: list[StoredTrace], *, by_agent: bool) -> None:
    """`by_agent` is False for a page that always shows every agent."""
    trace = selection.trace
    current = next(stored for stored in library if stored.summary.id == trace.id)
    agents = phrases.agent_names(trace)
    badges = [distinctions(library).get(trace.id), trace.format]
    if trace.constructed:
        badges.append("constructed, not a real run")
    if len(agents) > 1 and not by_agent:
        badges.append(f"all {len(agents)} agents")
    with st.container(horizontal=True, vertical_alignment="center", key="head"):
        layout.heading(current.summary.title, *filter(None, badges))
        if len(agents) > 1 and by_agent:
            _agent_picker(agents, selection.agent)
        if len(library) > 1:
            offered = library[:_MOST_OFFERED]
            with st.popover("Switch trace"):
                _trace_picker(offered if current in offered else [current, *offered], trace.id)


def say_what_is_missing(selection: Selection) -> None:
    """Warns of each thing that the URL names and the trace lacks."""
    trace = selection.trace
    known = {
        "agent": parameter("agent") in (ALL_AGENTS, *(agent.id for agent in trace.agents)),
        "step": selection.step_named,
        "block": parameter("block") in trace.block_numbers,
        "finding": parameter("finding") in (finding.id for finding in selection.analysis.findings),
    }
    for name, is_known in known.items():
        if parameter(name) and not is_known:
            sentence = f"This trace has no {name} “{phrases.snippet(parameter(name), 60)}”."
            if name == "step":
                sentence += f" It has {counted(len(selection.analysis.steps), 'step')}."
            layout.callout(sentence, "warning")


def _agent_picker(agents: dict[str, str], current: str | None) -> None:
    labels = {ALL_AGENTS: f"All {len(agents)} agents"} | {agent: mask(name) for agent, name in agents.items()}
    show_value("pick-agent", current or ALL_AGENTS)

    def pick() -> None:
        agent = st.session_state["pick-agent"]
        refine(agent=None if agent == ALL_AGENTS else agent, step=None, block=None, finding=None)

    st.selectbox(
        "Agent",
        labels,
        format_func=labels.__getitem__,
        key="pick-agent",
        label_visibility="collapsed",
        width=190,
        on_change=pick,
    )


def _trace_picker(offered: list[StoredTrace], current: str) -> None:
    labels = unique_titles(offered)
    show_value("pick-trace", current)
    st.selectbox(
        "Trace",
        labels,
        format_func=labels.__getitem__,
        key="pick-trace",
        label_visibility="collapsed",
        width=560,
        on_change=lambda: st.query_params.from_dict({"trace": st.session_state["pick-trace"]}),
    )
