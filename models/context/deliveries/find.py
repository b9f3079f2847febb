"""Every delivery in a trace: those that blocks and events declare, and those that tool calls imply."""

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain

from inview.models.context.conventions import EDITS_OPEN_FILE, label_meaning
from inview.models.context.deliveries.by_shell import command_deliveries, script_of
from inview.models.context.deliveries.by_tool import tool_deliveries
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.deliveries.pasted import pasted_deliveries
from inview.models.context.memory import carried
from inview.models.context.text.names import NameIndex, canonical, is_file_name, is_url, mentions
from inview.models.context.tools.calls import ToolCall, output_of
from inview.models.context.tools.output import ToolOutput, saved_to
from inview.models.context.tools.shell import read_script
from inview.models.facts.lines import merged
from inview.models.facts.trace import Block, Lines, Trace


def find_deliveries(trace: Trace, calls: dict[int, ToolCall]) -> list[Delivery]:
    deliveries: list[Delivery] = []
    reader = _CallReader(trace)
    declared = {event.block: event for event in trace.events if event.rung == "admitted" and event.ok and event.block}
    for number, block in enumerate(trace.blocks):
        call = calls.get(number)
        if event := declared.get(block.id):
            deliveries.append(_declared(number, block, event.artifact, event.lines, event.total_lines, call, trace))
        elif block.artifact and block.kind != "raw_output":
            deliveries.append(_declared(number, block, block.artifact, block.lines, block.total_lines, call, trace))
            if call and not block.failed and _edits(call):
                deliveries.append(Delivery(deliveries[-1].artifact, call.block, "part", How.OWN_EDIT, changes=True))
        elif not call or _may_hold_pasted(call, trace.blocks[call.block].text, block.text):
            deliveries += pasted_deliveries(number, block)
        if call and call.block == number:
            deliveries += reader.implied_by(call, *(n for n in call.results if trace.blocks[n].id in declared))
    deliveries += [*_moved_payloads(trace, calls), *_read_elsewhere(trace, deliveries)]
    return [delivery for delivery in dict.fromkeys(deliveries) if delivery.artifact.strip(".")]


def _edits(call: ToolCall) -> bool:
    command = call.arguments.get("input") if call.action == "shell" else None
    return call.action in ("write", "edit") or bool(EDITS_OPEN_FILE.match(str(command)))


def _may_hold_pasted(call: ToolCall, asked: str, answer: str) -> bool:
    """Whether to look for labelled files in a call's text.

    A call that names its files needs no labels, and the banners that a command echoes prove nothing.
    """
    if call.action == "read":
        return answer.startswith("--- ") and any(isinstance(value, list) for value in call.arguments.values())
    return call.action is None or (call.action == "shell" and "*" in asked)


def _moved_payloads(trace: Trace, calls: dict[int, ToolCall]) -> Iterator[Delivery]:
    """Content that was later moved behind a pointer was that pointer's artifact all along."""
    for contract in trace.contracts:
        if contract.payload in trace.block_numbers:
            yield Delivery(canonical(contract.pointer), trace.block_numbers[contract.payload], "whole", How.BEFORE_MOVE)
    for number, call in calls.items():
        if number in call.results[1:] and not trace.blocks[number].continues:
            pointer = next(mentions(trace.blocks[number].text[:400]), None)
            if pointer and pointer.name.startswith("artifact://"):
                yield Delivery(canonical(pointer.name), call.results[0], "whole", How.BEFORE_MOVE)


def _read_elsewhere(trace: Trace, deliveries: list[Delivery]) -> Iterator[Delivery]:
    """To read the file that a cut output was saved to is to read more of what that output held."""
    parts = [delivery for delivery in deliveries if delivery.extent == "part"]
    saved = {number: saved_to(trace.blocks[number].text) for number in {part.block for part in parts}}
    if not any(saved.values()):
        return
    index = NameIndex[list[Delivery]]()
    for delivery in deliveries:
        index.setdefault(delivery.artifact, []).append(delivery)
    for preview in parts:
        if path := saved[preview.block]:
            for later in chain.from_iterable(index.fitting(canonical(path)).values()):
                if later.block > preview.block and later.extent != "nothing":
                    yield replace(later, artifact=preview.artifact, is_id=preview.is_id)


class _CallReader:
    """Reads the tool calls of one trace. A command that is run again is parsed only once."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._read_script = cache(read_script)

    @carried
    def implied_by(self, call: ToolCall, *declared: int) -> list[Delivery]:
        """The deliveries that follow from its arguments and results, but for the results that an event declares."""
        found: list[Delivery] = []
        script = script_of(call, self._read_script) if call.action == "shell" else None
        for number, result in _undeclared_results(self._trace, call, declared):
            if script:
                found += command_deliveries(script, call.block, number, result)
            else:
                found += tool_deliveries(call, number, result)
        return found


def _undeclared_results(
    trace: Trace, call: ToolCall, declared: Container[int]
) -> Iterator[tuple[int | None, ToolOutput]]:
    """A call's results, with their block numbers. It has several where the first was later cleared or cut."""
    if not call.results:
        yield None, call.output
        return
    first = call.results[0]
    original = None if first == call.block else trace.blocks[first].text
    for number in call.results:
        block = trace.blocks[number]
        if block.artifact or number in declared or (block.continues and not block.media):
            continue
        if number == first:
            yield number, call.output
        else:
            yield number, output_of(block, None if block.media else original)


def _declared(
    number: int, block: Block, name: str, lines: Lines, total: int | None, call: ToolCall | None, trace: Trace
) -> Delivery:
    """The delivery of a block that the trace says holds an artifact. The block's text may show that it holds less."""
    is_id = not (is_url(name) or is_file_name(name) or name.startswith(("/", "~")) or "\\" in name)
    folder = call.cwd if call else trace.project
    artifact = name if is_id else canonical(name, folder)
    how = How.READ if block.kind == "tool_result" else How.ATTACHMENT
    found = Delivery(
        artifact, number, "part", how, merged(lines), total, asked=call.block if call else None, is_id=is_id
    )
    result = output_of(block)
    if block.failed:
        return replace(found, extent="nothing", how=How.FAILED_READ, lines=(), failed=True)
    if block.kind in ("summary", "report"):
        return replace(found, extent="digest", how=How.DIGEST, lines=())
    if label_meaning(block).shows_change:
        return replace(found, how=How.CHANGED_PART, lines=result.numbered, changes=True)
    if result.is_cut and not (result.numbered and result.numbered == found.lines):
        cut = How.CUT_READ if how is How.READ else How.CUT_ATTACHMENT
        return replace(found, how=cut, lines=result.numbered)
    if result.is_paged and result.showing and not lines:
        return replace(found, lines=result.showing[0], total_lines=result.showing[1])
    whole = not lines or (total is not None and found.lines == ((1, total),))
    return replace(found, extent="whole") if whole else found
