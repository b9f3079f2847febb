"""Writes any trace in the native format."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from inview.ingest.native.records import VERSION
from inview.models.runs import Runs
from inview.models.trace import Trace, TraceFacts


def native_lines(trace: Trace) -> Iterator[bytes]:
    def spans(held: Runs) -> list[str | dict[str, str]]:
        ends = ((trace.blocks[start].id, trace.blocks[stop - 1].id) for start, stop in held)
        return [first if first == last else {"first": first, "last": last} for first, last in ends]

    header = trace.model_dump(include={"id", "format", *TraceFacts.model_fields}, exclude_defaults=True)
    yield to_json({"type": "trace", "inview": VERSION, **header}) + b"\n"
    yield from (_line("agent", agent) for agent in trace.agents)
    yield from (_line("block", block, role=block.role) for block in trace.blocks)
    for call in trace.invocations:
        yield _line("invocation", call, parent=call.parent, input=spans(call.input), output=spans(call.output))
    yield from (_line("event", event) for event in trace.events)
    yield from (_line("contract", contract) for contract in trace.contracts)


def _line(kind: str, fact: BaseModel, **explicit: Any) -> bytes:
    fields = fact.model_dump(exclude_defaults=True, exclude=set(explicit)) | explicit
    # Ids first and bulk last, for a person who reads the file.
    order = sorted(fields, key=lambda key: (key != "id", key in ("file", "line"), key == "text"))
    return to_json({"type": kind, **{key: fields[key] for key in order}}) + b"\n"
