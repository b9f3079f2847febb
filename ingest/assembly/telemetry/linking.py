"""Puts a trace's calls into agents, and judges how much of each request the telemetry kept.

A history that telemetry cut looks just like one that was pruned. The provider's totals tell them apart: pruning lowers
them, and a cut does not.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Literal

from inview.ingest.assembly.builder import key_of
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.assembly.requests.lineage import Call, is_recap
from inview.ingest.assembly.requests.request import Request
from inview.ingest.assembly.requests.session import Session
from inview.ingest.assembly.telemetry.calls import ModelCall
from inview.ingest.assembly.telemetry.conventions import agent_name, kind_of, producer_of
from inview.ingest.assembly.telemetry.gaps import Gap, advice
from inview.ingest.assembly.telemetry.payloads import Prompt
from inview.ingest.assembly.telemetry.spans import Span
from inview.ingest.assembly.telemetry.usage import cached_tokens, checked
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.files.anomalies import Anomalies
from inview.models.context.tokens.counting import count
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace, Usage

# Bounds on what any provider charges for text, as multiples of o200k, and for the framing of a part.
_LEAST, _MOST, _FRAMING = 0.7, 1.8, 60
# How far one provider's multiple differs between two kinds of text.
_SPREAD = 0.3
# A provider's own instructions for tool use or for structured output.
_PREAMBLE, _CLAUDE_TOOL_USE = 1500, 600
# How many agents back a call that shows no history may look for its own.
_RECENT = 20

_Head = Literal["system", "tools"]
_count = lru_cache(maxsize=4096)(count)


@dataclass(eq=False)
class _Linked:
    call: Call
    source: ModelCall
    name: str | None
    short: bool

    @property
    def tokens(self) -> int:
        return self.source.response.usage.input_tokens or 0


class Linker:
    def __init__(self) -> None:
        self.anomalies = Anomalies()
        self.session = Session(self.anomalies)
        self._calls: dict[str, _Linked] = {}
        self._by_agent: dict[str, _Linked] = {}
        self._by_name: dict[str | None, _Linked] = {}
        self._by_scope: dict[Hashable, dict[str, _Linked]] = defaultdict(dict)
        self._by_span: dict[Span, str] = {}

    def add(self, source: ModelCall) -> None:
        prompt, span, name = source.prompt, source.span, _name(source)
        if any(one.doubtful_usage for one in source.captures) and _countable(prompt.parts) and not prompt.gaps:
            source.response.usage = _checked(source.response.usage, prompt)
        gaps = _gaps(prompt, source.response.usage.input_tokens)
        request = Request(prompt.tools + prompt.system, prompt.history, previous=prompt.previous)
        parent = self._parent(source, request, bool(gaps))
        short = not gaps and not prompt.previous and _falls_short(source, parent)
        gaps |= {"short"} if short else set()
        starter = self._starter(source)
        request = replace(
            request,
            history=[_as_task(part, starter) for part in prompt.history] if starter else prompt.history,
            fidelity="exact" if not gaps else "partial" if any(p.text for p in prompt.history) else "usage_only",
            unrecorded=_unrecorded(source),
            output_reserve=prompt.output_reserve,
            resumes=parent is not None and _opens_with_result(prompt) and "history" in gaps,
        )
        identity = stable_id(source.id, span.id) if source.id in self._calls else source.id
        exchange = Exchange({}, source.response, as_time(span.start / 1e9), id=identity)
        call = self.session.follow(parent.call if parent else None, request, exchange, span.place)
        for gap in sorted(gaps):
            self.anomalies.note("call", span.place, advice(gap, producer_of(span)))
        self._remember(_Linked(call, source, name, short), starter)

    def build(self, identity: str, format_name: str, project: str | None) -> Trace:
        """The main agent is the first that had tools or went on. A code agent has none, and its helpers may."""
        agents, calls = self.session.builder.agents, self.session.builder.calls.values()
        working = {*self.session.with_tools, *(call.agent for call in calls if call.parent)}
        main = next((agent for agent in agents if agent in working), self.session.main)
        for _ in agents:
            main = agents[main].parent or main
        return self.session.builder.build(identity, format_name, main=main, project=project)

    def _parent(self, source: ModelCall, request: Request, incomplete: bool) -> _Linked | None:
        found = self.session.lineage.parent_of(request)
        if found is None:
            return None if request.previous else self._neighbour(source, incomplete)
        linked, name = self._calls[found.id], _name(source)
        if name and linked.name and name != linked.name and not request.previous:
            # Agents that take turns in one chat hold each other's replies.
            return self._by_name.get(name)
        if not (incomplete or linked.call.partial or request.previous) and _handed_over(source, linked.source):
            return None
        latest = self._by_agent[found.agent]
        # Where the newest messages were lost, a call would seem to go back to an earlier one.
        doubted = incomplete or latest.call.cut or (latest is not linked and _falls_short(source, linked))
        return latest if doubted and not request.previous else linked

    def _neighbour(self, source: ModelCall, incomplete: bool) -> _Linked | None:
        """Where the messages cannot tell: the call in the same place whose total is nearest below."""
        prompt, tokens = source.prompt, source.response.usage.input_tokens
        recent = islice(reversed(self._by_scope[_scope(source)].values()), _RECENT)
        answers = {part.call_id for part in prompt.history if part.role == "tool"} - {None}

        def closeness(other: _Linked) -> tuple[bool, int]:
            return any(part.call_id in answers for part in other.source.response.parts), other.tokens if tokens else 0

        for other in sorted(recent, key=closeness, reverse=True):
            models = {other.source.response.model, source.response.model} - {None}
            systems = [_texts(one.system) for one in (prompt, other.source.prompt) if one.system]
            if len(models) > 1 or (tokens and tokens < other.tokens) or systems[:1] != systems[-1:]:
                continue
            if incomplete or (other.call.cut and any(part.role == "assistant" for part in prompt.history)):
                return other
            related = len(systems) == 2 or _texts(prompt.history[:1]) == _texts(other.source.prompt.history[:1])
            if related and (other.short or (not other.call.cut and _outgrew(source, other.source))):
                return other
        return None

    def _starter(self, source: ModelCall) -> str | None:
        """The agent whose tool this call ran in."""
        kinds = [kind_of(span) for span in source.within]
        above = source.within[kinds.index("tool") :] if "tool" in kinds else []
        return next(filter(None, map(self._by_span.get, above)), None)

    def _remember(self, linked: _Linked, starter: str | None) -> None:
        agents, agent = self.session.builder.agents, linked.call.agent
        if agent not in self._by_agent:
            agents[agent] = agents[agent].model_copy(update={"name": linked.name, "parent": starter})
        self._calls[linked.call.id] = self._by_agent[agent] = self._by_name[linked.name] = linked
        neighbours = self._by_scope[_scope(linked.source)]
        neighbours.pop(agent, None)
        neighbours[agent] = linked
        self._by_span.update(dict.fromkeys(linked.source.within[:1], agent))


def _name(source: ModelCall) -> str | None:
    named = next(filter(None, (agent_name(one.span) for one in source.captures)), None)
    return named or next((agent_name(span) for span in source.within[:1] if kind_of(span) == "agent"), None)


def _scope(source: ModelCall) -> Hashable:
    """A tool's calls are its own. An agent's go on from one turn to the next, each under a new span."""
    return next((span for span in source.within if kind_of(span) == "tool"), None), _name(source)


def _handed_over(source: ModelCall, writer: ModelCall) -> bool:
    """A planner's reply was put into a new conversation, under other instructions."""
    mine, theirs = source.prompt, writer.prompt
    opened = bool(mine.history) and mine.history[0].kind == "user_message" and not is_recap(mine.history[0])
    shared = set(map(key_of, mine.history)) & set(map(key_of, theirs.history))
    said = [part.text.strip()[:200] for part in writer.response.parts if part.kind == "reply"]
    quoted = any(text in part.text for text in said for part in mine.history if part.kind == "reply")
    return opened and quoted and not shared and _texts(mine.system) != _texts(theirs.system)


def _as_task(part: Part, starter: str) -> Part:
    return part._replace(kind="task", author=starter) if part.kind == "user_message" else part


def _gaps(prompt: Prompt, tokens: int | None) -> set[Gap]:
    if not prompt.history:
        only_instructions = prompt.system and tokens and tokens <= 1.25 * _size(prompt.parts) + 10
        return set(prompt.gaps) or (set() if only_instructions else {"off"})
    answered = any(part.role == "tool" for part in prompt.history)
    replied = any(part.role == "assistant" for part in prompt.history)
    lacking = prompt.kept_by_server or (answered and not replied and not prompt.previous and not prompt.gaps)
    return prompt.gaps | ({"history"} if lacking else set())


def _opens_with_result(prompt: Prompt) -> bool:
    """No provider takes a result without its call, so the history before it was sent or kept."""
    return bool(prompt.history) and prompt.history[0].role == "tool" and not prompt.gaps


def _unrecorded(source: ModelCall) -> tuple[_Head, ...]:
    """Telemetry does not say that a request had no instructions or tools, but a small total does."""
    prompt, tokens = source.prompt, source.response.usage.input_tokens
    if prompt.system and prompt.tools:
        return ()
    preamble = _CLAUDE_TOOL_USE * bool(prompt.tools and "claude" in (source.response.model or ""))
    room = tokens is None or tokens > 1.25 * _size(prompt.parts) + 10 * (len(prompt.parts) + 1) + preamble
    used = any(part.kind == "tool_call" for part in prompt.history + source.response.parts)
    missing: dict[_Head, bool] = {"system": room and not prompt.system, "tools": (room or used) and not prompt.tools}
    return tuple(part for part in missing if missing[part])


def _falls_short(source: ModelCall, parent: _Linked | None) -> bool:
    prompt, tokens = source.prompt, source.response.usage.input_tokens or 0
    if parent and parent.short and not 0 < tokens < parent.tokens:
        return True
    if parent:
        return not parent.call.partial and _outgrew(source, parent.source)
    whole = prompt.system and prompt.tools and _countable(prompt.parts)
    return bool(whole) and tokens > _PREAMBLE and tokens > _most(prompt.parts) + _PREAMBLE and not _served(source)


def _outgrew(source: ModelCall, before: ModelCall) -> bool:
    """The total rose by more than the recorded changes could have cost."""
    now, was = source.response.usage, before.response.usage
    if not now.input_tokens or not was.input_tokens or before.prompt.previous or _served(source):
        return False
    held, holds = ({key_of(part): part for part in call.prompt.parts} for call in (before, source))
    entered = [part for part in source.prompt.parts if key_of(part) not in held]
    left = [part for key, part in held.items() if key not in holds and part.kind != "reasoning"]
    if any(part.media or part.kind == "tool_definition" for part in entered):
        return False
    # The reply comes back with whatever reasoning was hidden in it.
    grew = len(source.prompt.history) > len(before.prompt.history)
    allowed = _FRAMING / 2 + (was.output_tokens or 0) * (grew or any(part.role == "assistant" for part in entered))
    if grew and len(holds) < len(source.prompt.parts):
        entered += source.prompt.history[len(before.prompt.history) :]
    growth = now.input_tokens - was.input_tokens - allowed
    if not left and growth <= sum(len(part.text) for part in entered) / 4:
        return False
    came, went = _size(entered), _size(left)
    text = (_MOST if came > went else _LEAST) * (came - went) + _SPREAD * min(came, went)
    return growth > text + _FRAMING * max(len(entered) - len(left), 1)


def _served(source: ModelCall) -> bool:
    """The provider ran a tool of its own, and its total adds up several passes."""
    return any(part.role == "tool" for part in source.response.parts)


def _checked(usage: Usage, prompt: Prompt) -> Usage:
    if not cached_tokens(usage):
        return usage
    better = checked(usage, _size(prompt.parts))
    # A total that is too high may only hold what the span leaves out.
    lowered = (better.input_tokens or 0) < (usage.input_tokens or 0)
    return usage if lowered and not (prompt.system and prompt.tools) else better


def _countable(parts: Iterable[Part]) -> bool:
    return not any(part.opaque for part in parts)


def _most(parts: list[Part]) -> float:
    return _MOST * _size(parts) + _FRAMING * len(parts)


def _size(parts: Iterable[Part]) -> int:
    return sum(_count(part.text) for part in parts)


def _texts(parts: list[Part]) -> list[str]:
    return [part.text for part in parts]
