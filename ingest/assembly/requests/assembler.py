"""Adds requests and their responses to one trace, reusing the blocks of the call that each continues."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain, takewhile

from inview.ingest.assembly.builder import TraceBuilder, key_of
from inview.ingest.assembly.episodes import run_id
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.assembly.requests.lineage import (
    DISTINCT_LENGTH,
    HistoryKeys,
    Lineage,
    LinkedCall,
    instructions_of,
    is_recap,
    last_position_key,
)
from inview.ingest.assembly.requests.request import Request
from inview.ingest.assembly.requests.server_edits import (
    after_compaction,
    apply_edits,
    dropped_thoughts,
    shows_only_current_turn,
    without_earlier_reasoning,
    without_expired_messages,
    without_program_calls,
)
from inview.ingest.decoders.parts import CALLED_BY_PROGRAM, UNTIL_NEXT_USER_MESSAGE, Part
from inview.ingest.decoders.responses import Response
from inview.ingest.files.anomalies import Anomalies, Place
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import CutKind
from inview.models.facts.trace import MAIN, Agent, Cut, Trace

_FRAMING_TOKENS = 100


class RequestAssembler:
    """Builds the trace of one session. Each conversation in it becomes an agent."""

    def __init__(self, anomalies: Anomalies) -> None:
        self.builder = TraceBuilder(anomalies)
        self.lineage = Lineage()
        self.agents_with_tools: list[str] = []
        # Compaction blocks that came in an ordinary response, and not from the compact endpoint.
        self._inline_summaries: set[int] = set()
        self._sent_keys = HistoryKeys()
        self._agent_by_reply: dict[str, str] = {}
        self._unlogged_by_key: dict[Hashable, set[int]] = defaultdict(set)

    def add_once(self, request: Request, exchange: Exchange, place: Place) -> None:
        """Adds a call from a log, unless the log has had it before."""
        if not self.builder.anomalies.is_repeat(_record_identity(request, exchange), place, "call"):
            self.add(self.lineage.parent_of(request), request, exchange, place)

    def add(self, parent: LinkedCall | None, request: Request, exchange: Exchange, place: Place) -> LinkedCall:
        """Adds a call that continues `parent`. Without one it starts an agent."""
        builder = self.builder
        response = exchange.response
        request = self.lineage.with_stored_items(request)
        if request.compacts:
            exchange = replace(exchange, compacts=True)
        agent = parent.agent if parent else self._new_agent(request)
        known_head = _each_once(parent.head, self._unlogged_like(request.head, parent)) if parent else []
        head = builder.align(agent, request.head, known_head, place)
        sent = self._sent(request, parent, agent, place)
        output = self._output(exchange, sent, agent, place)
        if parent and request.only_new and self._only_appends(parent, sent, output, exchange):
            seen, cuts = self._seen_after(parent, sent, exchange), list[Cut]()
        else:
            seen, cuts = self._seen(list(runs.members(sent)), output, parent, exchange, agent, place)
        given = runs.join(runs.of(head), seen)
        last_seen = _last(seen, 1)
        if request.previous and not parent:
            builder.anomalies.note("call", place, "continuing a response that is not in the log")
        partial = _inherits_gap(request, parent, given)
        if parent is None and _joins_unlogged_conversation(request, response):
            builder.anomalies.note("call", place, "continuing a conversation whose start is not in the log")
            partial = True
        shortened = request.fidelity != "exact"
        parent_id = parent.id if parent else None
        telling = head + _last(sent, 3)
        invocation = builder.call(
            exchange.id or response.id or stable_id(parent_id, *(builder[number].id for number in telling)),
            place,
            agent=agent,
            parent=parent_id,
            input=given,
            output=runs.of(number for number in output if number not in last_seen),
            fidelity="partial" if partial and not shortened else request.fidelity,
            unrecorded=request.unrecorded,
            model=response.model or exchange.body.get("model"),
            time=exchange.time,
            usage=response.usage,
            error=response.error,
            stop_reason=response.stop_reason,
            output_reserve=request.output_reserve,
            cuts=tuple(cuts),
        )
        call = LinkedCall(
            id=invocation.id,
            agent=agent,
            model=request.model,
            head=runs.of(head),
            sent=sent,
            seen=seen,
            output=output,
            instructions=instructions_of(request),
            last_sent=last_position_key(request.history),
            partial=partial or shortened,
            answered=not response.error and bool(output or response.usage.input_tokens),
            compacts=exchange.compacts,
            shortened=shortened,
            sheds_reasoning=shows_only_current_turn(exchange),
            edited=bool(response.edits),
        )
        if shortened and parent:
            call.unlogged = self._unlogged_after(parent)
        self._remember(call, request, exchange)
        return call

    @property
    def main(self) -> str:
        """The first agent that has tools: a harness often asks for a title before it starts work."""
        return next(iter(self.agents_with_tools or self.builder.agents), MAIN)

    def build(self, name: str | None, format_name: str) -> Trace:
        identity = stable_id(format_name, name) if name else run_id(self.builder)
        return self.builder.build(identity, format_name, main=self.main)

    def _remember(self, call: LinkedCall, request: Request, exchange: Exchange) -> None:
        reply = exchange.response.parts
        self.lineage.add(call, request, exchange.response)
        if any(part.kind == "tool_definition" for part in request.head + request.history[:2]):
            self.agents_with_tools.append(call.agent)
        for part in reply:
            if part.kind == "reply":
                self._agent_by_reply[part.text.strip()[:200]] = call.agent

    def _unlogged_after(self, parent: LinkedCall) -> Runs:
        """Every block up to the parent's reply, each once."""
        unlogged = parent.unlogged
        for held in (parent.head, parent.sent, runs.of(parent.output)):
            fresh = list(runs.members(runs.minus(held, unlogged)))
            for number in fresh:
                self._unlogged_by_key[key_of(self.builder.part(number))].add(number)
            unlogged = runs.join(unlogged, runs.of(list(runs.among(fresh, held))[::-1]))
        return unlogged

    def _unlogged_like(self, parts: list[Part], parent: LinkedCall) -> Runs:
        """The parent's unlogged blocks that the parts may repeat, each with the next, which shows where it stood."""
        if not parent.unlogged:
            return ()
        alike = {number for key in set(map(key_of, parts)) for number in self._unlogged_by_key.get(key, ())}
        wanted = sorted(alike.union(number + 1 for number in alike))
        return runs.of(list(runs.among(wanted, parent.unlogged))[::-1])

    def _new_agent(self, request: Request) -> str:
        agent = f"agent-{len(self.builder.agents) + 1}"
        starter = self.lineage.by_thread.get(request.parent_thread or "")
        self.builder.agents[agent] = Agent(id=agent, parent=starter and starter.agent)
        return agent

    def _sent(self, request: Request, parent: LinkedCall | None, agent: str, place: Place) -> Runs:
        """The blocks of the history as the client holds it."""
        only_agent = len(self.builder.agents) == 1
        history = [
            part if only_agent and part.role != "user" else self._with_author(part, agent, request)
            for part in request.history
        ]
        if parent is None:
            return runs.of(self.builder.add(agent, history, place))
        if request.only_new:
            added = runs.of(parent.output + self.builder.add(agent, history, place))
            return added if parent.compacts else runs.join(parent.sent, added)
        self._adopt_call_ids(parent, history)
        unlogged = runs.minus(self._unlogged_like(history, parent), parent.head)
        known = _each_once(unlogged, parent.sent, runs.of(parent.output))
        sent = runs.of(self.builder.align(agent, history, known, place, self._sent_keys.of(history)))
        if not (parent.output or parent.shortened or self.builder.calls[parent.id].error):
            # The log lacks the parent's response, and this request repeats it.
            fresh = runs.members(runs.minus(sent, parent.sent))
            parent.output = list(takewhile(lambda number: self.builder[number].role == "assistant", fresh))
            self.builder.amend_call(parent.id, output=runs.of(parent.output))
        return sent

    def _adopt_call_ids(self, parent: LinkedCall, history: list[Part]) -> None:
        """Where a response gave its tool calls no ids, a client can make some up when it sends them back."""
        builder = self.builder
        unnamed = [one for one in parent.output if builder[one].kind == "tool_call" and not builder[one].call_id]
        if not unnamed:
            return
        earlier = {builder[number].call_id for number in runs.members(parent.sent)}
        named = [part for part in history if part.kind == "tool_call" and part.call_id not in earlier]
        for number in unnamed:
            key = key_of(builder.part(number))
            resent = next((part for part in named if key_of(part._replace(call_id=None)) == key), None)
            if resent and resent.call_id:
                builder.name_tool_call(number, resent.call_id)
                named.remove(resent)

    def _with_author(self, part: Part, agent: str, request: Request) -> Part:
        """Text that another call in the log wrote is that call's summary or report, whatever role it now has."""
        if part.kind == "tool_result" and len(part.text) > DISTINCT_LENGTH:
            author = self._agent_by_reply.get(part.text[:300].strip()[:200])
            return part._replace(author=author) if author and author != agent else part
        if part.kind == "user_message" and (summariser := self.lineage.summariser_of(part)):
            return part._replace(kind="summary", author=summariser.agent)
        return part._replace(kind="summary") if part.role == "user" and is_recap(part, request.history) else part

    def _output(self, exchange: Exchange, sent: Runs, agent: str, place: Place) -> list[int]:
        if exchange.compacts:
            # The compact endpoint returns some of the messages that it was sent.
            return self.builder.align(agent, exchange.response.parts, list(runs.members(sent)), place)
        output = self.builder.align(agent, exchange.response.parts, [], place)
        self._inline_summaries.update(number for number in output if self.builder[number].label == "compaction")
        return output

    def _only_appends(self, parent: LinkedCall, sent: Runs, output: list[int], exchange: Exchange) -> bool:
        """Whether the server, which keeps the history, treats the parent's part of it as it did for the parent."""
        if parent.compacts or parent.edited or exchange.response.edits:
            return False
        if parent.sheds_reasoning != shows_only_current_turn(exchange):
            return False
        if UNTIL_NEXT_USER_MESSAGE in self.builder.labels or CALLED_BY_PROGRAM in self.builder.labels:
            return False
        added = runs.members(runs.between(sent, runs.size(parent.sent)))
        return all(self.builder[number].label != "compaction" for number in (*added, *output))

    def _seen_after(self, parent: LinkedCall, sent: Runs, exchange: Exchange) -> Runs:
        """What the parent saw and what was added since. A new turn can shed the reasoning of the one before."""
        added = runs.between(sent, runs.size(parent.sent))
        seen = runs.join(parent.seen, added)
        if not parent.sheds_reasoning or not any(map(self._opens_turn, runs.members(added))):
            return seen
        backwards = (number for start, stop in reversed(parent.seen) for number in reversed(range(start, stop)))
        turn = list(takewhile(lambda number: not self._opens_turn(number), backwards))
        turn_start = runs.size(parent.seen) - len(turn)
        rest = without_earlier_reasoning(list(runs.members(runs.between(seen, turn_start))), self.builder, exchange)
        return runs.join(runs.between(seen, 0, turn_start), runs.of(rest))

    def _opens_turn(self, number: int) -> bool:
        return self.builder[number].kind in ("user_message", "task")

    def _seen(
        self,
        sent: list[int],
        output: list[int],
        parent: LinkedCall | None,
        exchange: Exchange,
        agent: str,
        place: Place,
    ) -> tuple[Runs, list[Cut]]:
        """The blocks of the history that the server let the model see, and the cuts that it made."""
        builder = self.builder
        cuts = []

        def declare(kind: CutKind, trigger: str, before: list[int], after: list[int]) -> None:
            hidden_already = runs.minus(parent.sent, parent.seen) if parent else ()
            if gone := runs.minus(runs.of(before), runs.of(after) + hidden_already):
                block_ids = tuple(builder[number].id for number in runs.members(gone))
                cuts.append(Cut(kind=kind, trigger=trigger, blocks=block_ids))

        held = sent
        if len(output) > 1 and output[0] in self._inline_summaries:
            # A response that opens with a summary was written from that summary alone.
            held = sent + output[:1]
        seen = after_compaction(held, builder, self._inline_summaries)
        if len(seen) < len(held):
            declare("compacted", "server compaction", held, seen)
        if dropped := dropped_thoughts(sent, builder, exchange):
            kept = [number for number in seen if number not in dropped]
            declare("dropped", "thinking_dropped", seen, kept)
            seen = kept
        current = without_expired_messages(seen, builder)
        if len(current) < len(seen):
            declare("cleared", "clear_at", seen, current)
        seen = without_earlier_reasoning(without_program_calls(current, builder), builder, exchange)
        if edits := [edit for edit in exchange.response.edits if edit["type"] != "thinking_dropped"]:
            parts = apply_edits([builder.part(number) for number in seen], edits, exchange.body)
            known = _each_once(parent.seen if parent else (), runs.of(seen))
            edited = builder.align(agent, parts, known, place)
            declare("cleared", ", ".join(edit["type"] for edit in edits), seen, edited)
            seen = edited
        if parent and parent.compacts:
            cuts.append(Cut(kind="compacted", trigger="the compact endpoint"))
        return runs.of(seen), cuts


def _record_identity(request: Request, exchange: Exchange) -> Hashable:
    """What a call that was logged twice has both times. None where equal calls could be two real ones."""
    response = exchange.response
    facts = request.model, response.usage, last_position_key(request.history)
    if response.id:
        return response.id, facts
    # Two requests can go out in one second, but not in one microsecond.
    if exchange.time and exchange.time.microsecond:
        return exchange.time, facts, len(request.history), response.error, tuple(map(key_of, response.parts))
    return None


def _joins_unlogged_conversation(request: Request, response: Response) -> bool:
    """Whether the server held earlier items of the conversation that this request is the first in the log to name."""
    if not request.conversation:
        return False
    if request.history and request.history[0].role == "tool":
        return True
    parts = request.head + request.history
    if any(part.opaque for part in parts) or any(part.role == "tool" for part in response.parts):
        return False
    # No text has more than a token for each byte, and each part has a few around it.
    most_tokens = sum(len(part.text.encode()) + _FRAMING_TOKENS for part in parts)
    return (response.usage.input_tokens or 0) > most_tokens


def _last(held: Runs, count: int) -> list[int]:
    return list(runs.members(runs.between(held, runs.size(held) - count)))


def _each_once(*sequences: Runs) -> list[int]:
    return list(dict.fromkeys(runs.members(chain(*sequences))))


def _inherits_gap(request: Request, parent: LinkedCall | None, given: Runs) -> bool:
    """Whether a call's input is in doubt because the log lacks its parent, or part of its parent."""
    if parent is None:
        return bool(request.previous)
    if parent.partial and request.only_new:
        return True
    # The stump of a text that the log cut is missing from the next call, and was never in the model's window.
    return parent.shortened and bool(runs.minus(parent.head + parent.seen, given))
