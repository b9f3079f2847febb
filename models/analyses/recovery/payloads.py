"""Finds what was externalised: by a declared contract, or by the habits of real harnesses, which promise less."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from inview.models.context.conventions import label_meaning
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import NameIndex, canonical, mentions
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.output import saved_to
from inview.models.facts.trace import Block, Contract, Trace

PayloadOrigin = Literal[
    "declared", "pointer in the text", "persisted output", "named after compaction", "the agent's note"
]

_POINTER = "artifact://"
_NOTE = re.compile(
    r"(?:note|plan|memor|scratch|todo|progress|handoff|journal|finding)[^\n]{0,200}\.(?:md|txt)$", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Payload:
    """Content that left the window with a way back, and the contract for getting it."""

    contract: Contract
    origin: PayloadOrigin
    block: int | None = None
    """The block that holds its content, if the log does."""

    @property
    def promise(self) -> Literal["externalised", "refetchable"]:
        """A project's file persists on its own; nobody has promised to keep it."""
        return "refetchable" if self.origin == "named after compaction" else "externalised"

    @property
    def address(self) -> str:
        """What a text must hold to point at it: a whole URL, or a file's name."""
        name = canonical(self.contract.pointer)
        return name if "://" in name else name.rpartition("/")[2]


def find_payloads(trace: Trace, deliveries: list[Delivery], calls: dict[int, ToolCall]) -> list[Payload]:
    payloads = [
        Payload(contract, "declared", trace.block_numbers.get(contract.payload or "")) for contract in trace.contracts
    ]
    known = {canonical(contract.pointer) for contract in trace.contracts}
    for payload in (*_notes(trace, deliveries), *_implied(trace, calls)):
        name = canonical(payload.contract.pointer)
        if name not in known:
            known.add(name)
            payloads.append(payload)
    return payloads


def _implied(trace: Trace, calls: dict[int, ToolCall]) -> Iterator[Payload]:
    raw = {block.call_id: number for number, block in enumerate(trace.blocks) if block.kind == "raw_output"}
    for number, block in enumerate(trace.blocks):
        place = {"file": block.file, "line": block.line}
        call = calls.get(number)
        if label_meaning(block).names_only and (named := next(mentions(block.text), None)):
            yield Payload(Contract(pointer=named.name, locator=named.name, **place), "named after compaction")
        elif block.kind == "tool_result" and (path := saved_to(block.text)):
            provenance = f"{call.tool} call {block.call_id}" if call else None
            contract = Contract(pointer=path, locator=path, representation="raw output", provenance=provenance, **place)
            yield Payload(contract, "persisted output", raw.get(block.call_id))
        else:
            for pointer in _pointers_in(block, call):
                yield Payload(Contract(pointer=pointer, **place), "pointer in the text")


def _pointers_in(block: Block, call: ToolCall | None) -> list[str]:
    """The pointers that a block hands to the agent. Those in its own words or in a file are only text."""
    if block.role == "assistant" or block.kind == "tool_definition":
        return []
    if (call and call.action in ("read", "search", "shell")) or _POINTER not in block.text:
        return []
    names = dict.fromkeys(mention.name for mention in mentions(block.text))
    return [name for name in names if name.startswith(_POINTER) and not name.endswith("/")]


def _notes(trace: Trace, deliveries: list[Delivery]) -> Iterator[Payload]:
    """Prose that the agent wrote to a file, and then read back or named as its notes."""
    last_reads = {one.artifact: place for place, one in enumerate(deliveries) if one.how in (How.READ, How.COMMAND)}
    last_read_of = NameIndex[int]()
    for artifact, place in last_reads.items():
        last_read_of.setdefault(artifact, place)
    for place, written in enumerate(deliveries):
        if written.how is not How.OWN_WRITE or not written.artifact.endswith((".md", ".txt")):
            continue
        read_back = any(last > place for last in last_read_of.fitting(written.artifact).values())
        folder_and_name = "/".join(written.artifact.split("/")[-2:])
        if read_back or _NOTE.search(folder_and_name):
            block = trace.blocks[written.block]
            contract = Contract(
                pointer=written.artifact,
                locator=written.artifact,
                representation="note",
                provenance=f"{block.tool} call {block.call_id}",
                file=block.file,
                line=block.line,
            )
            yield Payload(contract, "the agent's note", written.block)
