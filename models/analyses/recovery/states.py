"""What stood for a payload in an agent's input, step by step."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.steps import Step
from inview.models.context.text.names import canonical, fits
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs
from inview.models.facts.trace import Trace

State = Literal["resident", "semantic reference", "opaque pointer", "pruned"]

# What these tools print after a name is a status or a line of the file, and describes nothing.
_OPERATIONS = {"write", "edit", "search", "shell"}
_DESCRIPTION = re.compile(
    r"""[`"']?(?: ?[(—–:|] ?| - |",\s?"(?:cue|description|summary)": ?")(?:cue: ?)?([^\n()"|]{8,300})"""
)


@dataclass(frozen=True, slots=True)
class Phase:
    agent: str
    first_step: int
    last_step: int
    state: State
    anchored: bool
    """A short text that is usable without the source was resident too: a preview, an excerpt or a digest."""


@dataclass(frozen=True, slots=True)
class Presence:
    phases: list[Phase]
    cue: str | None
    pointers: list[int]
    """The blocks that show its address."""
    copies: list[int]
    """The blocks that hold it whole."""


def presence_of(
    payload: Payload, trace: Trace, steps: list[Step], deliveries: list[Delivery], calls: dict[int, ToolCall]
) -> Presence:
    name = canonical(payload.contract.pointer)
    own = [delivery for delivery in deliveries if fits(delivery.artifact, name)]
    copies = [d.block for d in own if d.extent == "whole"] + ([] if payload.block is None else [payload.block])
    anchors = [d.block for d in own if d.extent in ("part", "digest") and not d.changes]
    address = name if "://" in name else name.rpartition("/")[2]
    # The agent's own mention of an address keeps it reachable, but only what it was given can be a cue.
    pointers = [n for n, block in enumerate(trace.blocks) if address in block.text and block.kind != "raw_output"]
    operations = {d.block for d in own if d.extent != "name"} | {
        n for n in pointers if n in calls and calls[n].action in _OPERATIONS
    }
    given = (
        n for n in pointers if trace.blocks[n].role != "assistant" and (payload.contract.cue or n not in operations)
    )
    cues = {n: cue for n in given if (cue := _cue(payload, trace.blocks[n].text, address))}
    if payload.origin == "persisted output":
        anchors += [n for n in pointers[:1] if len(trace.blocks[n].text) > len(payload.contract.pointer) + 200]

    def state(step: Step) -> tuple[State, bool]:
        def held(numbers: list[int]) -> bool:
            return any(runs.holds(step.call.input, number) for number in numbers)

        if held(copies):
            return "resident", False
        shown: State = "semantic reference" if held(list(cues)) else "opaque pointer" if held(pointers) else "pruned"
        return shown, held(anchors)

    phases: list[Phase] = []
    for agent in trace.agents:
        begun = False
        for (shown, anchored), series in groupby((step for step in steps if step.call.agent == agent.id), state):
            numbers = [step.number for step in series]
            if begun := begun or shown != "pruned" or anchored:
                phases.append(Phase(agent.id, numbers[0], numbers[-1], shown, anchored))
    return Presence(phases, payload.contract.cue or next(iter(cues.values()), None), pointers, copies)


def _cue(payload: Payload, text: str, address: str) -> str | None:
    if declared := payload.contract.cue:
        return declared if declared in text else None
    described = _DESCRIPTION.match(text, text.index(address) + len(address))
    return described[1].strip() if described and len(described[1].split()) > 1 else None
