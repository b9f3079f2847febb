"""Adds a sample's model events to one trace. A scope can hold several conversations, and each becomes an agent.

This does not use `requests.lineage`, which has to guess from decoded messages alone. Inspect states each call's scope,
its role and each compaction. A parent is looked for only in the same scope and role, and is first tried on the raw
messages, so that a history which only grew is not decoded again.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import chain

from inview.ingest.assembly.builder import TraceBuilder, key_of, read_time
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import member
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.inspect.messages import SampleDecoder, usage_of
from inview.ingest.readers.inspect.scopes import EventScope
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import CutKind
from inview.models.facts.trace import MAIN, Agent, Cut

_COMPACTIONS: dict[str, CutKind] = {"summary": "compacted", "edit": "cleared", "trim": "dropped"}


@dataclass(slots=True)
class _AddedCall:
    id: str
    agent: str
    messages: list[Json]
    """Its raw input, kept only while it is its agent's last call."""
    tools: list[Json]
    head: Runs
    history: Runs
    output: list[int]
    partial: bool


@dataclass
class _RoleCalls:
    """The calls of one model role in one scope."""

    latest: dict[str, _AddedCall] = field(default_factory=dict)
    """Each agent's last call, the most recent last."""
    by_opening: dict[str, dict[str, _AddedCall]] = field(default_factory=lambda: defaultdict(dict))
    """The same, by how their messages open."""
    by_reply: dict[Hashable, _AddedCall] = field(default_factory=dict)
    compactions: list[Cut] = field(default_factory=list)
    """Those declared since the last call."""

    def remember(self, call: _AddedCall, reply: list[Part]) -> None:
        if superseded := self.latest.pop(call.agent, None):
            del self.by_opening[_opening(superseded.messages)][call.agent]
            superseded.messages = []
        self.latest[call.agent] = call
        self.by_opening[_opening(call.messages)][call.agent] = call
        for part in reply:
            if part.kind in ("reply", "tool_call"):
                self.by_reply[key_of(part)] = call

    def extended_by(self, messages: list[Json]) -> _AddedCall | None:
        """The call whose messages these begin with."""
        # A call that had only system messages is filed under the first of them.
        for start in (messages, messages[:1]):
            for call in reversed(self.by_opening.get(_opening(start), {}).values()):
                if call.messages and messages[: len(call.messages)] == call.messages:
                    return call
        return None

    def rewritten_as(self, messages: list[Json], parts: list[Part]) -> _AddedCall | None:
        """The call that a changed history comes from: by the last reply in it, else by how it opens."""
        for part in reversed(parts):
            if part.role == "assistant" and (writer := self.by_reply.get(key_of(part))):
                return self.latest[writer.agent] if self.compactions else writer
        candidates = self.by_opening.get(_opening(messages), {})
        if not candidates and self.compactions:
            candidates = self.latest
        return next(reversed(candidates.values()), None)


class EventAssembler:
    """Takes a sample's events in order. `pool` holds the messages that model events refer to by range."""

    def __init__(self, builder: TraceBuilder, decoder: SampleDecoder, pool: list[Json]) -> None:
        self.builder = builder
        self.decoder = decoder
        self._pool = pool
        self._calls: dict[tuple[EventScope, str], _RoleCalls] = defaultdict(_RoleCalls)
        self._name_counts = Counter({MAIN: 1})
        # The agent with the lowest rank is the main one.
        self._ranks: dict[str, tuple[bool, ...]] = {}
        self._agent_by_tool_call: dict[str | None, str] = {}
        self._truncated_calls: set[str | None] = set()

    @property
    def main(self) -> str:
        """The solver's agent: the first that has tools, since a harness may ask for a title before it starts."""
        return min(self._ranks, key=lambda agent: self._ranks[agent], default=MAIN)

    def add_tool_event(self, event: Json) -> None:
        if event.get("truncated"):
            self._truncated_calls.add(event["id"])

    def add_compaction(self, event: Json, scope: EventScope) -> None:
        about = event.get("metadata") or {}
        if "error" not in about:
            kind = _COMPACTIONS.get(event.get("type", "summary"), "compacted")
            cut = Cut(kind=kind, trigger=as_text(about.get("trigger") or event.get("source")) or None)
            self._calls[scope, as_text(event.get("role"))].compactions.append(cut)

    def add_model_event(self, event: Json, scope: EventScope, place: Place) -> None:
        builder = self.builder
        role = as_text(event.get("role"))
        if event.get("origin") == "compaction":
            earlier = _RoleCalls()
            role = "summariser"
        else:
            earlier = self._calls[scope, role]
        missing_before = self.decoder.missing
        ranges = event.get("input_refs") or ()
        messages = event["input"] or list(chain.from_iterable(self._pool[start:stop] for start, stop in ranges))
        tools = event.get("tools") or []

        extended = earlier.extended_by(messages)
        new_messages = messages[len(extended.messages) if extended else 0 :]
        parts = self._decoded(new_messages, as_text(event.get("model")))
        parent = extended or earlier.rewritten_as(messages, parts)
        agent = parent.agent if parent else self._new_agent(scope, role, bool(tools))

        head = self._head(tools, parent, agent, place)
        kept = extended.history if extended else ()
        known = [*runs.members(runs.minus(parent.history, kept)), *parent.output] if parent else []
        history = runs.join(kept, runs.of(builder.align(agent, parts, known, place)))
        lost = self.decoder.missing > missing_before or any(stop > len(self._pool) for _, stop in ranges)
        if lost:
            builder.anomalies.note("call", place, "with input that the log no longer holds")
        partial = lost or not messages or bool(extended and extended.partial)

        reply, facts = self._outcome(event)
        output = builder.add(agent, reply, place)
        call = builder.call(
            _identity(event),
            place,
            agent=agent,
            parent=parent and parent.id,
            input=runs.join(head, history),
            output=runs.of(output),
            fidelity="partial" if partial else "exact",
            time=read_time(event.get("timestamp"), place, builder.anomalies),
            output_reserve=member(event, "config", "max_tokens"),
            cuts=self._cuts(earlier, parts, rewritten=bool(parent and not extended)),
            **facts,
        )
        earlier.remember(_AddedCall(call.id, agent, messages, tools, head, history, output, partial), reply)

    def _new_agent(self, scope: EventScope, role: str, has_tools: bool) -> str:
        name = role or scope.name or "solver"
        self._name_counts[name] += 1
        agent = f"{name}-{self._name_counts[name]}" if self._name_counts[name] > 1 else name
        around = list(scope.outwards())
        starter = next((outer.agents[-1] for outer in around[1:] if outer.agents), None)
        self.builder.agents[agent] = Agent(id=agent, name=name, parent=starter)
        scope.agents.append(agent)
        aside = any(outer.type in ("scorer", "scanner", "tool", "handoff", "init") for outer in around)
        self._ranks[agent] = (aside, not has_tools, bool(role))
        tool_call = next((outer.tool_call for outer in around if outer.tool_call), None)
        if scope.type == "agent" and tool_call:
            self._agent_by_tool_call[tool_call] = agent
        return agent

    def _decoded(self, messages: list[Json], model: str) -> list[Part]:
        """The messages' parts. A result that a subagent produced is credited to it."""
        parts = []
        for message in messages:
            for part in self.decoder.message(message, model):
                author = self._agent_by_tool_call.get(part.call_id) if part.kind == "tool_result" else None
                parts.append(part._replace(author=author) if author else part)
        return parts

    def _head(self, tools: list[Json], parent: _AddedCall | None, agent: str, place: Place) -> Runs:
        if parent and parent.tools == tools:
            return parent.head
        known = list(runs.members(parent.head)) if parent else []
        return runs.of(self.builder.align(agent, self.decoder.tools(tools), known, place))

    def _outcome(self, event: Json) -> tuple[list[Part], Json]:
        """A call's reply, and the facts that came with it."""
        output = event.get("output") or {}
        choice = (output.get("choices") or [{}])[0]
        usage = usage_of(output.get("usage"))
        reply = self.decoder.message({**choice["message"], "role": "assistant"}) if choice else []
        error = as_text(self.decoder.resolved(event.get("error") or output.get("error")))
        stop = choice.get("stop_reason") if reply or not error else None
        if stop == "model_length" and usage.input_tokens is None:
            # Inspect turns the provider's refusal of a long request into a reply.
            error = error or "".join(part.text for part in reply) or stop
            reply = []
        model = event.get("model") or output.get("model")
        return reply, {"model": model, "usage": usage, "error": error or None, "stop_reason": stop}

    def _cuts(self, earlier: _RoleCalls, parts: list[Part], rewritten: bool) -> tuple[Cut, ...]:
        """The compaction before a call, and a cut for each truncated tool output that it is the first to get."""
        cuts = earlier.compactions[-1:] if rewritten else []
        earlier.compactions = []
        arrived = self._truncated_calls.intersection(part.call_id for part in parts if part.kind == "tool_result")
        self._truncated_calls -= arrived
        cuts += [Cut(kind="truncated", trigger="max_tool_output") for _ in arrived]
        return tuple(cuts)


def _opening(messages: list[Json]) -> str:
    """A hash of the messages up to the first that is not the system's."""
    first = next((index for index, message in enumerate(messages) if message.get("role") != "system"), 0)
    return stable_id(as_text([message.get("content") for message in messages[: first + 1]]))


def _identity(event: Json) -> str:
    named = member(event, "call", "response", "id")
    return as_text(named or event.get("uuid")) or stable_id(event.get("timestamp"), event.get("span_id"))
