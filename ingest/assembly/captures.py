"""The traces that `inview capture` writes."""

from inview.models.facts.trace import MAIN, Trace

CAPTURE = "capture"
"""Their format's name."""


def with_working_agent_as_main(capture: Trace) -> Trace:
    """Makes the first agent that has tools the main one.

    A harness often asks for a title before it starts work, and the file is written before that can be known.
    """
    if not any(block.kind == "tool_definition" for block in capture.blocks):
        return capture
    working = next((call.agent for call in capture.invocations if capture.of_kind(call.input, "tool_definition")), MAIN)
    return capture if working == MAIN else with_agents_renamed(capture, {working: MAIN, MAIN: working})


def with_agents_renamed(trace: Trace, names: dict[str, str]) -> Trace:
    def renamed(name: str | None) -> str | None:
        return names.get(name or "", name)

    agents = [one.model_copy(update={"id": renamed(one.id), "parent": renamed(one.parent)}) for one in trace.agents]
    blocks = [one.model_copy(update={"author": renamed(one.author)}) if one.author else one for one in trace.blocks]
    changes = {
        "agents": tuple(sorted(agents, key=lambda agent: agent.id != MAIN)),
        "blocks": tuple(blocks),
        "invocations": tuple(call.model_copy(update={"agent": renamed(call.agent)}) for call in trace.invocations),
    }
    return trace.model_copy(update=changes)
