"""Turns each finished call into native records, and ties what was declared to the calls that bear it out.

The shared request linker says which call a request continues and which of its blocks are new. Its blocks are then
numbered again here, in the order of the file.
"""

from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any

from inview.ingest.assembly.native.writer import spans
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.assembly.requests.request import Request
from inview.ingest.assembly.requests.session import Session
from inview.ingest.decoders.responses import Response
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.recorder.capture import Capture
from inview.ingest.recorder.declarations import DISTINCT, AwaitedCut, AwaitedEvent, Markings, Wanted
from inview.ingest.recorder.output import Output
from inview.ingest.recorder.requests import readable_request
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import MAIN, Block, Contract, Cut, Invocation, InvocationFacts, ReferenceEvent

_LONGEST_ERROR = 2000


@dataclass(frozen=True, slots=True)
class _Call:
    id: str
    agent: str
    input: Runs
    output: Runs
    lacks_output: bool
    """The server went on working after it answered, so what it wrote is not here."""


class Journal:
    def __init__(self, output: Output, window: int | None, output_reserve: int | None) -> None:
        self.output, self.window, self.output_reserve = output, window, output_reserve
        self.markings = Markings()
        self.cuts: list[AwaitedCut] = []
        self._events: list[AwaitedEvent] = []
        self._stored: dict[tuple[str, Wanted], None] = {}
        self._session = Session(Anomalies())
        self._blocks: list[Block] = []
        self._numbers: dict[int, int] = {}
        self._by_content: dict[Block, int] = {}
        self._by_id: dict[str, int] = {}
        self._objectives: set[int] = set()
        self._calls: dict[str, _Call] = {}
        self._latest: dict[str, _Call] = {}
        self._askers: dict[str, _Call] = {}
        self._names: dict[str, str] = {}

    def add_call(self, capture: Capture, response: Response) -> None:
        request = readable_request(capture.body)
        request = replace(request, head=self.markings.split(request.head), history=self.markings.split(request.history))
        agent = capture.agent or self._agent_of(request)
        linked = self._link(replace(request, thread=agent), capture, response)
        self._names.setdefault(linked.agent, agent)
        parent = self._calls.get(linked.parent or "")
        gap = bool(request.only_new and parent and parent.lacks_output)
        given = self._written(linked.input)
        call = _Call(linked.id, agent, given, self._written(linked.output), gap or bool(capture.body.get("background")))
        entered = list(runs.members(runs.minus(given, parent.input if parent else ())))
        left = list(runs.members(runs.minus(parent.input, given))) if parent else []
        facts = {name: getattr(linked, name) for name in InvocationFacts.model_fields} | {
            "agent": agent,
            "file": None,
            "line": None,
            "fidelity": "partial" if gap else linked.fidelity,
            "error": linked.error and linked.error[:_LONGEST_ERROR],
            "window": capture.window or self.window,
            "output_reserve": linked.output_reserve or self.output_reserve,
            "objective": self._ids([n for n in sorted(self._objectives) if runs.holds(given, n)]),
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
        self._latest.pop(agent, None)
        self._calls[call.id] = self._latest[agent] = call
        self._askers |= {asked: call for n in runs.members(call.output) if (asked := self._blocks[n].call_id)}
        self._settle_events(call, entered)

    def add_contract(self, contract: Contract, text: Wanted, cut: Cut) -> None:
        """To put the same text away again is a further cut under the first contract."""
        payload = next((block.id for block in reversed(self._blocks) if text.is_in(block.text)), None)
        if payload:
            self.cuts.append(AwaitedCut(cut, (text,), contract.pointer))
        if (contract.pointer, text) not in self._stored:
            self._stored[contract.pointer, text] = None
            self.output.add("contract", contract.model_copy(update={"payload": payload}))

    def add_event(self, awaited: AwaitedEvent) -> None:
        event, latest = awaited.event, list(reversed(self._latest.values()))
        if event.rung in ("rendered", "admitted") and event.ok:
            asker = None
        elif awaited.call_id:
            asker = self._askers.get(awaited.call_id)
        else:
            naming = (
                call
                for call in latest
                if any(event.artifact in self._blocks[n].text for n in runs.members(call.output))
            )
            asker = next(naming, latest[0] if latest else None)
        if asker:
            self._write_event(event, asker)
        else:
            self._events.append(awaited)

    def loose_ends(self) -> list[str]:
        """What was declared and never borne out. It is not written, since the trace holds only what was sent."""
        unused = sum(not marking.used for marking in self.markings.by_text.values())
        counts = {
            "declared texts that no later call sent as new": unused,
            "declared cuts that no later call showed": sum(one.cut.kind != "externalised" for one in self.cuts),
            "declared events that no call bore out": len(self._events),
        }
        found = [f"{what}: {number}" for what, number in counts.items() if number]
        return [*found, *self._session.builder.anomalies.warnings()] if self._calls else ["no model call was recorded"]

    def _agent_of(self, request: Request) -> str:
        """A declared cut explains a request that looks like a new conversation, or like the summariser's."""
        parent, parts = self._session.lineage.parent_of(request), request.head + request.history
        replied = any(part.role == "assistant" for part in parts)
        for awaited in [] if parent and replied else self.cuts:
            stood_in = awaited.stand_in and any(awaited.stand_in in part.text for part in parts)
            if (stood_in or replied) and (owner := self._owner(awaited)):
                return owner
        if parent:
            return self._calls[parent.id].agent
        numbered = (f"agent-{number}" for number in count(len(self._latest) + 1))
        return next(name for name in chain([MAIN], numbered) if name not in self._latest)

    def _owner(self, awaited: AwaitedCut) -> str | None:
        """The eldest agent that holds what is to go: the one that wrote its summary holds it too."""
        for agent in dict.fromkeys(call.agent for call in self._calls.values()):
            if any(awaited.names(self._blocks[number]) for number in runs.members(self._latest[agent].input)):
                return agent
        return None

    def _link(self, request: Request, capture: Capture, response: Response) -> Invocation:
        """Not `Session.add`, which takes a repeated response for a line that was logged twice."""
        session, model = self._session, capture.body.get("model")
        body = capture.body | {"model": model if isinstance(model, str) else None}
        exchange = Exchange(body, response, capture.time, capture.compacts)
        place = Place(self.output.path.name, self.output.lines + 1)
        return session.builder.calls[session.follow(session.lineage.parent_of(request), request, exchange, place).id]

    def _written(self, linked: Runs) -> Runs:
        """The blocks' numbers in the file, once the new ones are in it."""
        members = list(runs.members(linked))
        taken = {self._numbers[number] for number in members if number in self._numbers}
        for number in members:
            if number not in self._numbers:
                self._numbers[number] = self._write_block(self._session.builder[number], taken)
                taken.add(self._numbers[number])
        return runs.of(self._numbers[number] for number in members)

    def _write_block(self, linked: Block, taken: set[int]) -> int:
        marking = self.markings.by_text.get(linked.text.strip())
        changes: dict[str, Any] = {"id": "", "file": None, "line": None, "author": self._names.get(linked.author or "")}
        changes |= marking.facts if marking else {}
        # A result is paired with its call by their kinds.
        content = linked.model_copy(update=changes | ({"kind": linked.kind} if linked.call_id else {}))
        # Conversations share their rules and attachments. What a model writes belongs to one call.
        shared = content.role == "system" or (content.role != "assistant" and len(content.text) >= DISTINCT)
        number = self._by_content.get(content) if shared else None
        if number is None or number in taken:
            number = self._by_content[content] = len(self._blocks)
            self._blocks.append(block := content.model_copy(update={"id": f"b{number + 1}"}))
            self.output.add("block", block, role=block.role)
        self._by_id[linked.id] = number
        if marking:
            marking.used = True
            self._objectives |= {number} if marking.objective else set()
        return number

    def _renumbered(self, cut: Cut) -> Cut:
        """What the server cut before any call held it is in no input, and so not in the file."""
        known = [self._by_id[name] for name in cut.blocks if name in self._by_id]
        return cut.model_copy(update={"blocks": self._ids(known)})

    def _declared_cuts(self, left: list[int]) -> list[Cut]:
        cuts = []
        for awaited in sorted(self.cuts, key=lambda awaited: not awaited.texts):
            if gone := [number for number in left if awaited.names(self._blocks[number])]:
                cuts.append(awaited.cut.model_copy(update={"blocks": self._ids(gone)}))
                left = sorted(set(left) - set(gone))
                self.cuts.remove(awaited)
        return cuts

    def _settle_events(self, call: _Call, entered: list[int]) -> None:
        given = [self._blocks[number] for number in entered if self._blocks[number].role != "assistant"]
        waiting, self._events, admitted = self._events, [], set[tuple[str, str]]()
        for awaited in waiting:
            event = awaited.event
            if event.rung not in ("rendered", "admitted") or not event.ok:
                self.add_event(awaited)
                continue
            # A name can have been in the input all along, and an admission is of something new.
            pool = given if event.rung == "admitted" else [self._blocks[n] for n in runs.members(call.input)]
            if block := next((block for block in pool if _carries(block, awaited)), None):
                self._write_event(event, call, block)
                admitted |= {(event.artifact, block.id)} if event.rung == "admitted" else set()
            else:
                self._events.append(awaited)
        for pointer, text in self._stored:
            for block in given:
                if (pointer, block.id) not in admitted and text.is_in(block.text):
                    self._write_event(
                        ReferenceEvent(artifact=pointer, rung="admitted", invocation=call.id), call, block
                    )

    def _write_event(self, event: ReferenceEvent, call: _Call, block: Block | None = None) -> None:
        self.output.add("event", event.model_copy(update={"invocation": call.id, "block": block and block.id}))

    def _ids(self, numbers: list[int]) -> tuple[str, ...]:
        return tuple(self._blocks[number].id for number in numbers)


def _carries(block: Block, awaited: AwaitedEvent) -> bool:
    if awaited.call_id and (block.kind, block.call_id) != ("tool_result", awaited.call_id):
        return False
    if awaited.text:
        return awaited.text.is_in(block.text)
    return awaited.event.rung == "admitted" or awaited.event.artifact in block.text
