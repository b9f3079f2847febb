"""Replays a conversation's events into calls."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Place
from inview.ingest.readers.openhands.conversation import Conversation
from inview.ingest.readers.openhands.event import Event, Response
from inview.ingest.readers.openhands.legacy import LegacyEvents
from inview.ingest.readers.openhands.metrics import join_metrics
from inview.ingest.readers.openhands.sdk import SdkEvents
from inview.ingest.readers.openhands.view import Entry, View
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import MAIN, Agent, Cut, Trace

_ROOT = "__root__"


@dataclass(slots=True, eq=False, repr=False)
class _Node:
    """An event that changed the view, on the tree that a conversation's branches make."""

    entry: Entry
    parent: Self | None
    call: str | None


@dataclass
class _Thread:
    view: View
    leaf: _Node | None = None
    call: str | None = None
    cuts: list[Cut] = field(default_factory=list)
    kinds: set[Kind] = field(default_factory=set)


class Replay:
    def __init__(self, conversation: Conversation) -> None:
        conversation.adopt_updates()
        self.conversation, self.anomalies = conversation, conversation.anomalies
        self.builder = TraceBuilder(self.anomalies)
        self.threads = [_Thread(View(self.builder, MAIN))]
        self.nodes: dict[object, _Node | None] = {_ROOT: None}
        self.cwd = self.project = conversation.text("workspace", "working_dir")
        self.outcome: str | None = None
        self.partial = False
        self.started = Counter[str]()

    def trace(self, format_name: str) -> Trace:
        about, events = self.conversation, self._events()
        spare = join_metrics(about, events) if events else []
        to_come = {event.id for event in events}
        for event in events:
            if event.parent in to_come:
                self.anomalies.note("event", event.place, "whose parent is not an earlier one")
            to_come.discard(event.id)
            self.partial |= event.incomplete
            with self.anomalies.guard(event.place):
                self._play(event)
            self.partial |= self.anomalies.lost_between(event.place, event.place)
        for response in spare:
            with self.anomalies.guard(events[-1].place):
                self._aside("unlogged", response, events[-1].place)
        task, first = about.text("instance_id"), next(iter(self.builder.calls), None)
        named = None if task else about.text("conversation_id") or about.text("id")
        return self.builder.build(
            named or stable_id(task, first, *((event.id, event.time) for event in events[:1])),
            format_name,
            title=about.text("title") or task,
            project=self.project or about.text("selected_repository"),
            task=task,
            outcome=about.text("error") or about.text("execution_status") or about.text("agent_status") or self.outcome,
            reward=about.reward,
        )

    def _events(self) -> list[Event]:
        """An event that a log repeats is read once. Those that follow damage are marked."""
        sdk, legacy = SdkEvents(self.conversation), LegacyEvents(self.conversation)
        events: list[Event] = []
        met: set[str] = set()
        start, lost = None, False
        for record, place in self.conversation.events:
            key = stable_id(record.get("id"), record.get("timestamp"))
            if key in met and record.get("id") not in (None, -1):
                continue
            met.add(key)
            start = start if start and start.file == place.file else place
            lost |= self.anomalies.lost_between(start, place)
            with self.anomalies.guard(place):
                if event := (sdk if "kind" in record else legacy).read(record, place):
                    event.incomplete |= lost
                    events.append(event)
            lost |= self.anomalies.lost_between(place, place)
        return events

    def _play(self, event: Event) -> None:
        author = self.threads.pop().view.agent if event.returns and len(self.threads) > 1 else None
        thread, response = self.threads[-1], event.response
        if event.parent in self.nodes and self.nodes[event.parent] is not thread.leaf:
            self._branch(thread, self.nodes[event.parent])
        parts = [part._replace(author=author) for part in event.parts] if author else event.parts
        blocks = self.builder.add(thread.view.agent, parts, event.place)
        thread.kinds.update(part.kind for part in parts)
        if event.forgets is not None:
            thread.cuts.append(Cut(kind="compacted" if blocks else "dropped", trigger="condenser"))
            if response and response.usage.input_tokens:
                self._aside("condenser", response, event.place, time=event.time)
        elif response and not response.presumed:
            self._call(thread, event, response, [] if response.error else blocks)
        elif event.continues and thread.call:
            output = runs.join(self.builder.calls[thread.call].output, runs.of(blocks))
            self.builder.amend_call(thread.call, output=output)
        entry = Entry(event, [number for number in blocks if self.builder[number].kind not in event.fleeting])
        if blocks or response or event.forgets is not None:
            thread.leaf = _Node(entry, thread.leaf, thread.call)
        thread.view.apply(entry)
        self.nodes[event.id] = thread.leaf
        self._note(thread, event)

    def _note(self, thread: _Thread, event: Event) -> None:
        """What an event says besides its content."""
        agent = thread.view.agent
        if event.clipped:
            (middle,) = self.builder.add(agent, [Part("raw_output", "tool", event.clipped)], event.place)
            thread.cuts.append(Cut(kind="truncated", trigger="output limit", blocks=(self.builder[middle].id,)))
        if agent == MAIN and (event.outcome or event.response):
            self.outcome = event.outcome
        self.cwd, self.project = event.cwd or self.cwd, self.project or event.cwd
        if event.delegate:
            self.threads.append(_Thread(View(self.builder, self._agent(event.delegate, agent))))

    def _branch(self, thread: _Thread, leaf: _Node | None) -> None:
        path, node = [], leaf
        while node:
            path.append(node.entry)
            node = node.parent
        thread.view.replace([])
        for entry in reversed(path):
            thread.view.apply(entry)
        call = leaf.call if leaf else None
        if call != thread.call:
            thread.cuts = [Cut(kind="rewound", trigger="a branch")]
        thread.leaf, thread.call = leaf, call

    def _call(self, thread: _Thread, event: Event, response: Response, output: list[int]) -> None:
        view, about, kinds = thread.view, self.conversation, thread.kinds
        with self.anomalies.guard(event.place):
            thread.cuts += view.condense(about.get("metadata", "condenser_config") or {})
        # An early delegate builds its prompt in a way of its own, and the log keeps none of it.
        foreign = view.agent != MAIN and "system_prompt" not in kinds
        thread.call = self.builder.call(
            response.id or stable_id(event.id, event.time),
            event.place,
            agent=view.agent,
            parent=thread.call,
            input=view.input(),
            output=runs.of(output),
            fidelity="partial" if self.partial or foreign else "replayed",
            unrecorded=("system",) * ("system_prompt" not in kinds) + ("tools",) * ("tool_definition" not in kinds),
            model=response.model or about.model,
            time=event.time,
            usage=response.usage,
            error=response.error,
            stop_reason=response.stop_reason,
            window=max(about.limit("max_input_tokens") or 0, 0) or None,
            cwd=self.cwd,
            cuts=tuple(thread.cuts),
        ).id
        thread.cuts = []

    def _aside(self, name: str, response: Response, place: Place, **facts: Any) -> None:
        """A call of which only the usage is saved. Each has a window of its own."""
        agent = self._agent(name, MAIN)
        facts |= {"agent": agent, "fidelity": "usage_only", "model": response.model, "usage": response.usage}
        self.builder.call(response.id or agent, place, **facts)

    def _agent(self, name: str, parent: str) -> str:
        self.started[name] += 1
        identity = f"{name}-{self.started[name]}"
        self.builder.agents[identity] = Agent(id=identity, name=name, parent=parent)
        return identity
