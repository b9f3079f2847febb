"""Changes a call's input: takes blocks out, puts pruned ones back, or has a summary or a pointer stand in for one."""

import re
from dataclasses import dataclass, field

from inview.models.analyses.replay.records import Condition, Variant
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.search import spellings_of
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Block

_SHORTEST_PREFIX = 4


@dataclass(frozen=True, slots=True)
class ChangedInput:
    """The blocks to send, in order. Removed ones are still listed, since a call or a result may need their place."""

    numbers: list[int]
    removed: frozenset[int] = frozenset()
    stand_ins: dict[int, str] = field(default_factory=dict)


def is_sendable(block: Block) -> bool:
    """Whether its text goes into a request. Reasoning needs a signature or a ciphertext, which no trace keeps."""
    spelled_out_in_reply = block.kind == "tool_call" and block.tokens == 0
    return block.kind not in ("reasoning", "tool_preamble") and not spelled_out_in_reply


def changed_input(facts: Reconstruction, step: Step, variant: Variant) -> ChangedInput:
    numbers = list(runs.members(step.call.input))
    chosen = facts.trace.numbers_of(variant.blocks)
    if variant.condition == "without":
        return ChangedInput(numbers, removed=frozenset(chosen))
    for number in sorted(chosen):
        if number not in numbers:
            numbers = _put_back(facts, step, numbers, number)
    if variant.stand_in:
        return ChangedInput(numbers, stand_ins=dict.fromkeys(chosen, variant.stand_in))
    return ChangedInput(numbers)


def make_variant(facts: Reconstruction, step: Step, condition: Condition, names: str, words: str = "") -> Variant:
    """The variant that a user describes. `words` is the summary, or the cue."""
    held = set(runs.members(step.call.input))
    pruned = _pruned(facts, step) - held
    if condition == "without":
        numbers = _named(facts, names, held, f"in the input of step {step.number}")
    elif condition == "put back":
        numbers = _named(facts, names, pruned, f"that was pruned before step {step.number}")
    else:
        numbers = _named(facts, names, held | pruned, f"in the input of step {step.number}, or pruned before it")
        if len(numbers) > 1:
            raise InviewError(f"a {condition} stands in for one block, and {names!r} names {len(numbers)}")
    stand_in = words
    if condition == "bare pointer":
        stand_in = f"[{_address(facts, numbers[0])}]"
    elif condition == "pointer with a cue":
        stand_in = f"[{_address(facts, numbers[0])}: {words}]"
    return Variant(condition=condition, blocks=tuple(facts.trace.blocks[n].id for n in numbers), stand_in=stand_in)


def search_candidates(facts: Reconstruction, step: Step, expected_tool: str | None) -> tuple[str, ...]:
    """The blocks that a search may remove: all but the latest request and the expected tool's definition.

    Any behaviour stops without those two, which would explain nothing.
    """
    blocks = facts.trace.blocks
    requests = facts.trace.of_kind(step.call.input, "user_message", "task")
    candidates = []
    for number in runs.members(step.call.input):
        block = blocks[number]
        defines_expected = block.kind == "tool_definition" and block.tool == expected_tool
        if is_sendable(block) and block.text.strip() and number not in requests[-1:] and not defines_expected:
            candidates.append(block.id)
    return tuple(candidates)


def _named(facts: Reconstruction, names: str, among: set[int], where: str) -> list[int]:
    """The blocks that `names` stands for: ids or their starts, with commas between, or else text that one holds."""
    blocks = facts.trace.blocks
    by_name = [_with_id(facts, name.strip(), among) for name in names.split(",")]
    if not all(by_name):
        pattern = re.compile(spellings_of(names))
        by_name = [[number for number in sorted(among) if names and pattern.search(blocks[number].text)]]
    numbers = []
    for fitting in by_name:
        if not fitting:
            raise InviewError(f"no block {where} has the id or the text {names!r}")
        sendable = [number for number in fitting if is_sendable(blocks[number])]
        if not sendable:
            raise InviewError(f"{names!r} names a block that a replay never sends, such as reasoning")
        if len(sendable) > 1:
            ids = ",".join(blocks[number].id for number in sendable[:5])
            raise InviewError(f"{names!r} fits {len(sendable)} blocks {where}; name them by id, as in {ids}")
        numbers += sendable
    return list(dict.fromkeys(numbers))


def _with_id(facts: Reconstruction, name: str, among: set[int]) -> list[int]:
    if name in facts.trace.block_numbers:
        return [number for number in facts.trace.numbers_of([name]) if number in among]
    if len(name) < _SHORTEST_PREFIX:
        return []
    return [number for number in sorted(among) if facts.trace.blocks[number].id.startswith(name)]


def _earlier_steps(step: Step) -> list[Step]:
    """The same agent's calls before this one, the latest first."""
    earlier: list[Step] = []
    while step.previous:
        step = step.previous
        earlier.append(step)
    return earlier


def _pruned(facts: Reconstruction, step: Step) -> set[int]:
    """What the agent had or wrote before this step, and tool output for it that was logged but never delivered."""
    had = set(runs.members(runs.union(*(one.call.input + one.call.output for one in _earlier_steps(step)))))
    asked = had.union(runs.members(step.call.input))
    for number, call in facts.tool_calls.items():
        if call.block in asked and number not in facts.first_step_by_block:
            had.add(number)
    return had


def _put_back(facts: Reconstruction, step: Step, numbers: list[int], number: int) -> list[int]:
    """The input with a block where it last stood, in place of what replaced it. A call and its result come together."""
    blocks = facts.trace.blocks
    histories = (one.call.input + one.call.output for one in _earlier_steps(step))
    then = list(runs.members(next((history for history in histories if runs.holds(history, number)), ())))
    returning = [number]
    stand_ins = set[int]()
    call = facts.tool_calls.get(number)
    if call and call.block == number:
        if not set(call.results) & set(numbers):
            returning += [result for result in call.results if result in then] or call.results[:1]
    elif call and blocks[number].kind in ("tool_result", "raw_output"):
        returning.insert(0, call.block)
        stand_ins.update(result for result in call.results if result not in then)
    for cut in facts.cuts:
        if cut.blocks == (number,) and cut.kind != "compacted":
            stand_ins.update(cut.replaced_by)
    numbers = [held for held in numbers if held not in stand_ins]
    for position, block in enumerate(returning):
        if block not in numbers:
            before = then[: then.index(block)] if block in then else returning[:position]
            numbers.insert(_place_after(numbers, before), block)
    return numbers


def _place_after(numbers: list[int], before: list[int]) -> int:
    """The place just after the last of `before` that is still there."""
    places = {number: place for place, number in enumerate(numbers)}
    return next((places[number] + 1 for number in reversed(before) if number in places), 0)


def _address(facts: Reconstruction, number: int) -> str:
    """What a pointer to the block would show. It is only ever text in a request."""
    block = facts.trace.blocks[number]
    promised = [contract.pointer for contract in facts.trace.contracts if contract.payload == block.id]
    delivered = [delivery.artifact for delivery in facts.deliveries if delivery.block == number]
    return next(iter(promised + delivered), f"artifact://{block.id}")
