"""Gives each value its origin in the input of the call that wrote it, and follows it back to where it began."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Literal

from inview.models.analyses.origins.deriving import Deriver
from inview.models.analyses.origins.index import Key, ValueIndex, key_of
from inview.models.analyses.origins.spellings import figure_of
from inview.models.analyses.origins.values import Value, values_in_call, values_in_reply
from inview.models.context.authorship import Authorship
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.trace import Block

OriginKind = Literal["copied", "relayed", "derived", "new", "unknown"]

# What a system prompt tells an agent of its setting.
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_PROMPT_KINDS = ("amount", "date", "time", "address", "phone", "url")
# A smaller gap to the provider's total is the estimate's own error.
_SMALLEST_PROMPT = 300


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
        places: dict[tuple[str, str | None], list[Value]] = {}
        for value in values:
            places.setdefault((value.text, value.argument), []).append(value)
        for first, *later in places.values():
            yield number, replace(first, repeats=tuple(value.start for value in later)) if later else first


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
        self._held = lru_cache(maxsize=8)(self._input_for)
        self._deriver = Deriver(self._blocks)
        self._authorship = Authorship(facts)
        self._unreadable = [number for number, block in enumerate(self._blocks) if _hides_content(block)]
        self._unreadable_texts = [number for number in self._unreadable if not self._blocks[number].media]
        self._agents_with_unlogged_prompt = _agents_with_unlogged_prompt(facts)
        self._first_origins: dict[Key, ValueOrigin] = {}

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
            first = self._first_origin(value, key, began)
            made_up, working = (first.made_up, first.working) if first else (False, None)
            return ValueOrigin(value, step, block, "relayed", holder, began, made_up, working, everywhere)
        if began is not None and runs.holds(step.call.output, began):
            began = None
        origin = self._without_holder(value, step, block, began, everywhere)
        if block is not None and began is None:
            self._first_origins.setdefault(key, origin)
        elif origin.origin == "new" and (first := self._first_origin(value, key, began)):
            return replace(origin, made_up=first.made_up)
        return origin

    def _input_for(self, step: Step, block: int | None) -> runs.Runs:
        """The call's input, and the results of server-side tools, which count for the text that follows them."""
        served = [n for n in self._facts.trace.of_kind(step.call.output, "tool_result") if block is None or n < block]
        return runs.join(step.call.input, runs.of(served)) if served else step.call.input

    def _first_origin(self, value: Value, key: Key, began: int | None) -> ValueOrigin | None:
        """The value's origin where it began, if a model wrote that block: a reply, a call, or its reasoning."""
        if began is None or self._blocks[began].kind not in ("reply", "reasoning", "tool_call"):
            return None
        step = self._facts.first_step_by_block[began]
        if not runs.holds(step.call.output, began):
            return None
        if key not in self._first_origins:
            self._first_origins[key] = self._without_holder(value, step, began, None, ())
        return self._first_origins[key]

    def _without_holder(
        self, value: Value, step: Step, block: int | None, began: int | None, everywhere: Sequence[int]
    ) -> ValueOrigin:
        held = self._held(step, block)
        if figure := figure_of(value):
            before, after = self._text_around(value, block)
            if working := self._deriver.working(figure, before, after, held, is_money=value.kind == "amount"):
                return ValueOrigin(value, step, block, "derived", working=working, all_holders=everywhere)
        # One screenshot is not the source of all the code that an agent writes afterwards.
        is_written_code = value.kind == "code" and value.argument is not None
        unreadable = _latest(self._unreadable_texts if is_written_code else self._unreadable, held)
        lacks_prompt = self._fits_prompt(value, step) and step.call.agent in self._agents_with_unlogged_prompt
        if unreadable is not None or lacks_prompt or step.call.fidelity in ("partial", "usage_only"):
            return ValueOrigin(value, step, block, "unknown", unreadable, began, all_holders=everywhere)
        return ValueOrigin(value, step, block, "new", began=began, made_up=began is None, all_holders=everywhere)

    def _fits_prompt(self, value: Value, step: Step) -> bool:
        """Whether a system prompt could hold the value. That of an agent in a folder has no ids but commits'."""
        if value.kind != "id":
            return value.kind in _PROMPT_KINDS
        in_folder = step.call.cwd or re.search(r"[/\\]", self._facts.trace.project or "")
        return not in_folder or bool(_COMMIT.fullmatch(value.text))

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


def _hides_content(block: Block) -> bool:
    """Whether the model got something that could hold a value, and that the log does not show."""
    # Hidden reasoning is the model's own, and so is no source.
    if not block.opaque or block.kind in ("reasoning", "reply", "tool_call", "tool_definition", "tool_listing"):
        return False
    # An opaque result that has a text stands for a tool's schema, which it names.
    return bool(block.media) or block.kind != "tool_result" or not block.text


def _agents_with_unlogged_prompt(facts: Reconstruction) -> set[str]:
    """The agents whose first call has no system prompt in the log, and was billed for more than the log holds."""
    return {
        step.call.agent
        for step in facts.steps
        if step.previous is None
        and step.call.fidelity != "exact"
        and (step.unrecorded_tokens or 0) >= _SMALLEST_PROMPT
        and not any(facts.trace.blocks[number].kind == "system_prompt" for number in runs.members(step.call.input))
    }


def _latest(numbers: list[int], held: runs.Runs) -> int | None:
    """Of the sorted numbers, the one that stands last in the runs."""
    return next(runs.among(numbers, held), None)
