"""Every delivery in a trace: those that blocks and events declare, and those that tool calls imply."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import chain

from inview.models.context.deliveries.by_shell import command_deliveries, script_of
from inview.models.context.deliveries.by_tool import tool_deliveries
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.deliveries.pasted import embedded_deliveries
from inview.models.context.text.names import NameIndex, canonical, is_file_name, is_url, mentions
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.output import ToolOutput, saved_to
from inview.models.facts.lines import merged
from inview.models.facts.trace import Block, Lines, Trace

# Commands of a viewer that holds one file open, which only their output names.
_EDITS_OPEN_FILE = re.compile(r"\s*+(?:edit|insert|create)\s")


def find_deliveries(trace: Trace, calls: dict[int, ToolCall]) -> list[Delivery]:
    deliveries: list[Delivery] = []
    declared = {event.block: event for event in trace.events if event.rung == "admitted" and event.ok and event.block}
    for number, block in enumerate(trace.blocks):
        call = calls.get(number)
        if event := declared.get(block.id):
            deliveries.append(_declared(number, block, event.artifact, event.lines, event.total_lines, call, trace))
        elif block.artifact and block.kind != "raw_output":
            deliveries.append(_declared(number, block, block.artifact, block.lines, block.total_lines, call, trace))
            if call and not block.failed and _edits(call):
                deliveries.append(Delivery(deliveries[-1].artifact, call.block, "part", How.OWN_EDIT, changes=True))
        elif not call or _may_label(call, trace.blocks[call.block].text, block.text):
            deliveries += embedded_deliveries(number, block)
        if call and call.block == number:
            deliveries += _implied(trace, call, declared)
    deliveries += [*_payloads(trace, calls), *_read_elsewhere(trace, deliveries)]
    return [delivery for delivery in dict.fromkeys(deliveries) if delivery.artifact.strip(".")]


def _edits(call: ToolCall) -> bool:
    command = call.arguments.get("input") if call.action == "shell" else None
    return call.action in ("write", "edit") or bool(_EDITS_OPEN_FILE.match(str(command)))


def _may_label(call: ToolCall, asked: str, answer: str) -> bool:
    """A call that names its files needs no labels, and the banners that a command echoes prove nothing."""
    if call.action == "read":
        return answer.startswith("--- ") and any(isinstance(value, list) for value in call.arguments.values())
    return call.action is None or (call.action == "shell" and "*" in asked)


def _payloads(trace: Trace, calls: dict[int, ToolCall]) -> Iterator[Delivery]:
    """Content that was later moved behind a pointer was that pointer's artifact all along."""
    moved = [(c.pointer, trace.block_numbers[c.payload]) for c in trace.contracts if c.payload in trace.block_numbers]
    for number, call in calls.items():
        if number in call.results[1:] and not trace.blocks[number].continues:
            named = [mention.name for mention in mentions(trace.blocks[number].text[:400])]
            moved += [(name, call.results[0]) for name in named[:1] if name.startswith("artifact://")]
    for pointer, number in moved:
        yield Delivery(canonical(pointer), number, "whole", How.BEFORE_MOVE)


def _read_elsewhere(trace: Trace, deliveries: list[Delivery]) -> Iterator[Delivery]:
    """To read the file that a cut output was saved to is to read more of what that output held."""
    saved = {n: saved_to(trace.blocks[n].text) for n in {d.block for d in deliveries if d.extent == "part"}}
    index = NameIndex[list[Delivery]]()
    for delivery in deliveries if any(saved.values()) else ():
        index.setdefault(delivery.artifact, []).append(delivery)
    for preview in deliveries:
        if preview.extent == "part" and (path := saved[preview.block]):
            for later in chain.from_iterable(index.fitting(canonical(path)).values()):
                if later.block > preview.block and later.extent != "nothing":
                    yield replace(later, artifact=preview.artifact, is_id=preview.is_id)


def _implied(trace: Trace, call: ToolCall, declared: Container[str | None]) -> Iterator[Delivery]:
    """A call has several results where one was later cleared or cut, and each delivers for itself."""
    script = script_of(call) if call.action == "shell" else None
    first = next(iter(call.results), None)
    original = None if first is None or call.block == first else trace.blocks[first].text
    results: list[int | None] = [*call.results]
    for number in results or [None]:
        block = trace.blocks[number] if number is not None else None
        if block and (block.artifact or block.id in declared or (block.continues and not block.media)):
            continue
        result = (
            ToolOutput(block.text, block.failed, None if number == first or block.media else original)
            if block
            else ToolOutput("", False)
        )
        yield from (
            command_deliveries(script, call.block, number, result) if script else tool_deliveries(call, number, result)
        )


def _declared(
    number: int, block: Block, name: str, lines: Lines, total: int | None, call: ToolCall | None, trace: Trace
) -> Delivery:
    is_id = not (is_url(name) or is_file_name(name) or name.startswith(("/", "~")) or "\\" in name)
    artifact = name if is_id else canonical(name, call.cwd if call else trace.project)
    how = How.READ if block.kind == "tool_result" else How.ATTACHMENT
    found = Delivery(
        artifact, number, "part", how, merged(lines), total, asked=call.block if call else None, is_id=is_id
    )
    result = ToolOutput(block.text, block.failed)
    if block.failed:
        return replace(found, extent="nothing", how=How.FAILED_READ, lines=(), failed=True)
    if block.kind in ("summary", "report"):
        return replace(found, extent="digest", how=How.DIGEST, lines=())
    if block.label == "edited_text_file":
        return replace(found, how=How.CHANGED_PART, lines=result.numbered, changes=True)
    if result.is_cut and not (result.numbered and result.numbered == found.lines):
        cut = How.CUT_READ if how is How.READ else How.CUT_ATTACHMENT
        return replace(found, how=cut, lines=result.numbered)
    if result.is_paged and result.showing and not lines:
        return replace(found, lines=result.showing[0], total_lines=result.showing[1])
    whole = not lines or (total is not None and found.lines == ((1, total),))
    return replace(found, extent="whole") if whole else found
