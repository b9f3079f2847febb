"""Collects blocks and calls as a reader finds them, and makes the Trace.

Each agent's blocks are numbered in a lane of their own, and the lanes are laid end to end when the trace is built.
A growing history is then one run of numbers, even where several agents' records are interleaved in the log.
"""

import heapq
import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher
from functools import lru_cache, partial
from typing import Any

from pydantic import ValidationError

from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.decoders.usage import in_range
from inview.ingest.files.anomalies import Anomalies, Place
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.run_trees import fused
from inview.models.facts.runs import Runs
from inview.models.facts.trace import MAIN, Agent, Block, Invocation, Trace

_LANE_SIZE = 2**32
# What a call can do without, where the log has a value of the wrong type.
_OPTIONAL_FACTS = {"model", "stop_reason", "cwd", "window", "output_reserve"}
# A part has the defaults of a block, and a block is far smaller and quicker to make if it is not given those.
_DEFAULTS = [Part._field_defaults.get(name, ...) for name in Part._fields]
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class TraceBuilder:
    def __init__(self, anomalies: Anomalies) -> None:
        self.anomalies = anomalies
        self.agents: dict[str, Agent] = {}
        self.calls: dict[str, Invocation] = {}
        self.labels: set[str | None] = set()
        self._next_numbers: dict[str, int] = {}
        """The number of the next block in each agent's lane."""
        self._blocks: dict[int, Block] = {}
        self._keys: dict[int, Hashable] = {}
        self._unkeyed: dict[int, Part] = {}
        """The parts whose keys nothing has asked for yet. Most transcripts never do."""
        self._texts: dict[str, str] = {}
        self._occurrences: dict[str, int] = {}
        self._unsent: dict[str, tuple[str, str | None, Place]] = {}

    def __getitem__(self, number: int) -> Block:
        return self._blocks[number]

    def blocks(self, held: Runs) -> list[Block]:
        return [self._blocks[number] for number in runs.members(held)]

    @property
    def first_call_id(self) -> str | None:
        return next(iter(self.calls), None)

    def add(self, agent: str, parts: Iterable[Part], place: Place) -> list[int]:
        return [self._add(agent, part, place) for part in parts]

    def align(
        self, agent: str, parts: Sequence[Part], known: Sequence[int], place: Place, keys: list[Hashable] | None = None
    ) -> list[int]:
        """Block numbers for `parts`: those of `known` that they repeat, and new blocks for the rest.

        `keys` has the parts' keys, if the caller has them at hand.
        """
        for number in self._unkeyed.keys() & known:
            self._keys[number] = key_of(self._unkeyed.pop(number))
        new_keys = keys or list(map(key_of, parts))
        old_keys = list(map(self._keys.__getitem__, known))
        if new_keys[: len(old_keys)] == old_keys:
            return [*known, *self.add(agent, parts[len(old_keys) :], place)]
        same = _unchanged_start(old_keys, new_keys)
        matched = dict(enumerate(known[:same]))
        for old, new, size in SequenceMatcher(None, old_keys[same:], new_keys[same:]).get_matching_blocks():
            for offset in range(same, same + size):
                matched[new + offset] = known[old + offset]
        used = set(matched.values())
        spare = defaultdict(list)
        for number in reversed(known[same:]):
            if number not in used:
                spare[self._keys[number]].append(number)
        numbers = []
        for position, key in enumerate(new_keys):
            if position in matched:
                numbers.append(matched[position])
            elif spare.get(key):
                numbers.append(spare[key].pop())
            else:
                numbers.append(self._add(agent, parts[position], place))
        return numbers

    def part(self, number: int) -> Part:
        block = dict(self._blocks[number])
        return Part(**{name: block[name] for name in Part._fields if name in block})

    def amend_call(self, identity: str, **facts: Any) -> None:
        _fuse_runs(facts)
        self.calls[identity] = self.calls[identity].model_copy(update=facts)

    def amend(self, number: int, **facts: Any) -> None:
        self._blocks[number] = Block.model_validate({**dict(self._blocks[number]), **facts})

    def name_tool_call(self, number: int, call_id: str) -> None:
        """Gives a tool call the id that its response lacked."""
        self.amend(number, call_id=call_id)
        self._unkeyed[number] = self.part(number)

    def unsent(self, agent: str, text: str, call_id: str | None, place: Place) -> None:
        """Keeps output that the harness logged and the model did not get, so that a search can say so."""
        self._unsent.setdefault(text, (agent, call_id, place))

    def unused(self, identity: str, taken: Callable[[str], bool]) -> str:
        """The id itself if it is free, or else the id with a number."""
        unique = identity
        while taken(unique):
            self._occurrences[identity] = self._occurrences.get(identity, 0) + 1
            unique = f"{identity}-{self._occurrences[identity] + 1}"
        return unique

    def call(self, identity: str, place: Place, **facts: Any) -> Invocation:
        """Adds a call. An id that is taken gets a number, since mock servers and caches repeat theirs."""
        unique = self.unused(identity, self.calls.__contains__)
        facts.update(id=unique, file=place.file, line=place.line)
        _fuse_runs(facts)
        if "usage" in facts:
            facts["usage"] = in_range(facts["usage"])
        try:
            call = Invocation.model_validate(facts)
        except ValidationError as error:
            odd = _OPTIONAL_FACTS.intersection(problem["loc"][0] for problem in error.errors())
            call = Invocation(**{name: value for name, value in facts.items() if name not in odd})
            self.anomalies.note("call", place, f"with an unreadable {' and '.join(sorted(odd))}")
        self.calls[unique] = call
        if call.agent not in self.agents:
            self.agents[call.agent] = Agent(id=call.agent)
        return call

    def build(
        self,
        identity: str,
        format_name: str,
        *,
        by_time: bool = False,
        main: str = MAIN,
        earlier: Trace | None = None,
        **facts: Any,
    ) -> Trace:
        """Makes the trace. `by_time` interleaves the agents' calls by time. The agent `main` is renamed to MAIN.

        The inputs of calls that are shared with an `earlier` trace are not checked again.
        """
        self._rename(main, MAIN)
        for text, (agent, call_id, place) in self._unsent.items():
            if text not in self._texts:
                self._add(agent, Part("raw_output", "tool", text, call_id=call_id), place)
        numbers = sorted(self._blocks)
        laid_out = runs.Renumbering(partial(bisect_left, numbers))
        has_lanes = len(self._next_numbers) > 1
        calls: dict[str, Invocation] = {}
        for call in self._by_time() if by_time else self.calls.values():
            changes: dict[str, Any] = {}
            if call.parent and call.parent not in calls:
                changes["parent"] = None
            if has_lanes and not _in_first_lane(call):
                changes.update(input=laid_out(call.input), output=laid_out(call.output))
            calls[call.id] = call.model_copy(update=changes) if changes else call
        active = sorted(dict.fromkeys(call.agent for call in calls.values()), key=lambda agent: agent != MAIN)
        facts.update(
            id=identity,
            format=format_name,
            agents=tuple(self.agents[agent] for agent in active),
            blocks=tuple(map(self._blocks.__getitem__, numbers)),
            invocations=tuple(calls.values()),
            warnings=self.anomalies.warnings(),
        )
        return Trace.model_validate(facts, context=earlier)

    def _add(self, agent: str, part: Part, place: Place) -> int:
        fields = zip(Part._fields, part, _DEFAULTS, strict=True)
        facts = {name: value for name, value, default in fields if value is not default}
        if facts.pop("unfamiliar", False):
            self.anomalies.unknown("content part", part.label, place)
        facts["text"] = self._texts.setdefault(part.text, part.text)
        content = stable_id(agent, part.role, part.call_id, part.text)
        earlier = self._occurrences.get(content, 0)
        facts.update(id=stable_id(content, earlier, length=12), file=place.file, line=place.line)
        block = Block.model_validate(facts)
        number = self._next_numbers.get(agent, len(self._next_numbers) * _LANE_SIZE)
        self._next_numbers[agent] = number + 1
        self._blocks[number] = block
        self._unkeyed[number] = part
        self._occurrences[content] = earlier + 1
        self.labels.add(part.label)
        return number

    def _rename(self, old: str, new: str) -> None:
        if old == new:
            return
        for agent in list(self.agents.values()):
            changes = {key: new for key in ("id", "parent") if getattr(agent, key) == old}
            self.agents[changes.get("id", agent.id)] = agent.model_copy(update=changes)
        for call in [call for call in self.calls.values() if call.agent == old]:
            self.amend_call(call.id, agent=new)
        for number in [number for number, block in self._blocks.items() if block.author == old]:
            self.amend(number, author=new)

    def _by_time(self) -> Iterable[Invocation]:
        if len(self.agents) == 1:
            return self.calls.values()
        queues: dict[str, list[tuple[datetime, Invocation]]] = defaultdict(list)
        for call in self.calls.values():
            queue = queues[call.agent]
            previous_time = queue[-1][0] if queue else _EARLIEST
            queue.append((call.time or previous_time, call))
        return (call for _, call in heapq.merge(*queues.values(), key=lambda entry: entry[0]))


def read_time(value: Any, place: Place, anomalies: Anomalies) -> datetime | None:
    """A logged time. One that is there and cannot be read is counted, and is unknown."""
    time = as_time(value)
    if value and time is None:
        anomalies.note("unreadable time", place)
    return time


def numbered(identity: str, seen: Counter[str]) -> str:
    """Counts an id in `seen`, and gives it a number from its second time on."""
    seen[identity] += 1
    return identity if seen[identity] == 1 else f"{identity}-{seen[identity]}"


def _in_first_lane(call: Invocation) -> bool:
    """Whether all of a call's blocks are in the lane that keeps its numbers."""
    return runs.lie_within(call.input, _LANE_SIZE) and runs.lie_within(call.output, _LANE_SIZE)


def _fuse_runs(facts: dict[str, Any]) -> None:
    for name in ("input", "output"):
        if isinstance(facts.get(name), tuple) and len(facts[name]) > 1:
            facts[name] = fused(facts[name])


def _unchanged_start(old_keys: list[Hashable], new_keys: list[Hashable]) -> int:
    """How many keys at the start of both lists are surely the same blocks."""
    same = 0
    for old, new in zip(old_keys, new_keys, strict=False):
        if old != new:
            break
        same += 1
    # Of two equal messages, the one that left is the one whose neighbours left, so those are matched by sequence.
    later = set(old_keys[same:])
    while same and old_keys[same - 1] in later:
        same -= 1
    return same


@lru_cache(maxsize=8192)
def key_of(part: Part) -> Hashable:
    """What makes two parts the same, whatever a client does to a response's spacing before it sends it back."""
    if part.kind == "tool_call":
        return part.tool, part.call_id, _canonical(part.text)
    return part.role, part.kind == "reasoning", part.call_id, part.text.strip(), part.media


@lru_cache(maxsize=8192)
def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
