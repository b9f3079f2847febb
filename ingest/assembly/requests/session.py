"""Builds one trace from a session's exchanges. Each conversation in it is an agent."""

from collections.abc import Hashable
from itertools import takewhile

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.episodes import run_id
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.assembly.requests.lineage import Call, Lineage, instructions_of, is_recap, place_of
from inview.ingest.assembly.requests.request import Request
from inview.ingest.assembly.requests.server_edits import after_compaction, apply_edits
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Anomalies, Place
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import CutKind
from inview.models.facts.trace import MAIN, Agent, Cut, Trace


class Session:
    def __init__(self, anomalies: Anomalies) -> None:
        self.builder, self.lineage = TraceBuilder(anomalies), Lineage()
        self.written_inline: set[int] = set()
        self.with_tools: list[str] = []
        self.replies: dict[str, str] = {}

    def add(self, request: Request, exchange: Exchange, place: Place) -> None:
        twin = self.lineage.by_id.get(exchange.response.id or "")
        if twin and self.builder.calls[twin.id].usage == exchange.response.usage and twin.last_sent == _last(request):
            self.builder.anomalies.note("repeated call", place, "counted once")
        else:
            self.follow(self.lineage.parent_of(request), request, exchange, place)

    def follow(self, parent: Call | None, request: Request, exchange: Exchange, place: Place) -> Call:
        """Adds a call whose parent is settled. Without one it starts an agent."""
        builder, response = self.builder, exchange.response
        agent = parent.agent if parent else self._new_agent(request)
        head = builder.align(agent, request.head, _each_once(parent.head, parent.unlogged) if parent else [], place)
        sent = self._sent(request, parent, agent, place)
        output = self._output(exchange, sent, agent, place)
        seen, cuts = self._seen(sent, output, parent, exchange, agent, place)
        if parent and parent.compacts:
            cuts.append(Cut(kind="compacted", trigger="the compact endpoint"))
        lost = bool(request.previous and not parent)
        if lost:
            builder.anomalies.note("call", place, "continuing a response that is not in the log")
        partial = lost or bool(parent and parent.partial and request.only_new)
        # The stump of a text that the log cut is missing from the next call, and was never in the model's window.
        partial |= bool(parent and parent.cut and runs.minus(parent.head + parent.seen, runs.of(head + seen)))
        cut = request.fidelity != "exact"
        call = builder.call(
            exchange.id or response.id or stable_id(parent and parent.id, *(builder[n].id for n in head + sent[-3:])),
            place,
            agent=agent,
            parent=parent and parent.id,
            input=runs.of(head + seen),
            output=runs.of(number for number in output if number not in seen[-1:]),
            fidelity="partial" if partial and not cut else request.fidelity,
            unrecorded=request.unrecorded,
            model=response.model or exchange.body.get("model"),
            time=exchange.time,
            usage=response.usage,
            error=response.error,
            stop_reason=response.stop_reason,
            output_reserve=request.output_reserve,
            cuts=tuple(cuts),
        )
        known = Call(
            call.id,
            agent,
            runs.of(head),
            runs.of(sent),
            runs.of(seen),
            output,
            instructions_of(request),
            _last(request),
            partial or cut,
            answered=not response.error and bool(output or response.usage.input_tokens),
            compacts=exchange.compacts,
            cut=cut,
        )
        if cut and parent:
            known.unlogged = runs.of(_each_once(parent.unlogged, parent.head, parent.sent, runs.of(parent.output)))
        self.lineage.add(known, request, response.parts, response.id)
        if any(part.kind == "tool_definition" for part in request.head + request.history[:2]):
            self.with_tools.append(agent)
        self.replies.update((part.text.strip()[:200], agent) for part in response.parts if part.kind == "reply")
        return known

    @property
    def main(self) -> str:
        """The first agent that has tools: a harness often asks for a title before it starts work."""
        return next(iter(self.with_tools or self.builder.agents), MAIN)

    def build(self, name: str | None, format_name: str) -> Trace:
        identity = stable_id(format_name, name) if name else run_id(self.builder)
        return self.builder.build(identity, format_name, main=self.main)

    def _new_agent(self, request: Request) -> str:
        agent = f"agent-{len(self.builder.agents) + 1}"
        starter = self.lineage.by_thread.get(request.parent_thread or "")
        self.builder.agents[agent] = Agent(id=agent, parent=starter and starter.agent)
        return agent

    def _sent(self, request: Request, parent: Call | None, agent: str, place: Place) -> list[int]:
        alone = len(self.builder.agents) == 1
        history = [p if alone and p.role != "user" else self._with_author(p, agent) for p in request.history]
        if parent is None:
            return self.builder.add(agent, history, place)
        before = list(runs.members(parent.sent))
        if request.only_new:
            return (parent.output if parent.compacts else before + parent.output) + self.builder.add(
                agent, history, place
            )
        known = _each_once(runs.minus(parent.unlogged, parent.head), parent.sent, runs.of(parent.output))
        sent = self.builder.align(agent, history, known, place)
        if not (parent.output or parent.cut or self.builder.calls[parent.id].error):
            # The log lacks the parent's response, and this request repeats it.
            fresh = runs.members(runs.minus(runs.of(sent), parent.sent))
            parent.output = list(takewhile(lambda number: self.builder[number].role == "assistant", fresh))
            self.builder.amend_call(parent.id, output=runs.of(parent.output))
        return sent

    def _with_author(self, part: Part, agent: str) -> Part:
        """Text that another call in the log wrote is that call's summary or report, whatever role it now has."""
        if part.kind == "tool_result" and len(part.text) > 60:
            author = self.replies.get(part.text[:300].strip()[:200])
            return part._replace(author=author) if author and author != agent else part
        if part.kind == "user_message" and (summariser := self.lineage.summariser_of(part)):
            return part._replace(kind="summary", author=summariser.agent)
        return part._replace(kind="summary") if part.role == "user" and is_recap(part) else part

    def _output(self, exchange: Exchange, sent: list[int], agent: str, place: Place) -> list[int]:
        output = self.builder.align(agent, exchange.response.parts, sent if exchange.compacts else [], place)
        if not exchange.compacts:
            self.written_inline.update(number for number in output if self.builder[number].label == "compaction")
        return output

    def _seen(
        self, sent: list[int], output: list[int], parent: Call | None, exchange: Exchange, agent: str, place: Place
    ) -> tuple[list[int], list[Cut]]:
        builder, cuts = self.builder, []
        was_seen = list(runs.members(parent.seen)) if parent else []

        def declare(kind: CutKind, trigger: str, before: list[int], after: list[int]) -> None:
            hidden_already = runs.minus(parent.sent, parent.seen) if parent else ()
            if gone := runs.minus(runs.of(before), runs.of(after) + hidden_already):
                cuts.append(Cut(kind=kind, trigger=trigger, blocks=tuple(builder[n].id for n in runs.members(gone))))

        # A response that opens with a summary was written from that summary alone.
        held = sent + output[:1] if len(output) > 1 and output[0] in self.written_inline else sent
        seen = after_compaction(held, builder, self.written_inline)
        if len(seen) < len(held):
            declare("compacted", "server compaction", held, seen)
        if edits := exchange.response.edits:
            parts = apply_edits([builder.part(number) for number in seen], edits, exchange.body)
            held, seen = seen, builder.align(agent, parts, list(dict.fromkeys(was_seen + seen)), place)
            declare("cleared", ", ".join(edit["type"] for edit in edits), held, seen)
        return seen, cuts


def _each_once(*sequences: runs.Runs) -> list[int]:
    return list(dict.fromkeys(runs.members(runs.join(*sequences))))


def _last(request: Request) -> Hashable:
    return place_of(request.history[-1]) if request.history else None
