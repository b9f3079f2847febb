"""What stood for a payload in an agent's input, step by step."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Literal, NamedTuple

from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.lookup import RepeatedSearch
from inview.models.context.text.names import NamedList, canonical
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


class _Signs(NamedTuple):
    """The sorted blocks that stand for a payload, by what they show of it."""

    copies: list[int]
    anchors: list[int]
    cues: list[int]
    pointers: list[int]

    def state_at(self, step: Step) -> tuple[State, bool]:
        held = step.call.input
        if runs.holds_any(held, self.copies):
            return "resident", False
        anchored = runs.holds_any(held, self.anchors)
        if runs.holds_any(held, self.cues):
            return "semantic reference", anchored
        return "opaque pointer" if runs.holds_any(held, self.pointers) else "pruned", anchored


class Presences:
    """Follows the payloads that it was made for through a trace."""

    def __init__(self, facts: Reconstruction, payloads: list[Payload]) -> None:
        self._facts = facts
        self._deliveries = NamedList(facts.deliveries, lambda delivery: delivery.artifact)
        texts = ((number, block.text) for number, block in enumerate(facts.trace.blocks) if block.kind != "raw_output")
        self._pointers = RepeatedSearch("pointers", (payload.address for payload in payloads)).blocks_by_string(texts)
        self._steps: dict[str, list[int]] = {agent.id: [] for agent in facts.trace.agents}
        for step in facts.steps:
            self._steps[step.call.agent].append(step.number)

    def of(self, payload: Payload) -> Presence:
        deliveries = self._deliveries.fitting(canonical(payload.contract.pointer))
        copies = [delivery.block for delivery in deliveries if delivery.extent == "whole"]
        if payload.block is not None:
            copies.append(payload.block)
        pointers = self._pointers.get(payload.address, [])
        cues = _cues(payload, pointers, deliveries, self._facts)
        anchors = [part.block for part in deliveries if part.extent in ("part", "digest") and not part.changes]
        if payload.origin == "persisted output" and pointers:
            has_preview = len(self._facts.trace.blocks[pointers[0]].text) > len(payload.contract.pointer) + 200
            if has_preview:
                anchors.append(pointers[0])
        signs = _Signs(sorted(copies), sorted(anchors), sorted(cues), pointers)
        phases = [phase for agent in self._steps for phase in self._phases(agent, signs)]
        return Presence(phases, payload.contract.cue or next(iter(cues.values()), None), pointers, copies)

    def _phases(self, agent: str, signs: _Signs) -> Iterator[Phase]:
        """An agent's phases, from the first call that held any sign of the payload."""
        steps = self._steps[agent]
        # The state can change only where one of the signs enters or leaves.
        turns = set()
        for number in chain(*signs):
            for first, last in self._facts.residency.stays(agent, number):
                turns |= {bisect_left(steps, first), bisect_right(steps, last)}
        turns.discard(len(steps))
        by_state = groupby(sorted(turns), lambda place: signs.state_at(self._facts.steps[steps[place] - 1]))
        starts = [(next(places), state) for state, places in by_state]
        ends = [place for place, _ in starts[1:]] + [len(steps)]
        for (start, (state, anchored)), end in zip(starts, ends, strict=False):
            yield Phase(agent, steps[start], steps[end - 1], state, anchored)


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
