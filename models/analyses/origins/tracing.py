"""Gives each value its origin in the input of the call that wrote it, and follows it back to where it began."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from inview.models.analyses.origins.deriving import Deriver
from inview.models.analyses.origins.index import Key, ValueIndex, key_of
from inview.models.analyses.origins.spellings import figure_of
from inview.models.analyses.origins.unlogged import UnloggedInput, input_for
from inview.models.analyses.origins.values import Value, ValueKind, values_in_call, values_in_reply
from inview.models.context.authorship import Authorship
from inview.models.context.memory import carried, hand_over, remembered
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs

OriginKind = Literal["copied", "relayed", "derived", "new", "unknown"]


class WrittenValue(NamedTuple):
    """A value, with the step and the block that wrote it."""

    value: Value
    step: Step
    block: int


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
    all_holders: Sequence[int] = ()
    """Every block of the trace that has it, whoever wrote it and whenever, in order. It is not saved in the store."""


def trace_origins(facts: Reconstruction, written: Sequence[WrittenValue]) -> list[ValueOrigin]:
    """The origin of each value, in order. `written` has all the values of the trace."""
    tracer = Tracer(facts, (one.value for one in written), written)
    by_step: dict[Step, tuple[object, list[ValueOrigin]]] = {}
    earlier = hand_over(trace_origins, by_step) or {}
    for step, own in groupby(written, attrgetter("step")):
        past = facts.timeline.pasts[step.number - 1]
        if step in earlier:
            old_past, old = earlier[step]
            by_step[step] = past, [tracer.origin_again(origin, has_same_past=past is old_past) for origin in old]
        else:
            by_step[step] = past, [tracer.origin_of(*one) for one in own]
    return [origin for _, origins in by_step.values() for origin in origins]


def written_values(facts: Reconstruction, steps: Iterable[Step]) -> list[WrittenValue]:
    """Every value of these steps' responses, in order."""
    return [one for step in steps for one in _written_at(facts, step)]


@carried
def _written_at(facts: Reconstruction, step: Step) -> list[WrittenValue]:
    blocks = runs.members(step.call.output)
    return [WrittenValue(value, step, block) for block in blocks for value in _values_of(facts, block)]


def _values_of(facts: Reconstruction, number: int) -> Iterable[Value]:
    """The values of a reply or a tool call."""
    block = facts.trace.blocks[number]
    if block.kind == "reply":
        return _values_of_reply(block.text)
    if block.kind == "tool_call":
        call = facts.tool_calls[number]
        return _values_of_call(call, block.text, call.action)
    return ()


@remembered
def _values_of_reply(text: str) -> Iterable[Value]:
    return _each_once(values_in_reply(text))


@carried
def _values_of_call(call: ToolCall, _text: str, _action: str | None) -> Iterable[Value]:
    return _each_once(values_in_call(call))


def _each_once(values: Iterable[Value]) -> Iterable[Value]:
    """A value counts once in a reply or an argument."""
    firsts: dict[tuple[str, str | None], Value] = {}
    repeats = defaultdict(list)
    for value in values:
        place = value.text, value.argument
        if firsts.setdefault(place, value) is not value:
            repeats[place].append(value.start)
    for place, starts in repeats.items():
        first = firsts[place]
        firsts[place] = Value(first.text, first.kind, first.start, first.argument, tuple(starts))
    return firsts.values()


@remembered
def _key_of(text: str, kind: ValueKind) -> Key:
    return key_of(Value(text, kind))


@dataclass(frozen=True, slots=True)
class _Holders:
    """The blocks that hold one value, by whose words they are."""

    independent: list[int]
    insiders: list[int]
    """Those of the independent ones that no outsider wrote."""
    relaying: list[int]


class Tracer:
    """Finds the origins of the values that it was made for. No origin depends on which others are asked for.

    `written` has all the values of the trace, among which the first use of a relayed one is looked up.
    """

    def __init__(self, facts: Reconstruction, values: Iterable[Value], written: Iterable[WrittenValue] = ()) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._key_of = cache(_key_of)
        self._index = ValueIndex(self._blocks, (self._key_of(value.text, value.kind) for value in values))
        self._holders = cache(self._sorted_holders)
        self._began = cache(self._earliest)
        self._held = lru_cache(maxsize=8)(partial(input_for, facts))
        self._deriver = Deriver(self._blocks)
        self._authorship = Authorship(facts)
        self._unlogged = UnloggedInput(facts)
        self._written: dict[int, list[WrittenValue]] = defaultdict(list)
        for one in written:
            self._written[one.block].append(one)
        self._written_by_key = cache(self._firsts_in)
        self._at_first_use = cache(partial(self._without_holder, began=None, everywhere=()))

    def origin_of(self, value: Value, step: Step, block: int | None) -> ValueOrigin:
        key = self._key_of(value.text, value.kind)
        holders = self._holders(key)
        everywhere = self._index.holders(key)
        held = self._held(step, block)
        for candidates in (holders.insiders, holders.independent):
            if (holder := _latest(candidates, held)) is not None:
                return ValueOrigin(value, step, block, "copied", holder, all_holders=everywhere)
        began = self._began(key)
        if began is not None and self._facts.first_step_by_block[began].number > step.number:
            began = None
        if (holder := _latest(holders.relaying, held)) is not None:
            first = self._first_origin(value, step, began)
            made_up, working = (first.made_up, first.working) if first else (False, None)
            return ValueOrigin(value, step, block, "relayed", holder, began, made_up, working, everywhere)
        if began is not None and runs.holds(step.call.output, began):
            began = None
        origin = self._without_holder(value, step, block, began, everywhere)
        if origin.origin == "new" and (first := self._first_origin(value, step, began)):
            return replace(origin, made_up=first.made_up)
        return origin

    def origin_again(self, old: ValueOrigin, *, has_same_past: bool) -> ValueOrigin:
        """The origin of a value of an unchanged step, given the one that the last analysis found."""
        # A copy is known by the step's input alone. Of any other value, it matters what all agents did before.
        if old.origin != "copied" and not has_same_past:
            return self.origin_of(old.value, old.step, old.block)
        everywhere = self._index.holders(self._key_of(old.value.text, old.value.kind))
        return old if old.all_holders is everywhere else replace(old, all_holders=everywhere)

    def is_held(self, value: Value, step: Step, block: int | None) -> bool:
        """Whether the origin is `copied` or `relayed`. This is far less work than to tell which."""
        holders = self._index.holders(self._key_of(value.text, value.kind))
        return any(self._blocks[n].kind != "raw_output" for n in runs.among(holders, self._held(step, block)))

    def _first_origin(self, value: Value, step: Step, began: int | None) -> ValueOrigin | None:
        """The value's origin where it began, if a model wrote that block: a reply, a call, or its reasoning."""
        if began is None or self._blocks[began].kind not in ("reply", "reasoning", "tool_call"):
            return None
        began_at = self._facts.first_step_by_block[began]
        if not runs.holds(began_at.call.output, began):
            return None
        first = self._first_written(self._key_of(value.text, value.kind))
        # What is written later must not change the origin.
        if not first or first.step.number > step.number:
            return self._at_first_use(value, began_at, began)
        # A value that began in reasoning is judged where the same response gives it, if it does.
        return self._at_first_use(first.value, began_at, first.block if first.step is began_at else began)

    def _first_written(self, key: Key) -> WrittenValue | None:
        """The first value with this key in any response."""
        for number in self._index.holders(key):
            if number in self._written and (first := self._written_by_key(number).get(key)):
                return first
        return None

    def _firsts_in(self, block: int) -> dict[Key, WrittenValue]:
        return {self._key_of(one.value.text, one.value.kind): one for one in reversed(self._written[block])}

    def _without_holder(
        self, value: Value, step: Step, block: int | None, began: int | None, everywhere: Sequence[int]
    ) -> ValueOrigin:
        if figure := figure_of(value):
            held = self._held(step, block)
            before, after = self._text_around(value, block)
            if working := self._deriver.working(figure, before, after, held, is_money=value.kind == "amount"):
                return ValueOrigin(value, step, block, "derived", working=working, all_holders=everywhere)
        if self._unlogged.could_hold(value, step, block):
            unreadable = self._unlogged.unreadable_block(value, step, block)
            return ValueOrigin(value, step, block, "unknown", unreadable, began, all_holders=everywhere)
        return ValueOrigin(value, step, block, "new", began=began, made_up=began is None, all_holders=everywhere)

    def _sorted_holders(self, key: Key) -> _Holders:
        holders = _Holders([], [], [])
        for number, words in self._authorship.of(self._index.holders(key)).items():
            if self._blocks[number].kind == "raw_output":
                continue
            if words != "delivered":
                holders.relaying.append(number)
                continue
            holders.independent.append(number)
            if not self._facts.labels[number].is_outsiders:
                holders.insiders.append(number)
        return holders

    def _earliest(self, key: Key) -> int | None:
        """The first block with the value that any call held or wrote."""
        first_steps = self._facts.first_step_by_block
        sent = [number for number in self._index.holders(key) if number in first_steps]
        return min(sent, key=lambda number: (first_steps[number].number, number), default=None)

    def _text_around(self, value: Value, block: int | None) -> tuple[str, str]:
        """What stands before the value in the block, and a little of what follows."""
        text = "" if block is None else self._blocks[block].text
        start = value.start
        if not text.startswith(value.text, start):
            start = max(0, text.find(value.text))
        end = start + len(value.text)
        return text[max(0, start - 1500) : start], text[end : end + 100]


def _latest(numbers: list[int], held: runs.Runs) -> int | None:
    """Of the sorted numbers, the one that stands last in the runs."""
    return next(runs.among(numbers, held), None)
