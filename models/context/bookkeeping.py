"""Builds the reference ledger from deliveries, declared events, and the names that each agent was shown."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.ledger import LedgerEntry, Reference
from inview.models.context.memory import remembered
from inview.models.context.residency import Residency
from inview.models.context.steps import Step
from inview.models.context.text.names import NameIndex, canonical, mentions, short
from inview.models.facts import runs
from inview.models.facts.taxonomy import RUNGS
from inview.models.facts.trace import ReferenceEvent, Trace

# A name inside a file's content, a schema or the model's own words is not something that the agent was pointed to.
_NAMING = {"user_message", "task", "tool_result", "summary", "report", "notice", "command_output", "memory", "plan"}


def build_ledger(trace: Trace, steps: list[Step], deliveries: list[Delivery], residency: Residency) -> list[Reference]:
    keeper = _Bookkeeper(trace, steps, deliveries, residency)
    return [reference for agent in trace.agents for reference in keeper.references_of(agent.id)]


class _AgentBook:
    """One agent's references, found by any spelling of an artifact's name."""

    def __init__(self, agent: str, project: str | None) -> None:
        self.agent = agent
        self.index = NameIndex[Reference]()
        self._project = project
        self._references: list[Reference] = []

    def add(self, artifact: str, entry: LedgerEntry, *, unless_ambiguous: bool = False) -> None:
        """Adds to the known reference that this spelling stands for, else to a new one."""
        reference = self.index.get(artifact)
        if not reference:
            fitting = self.index.fitting(artifact)
            if len(fitting) == 1:
                (reference,) = fitting.values()
            elif fitting:
                reference = fitting.get(canonical(artifact, self._project))
                if not reference and unless_ambiguous:
                    return
        if not reference:
            reference = self.index.setdefault(artifact, Reference(short(artifact, self._project), self.agent))
            self._references.append(reference)
        reference.history.append(entry)

    def finished(self) -> list[Reference]:
        for reference in self._references:
            reference.history.sort(key=lambda entry: (entry.step, RUNGS.index(entry.rung)))
        return sorted(self._references, key=lambda reference: (reference.history[0].step, reference.artifact))


class _Bookkeeper:
    """Fills each agent's book, from indexes that all agents share."""

    def __init__(self, trace: Trace, steps: list[Step], deliveries: list[Delivery], residency: Residency) -> None:
        self._trace = trace
        self._residency = residency
        self._names_in = cache(_names_in)
        self._changes: dict[int, list[Delivery]] = defaultdict(list)
        for delivery in deliveries:
            if delivery.changes:
                self._changes[delivery.block].append(delivery)
        self._events: dict[str, list[tuple[int, ReferenceEvent]]] = defaultdict(list)
        for event in trace.events:
            if step := trace.step_numbers.get(event.invocation):
                self._events[trace.invocations[step - 1].agent].append((step, event))
        self._writers = {number: step for step in steps for number in runs.members(step.call.output)}
        self._deliveries: dict[int, list[Delivery]] = defaultdict(list)
        # By agent, the delivering blocks that it wrote or asked for. They count even if no input held them.
        self._caused: dict[str, set[int]] = defaultdict(set)
        for delivery in deliveries:
            if delivery.extent == "derived" or "*" in delivery.artifact:
                continue
            self._deliveries[delivery.block].append(delivery)
            for number in (delivery.block, delivery.asked):
                if number in self._writers:
                    self._caused[self._writers[number].call.agent].add(delivery.block)

    def references_of(self, agent: str) -> list[Reference]:
        book = _AgentBook(agent, self._trace.project)
        self._enter_deliveries(book)
        self._enter_changes(book)
        self._enter_events(book)
        self._enter_names(book)
        return book.finished()

    def _enter_deliveries(self, book: _AgentBook) -> None:
        blocks = self._caused[book.agent].union(self._residency.blocks(book.agent))
        for number in sorted(number for number in blocks if number in self._deliveries):
            for delivery in self._deliveries[number]:
                for entry in self._entries(delivery, book.agent):
                    book.add(delivery.artifact, entry)

    def _enter_changes(self, book: _AgentBook) -> None:
        for number in self._residency.blocks(book.agent):
            for delivery in self._changes.get(number, ()):
                step = self._residency.stays(book.agent, number)[0][0]
                for reference in book.index.fitting(delivery.artifact).values():
                    reference.changes.append((step, delivery.block))

    def _enter_events(self, book: _AgentBook) -> None:
        trace = self._trace
        for step, event in self._events.get(book.agent, ()):
            block = trace.block_numbers.get(event.block or "")
            admitted = event.rung == "admitted" and event.ok
            # An admission that names its block is a delivery, and was entered as one.
            if admitted and block is not None:
                continue
            stays = ((step, step),) if admitted else ()
            entry = LedgerEntry(step, event.rung, event.detail or "declared", block, event.ok, stays=stays)
            book.add(canonical(event.artifact), entry)

    def _enter_names(self, book: _AgentBook) -> None:
        for number in self._residency.blocks(book.agent):
            block = self._trace.blocks[number]
            if block.kind not in _NAMING or any(delivery.has_content for delivery in self._deliveries.get(number, ())):
                continue
            names = self._names_in(block.text)
            if not names:
                continue
            stays = tuple(self._residency.stays(book.agent, number))
            entry = LedgerEntry(stays[0][0], "rendered", "named", number, stays=stays)
            for name in names:
                book.add(name, entry, unless_ambiguous=True)

    def _entries(self, delivery: Delivery, agent: str) -> Iterator[LedgerEntry]:
        """The rungs of the ladder that one delivery shows."""
        block = delivery.block
        asked = delivery.asked
        asker = None if asked is None else self._writers.get(asked)
        stays = tuple(self._residency.stays(agent, block))
        if asker and block in self._writers and block != asked:
            # A server-side tool's result is read within the response that holds it.
            stays = ((asker.number, asker.number), *stays)
        if delivery.extent == "name":
            if stays:
                yield LedgerEntry(stays[0][0], "rendered", delivery.how, block, stays=stays)
            return
        if asker and asked is not None:
            yield LedgerEntry(asker.number, "attempted", f"asked for with {self._trace.blocks[asked].tool}", asked)
        if block == asked and not delivery.has_content:
            return
        if stays and delivery.has_content:
            yield LedgerEntry(stays[0][0], "admitted", delivery.how, block, delivery=delivery, stays=stays)
        elif stays:
            yield LedgerEntry(stays[0][0], "returned", delivery.how, block, not delivery.failed, delivery, stays)
        elif asker:
            how = f"{delivery.how} that reached no call" if delivery.has_content else delivery.how
            yield LedgerEntry(asker.number, "returned", how, block, not delivery.failed, delivery)


@remembered
def _names_in(text: str) -> list[str]:
    return list(dict.fromkeys(canonical(mention.name) for mention in mentions(text)))
