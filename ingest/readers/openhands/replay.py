"""Replays a conversation's events into calls."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.episodes import NO_START, opens_midway
from inview.ingest.assembly.transcript import Transcript, unrecorded
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.usage import with_billing
from inview.ingest.files.anomalies import Place
from inview.ingest.readers.openhands.conversation import SavedConversation
from inview.ingest.readers.openhands.event import ResponseFacts, ViewEvent
from inview.ingest.readers.openhands.legacy import LegacyEvents
from inview.ingest.readers.openhands.metrics import join_metrics
from inview.ingest.readers.openhands.sdk import SdkEvents
from inview.ingest.readers.openhands.view import AgentView, ViewEntry
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN, Agent, Cut, Trace

_ROOT = "__root__"


@dataclass(slots=True, eq=False, repr=False)
class _EventNode:
    """An event that changed the view, on the tree that a conversation's branches make."""

    entry: ViewEntry
    parent: Self | None
    call: str | None
    cuts: tuple[Cut, ...] = ()
    """The cuts that were declared between that call and here."""
    depth: int = 1


def _paths_apart(one: _EventNode | None, other: _EventNode | None) -> tuple[list[ViewEntry], list[ViewEntry]]:
    """The entries from each node up to where the two meet, the last first."""
    mine = []
    theirs = []
    while one is not other:
        if one and (other is None or one.depth >= other.depth):
            mine.append(one.entry)
            one = one.parent
        elif other:
            theirs.append(other.entry)
            other = other.parent
    return mine, theirs


class _ActiveAgent:
    """The main agent or a delegate. Its view decides each input, since condensers work on events and not on blocks."""

    def __init__(self, builder: TraceBuilder, identity: str) -> None:
        self.id = identity
        self.view = AgentView(builder, identity)
        self.transcript = Transcript(builder, identity)
        self.leaf: _EventNode | None = None
        self.latest_call: str | None = None
        """Its last call in the log, on whichever branch."""


class OpenHandsReplay:
    def __init__(self, conversation: SavedConversation) -> None:
        conversation.adopt_updates()
        self.conversation = conversation
        self.anomalies = conversation.anomalies
        self.builder = TraceBuilder(self.anomalies)
        self.agents = [_ActiveAgent(self.builder, MAIN)]
        """The main agent, and then each delegate that has not returned yet."""
        self.nodes: dict[object, _EventNode | None] = {_ROOT: None}
        self.cwd = self.project = conversation.text("workspace", "working_dir")
        self.outcome: str | None = None
        self.partial = False
        self.started = Counter[str]()

    def trace(self, format_name: str) -> Trace:
        about = self.conversation
        events = self._events()
        spare = join_metrics(about, events) if events else []
        self.partial = self._lacks_start(events)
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
        task = about.text("instance_id")
        identity = about.text("conversation_id") or about.text("id")
        if task or not identity:
            identity = stable_id(task, self.builder.first_call_id, *((event.id, event.time) for event in events[:1]))
        return self.builder.build(
            identity,
            format_name,
            title=about.text("title") or task,
            project=self.project or about.text("selected_repository"),
            task=task,
            outcome=about.text("error") or about.text("execution_status") or about.text("agent_status") or self.outcome,
            reward=about.reward,
        )

    def _events(self) -> list[ViewEvent]:
        """The events, each once even if the log repeats it. Those that follow damage are marked as incomplete."""
        sdk = SdkEvents(self.conversation)
        legacy = LegacyEvents(self.conversation)
        events: list[ViewEvent] = []
        met: set[str] = set()
        start = None
        lost = False
        for record, place in self.conversation.events:
            key = stable_id(record.get("id"), record.get("timestamp"))
            if key in met and record.get("id") not in (None, -1):
                self.anomalies.repeated(place, "event")
                continue
            met.add(key)
            if start is None or start.file != place.file:
                start = place
            lost |= self.anomalies.lost_between(start, place)
            with self.anomalies.guard(place):
                decoder = sdk if "kind" in record else legacy
                if event := decoder.read(record, place):
                    event.incomplete |= lost
                    events.append(event)
            lost |= self.anomalies.lost_between(place, place)
        return events

    def _lacks_start(self, events: list[ViewEvent]) -> bool:
        """Whether the log has lost its first events, as the tail of a file has."""
        first = next((event for event in events if event.parts), None)
        if first is None or first.parts[0].role == "system":
            return False
        if self.anomalies.lost_between(Place(first.place.file, 1), first.place):
            return True
        if opens_midway(part for event in events for part in event.parts):
            self.anomalies.note("conversation", first.place, NO_START)
            return True
        return False

    def _play(self, event: ViewEvent) -> None:
        parts = event.parts
        if event.returns and len(self.agents) > 1:
            delegate = self.agents.pop()
            parts = [part._replace(author=delegate.id) for part in parts]
        agent = self.agents[-1]
        if event.parent in self.nodes and self.nodes[event.parent] is not agent.leaf:
            self._branch(agent, self.nodes[event.parent])
        blocks = agent.transcript.write(parts, event.place)
        self._record(agent, event, blocks)
        entry = ViewEntry(event, [number for number in blocks if self.builder[number].kind not in event.not_resent])
        self._note(agent, event)
        if blocks or event.response or event.forgets is not None:
            depth = agent.leaf.depth + 1 if agent.leaf else 1
            agent.leaf = _EventNode(entry, agent.leaf, agent.transcript.parent, tuple(agent.transcript.cuts), depth)
        agent.view.apply(entry)
        self.nodes[event.id] = agent.leaf

    def _record(self, agent: _ActiveAgent, event: ViewEvent, blocks: list[int]) -> None:
        """Records the condensation, the call or the further output that an event stands for."""
        response = event.response
        latest_call = agent.transcript.parent
        if event.forgets is not None:
            agent.transcript.cut("compacted" if blocks else "dropped", "condenser")
            if response and response.usage.input_tokens:
                self._aside("condenser", response, event.place, time=event.time)
        elif response and not response.presumed:
            self._call(agent, event, response, [] if response.error else blocks)
        elif event.continues and latest_call:
            output = runs.join(self.builder.calls[latest_call].output, runs.of(blocks))
            self.builder.amend_call(latest_call, output=output)

    def _note(self, agent: _ActiveAgent, event: ViewEvent) -> None:
        """Takes in what an event says besides its content."""
        if event.clipped:
            middle = self.builder.add(agent.id, [Part("raw_output", "tool", event.clipped)], event.place)
            agent.transcript.cut("truncated", "output limit", middle)
        if agent.id == MAIN and (event.outcome or event.response):
            self.outcome = event.outcome
        self.cwd = event.cwd or self.cwd
        self.project = self.project or event.cwd
        if event.delegate:
            self.agents.append(_ActiveAgent(self.builder, self._agent(event.delegate, agent.id)))

    def _branch(self, agent: _ActiveAgent, leaf: _EventNode | None) -> None:
        """Rebuilds the agent's view as it was at another place in the tree."""
        undone, path = _paths_apart(agent.leaf, leaf)
        if not agent.view.undo(undone):
            _, path = _paths_apart(None, leaf)
            agent.view.replace([])
        for entry in reversed(path):
            agent.view.apply(entry)
        call = leaf.call if leaf else None
        agent.transcript.cuts = list(leaf.cuts) if leaf else []
        if call != agent.latest_call:
            agent.transcript.cut("rewound", "a branch")
        agent.transcript.parent = call
        agent.leaf = leaf

    def _call(self, agent: _ActiveAgent, event: ViewEvent, response: ResponseFacts, output: list[int]) -> None:
        about = self.conversation
        transcript = agent.transcript
        with self.anomalies.guard(event.place):
            transcript.cuts += agent.view.condense(about.get("metadata", "condenser_config") or {})
        lacks_system = "system_prompt" not in transcript.kinds
        # An early delegate builds its prompt in a way of its own, and the log keeps none of it.
        early_delegate = agent.id != MAIN and lacks_system
        call = transcript.record(
            response.id or stable_id(event.id, event.time),
            agent.view.input(),
            output,
            event.place,
            fidelity="partial" if self.partial or early_delegate else "replayed",
            unrecorded=unrecorded(system=lacks_system, tools="tool_definition" not in transcript.kinds),
            model=response.model or about.model,
            time=event.time,
            usage=with_billing(response.usage, provider=about.setting("custom_llm_provider")),
            error=response.error,
            stop_reason=response.stop_reason,
            window=max(about.limit("max_input_tokens") or 0, 0) or None,
            cwd=self.cwd,
        )
        agent.latest_call = call.id

    def _aside(self, name: str, response: ResponseFacts, place: Place, **facts: Any) -> None:
        """Records a call of which only the usage is saved, under an agent of its own."""
        agent = self._agent(name, MAIN)
        facts |= {"agent": agent, "fidelity": "usage_only", "model": response.model, "usage": response.usage}
        self.builder.call(response.id or agent, place, **facts)

    def _agent(self, name: str, parent: str) -> str:
        self.started[name] += 1
        identity = f"{name}-{self.started[name]}"
        self.builder.agents[identity] = Agent(id=identity, name=name, parent=parent)
        return identity
