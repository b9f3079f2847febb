"""Turns each finished call into native records, and ties what was declared to the calls that bear it out.

It links no requests itself: `RequestAssembler` says which call a request continues and which of its blocks are new.
Those blocks are numbered again here, in the order of the file.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from inview.ingest.assembly.native.writer import spans
from inview.ingest.assembly.requests.assembler import RequestAssembler
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.assembly.requests.request import Request
from inview.ingest.decoders.responses import Response
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.recorder.declarations import DISTINCT_LENGTH, AwaitedCut, AwaitedEvent, Markings, SoughtText
from inview.ingest.recorder.output import RecordingFile
from inview.ingest.recorder.pending_call import PendingCall
from inview.ingest.recorder.requests import readable_request
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import MAIN, Agent, Block, Contract, Cut, Invocation, InvocationFacts, ReferenceEvent

_LONGEST_ERROR = 2000


@dataclass(frozen=True, slots=True)
class _WrittenCall:
    id: str
    agent: str
    input: Runs
    output: Runs
    lacks_output: bool
    """The server went on working after it answered, so what it wrote is not here."""


class CallWriter:
    """Writes calls, contracts and events, and keeps the declarations that wait for a call."""

    def __init__(self, output: RecordingFile, window: int | None, output_reserve: int | None) -> None:
        self.output = output
        self.window = window
        self.output_reserve = output_reserve
        self.markings = Markings()
        self.cuts: list[AwaitedCut] = []
        self._events: list[AwaitedEvent] = []
        # Each pointer with its text, in the order of their contracts.
        self._externalised: dict[tuple[str, SoughtText], None] = {}
        self._assembler = RequestAssembler(Anomalies())
        # The blocks in the file. A block's number is its index here, and not the one that the assembler gave it.
        self._blocks: list[Block] = []
        self._number_by_linked_number: dict[int, int] = {}
        self._number_by_linked_id: dict[str, int] = {}
        self._number_by_content: dict[Block, int] = {}
        self._objectives: set[int] = set()
        self._calls: dict[str, _WrittenCall] = {}
        self._latest_by_agent: dict[str, _WrittenCall] = {}
        self._asker_by_call_id: dict[str, _WrittenCall] = {}
        self._name_by_linked_agent: dict[str, str] = {}
        self._agent_by_thread: dict[str, str] = {}

    @property
    def calls_written(self) -> int:
        return len(self._calls)

    def add_call(self, pending: PendingCall, response: Response) -> None:
        request = readable_request(pending.body)
        request = replace(request, head=self.markings.split(request.head), history=self.markings.split(request.history))
        agent = pending.agent or self._agent_of(request)
        if request.thread and request.thread not in self._agent_by_thread:
            self._add_thread(request.thread, agent, request.parent_thread)
        linked = self._link(replace(request, thread=agent), pending, response)
        self._name_by_linked_agent.setdefault(linked.agent, agent)
        parent = self._calls.get(linked.parent or "")
        lacks_history = bool(request.only_new and parent and parent.lacks_output)
        call = _WrittenCall(
            id=linked.id,
            agent=agent,
            input=self._written(linked.input),
            output=self._written(linked.output),
            lacks_output=lacks_history or bool(pending.body.get("background")),
        )
        parent_input = parent.input if parent else ()
        entered = list(runs.members(runs.minus(call.input, parent_input)))
        left = list(runs.members(runs.minus(parent_input, call.input)))
        facts = {name: getattr(linked, name) for name in InvocationFacts.model_fields} | {
            "agent": agent,
            "file": None,
            "line": None,
            "fidelity": "partial" if lacks_history else linked.fidelity,
            "error": linked.error and linked.error[:_LONGEST_ERROR],
            "window": pending.window or self.window,
            "output_reserve": linked.output_reserve or self.output_reserve,
            "objective": self._ids([number for number in sorted(self._objectives) if runs.holds(call.input, number)]),
            "cuts": (*map(self._renumbered, linked.cuts), *self._declared_cuts(left)),
        }
        self.output.add(
            "invocation",
            self.output.checked(InvocationFacts, **facts),
            parent=parent and parent.id,
            input=spans(self._blocks, call.input),
            output=spans(self._blocks, call.output),
        )
        if request.fidelity == "partial":
            self.output.problem("part of a request could not be read, so its call is marked partial")
        self._remember(call)
        self._settle_events(call, entered)

    def add_contract(self, contract: Contract, text: SoughtText, cut: Cut) -> None:
        """Writes a contract, once. To put the same text away again is a further cut under the first contract."""
        payload = next((block.id for block in reversed(self._blocks) if text.is_in(block.text)), None)
        if payload:
            self.cuts.append(AwaitedCut(cut, (text,), contract.pointer))
        if (contract.pointer, text) not in self._externalised:
            self._externalised[contract.pointer, text] = None
            self.output.add("contract", contract.model_copy(update={"payload": payload}))

    def add_event(self, awaited: AwaitedEvent) -> None:
        asker = None if awaited.needs_input else self._asker(awaited)
        if asker:
            self._write_event(awaited.event, asker)
        else:
            self._events.append(awaited)

    def loose_ends(self) -> list[str]:
        """What was declared and never borne out. It is not written, since the trace holds only what was sent."""
        if not self._calls:
            return ["no model call was recorded"]
        unused = sum(not marking.used for marking in self.markings.by_text.values())
        counts = {
            "declared texts that no later call sent as new": unused,
            "declared cuts that no later call showed": sum(one.cut.kind != "externalised" for one in self.cuts),
            "declared events that no call bore out": len(self._events),
        }
        found = [f"{what}: {number}" for what, number in counts.items() if number]
        return [*found, *self._assembler.builder.anomalies.warnings()]

    def _remember(self, call: _WrittenCall) -> None:
        self._calls[call.id] = call
        self._latest_by_agent.pop(call.agent, None)  # so that the most recent comes last
        self._latest_by_agent[call.agent] = call
        for block in self._blocks_in(call.output):
            if block.call_id:
                self._asker_by_call_id[block.call_id] = call

    def _asker(self, awaited: AwaitedEvent) -> _WrittenCall | None:
        """The call that led to an event: by the tool call's id, else one that named the artifact, else the latest."""
        if awaited.call_id:
            return self._asker_by_call_id.get(awaited.call_id)
        latest_first = list(reversed(self._latest_by_agent.values()))
        for call in latest_first:
            if any(awaited.event.artifact in block.text for block in self._blocks_in(call.output)):
                return call
        return latest_first[0] if latest_first else None

    def _add_thread(self, thread: str, agent: str, parent_thread: str | None) -> None:
        self._agent_by_thread[thread] = agent
        starter = self._agent_by_thread.get(parent_thread or "")
        if starter and starter != agent:
            self.output.add("agent", Agent(id=agent, parent=starter))

    def _agent_of(self, request: Request) -> str:
        """The name of the agent that a request belongs to, where the caller gave none."""
        if request.thread in self._agent_by_thread:
            return self._agent_by_thread[request.thread]
        parent = self._assembler.lineage.parent_of(request)
        parts = request.head + request.history
        has_reply = any(part.role == "assistant" for part in parts)
        if not (parent and has_reply):
            # A declared cut explains a request that looks like a new conversation, or like the summariser's.
            for awaited in self.cuts:
                has_stand_in = awaited.stand_in and any(awaited.stand_in in part.text for part in parts)
                if (has_stand_in or has_reply) and (owner := self._owner(awaited)):
                    return owner
        if parent:
            return self._calls[parent.id].agent
        if MAIN not in self._latest_by_agent:
            return MAIN
        number = len(self._latest_by_agent) + 1
        while f"agent-{number}" in self._latest_by_agent:
            number += 1
        return f"agent-{number}"

    def _owner(self, awaited: AwaitedCut) -> str | None:
        """The eldest agent that holds what is to go: the one that wrote its summary holds it too."""
        for agent in dict.fromkeys(call.agent for call in self._calls.values()):
            if any(map(awaited.names, self._blocks_in(self._latest_by_agent[agent].input))):
                return agent
        return None

    def _link(self, request: Request, pending: PendingCall, response: Response) -> Invocation:
        model = pending.body.get("model")
        body = pending.body | {"model": model if isinstance(model, str) else None}
        exchange = Exchange(body, response, pending.time, pending.compacts)
        place = Place(self.output.path.name, self.output.lines + 1)
        # Not `add_once`, which takes a repeated response for a line that was logged twice.
        call = self._assembler.add(self._assembler.lineage.parent_of(request), request, exchange, place)
        return self._assembler.builder.calls[call.id]

    def _written(self, linked: Runs) -> Runs:
        """The blocks' numbers in the file, once the new ones are in it."""
        in_file = self._number_by_linked_number
        members = list(runs.members(linked))
        taken = {in_file[number] for number in members if number in in_file}
        for number in members:
            if number not in in_file:
                in_file[number] = self._write_block(self._assembler.builder[number], taken)
                taken.add(in_file[number])
        return runs.of(in_file[number] for number in members)

    def _write_block(self, linked: Block, taken: set[int]) -> int:
        """Writes a block and gives its number. An equal block is used again, unless its number is `taken`."""
        marking = self.markings.by_text.get(linked.text.strip())
        author = self._name_by_linked_agent.get(linked.author or "")
        changes: dict[str, Any] = {"id": "", "file": None, "line": None, "author": author}
        if marking:
            changes |= marking.facts
        if linked.call_id:
            # A result is paired with its call by their kinds.
            changes["kind"] = linked.kind
        content = linked.model_copy(update=changes)
        # Conversations share their rules and attachments. What a model writes belongs to one call.
        shared = content.role == "system" or (content.role != "assistant" and len(content.text) >= DISTINCT_LENGTH)
        number = self._number_by_content.get(content) if shared else None
        if number is None or number in taken:
            number = len(self._blocks)
            self._number_by_content[content] = number
            block = content.model_copy(update={"id": f"b{number + 1}"})
            self._blocks.append(block)
            self.output.add("block", block, role=block.role)
        self._number_by_linked_id[linked.id] = number
        if marking:
            marking.used = True
            if marking.objective:
                self._objectives.add(number)
        return number

    def _renumbered(self, cut: Cut) -> Cut:
        """A cut with the file's block ids. What the server cut before any call held it is not in the file."""
        known = [self._number_by_linked_id[name] for name in cut.blocks if name in self._number_by_linked_id]
        return cut.model_copy(update={"blocks": self._ids(known)})

    def _declared_cuts(self, left: list[int]) -> list[Cut]:
        cuts = []
        for awaited in sorted(self.cuts, key=lambda awaited: not awaited.texts):
            if gone := [number for number in left if awaited.names(self._blocks[number])]:
                cuts.append(awaited.cut.model_copy(update={"blocks": self._ids(gone)}))
                left = sorted(set(left) - set(gone))
                self.cuts.remove(awaited)
        return cuts

    def _settle_events(self, call: _WrittenCall, entered: list[int]) -> None:
        """Writes the events that this call bears out, and an admission for each externalised text that came back."""
        new_blocks = [self._blocks[number] for number in entered if self._blocks[number].role != "assistant"]
        admitted: set[tuple[str, str]] = set()
        waiting = self._events
        self._events = []
        for awaited in waiting:
            if not awaited.needs_input:
                self.add_event(awaited)
                continue
            # A name can have been in the input all along, and an admission is of something new.
            is_admission = awaited.event.rung == "admitted"
            candidates = new_blocks if is_admission else self._blocks_in(call.input)
            carrier = next((block for block in candidates if awaited.is_shown_by(block)), None)
            if carrier is None:
                self._events.append(awaited)
                continue
            self._write_event(awaited.event, call, carrier)
            if is_admission:
                admitted.add((awaited.event.artifact, carrier.id))
        for pointer, text in self._externalised:
            for block in new_blocks:
                if (pointer, block.id) not in admitted and text.is_in(block.text):
                    event = ReferenceEvent(artifact=pointer, rung="admitted", invocation=call.id)
                    self._write_event(event, call, block)

    def _write_event(self, event: ReferenceEvent, call: _WrittenCall, block: Block | None = None) -> None:
        self.output.add("event", event.model_copy(update={"invocation": call.id, "block": block and block.id}))

    def _blocks_in(self, numbers: Runs) -> Iterator[Block]:
        return (self._blocks[number] for number in runs.members(numbers))

    def _ids(self, numbers: list[int]) -> tuple[str, ...]:
        return tuple(self._blocks[number].id for number in numbers)
