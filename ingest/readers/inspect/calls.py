"""Links a sample's model events into conversations. One span can hold several, and each is an agent."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import chain

from inview.ingest.assembly.builder import TraceBuilder, key_of
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import member
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.inspect.messages import Decoder, usage_of
from inview.ingest.readers.inspect.scopes import Scope
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import CutKind
from inview.models.facts.trace import MAIN, Agent, Cut

_COMPACTIONS: dict[str, CutKind] = {"summary": "compacted", "edit": "cleared", "trim": "dropped"}


@dataclass(slots=True)
class _Call:
    id: str
    agent: str
    messages: list[Json]
    """Kept only while it is its agent's last call."""
    tools: list[Json]
    head: Runs
    history: Runs
    output: list[int]
    partial: bool


@dataclass
class _Speaker:
    """The calls of one model role in one scope."""

    latest: dict[str, _Call] = field(default_factory=dict)
    """Each agent's last call, the most recent last."""
    by_opening: dict[str, dict[str, _Call]] = field(default_factory=lambda: defaultdict(dict))
    """The same, by how their messages open."""
    by_reply: dict[Hashable, _Call] = field(default_factory=dict)
    compactions: list[Cut] = field(default_factory=list)


class Calls:
    def __init__(self, builder: TraceBuilder, decoder: Decoder, pool: list[Json]) -> None:
        self.builder, self.decoder, self.pool = builder, decoder, pool
        self.speakers: dict[tuple[Scope, str], _Speaker] = defaultdict(_Speaker)
        self.names = Counter({MAIN: 1})
        self.rank: dict[str, tuple[bool, ...]] = {}
        self.authors: dict[str | None, str] = {}
        self.truncated: set[str | None] = set()

    @property
    def main(self) -> str:
        """The solver's agent: the first that has tools, since a harness may ask for a title before it starts."""
        return min(self.rank, key=self.rank.__getitem__, default=MAIN)

    def tool(self, event: Json) -> None:
        if event.get("truncated"):
            self.truncated.add(event["id"])

    def compaction(self, event: Json, scope: Scope) -> None:
        about = event.get("metadata") or {}
        if "error" not in about:
            kind = _COMPACTIONS.get(event.get("type", "summary"), "compacted")
            cut = Cut(kind=kind, trigger=as_text(about.get("trigger") or event.get("source")) or None)
            self.speakers[scope, as_text(event.get("role"))].compactions.append(cut)

    def model(self, event: Json, scope: Scope, place: Place) -> None:
        builder, role, model = self.builder, as_text(event.get("role")), as_text(event.get("model"))
        speaker, missing = self.speakers[scope, role], self.decoder.missing
        if event.get("origin") == "compaction":
            speaker, role = _Speaker(), "summariser"
        refs, tools = event.get("input_refs") or (), event.get("tools") or []
        messages = event["input"] or list(chain.from_iterable(self.pool[start:stop] for start, stop in refs))
        parent, shared = self._extended(speaker, messages)
        parts = [self._credited(part) for message in messages[shared:] for part in self.decoder.message(message, model)]
        parent = parent or self._reworked(speaker, messages, parts)
        agent = parent.agent if parent else self._new_agent(scope, role, bool(tools))
        head = self._head(tools, parent, agent, place)
        kept = parent.history if parent and shared else ()
        known = [*runs.members(runs.minus(parent.history, kept)), *parent.output] if parent else []
        fresh = builder.align(agent, parts, known, place)
        lost = self.decoder.missing > missing or any(stop > len(self.pool) for _, stop in refs)
        if lost:
            builder.anomalies.note("call", place, "with input that the log no longer holds")
        reply, facts = self._outcome(event)
        output, history = builder.add(agent, reply, place), runs.join(kept, runs.of(fresh))
        partial = lost or not messages or bool(parent and shared and parent.partial)
        call = builder.call(
            _identity(event),
            place,
            agent=agent,
            parent=parent and parent.id,
            input=runs.join(head, history),
            output=runs.of(output),
            fidelity="partial" if partial else "exact",
            time=as_time(event.get("timestamp")),
            output_reserve=member(event, "config", "max_tokens"),
            cuts=self._cuts(speaker, parts, rewritten=bool(parent and not shared)),
            **facts,
        )
        if superseded := speaker.latest.pop(agent, None):
            del speaker.by_opening[_opening(superseded.messages)][agent]
            superseded.messages = []
        speaker.latest[agent] = made = _Call(call.id, agent, messages, tools, head, history, output, partial)
        speaker.by_opening[_opening(messages)][agent] = made
        speaker.by_reply.update((key_of(part), made) for part in reply if part.kind in ("reply", "tool_call"))

    @staticmethod
    def _extended(speaker: _Speaker, messages: list[Json]) -> tuple[_Call | None, int]:
        """The call whose messages these begin with, and their number. Only the rest needs decoding."""
        # A call that had only system messages is filed under the first of them.
        alike = (speaker.by_opening.get(_opening(start), {}) for start in (messages, messages[:1]))
        for call in chain.from_iterable(reversed(calls.values()) for calls in alike):
            if call.messages and messages[: len(call.messages)] == call.messages:
                return call, len(call.messages)
        return None, 0

    @staticmethod
    def _reworked(speaker: _Speaker, messages: list[Json], parts: list[Part]) -> _Call | None:
        """The call that a changed history comes from: by the last reply in it, else by how it opens."""
        replies = (speaker.by_reply.get(key_of(part)) for part in reversed(parts) if part.role == "assistant")
        if writer := next(filter(None, replies), None):
            return speaker.latest[writer.agent] if speaker.compactions else writer
        alike = speaker.by_opening.get(_opening(messages)) or (speaker.latest if speaker.compactions else {})
        return next(reversed(alike.values()), None)

    def _new_agent(self, scope: Scope, role: str, has_tools: bool) -> str:
        name, around = role or scope.name or "solver", list(scope.outwards())
        self.names[name] += 1
        agent = f"{name}-{self.names[name]}" if self.names[name] > 1 else name
        starter = next((outer.agents[-1] for outer in around[1:] if outer.agents), None)
        self.builder.agents[agent] = Agent(id=agent, name=name, parent=starter)
        scope.agents.append(agent)
        aside = any(outer.type in ("scorer", "scanner", "tool", "handoff", "init") for outer in around)
        self.rank[agent] = (aside, not has_tools, bool(role))
        if scope.type == "agent" and (call := next(filter(None, (outer.tool_call for outer in around)), None)):
            self.authors[call] = agent
        return agent

    def _credited(self, part: Part) -> Part:
        author = self.authors.get(part.call_id) if part.kind == "tool_result" else None
        return part._replace(author=author) if author else part

    def _head(self, tools: list[Json], parent: _Call | None, agent: str, place: Place) -> Runs:
        if parent and parent.tools == tools:
            return parent.head
        known = list(runs.members(parent.head)) if parent else []
        return runs.of(self.builder.align(agent, self.decoder.tools(tools), known, place))

    def _outcome(self, event: Json) -> tuple[list[Part], Json]:
        output = event.get("output") or {}
        choice, usage = (output.get("choices") or [{}])[0], usage_of(output.get("usage"))
        reply = self.decoder.message({**choice["message"], "role": "assistant"}) if choice else []
        error = as_text(self.decoder.resolved(event.get("error") or output.get("error")))
        stop = choice.get("stop_reason") if reply or not error else None
        if stop == "model_length" and usage.input_tokens is None:
            # Inspect turns the provider's refusal of a long request into a reply.
            error, reply = error or "".join(part.text for part in reply) or stop, []
        model = event.get("model") or output.get("model")
        return reply, {"model": model, "usage": usage, "error": error or None, "stop_reason": stop}

    def _cuts(self, speaker: _Speaker, parts: list[Part], rewritten: bool) -> tuple[Cut, ...]:
        """Each tool output that was cut is reported at the first call that gets it."""
        cuts = speaker.compactions[-1:] if rewritten else []
        speaker.compactions = []
        clipped = self.truncated.intersection(part.call_id for part in parts if part.kind == "tool_result")
        self.truncated -= clipped
        return (*cuts, *[Cut(kind="truncated", trigger="max_tool_output")] * len(clipped))


def _opening(messages: list[Json]) -> str:
    """Up to the first message that is not the system's."""
    first = next((n for n, message in enumerate(messages) if message.get("role") != "system"), 0)
    return stable_id(as_text([message.get("content") for message in messages[: first + 1]]))


def _identity(event: Json) -> str:
    named = member(event, "call", "response", "id")
    return as_text(named or event.get("uuid")) or stable_id(event.get("timestamp"), event.get("span_id"))
