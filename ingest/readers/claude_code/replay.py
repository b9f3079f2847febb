"""Rebuilds each call's input from the tree.

A call's context is that of the nearest response above it, plus that response, every result that answers it, and the
records in between. So each walk is short, and the results of parallel calls, which fork the tree, are not lost.
"""

from inview.ingest.assembly.builder import TraceBuilder, read_time
from inview.ingest.assembly.transcript import Transcript, unrecorded
from inview.ingest.decoders.content import content_parts
from inview.ingest.decoders.parts import cleared
from inview.ingest.files.documents import text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.claude_code.attachments import SNAPSHOT
from inview.ingest.readers.claude_code.links import RecordLinks, RecordPath
from inview.ingest.readers.claude_code.requests import LoggedRequest
from inview.ingest.readers.claude_code.tree import RecordNode, RecordTree
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import Fidelity
from inview.models.facts.trace import MAIN, Agent, Cut, Usage

# How the id of a helper that writes a summary starts, in the versions that log one.
SUMMARISER = "acompact"


class ClaudeCodeReplay:
    def __init__(self, tree: RecordTree, builder: TraceBuilder) -> None:
        self.tree = tree
        self.builder = builder
        self.links = RecordLinks(tree, builder.anomalies)
        self.numbers: dict[RecordNode, list[int]] = {}
        """The blocks of each record."""
        self.after: dict[RecordNode, Transcript] = {}
        """The transcript as each response left it, by the response's first line."""
        self.latest: dict[str, Transcript] = {}
        """The same, for each agent's latest response."""
        self._calls_run = 0
        self._furthest = -1
        """The order of the latest record that a call has used."""

    def has_reached(self, node: RecordNode) -> bool:
        return node.order <= self._furthest

    def run_calls(self, *, but_last: bool = False) -> None:
        """Replays the calls that the tree has gained since this was last done."""
        self.links = RecordLinks(self.tree, self.builder.anomalies)
        responses = list(self.links.responses.values())
        for lines in responses[self._calls_run : -1 if but_last else None]:
            self._calls_run += 1
            self._furthest = max(self._furthest, lines[-1].order)
            with self.builder.anomalies.guard(lines[0].place):
                self._call(lines)

    def run(self) -> None:
        self.run_calls()
        for node in self.tree.nodes.values():
            if not node.unsent and (node in self.numbers or not node.parts):
                continue
            with self.builder.anomalies.guard(node.place):
                self._blocks(node)
                call_id = node.parts[0].call_id if node.parts else None
                for text in node.unsent:
                    self.builder.unsent(node.agent, text, call_id, node.place)
        self._name_agents()

    def _call(self, lines: list[RecordNode]) -> None:
        first = lines[0]
        transcript = self._replay_up_to(first)
        logged = self.tree.requests.get(first.record.get("requestRef"))
        if logged:
            self._apply_logged(transcript, logged)
        if self.tree.requests:
            self.tree.requests.offer("assistant", (line.record["message"]["content"] for line in lines))
        is_new = self.numbers.keys().isdisjoint(lines)
        output = [number for line in lines for number in self._blocks(line)]
        kinds = {block.kind for block in self.builder.blocks(transcript.head)}
        lacking = unrecorded(system="system_prompt" not in kinds, tools="tool_definition" not in kinds)
        transcript.record(
            first.message_id,
            transcript.input,
            output,
            first.place,
            fidelity=_fidelity(transcript, logged),
            unrecorded=() if logged and logged.head is not None else lacking,
            time=read_time(first.record.get("timestamp"), first.place, self.builder.anomalies),
            output_reserve=logged.output_reserve if logged else None,
            cwd=text_at(first.record, "cwd"),
            **_outcome(lines),
        )
        transcript.extend(output if is_new else _lacking(transcript, output))
        self.after[first] = self.latest[first.agent] = transcript

    def _apply_logged(self, transcript: Transcript, logged: LoggedRequest) -> None:
        """Lets a logged request overrule the replay. Blocks that both have keep what their records say of them."""
        if logged.head is not None:
            known = list(runs.members(transcript.head))
            transcript.head = runs.of(self.builder.align(transcript.agent, logged.head, known, logged.place))
        if logged.history is not None:
            transcript.resend(logged.history, logged.place)
        if logged.history:
            transcript.partial = False

    def _replay_up_to(self, first: RecordNode) -> Transcript:
        """The transcript that a response was given, by its first line."""
        path = self.links.path_to(first, self.after)
        self._furthest = max([self._furthest, *(node.order for node in path.nodes)])
        transcript = self._start_of(path, first.agent)
        transcript.partial |= path.broken
        if self.tree.requests:
            sent = (node.record["message"]["content"] for node in path.nodes if node.record["type"] == "user")
            self.tree.requests.offer("user", sent)
        for node in path.nodes:
            if node.record.get("subtype") == "microcompact_boundary":
                self._microcompact(transcript, node)
            elif node.parts and node.parts[0].label == SNAPSHOT:
                transcript.head = runs.of(self._snapshot(transcript.head, node))
            elif node.parts and node.first is not first:
                is_new = node not in self.numbers
                numbers = self._blocks(node)
                transcript.extend(numbers if is_new else _lacking(transcript, numbers))
        return transcript

    def _start_of(self, path: RecordPath, agent: str) -> Transcript:
        """The transcript before the path's first record. A compaction keeps only the head and the parent."""
        if path.response:
            return self._branch(self.after[path.response], agent)
        transcript = Transcript(self.builder, agent)
        if path.boundary:
            before = self.links.path_before(path.boundary, self.after)
            earlier = self.after[before.response] if before.response else self.latest.get(agent)
            if earlier:
                transcript.head = earlier.head
                transcript.parent = earlier.parent
                transcript.cuts = self._cuts_on(before, self._branch(earlier, agent))
            details = path.boundary.record.get("compactMetadata") or {}
            transcript.cut("compacted", as_text(details.get("trigger")) or None)
            transcript.unbilled_summary = not self._has_summariser()
        return transcript

    def _branch(self, earlier: Transcript, agent: str) -> Transcript:
        transcript = earlier.branch(agent)
        # A fork of the replay has a builder of its own, and shares the earlier transcripts.
        transcript.builder = self.builder
        return transcript

    def _has_summariser(self) -> bool:
        summarisers = {agent for agent in self.tree.agents if agent.startswith(SUMMARISER)}
        return bool(summarisers) and any(lines[0].agent in summarisers for lines in self.links.responses.values())

    def _cuts_on(self, path: RecordPath, transcript: Transcript) -> list[Cut]:
        """The clearings that were declared between a response and the compaction after it."""
        for node in path.nodes:
            if node.record.get("subtype") == "microcompact_boundary":
                self._microcompact(transcript, node)
        return transcript.cuts

    def _blocks(self, node: RecordNode) -> list[int]:
        if node not in self.numbers:
            continued = node.first is not node and node.first in self.links.responses
            parts = [part._replace(continues=True) for part in node.parts] if continued else node.parts
            self.numbers[node] = self.builder.add(node.agent, parts, node.place)
        return self.numbers[node]

    def _snapshot(self, head: Runs, node: RecordNode) -> list[int]:
        """The head after a snapshot of the prompt. A snapshot without tools leaves the earlier tools in force."""
        known = list(runs.members(head))
        if node not in self.numbers:
            self.numbers[node] = self.builder.align(node.agent, node.parts, known, node.place)
        if any(part.kind == "tool_definition" for part in node.parts):
            return self.numbers[node]
        return [n for n in known if self.builder[n].kind in ("tool_preamble", "tool_definition")] + self.numbers[node]

    def _microcompact(self, transcript: Transcript, node: RecordNode) -> None:
        """Clears the results and attachments that the record names. The log keeps their full text."""
        details = node.record.get("microcompactMetadata") or {}
        calls = set(details.get("compactedToolIds") or ())
        dropped: set[int] = set()
        for uuid in details.get("clearedAttachmentUUIDs") or ():
            if attachment := self.tree.nodes.get(uuid):
                dropped.update(self.numbers.get(attachment, ()))
        kept, gone = [], []
        for number in transcript.members():
            block = self.builder[number]
            if number in dropped or (block.role == "tool" and block.call_id in calls and block.label != "placeholder"):
                gone.append(number)
                if block.role == "tool" and not block.continues:
                    kept += self.builder.add(node.agent, [cleared(self.builder.part(number))], node.place)
            else:
                kept.append(number)
        transcript.keep(kept)
        if gone:
            transcript.cut("cleared", text_at(details, "trigger"), gone)

    def _name_agents(self) -> None:
        """Names each subagent after the call that started it, and makes it the author of that call's result."""
        delegations = self.links.delegations()
        for agent in self.builder.agents.keys() - {MAIN}:
            start = delegations.get(agent)
            if start is None:
                name = "compaction" if agent.startswith(SUMMARISER) else None
                self.builder.agents[agent] = Agent(id=agent, name=name, parent=MAIN)
                continue
            self.builder.agents[agent] = Agent(id=agent, name=start.description, parent=start.parent)
            for node in self.tree.results[start.call_id]:
                for number in self.numbers.get(node, ()):
                    if self.builder[number].call_id == start.call_id:
                        self.builder.amend(number, author=agent)


def _lacking(transcript: Transcript, numbers: list[int]) -> list[int]:
    """Those of the blocks that the history lacks. Two paths can lead to one record."""
    return list(runs.members(runs.minus(runs.of(numbers), transcript.history)))


def _fidelity(transcript: Transcript, logged: LoggedRequest | None) -> Fidelity:
    if logged and logged.history:
        return "exact"
    return "partial" if transcript.partial else "replayed"


def _outcome(lines: list[RecordNode]) -> Json:
    """The facts of a call that its response gives: the error, or else the model, usage and stop reason."""
    messages = [line.record["message"] for line in lines]
    if lines[0].record.get("isApiErrorMessage"):
        said = content_parts(messages[0]["content"], "assistant")
        return {"error": " ".join(part.text for part in said) or None}
    return {
        "model": messages[0].get("model"),
        "usage": max((line.usage for line in reversed(lines)), key=_completeness),
        "stop_reason": messages[-1].get("stop_reason"),
    }


def _completeness(usage: Usage) -> tuple[int, int]:
    """Every line of a response repeats its usage, and only the last has the whole output and every pass."""
    return usage.output_tokens or 0, usage.input_tokens or 0
