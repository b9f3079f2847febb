"""Gives each value its origin in the input of the call that wrote it, and follows it back to where it began."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from inview.models.analyses.origins.arithmetic import working
from inview.models.analyses.origins.index import Key, ValueIndex, key_of
from inview.models.analyses.origins.spellings import numbers_in
from inview.models.analyses.origins.values import NUMBER, Value, values_in_call, values_in_reply
from inview.models.context.deliveries.delivery import How
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs

OriginKind = Literal["copied", "relayed", "derived", "new", "unknown"]

# What a model wrote, whether this agent's or another's.
_RELAYING = {"reply", "reasoning", "tool_call", "summary", "report", "task"}
_PRINTS_ITS_TEXT = re.compile(r"\becho\b|\bprintf?\b|<<")
_NUMBER = re.compile(NUMBER)
# How many numbers a working may draw on: from the text around the value, and from what the call was just given.
_NEAR_IN_TEXT = 12
_NEAR_IN_INPUT = 20


@dataclass(frozen=True, slots=True)
class ValueOrigin:
    """Where one value came from, for the call that wrote it."""

    value: Value
    step: Step
    block: int | None
    """The reply or the tool call that has it. None for a text that a person asked about."""
    origin: OriginKind
    holder: int | None = None
    """The block of the input that holds it, or, for `unknown`, that cannot be read."""
    began: int | None = None
    """For a value that was not copied, the earliest block that had it: one that has left, or a model's own words."""
    made_up: bool = False
    """No input had held it when a model first wrote it, here or at `began`."""
    working: str | None = None


def trace_origins(facts: Reconstruction) -> list[ValueOrigin]:
    """The origin of every value of every response, in order. A value counts once in a block or an argument."""
    written = [(step, number, value) for step in facts.steps for number, value in _values_of(facts, step)]
    tracer = Tracer(facts, (value for _, _, value in written))
    return [tracer.origin_of(value, step, number) for step, number, value in written]


def _values_of(facts: Reconstruction, step: Step) -> Iterator[tuple[int, Value]]:
    for number in runs.members(step.call.output):
        block = facts.trace.blocks[number]
        values: Iterable[Value] = ()
        if block.kind == "reply":
            values = values_in_reply(block.text)
        elif block.kind == "tool_call":
            values = values_in_call(facts.tool_calls[number])
        firsts: dict[tuple[str, str | None], Value] = {}
        for value in values:
            firsts.setdefault((value.text, value.argument), value)
        yield from ((number, value) for value in firsts.values())


@dataclass(frozen=True, slots=True)
class _Holders:
    """The blocks that hold one value, by whose words they are."""

    independent: list[int]
    insiders: list[int]
    """Those of the independent ones that no outsider wrote."""
    relaying: list[int]


class Tracer:
    """Finds the origins of the values that it was made for."""

    def __init__(self, facts: Reconstruction, values: Iterable[Value]) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._key_of = cache(lambda text, kind: key_of(Value(text, kind)))
        self._index = ValueIndex(self._blocks, (self._key_of(value.text, value.kind) for value in values))
        self._holders = cache(self._sorted_holders)
        self._began = cache(self._earliest)
        self._given_numbers = cache(self._numbers_just_given)
        self._own_writes = {one.block for one in facts.deliveries if one.how in (How.OWN_WRITE, How.OWN_EDIT)}
        self._unreadable = [
            number
            for number, block in enumerate(self._blocks)
            if block.opaque and block.kind in ("summary", "task", "report", "user_message", "file")
        ]
        self._first_origins: dict[tuple[Key, int], ValueOrigin] = {}

    def origin_of(self, value: Value, step: Step, block: int | None) -> ValueOrigin:
        key = self._key_of(value.text, value.kind)
        holders = self._holders(key)
        # The results of server-side tools count for the text that follows them in the response.
        served = [n for n in self._facts.trace.of_kind(step.call.output, "tool_result") if block is None or n < block]
        held = runs.join(step.call.input, runs.of(served))
        for candidates in (holders.insiders, holders.independent):
            if (holder := _latest(candidates, held)) is not None:
                return ValueOrigin(value, step, block, "copied", holder)
        began = self._began(key)
        if began is not None and self._facts.first_step_by_block[began].number > step.number:
            began = None
        if (holder := _latest(holders.relaying, held)) is not None:
            first = self._first_origins.get((key, began)) if began is not None else None
            made_up = bool(first and first.made_up)
            return ValueOrigin(value, step, block, "relayed", holder, began, made_up, first.working if first else None)
        origin = self._without_holder(value, step, block, key, began)
        if block is not None:
            self._first_origins.setdefault((key, block), origin)
        return origin

    def _without_holder(self, value: Value, step: Step, block: int | None, key: Key, began: int | None) -> ValueOrigin:
        if began is not None and runs.holds(step.call.output, began):
            began = None
        if isinstance(key, float):
            decimals = len(re.findall(r"[0-9]", value.text.partition(".")[2]))
            near = [*self._numbers_around(value, block), *self._given_numbers(step)]
            if shown := working(key, decimals, near):
                return ValueOrigin(value, step, block, "derived", working=shown)
        unreadable = _latest(self._unreadable, step.call.input)
        if unreadable is not None or step.call.fidelity in ("partial", "usage_only"):
            return ValueOrigin(value, step, block, "unknown", unreadable, began)
        return ValueOrigin(value, step, block, "new", began=began, made_up=began is None)

    def _sorted_holders(self, key: Key) -> _Holders:
        holders = _Holders([], [], [])
        written_out = False
        for number in self._index.holders(key):
            if self._blocks[number].kind == "raw_output":
                continue
            if self._blocks[number].kind in _RELAYING or self._is_echo(number, holders, written_out):
                holders.relaying.append(number)
                written_out = written_out or (number in self._own_writes and not holders.independent)
            else:
                holders.independent.append(number)
                if not self._facts.labels[number].is_outsiders:
                    holders.insiders.append(number)
        return holders

    def _is_echo(self, number: int, earlier: _Holders, written_out: bool) -> bool:
        """Whether a result only gives the agent's words back. `written_out` means that it put them in a file."""
        call = self._facts.tool_calls.get(number)
        if call is None or number not in call.results:
            return False
        if call.action in ("delegate", "none") and self._facts.labels[number].source != "user_input":
            return True
        if written_out and call.action in ("read", "search", "shell"):
            return True
        if _latest(earlier.relaying, ((call.block, call.block + 1),)) is None:
            return False
        if call.action == "shell" and _PRINTS_ITS_TEXT.search(self._blocks[call.block].text):
            return True
        return call.action in ("write", "edit") or self._facts.outcomes[call.block] in ("failed", "refused")

    def _earliest(self, key: Key) -> int | None:
        """The first block with the value that any call held or wrote."""
        first_steps = self._facts.first_step_by_block
        sent = [number for number in self._index.holders(key) if number in first_steps]
        return min(sent, key=lambda number: (first_steps[number].number, number), default=None)

    def _numbers_around(self, value: Value, block: int | None) -> list[float]:
        """The numbers that stand before the value in its own text, the nearest first, and then a few after it."""
        if block is None:
            return []
        text = self._blocks[block].text
        start = value.start if value.argument is None else max(0, text.find(value.text))
        end = start + len(value.text)
        before = _NUMBER.findall(text[max(0, start - 1500) : start])[::-1][:_NEAR_IN_TEXT]
        after = _NUMBER.findall(text[end : end + 100])[:4]
        return [float(number.replace(",", "")) for number in before + after]

    def _numbers_just_given(self, step: Step) -> list[float]:
        """The numbers of the input's last blocks, as far back as they are few."""
        numbers: list[float] = []
        for start, stop in step.call.input[-1:]:
            for number in reversed(range(max(start, stop - 6), stop)):
                found = numbers_in(self._blocks[number].text)
                if len(numbers) + len(found) <= _NEAR_IN_INPUT:
                    numbers += sorted(found)
        return numbers


def _latest(numbers: list[int], held: runs.Runs) -> int | None:
    """Of the sorted numbers, the one that stands last in the runs."""
    for start, stop in reversed(held):
        place = bisect_left(numbers, stop)
        if place and numbers[place - 1] >= start:
            return numbers[place - 1]
    return None
