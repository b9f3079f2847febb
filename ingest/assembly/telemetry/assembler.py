"""Adds the calls that were found in spans to one trace.

`requests.lineage` proposes each call's parent from its messages. Telemetry often lacks some or all of those, so this
module corrects the proposal with what only spans have: agents' names, the tree, and the provider's totals.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import dropwhile, islice

from inview.ingest.assembly.builder import key_of
from inview.ingest.assembly.requests.assembler import RequestAssembler
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.assembly.requests.lineage import LinkedCall, is_recap
from inview.ingest.assembly.requests.request import Request
from inview.ingest.assembly.telemetry.calls import ModelCall
from inview.ingest.assembly.telemetry.completeness import (
    corrected_usage,
    fidelity_of,
    gaps_of,
    grew_unexplained,
    total_unexplained,
    unrecorded_head,
)
from inview.ingest.assembly.telemetry.conventions import agent_name, kind_of, producer_of
from inview.ingest.assembly.telemetry.gaps import advice
from inview.ingest.assembly.telemetry.payloads import Prompt
from inview.ingest.assembly.telemetry.spans import TelemetrySpan
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.files.anomalies import Anomalies
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace

# How many agents back a call that shows no history looks for its own. Beyond that it gets a warning.
_MOST_NEIGHBOURS = 200


@dataclass(eq=False)
class _AddedSpanCall:
    linked: LinkedCall
    source: ModelCall
    name: str | None
    """Its agent's name in the telemetry."""
    short: bool
    """The provider counted more input than its messages explain."""

    @property
    def tokens(self) -> int:
        return self.source.response.usage.input_tokens or 0


class SpanAssembler:
    """Builds one trace from model calls, which are added in the order in which they began."""

    def __init__(self) -> None:
        self.anomalies = Anomalies()
        self._requests = RequestAssembler(self.anomalies)
        self._calls: dict[str, _AddedSpanCall] = {}
        self._latest_by_agent: dict[str, _AddedSpanCall] = {}
        self._latest_by_name: dict[str | None, _AddedSpanCall] = {}
        self._latest_by_scope: dict[Hashable, dict[str, _AddedSpanCall]] = defaultdict(dict)
        self._agent_by_span: dict[TelemetrySpan, str] = {}

    def add(self, source: ModelCall) -> None:
        prompt = source.prompt
        span = source.span
        name = _name(source)
        source.response.usage = corrected_usage(source)
        gaps = gaps_of(source)
        request = Request(
            prompt.tools + prompt.system, prompt.history, previous=prompt.previous, model=source.response.model
        )
        parent = self._parent(source, request, bool(gaps))
        short = not gaps and not prompt.previous and _falls_short(source, parent)
        if short:
            gaps.add("short")
        starter = self._starter(source)
        request = replace(
            request,
            history=[_as_task(part, starter) for part in prompt.history] if starter else prompt.history,
            fidelity=fidelity_of(prompt, gaps),
            unrecorded=unrecorded_head(source),
            output_reserve=prompt.output_reserve,
            resumes=parent is not None and _opens_with_result(prompt) and "history" in gaps,
        )
        identity = stable_id(source.id, span.id) if source.id in self._calls else source.id
        exchange = Exchange(prompt.request, source.response, as_time(span.start / 1e9), id=identity)
        linked = self._requests.add(parent.linked if parent else None, request, exchange, span.place)
        for gap in sorted(gaps):
            self.anomalies.note("call", span.place, advice(gap, producer_of(span)))
        self._remember(_AddedSpanCall(linked, source, name, short), starter)

    def build(self, identity: str, format_name: str, project: str | None) -> Trace:
        """The main agent is the first that had tools or went on. A code agent has none, and its subagents may."""
        builder = self._requests.builder
        working = {call.agent for call in builder.calls.values() if call.parent}
        working.update(self._requests.agents_with_tools)
        main = next((agent for agent in builder.agents if agent in working), self._requests.main)
        # Climbs to the agent that started it. The number of steps is bounded, in case parents form a circle.
        for _ in builder.agents:
            main = builder.agents[main].parent or main
        return builder.build(identity, format_name, main=main, project=project)

    def _parent(self, source: ModelCall, request: Request, incomplete: bool) -> _AddedSpanCall | None:
        found = self._requests.lineage.parent_of(request)
        if request.previous:
            return self._calls[found.id] if found else None
        if found is None:
            return self._neighbour(source, incomplete)
        proposed = self._calls[found.id]
        name = _name(source)
        if name and proposed.name and name != proposed.name:
            # Agents that take turns in one chat hold each other's replies.
            return self._latest_by_name.get(name)
        if not incomplete and not proposed.linked.partial and _is_handover(source, proposed.source):
            return None
        # Where the newest messages were lost, a call would seem to go back to an earlier one.
        latest = self._latest_by_agent[found.agent]
        if incomplete or latest.linked.shortened or (latest is not proposed and _falls_short(source, proposed)):
            return latest
        return proposed

    def _neighbour(self, source: ModelCall, incomplete: bool) -> _AddedSpanCall | None:
        """The parent where the messages cannot tell: the call in the same scope whose total is nearest below."""
        prompt = source.prompt
        tokens = source.response.usage.input_tokens
        neighbours = self._latest_by_scope[_scope(source)]
        recent = islice(reversed(neighbours.values()), _MOST_NEIGHBOURS)
        answered_ids = {part.call_id for part in prompt.history if part.role == "tool"} - {None}
        has_reply = any(part.role == "assistant" for part in prompt.history)

        def closeness(other: _AddedSpanCall) -> tuple[bool, int]:
            answers_it = any(part.call_id in answered_ids for part in other.source.response.parts)
            return answers_it, other.tokens if tokens else 0

        for other in sorted(recent, key=closeness, reverse=True):
            earlier = other.source.prompt
            models = {other.source.response.model, source.response.model} - {None}
            if len(models) > 1 or (tokens and tokens < other.tokens):
                continue
            both_have_system = prompt.system and earlier.system
            if both_have_system and _texts(prompt.system) != _texts(earlier.system):
                continue
            if incomplete or (other.linked.shortened and has_reply):
                return other
            related = both_have_system or _texts(prompt.history[:1]) == _texts(earlier.history[:1])
            if related and (other.short or (not other.linked.shortened and grew_unexplained(source, other.source))):
                return other
        if len(neighbours) > _MOST_NEIGHBOURS and (incomplete or has_reply):
            detail = f"compared with only the latest {_MOST_NEIGHBOURS} conversations; earlier ones were not examined"
            self.anomalies.note("call", source.span.place, detail)
        return None

    def _starter(self, source: ModelCall) -> str | None:
        """The agent whose tool this call ran in."""
        for span in dropwhile(lambda span: kind_of(span) != "tool", source.within):
            if span in self._agent_by_span:
                return self._agent_by_span[span]
        return None

    def _remember(self, added: _AddedSpanCall, starter: str | None) -> None:
        agent = added.linked.agent
        if agent not in self._latest_by_agent:
            agents = self._requests.builder.agents
            agents[agent] = agents[agent].model_copy(update={"name": added.name, "parent": starter})
        self._calls[added.linked.id] = added
        self._latest_by_agent[agent] = added
        self._latest_by_name[added.name] = added
        neighbours = self._latest_by_scope[_scope(added.source)]
        neighbours.pop(agent, None)  # so that the most recent comes last
        neighbours[agent] = added
        if added.source.within:
            self._agent_by_span[added.source.within[0]] = agent


def _name(source: ModelCall) -> str | None:
    """The name of the agent that made a call."""
    for account in source.accounts:
        if name := agent_name(account.span):
            return name
    return agent_name(source.agent_span) if source.agent_span else None


def _scope(source: ModelCall) -> Hashable:
    """Where a call ran: its tool's span, and its agent's name. An agent gets a new span at each turn."""
    return next((span for span in source.within if kind_of(span) == "tool"), None), _name(source)


def _is_handover(source: ModelCall, writer: ModelCall) -> bool:
    """Whether the writer's reply was put into a new conversation under other instructions, as a planner's is."""
    history = source.prompt.history
    if not history or history[0].kind != "user_message" or is_recap(history[0], history):
        return False
    if set(map(key_of, history)) & set(map(key_of, writer.prompt.history)):
        return False
    replies = [part.text.strip()[:200] for part in writer.response.parts if part.kind == "reply"]
    quoted = any(reply in part.text for reply in replies for part in history if part.kind == "reply")
    return quoted and _texts(source.prompt.system) != _texts(writer.prompt.system)


def _as_task(part: Part, starter: str) -> Part:
    return part._replace(kind="task", author=starter) if part.kind == "user_message" else part


def _opens_with_result(prompt: Prompt) -> bool:
    """No provider takes a result without its call, so the history before it was sent or kept."""
    return bool(prompt.history) and prompt.history[0].role == "tool" and not prompt.gaps


def _falls_short(source: ModelCall, parent: _AddedSpanCall | None) -> bool:
    """Whether the provider counted more input than the call's messages explain."""
    if parent is None:
        return total_unexplained(source)
    tokens = source.response.usage.input_tokens or 0
    total_fell = 0 < tokens < parent.tokens
    if parent.short and not total_fell:
        return True
    return not parent.linked.partial and grew_unexplained(source, parent.source)


def _texts(parts: list[Part]) -> list[str]:
    return [part.text for part in parts]
