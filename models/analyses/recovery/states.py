"""What stood for a payload in an agent's input, step by step."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import canonical, fits
from inview.models.facts import runs

State = Literal["resident", "semantic reference", "opaque pointer", "pruned"]

# What these tools print after a name is a status or a line of the file, and describes nothing.
_OPERATIONS = {"write", "edit", "search", "shell"}
_DESCRIPTION = re.compile(
    r"""[`"']?(?: ?[(—–:|] ?| - |",\s?"(?:cue|description|summary)": ?")(?:cue: ?)?([^\n()"|]{8,300})"""
)


@dataclass(frozen=True, slots=True)
class Phase:
    """A series of an agent's calls in which a payload kept one state."""

    agent: str
    first_step: int
    last_step: int
    state: State
    anchored: bool
    """A short text that is usable without the source was resident too: a preview, an excerpt or a digest."""


@dataclass(frozen=True, slots=True)
class Presence:
    """How a payload showed in the input over a whole trace."""

    phases: list[Phase]
    cue: str | None
    pointers: list[int]
    """The blocks that show its address."""
    copies: list[int]
    """The blocks that hold it whole."""


def presence_of(payload: Payload, facts: Reconstruction) -> Presence:
    blocks = facts.trace.blocks
    name = canonical(payload.contract.pointer)
    deliveries = [delivery for delivery in facts.deliveries if fits(delivery.artifact, name)]
    copies = [delivery.block for delivery in deliveries if delivery.extent == "whole"]
    if payload.block is not None:
        copies.append(payload.block)
    address = payload.address
    pointers = [n for n, block in enumerate(blocks) if address in block.text and block.kind != "raw_output"]
    cues = _cues(payload, pointers, deliveries, facts)
    anchors = [part.block for part in deliveries if part.extent in ("part", "digest") and not part.changes]
    if payload.origin == "persisted output" and pointers:
        has_preview = len(blocks[pointers[0]].text) > len(payload.contract.pointer) + 200
        if has_preview:
            anchors.append(pointers[0])

    def state_at(step: Step) -> tuple[State, bool]:
        if holds_any(step, copies):
            return "resident", False
        anchored = holds_any(step, anchors)
        if holds_any(step, cues):
            return "semantic reference", anchored
        return "opaque pointer" if holds_any(step, pointers) else "pruned", anchored

    cue = payload.contract.cue or next(iter(cues.values()), None)
    return Presence(list(_phases(facts, state_at)), cue, pointers, copies)


def holds_any(step: Step, numbers: Iterable[int]) -> bool:
    return any(runs.holds(step.call.input, number) for number in numbers)


def _phases(facts: Reconstruction, state_at: Callable[[Step], tuple[State, bool]]) -> Iterator[Phase]:
    """Each agent's phases, from the first call that held any sign of the payload."""
    for agent in facts.trace.agents:
        steps = (step for step in facts.steps if step.call.agent == agent.id)
        begun = False
        for (state, anchored), series in groupby(steps, state_at):
            if state != "pruned" or anchored:
                begun = True
            if begun:
                numbers = [step.number for step in series]
                yield Phase(agent.id, numbers[0], numbers[-1], state, anchored)


def _cues(payload: Payload, pointers: list[int], deliveries: list[Delivery], facts: Reconstruction) -> dict[int, str]:
    """The cue of each block that shows one beside the address."""
    delivering = {delivery.block for delivery in deliveries if delivery.extent != "name"}
    address = payload.address
    cues = {}
    for number in pointers:
        block = facts.trace.blocks[number]
        # The agent's own mention of an address keeps it reachable, but only what it was given can be a cue.
        if block.role == "assistant":
            continue
        if payload.contract.cue:
            if payload.contract.cue in block.text:
                cues[number] = payload.contract.cue
            continue
        call = facts.tool_calls.get(number)
        if number in delivering or (call and call.action in _OPERATIONS):
            continue
        described = _DESCRIPTION.match(block.text, block.text.index(address) + len(address))
        if described and len(described[1].split()) > 1:
            cues[number] = described[1].strip()
    return cues
