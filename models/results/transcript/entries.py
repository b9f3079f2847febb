"""Lays a run out for reading: each block once, a call with its results, and a subagent where it was started."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from inview.models.context.departures import Departure
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs
from inview.models.facts.taxonomy import Kind

EntryKind = Literal[
    "setup", "request", "reply", "reasoning", "call", "summary", "report", "context", "cut", "failure", "blank", "agent"
]

_ENTRY_KINDS: dict[Kind, EntryKind] = {
    "system_prompt": "setup",
    "managed_policy": "setup",
    "tool_definition": "setup",
    "tool_preamble": "setup",
    "user_message": "request",
    "task": "request",
    "reply": "reply",
    "reasoning": "reasoning",
    "summary": "summary",
    "report": "report",
}


@dataclass(eq=False, slots=True)
class Entry:
    """One item of a transcript. A `blank` stands for a response that the log lacks, and an `agent` opens a subagent."""

    key: str
    """It stays the same when the log grows."""
    kind: EntryKind
    step: Step
    """The call that wrote it, or else the first that got it. For what was never sent, the call nearest to it."""
    blocks: list[int] = field(default_factory=list)
    call: ToolCall | None = None
    cut: Departure | None = None
    inside: "Entry | None" = None
    """The `agent` entry of the subagent that it belongs to."""
    is_answer: bool = False
    """The model speaks to whoever asked, and is not merely announcing a tool call."""


def lay_out(facts: Reconstruction) -> list[Entry]:
    return _Layout(facts).entries()


class _Layout:
    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._parents = {agent.id: agent.parent for agent in facts.trace.agents}
        self._cuts: dict[int, list[Departure]] = defaultdict(list)
        for cut in facts.cuts:
            self._cuts[cut.step].append(cut)
        self._entry_by_block: dict[int, Entry] = {}
        self._entry_by_call: dict[int, Entry] = {}
        self._members: dict[Entry | None, list[Entry]] = defaultdict(list)
        """The entries of each subagent. Those of no subagent are under None."""
        self._followers: dict[Entry, list[Entry]] = defaultdict(list)
        """What is read straight after an entry: the subagents that it started, and blocks that were never sent."""
        self._latest: dict[str, list[Entry]] = {}
        """The entries of each agent's latest step."""

    def entries(self) -> list[Entry]:
        for step in self._facts.steps:
            group = self._group_of(step)
            entries = list(self._entries_of(step))
            for entry in entries:
                entry.inside = group
            self._members[group] += entries
            self._latest[step.call.agent] = entries
        self._place_unsent()
        return self._in_order()

    def _in_order(self) -> list[Entry]:
        ordered = []
        waiting = self._members[None][::-1]
        while waiting:
            entry = waiting.pop()
            ordered.append(entry)
            waiting += reversed(self._followers.get(entry, []))
            waiting += reversed(self._members.get(entry, []))
        return ordered

    def _group_of(self, step: Step) -> Entry | None:
        """The `agent` entry that a step goes under. A subagent gets a new one for each task that it is given."""
        agent = step.call.agent
        starters = self._latest.get(self._parents[agent] or "")
        own = self._latest.get(agent)
        if not starters or self._parents[agent] == agent:
            return None
        if own and own[0].step.number > starters[0].step.number:
            return own[0].inside
        if own and not self._facts.trace.of_kind(step.entered, "task", "user_message"):
            return own[0].inside
        starter = next((entry for entry in starters if self._is_answered_by(entry, agent)), starters[-1])
        group = Entry(f"agent:{step.call.id}", "agent", step, inside=starter.inside)
        self._followers[starter].append(group)
        return group

    def _is_answered_by(self, entry: Entry, agent: str) -> bool:
        return entry.call is not None and any(self._blocks[number].author == agent for number in entry.call.results)

    def _entries_of(self, step: Step) -> Iterator[Entry]:
        call = step.call
        for place, cut in enumerate(self._cuts.get(step.number, [])):
            yield Entry(f"cut:{call.id}:{place}", "cut", step, cut=cut)
        # `entered` is sorted, and the input has the order in which the model read it.
        entered = set(runs.members(step.entered))
        if len(step.entered) > 1:
            yield from self._new_entries(step, [number for number in runs.members(call.input) if number in entered])
        else:
            yield from self._new_entries(step, sorted(entered))
        written = list(runs.members(call.output))
        response = self._new_entries(step, written)
        acts = any(entry.call and not entry.call.answer for entry in response)
        for entry in response:
            if entry.call:
                entry.is_answer = bool(entry.call.answer)
            else:
                entry.is_answer = entry.kind == "reply" and not acts
        yield from response
        if call.error:
            yield Entry(f"failure:{call.id}", "failure", step)
        elif not response:
            yield Entry(f"blank:{call.id}", "blank", step)

    def _new_entries(self, step: Step, numbers: list[int]) -> list[Entry]:
        """Entries for those of the blocks that have none yet. A result joins the entry of its call."""
        entries: list[Entry] = []
        for number in numbers:
            if number in self._entry_by_block:
                continue
            block = self._blocks[number]
            kind = _ENTRY_KINDS.get(block.kind, "context")
            call = self._facts.tool_calls.get(number)
            if call and block.kind in ("tool_call", "tool_result", "raw_output"):
                entry = self._call_entry(step, call, block.id, entries)
            elif kind == "setup" and entries and entries[-1].kind == "setup":
                entry = entries[-1]
            else:
                entry = Entry(block.id, kind, step)
                entries.append(entry)
                if call and call.block == number and call.results:
                    # The reply spells out a call in its own text.
                    self._call_entry(step, call, self._blocks[call.results[0]].id, entries)
            entry.blocks.append(number)
            self._entry_by_block[number] = entry
        return entries

    def _call_entry(self, step: Step, call: ToolCall, key: str, entries: list[Entry]) -> Entry:
        """The entry of a call. If it is new, it is added to `entries`."""
        if call.block not in self._entry_by_call:
            self._entry_by_call[call.block] = Entry(key, "call", step, call=call)
            entries.append(self._entry_by_call[call.block])
        return self._entry_by_call[call.block]

    def _place_unsent(self) -> None:
        """Puts each block that no call got or wrote after the block before it in the log."""
        before = next(iter(self._members[None]), None)
        for number in range(len(self._blocks)):
            if before and number not in self._entry_by_block:
                for entry in self._new_entries(before.step, [number]):
                    entry.inside = before.inside
                    self._followers[before].append(entry)
            before = self._entry_by_block.get(number, before)
