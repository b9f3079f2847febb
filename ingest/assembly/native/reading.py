"""Makes traces of native records, whether they come from a file or from a plugin."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from inview.ingest.assembly.native import records
from inview.ingest.assembly.native.records import RECORD, VERSION, NativeRecord, Span
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import NotATrace, Unreadable
from inview.ingest.files.records import Json
from inview.models.facts import runs
from inview.models.facts.errors import first_problem
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Agent, Block, Contract, Invocation, ReferenceEvent, Trace, TraceFacts

FactType = TypeVar("FactType", bound=BaseModel)
_NO_HEADER = "a native trace needs a valid header"


class _TraceSection:
    """The records from one header to the next."""

    def __init__(self, header: records.TraceRecord, anomalies: Anomalies) -> None:
        self.header = header
        self.anomalies = anomalies
        self.agents: dict[str, Agent] = {}
        self.blocks: list[Block] = []
        self.numbers: dict[str, int] = {}
        self.places: list[Place] = []
        """Where the record of each block stands."""
        self.calls: dict[str, Invocation] = {}
        self.latest: dict[str, str] = {}
        self.events: list[ReferenceEvent] = []
        self.contracts: list[Contract] = []

    def add(self, record: NativeRecord, place: Place) -> None:
        match record:
            case records.AgentRecord():
                self.agents[record.id] = _fact(Agent, record, None)
            case records.BlockRecord() if record.id not in self.numbers:
                self.numbers[record.id] = len(self.blocks)
                self.blocks.append(_fact(Block, record, place))
                self.places.append(place)
            case records.InvocationRecord() if record.id not in self.calls:
                self._call(record, place)
            case records.EventRecord():
                self.events.append(_fact(ReferenceEvent, record, place))
            case records.ContractRecord():
                if not self.anomalies.is_repeat((id(self), record), place):
                    self.contracts.append(_fact(Contract, record, place))
            case _:
                self.anomalies.note("record", place, "left out for repeating an id")

    def _call(self, record: records.InvocationRecord, place: Place) -> None:
        parent = record.parent if "parent" in record.model_fields_set else self.latest.get(record.agent)
        if parent and parent not in self.calls:
            self.anomalies.note("invocation", place, "whose parent is not an earlier one")
            parent = self.latest.get(record.agent)
        given, whole = self._runs(record.input, place)
        output, _ = self._runs(record.output, place)
        fidelity = record.fidelity if whole or record.fidelity == "usage_only" else "partial"
        self.calls[record.id] = _fact(
            Invocation, record, place, parent=parent, input=given, output=output, fidelity=fidelity
        )
        self.agents.setdefault(record.agent, Agent(id=record.agent))
        self.latest[record.agent] = record.id

    def _runs(self, entries: tuple[str | Span, ...], place: Place) -> tuple[runs.Runs, bool]:
        """The blocks, and whether all were found."""
        found: list[runs.Run] = []
        has_gap = False
        for entry in entries:
            if isinstance(entry, str):
                first = last = self.numbers.get(entry)
            else:
                first, last = self.numbers.get(entry.first), self.numbers.get(entry.last)
            if first is None or last is None or first > last:
                self.anomalies.note("reference", place, "to a block that no earlier line defines")
            else:
                found.append((first, last + 1))
                # A line that was lost inside a range may have been one of its blocks.
                has_gap |= first < last and self.anomalies.lost_between(self.places[first], self.places[last])
        held = runs.join(found)
        if sum(stop - start for start, stop in held) > sum(stop - start for start, stop in runs.union(held)):
            self.anomalies.note("invocation", place, "naming a block twice")
            held = runs.of(dict.fromkeys(runs.members(held)))
        return held, len(found) == len(entries) and not has_gap

    def trace(self) -> Trace:
        for event in self.events:
            if event.invocation not in self.calls or (event.block and event.block not in self.numbers):
                self.anomalies.note(
                    "event", Place(event.file or "", event.line or 0), "naming an unknown invocation or block"
                )
        first = next(iter(self.calls.values()), None)
        opening = (self.blocks[number].text for number in runs.members(first.input + first.output if first else ()))
        facts = {name: getattr(self.header, name) for name in TraceFacts.model_fields}
        facts["warnings"] = tuple(dict.fromkeys(self.header.warnings + self.anomalies.warnings()))
        active = {call.agent for call in self.calls.values()}
        return Trace(
            id=self.header.id or stable_id(first and (first.id, first.time), *opening),
            format=self.header.format,
            agents=tuple(agent for agent in self.agents.values() if agent.id in active),
            blocks=tuple(self.blocks),
            invocations=tuple(self.calls.values()),
            events=tuple(self.events),
            contracts=tuple(self.contracts),
            **facts,
        )


def _fact(model: type[FactType], record: BaseModel, place: Place | None, **changes: Any) -> FactType:
    """The fact that a record declares. If it names no place of its own, it gets the record's place."""
    fields = {name: getattr(record, name) for name in model.model_fields} | changes
    if place and fields["file"] is None:
        fields |= place._asdict()
    return model(**fields)


def _validated(value: Json, place: Place, anomalies: Anomalies) -> NativeRecord | None:
    """The record, or None if it is invalid. An unknown key is reported and left out."""
    try:
        return RECORD.validate_python(value)
    except ValidationError as error:
        kinds = {problem["type"] for problem in error.errors()}
        if kinds == {"extra_forbidden"}:
            anomalies.note("record", place, f"read without one key ({first_problem(error)})")
            return RECORD.validate_python(value, extra="ignore")
        if kinds & {"union_tag_invalid", "union_tag_not_found"}:
            anomalies.unknown("record", value.get("type"), place)
        else:
            count = anomalies.lose if value.get("type") == "block" else anomalies.note
            count("invalid record", place, f"({first_problem(error)})")
        return None


def native_traces(values: Iterable[tuple[Json, Place]], anomalies: Anomalies) -> Iterator[Trace]:
    sections: list[_TraceSection] = []
    for value, place in values:
        if is_header(value) and isinstance(value["inview"], int) and value["inview"] > VERSION:
            raise Unreadable(f"version {value['inview']} of the native format needs a newer inview")
        record = _validated(value, place, anomalies)
        if isinstance(record, records.TraceRecord):
            sections.append(_TraceSection(record, anomalies))
        elif is_header(value):
            raise Unreadable(f"{_NO_HEADER}: {anomalies.warnings()[-1]}")
        elif record and not sections:
            raise NotATrace(f'{_NO_HEADER}: line {place.line} comes before {{"type": "trace", "inview": 1}}')
        elif record:
            sections[-1].add(record, place)
    return (section.trace() for section in sections)


def is_header(record: Json) -> bool:
    return record.get("type") == "trace" and "inview" in record
