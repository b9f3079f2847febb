"""Writes any trace in the native format."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from inview.ingest.assembly.native.records import VERSION
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Block, Trace, TraceFacts


def native_lines(trace: Trace) -> Iterator[bytes]:
    header = trace.model_dump(include={"id", "format", *TraceFacts.model_fields}, exclude_defaults=True)
    yield to_json({"type": "trace", "inview": VERSION, **header}) + b"\n"
    yield from (record_line("agent", agent) for agent in trace.agents)
    yield from (record_line("block", block, role=block.role) for block in trace.blocks)
    for call in trace.invocations:
        given = spans(trace.blocks, call.input)
        written = spans(trace.blocks, call.output)
        yield record_line("invocation", call, parent=call.parent, input=given, output=written)
    yield from (record_line("event", event) for event in trace.events)
    yield from (record_line("contract", contract) for contract in trace.contracts)


def spans(blocks: Sequence[Block], held: Runs) -> list[str | dict[str, str]]:
    ends = ((blocks[start].id, blocks[stop - 1].id) for start, stop in held)
    return [first if first == last else {"first": first, "last": last} for first, last in ends]


def record_line(kind: str, fact: BaseModel, **explicit: Any) -> bytes:
    fields = fact.model_dump(exclude_defaults=True, exclude=set(explicit)) | explicit
    # Ids first and bulk last, for a person who reads the file.
    order = sorted(fields, key=lambda key: (key != "id", key in ("file", "line"), key == "text"))
    return to_json({"type": kind, **{key: fields[key] for key in order}}) + b"\n"
