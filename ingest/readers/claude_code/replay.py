"""Rebuilds each call's input from the tree.

A call's context is that of the nearest response above it, plus that response, every result that answers it, and the
records in between. So each walk is short, and the results of parallel calls, which fork the tree, are not lost.
"""

from dataclasses import dataclass, replace

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.content import content_parts
from inview.ingest.decoders.parts import Part, as_time, cleared
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.records import as_text
from inview.ingest.readers.claude_code.attachments import SNAPSHOT
from inview.ingest.readers.claude_code.links import Links
from inview.ingest.readers.claude_code.requests import LoggedRequest
from inview.ingest.readers.claude_code.tree import Node, Tree
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import MAIN, Agent, Cut, Usage


@dataclass(frozen=True, slots=True)
class _Context:
    head: Runs = ()
    history: Runs = ()
    parent: str | None = None
    cuts: tuple[Cut, ...] = ()
    partial: bool = False


class Replay:
    def __init__(self, tree: Tree, builder: TraceBuilder) -> None:
        self.tree, self.builder, self.links = tree, builder, Links(tree)
        self.numbers: dict[Node, list[int]] = {}
        self.after: dict[Node, _Context] = {}
        self.latest: dict[str, _Context] = {}

    def run(self) -> None:
        for identity, lines in self.tree.responses.items():
            with self.builder.anomalies.guard(lines[0].place):
                self._call(identity, lines)
        for node in self.tree.nodes.values():
            with self.builder.anomalies.guard(node.place):
                self._blocks(node)
                call_id = next((part.call_id for part in node.parts), None)
                for text in node.unsent:
                    self.builder.unsent(node.agent, text, call_id, node.place)
        self._name_agents()

    def _call(self, identity: str, lines: list[Node]) -> None:
        first, record = lines[0], lines[0].record
        messages, failed = [line.record["message"] for line in lines], record.get("isApiErrorMessage")
        context = self._context(first)
        logged = self.tree.requests.get(record.get("requestRef"))
        if logged:
            context = self._as_logged(context, logged, first.agent)
        if self.tree.requests:
            self.tree.requests.offer("assistant", (message["content"] for message in messages))
        output = runs.of(number for line in lines for number in self._blocks(line))
        kinds = {self.builder[number].kind for number in runs.members(context.head)}
        lacking = ("system",) * ("system_prompt" not in kinds) + ("tools",) * ("tool_definition" not in kinds)
        said = (part.text for part in content_parts(messages[0]["content"], "assistant")) if failed else ()
        call = self.builder.call(
            identity,
            first.place,
            agent=first.agent,
            parent=context.parent,
            input=runs.join(context.head, context.history),
            output=output,
            fidelity="exact" if logged and logged.history else "partial" if context.partial else "replayed",
            unrecorded=() if logged and logged.head is not None else lacking,
            model=None if failed else messages[0].get("model"),
            time=as_time(record.get("timestamp")),
            usage=Usage() if failed else max((read_usage(m.get("usage")) for m in messages), key=_completeness),
            error=" ".join(said) or None,
            stop_reason=None if failed else messages[-1].get("stop_reason"),
            output_reserve=logged and logged.output_reserve,
            cwd=as_text(record.get("cwd")) or None,
            cuts=context.cuts,
        )
        history = runs.join(context.history, runs.minus(output, context.history))
        after = replace(context, history=history, parent=call.id, cuts=())
        self.after[first] = self.latest[first.agent] = after

    def _as_logged(self, context: _Context, logged: LoggedRequest, agent: str) -> _Context:
        """The request overrules the replay. Blocks that both have keep what their records say of them."""

        def aligned(parts: list[Part] | None, replayed: Runs) -> Runs:
            if parts is None:
                return replayed
            return runs.of(self.builder.align(agent, parts, list(runs.members(replayed)), logged.place))

        head, history = aligned(logged.head, context.head), aligned(logged.history, context.history)
        return replace(context, head=head, history=history, partial=context.partial and not logged.history)

    def _context(self, first: Node) -> _Context:
        path = self.links.path_to(first, self.after)
        context = self.after[path.response] if path.response else _Context()
        if path.boundary:
            earlier = self.links.response_before(path.boundary, self.after)
            context = self.after[earlier] if earlier else self.latest.get(first.agent, _Context())
            trigger = as_text((path.boundary.record.get("compactMetadata") or {}).get("trigger")) or None
            context = _Context(context.head, parent=context.parent, cuts=(Cut(kind="compacted", trigger=trigger),))
        context = replace(context, partial=context.partial or path.broken)
        if self.tree.requests:
            self.tree.requests.offer(
                "user", (n.record["message"]["content"] for n in path.nodes if n.record["type"] == "user")
            )
        for node in path.nodes:
            if node.record.get("subtype") == "microcompact_boundary":
                context = self._microcompact(context, node)
            elif node.parts and node.parts[0].label == SNAPSHOT:
                context = replace(context, head=runs.of(self._snapshot(context, node)))
            elif node.response is not first.response:
                fresh = runs.of(self._blocks(node))
                context = replace(context, history=runs.join(context.history, runs.minus(fresh, context.history)))
        return context

    def _blocks(self, node: Node) -> list[int]:
        if node not in self.numbers:
            continued = bool(node.response and node.response[0] is not node)
            parts = [part._replace(continues=True) for part in node.parts] if continued else node.parts
            self.numbers[node] = self.builder.add(node.agent, parts, node.place)
        return self.numbers[node]

    def _snapshot(self, context: _Context, node: Node) -> list[int]:
        """A snapshot without tools leaves the earlier ones in force."""
        known = list(runs.members(context.head))
        if node not in self.numbers:
            self.numbers[node] = self.builder.align(node.agent, node.parts, known, node.place)
        if any(part.kind == "tool_definition" for part in node.parts):
            return self.numbers[node]
        return [n for n in known if self.builder[n].kind in ("tool_preamble", "tool_definition")] + self.numbers[node]

    def _microcompact(self, context: _Context, node: Node) -> _Context:
        """The log keeps the full text of the results that were cleared."""
        details = node.record.get("microcompactMetadata") or {}
        calls = set(details.get("compactedToolIds") or ())
        attachments = (self.tree.nodes.get(uuid) for uuid in details.get("clearedAttachmentUUIDs") or ())
        dropped = {number for attachment in attachments if attachment for number in self.numbers.get(attachment, ())}
        kept, gone = [], []
        for number in runs.members(context.history):
            block = self.builder[number]
            if number in dropped or (block.role == "tool" and block.call_id in calls and block.label != "placeholder"):
                gone.append(block.id)
                if block.role == "tool" and not block.continues:
                    kept += self.builder.add(node.agent, [cleared(self.builder.part(number))], node.place)
            else:
                kept.append(number)
        cut = Cut(kind="cleared", trigger=as_text(details.get("trigger")) or None, blocks=tuple(gone))
        return replace(context, history=runs.of(kept), cuts=(*context.cuts, cut) if gone else context.cuts)

    def _name_agents(self) -> None:
        """A subagent is named by the call that started it, which is known by its result or else by its prompt."""
        starts = self.links.delegations()
        for agent in self.builder.agents.keys() - {MAIN}:
            start = starts.get(agent)
            name = start.description if start else "compaction" if agent.startswith("acompact") else None
            self.builder.agents[agent] = Agent(id=agent, name=name, parent=start.parent if start else MAIN)
            for node in self.tree.results[start.call_id] if start else ():
                for number in self.numbers.get(node, ()):
                    if start and self.builder[number].call_id == start.call_id:
                        self.builder.amend(number, author=agent)


def _completeness(usage: Usage) -> tuple[int, int]:
    """Every line of a response repeats its usage, and only the last has the whole output."""
    return usage.output_tokens or 0, usage.input_tokens or 0
