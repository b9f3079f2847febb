"""The records of the native format. `make schema` publishes their JSON Schema."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from inview.models.facts.trace import Agent, Block, Contract, Fact, Id, InvocationFacts, ReferenceEvent, TraceFacts

VERSION = 1


class TraceRecord(TraceFacts):
    """Opens a trace. A file may hold several, one after another."""

    type: Literal["trace"]
    inview: Literal[1]
    """The version of this format."""
    id: Id | None = None
    """By default it is derived from the first call."""
    format: str = "native"
    """The format that the trace was first read from."""


class AgentRecord(Agent):
    """Names a context window. An agent that needs no name or parent needs no record."""

    type: Literal["agent"]


class BlockRecord(Block):
    """One occurrence of a text, with one origin. It comes before the first call that names it."""

    type: Literal["block"]


class Span(Fact):
    """The blocks from one to another, both included, in the order of the file."""

    first: Id
    last: Id


class InvocationRecord(InvocationFacts):
    """One model call. Calls come in the order in which they were made."""

    type: Literal["invocation"]
    parent: Id | None = None
    """The call that this one continues. If left out, the agent's previous call; null means none."""
    input: tuple[Id | Span, ...]
    """The whole input, in order."""
    output: tuple[Id | Span, ...] = ()


class EventRecord(ReferenceEvent):
    """An artifact reached a rung of the ladder, or failed at it."""

    type: Literal["event"]


class ContractRecord(Contract):
    """The promise behind a pointer to externalised content."""

    type: Literal["contract"]


NativeRecord = TraceRecord | AgentRecord | BlockRecord | InvocationRecord | EventRecord | ContractRecord
RECORD = TypeAdapter[NativeRecord](Annotated[NativeRecord, Field(discriminator="type")])


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"One line of an inview trace, version {VERSION}",
        **RECORD.json_schema(),
    }
