"""Indexes a session's records. They form a tree by `parentUuid`, and a parent can be written after its child."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from inview.ingest.decoders.content import result_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.claude_code.nodes import delegates, node_parts, unsent_texts
from inview.ingest.readers.claude_code.requests import REQUEST_TYPES, RequestLog
from inview.models.facts.trace import MAIN, Usage

_NODES = {"user", "assistant", "attachment", "system", "progress", "unstreamed"}
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
# Never input, whatever text or figures they hold.
_BOOKKEEPING = {
    "agent-name",
    "api-request-route",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "continued-in",
    "cost-state",
    "data-flow-incomplete",
    "data-flow-records",
    "derived-from",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "memory-mode",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "relocated",
    "session-owner",
    "tools-used",
    "worktree-state",
}
_PARTS = TypeAdapter(list[Part])
_NO_USAGE = Usage()
_BULKY = ("toolUseResult", "data", "attachment", "rendered", "wireToolInputs")


@dataclass(eq=False, slots=True)
class RecordNode:
    """One record that has a uuid, with its place in the tree."""

    record: Json
    place: Place
    order: int
    agent: str
    parent: str | None
    before: "RecordNode | None"
    """The agent's node before this one in the file."""
    parts: list[Part] = field(default_factory=list)
    unsent: list[str] = field(default_factory=list)
    damaged: bool = False
    first: "RecordNode | None" = None
    """The first line of the response that this line is one of."""
    usage: Usage = _NO_USAGE

    @property
    def message_id(self) -> str:
        return text_at(self.record, "message", "id") or as_text(self.record["uuid"])


class KeptRecords:
    """The uuids of the records that a compaction kept. It lists them, or names the two ends of their segment."""

    def __init__(self, boundary: Json) -> None:
        details = boundary.get("compactMetadata") or {}
        listed = details.get("preservedMessages") or {}
        segment = details.get("preservedSegment") or {}
        self.listed: list[Any] = list(listed.get("uuids") or ())
        self.head = segment.get("headUuid")
        self.tail = "" if listed else segment.get("tailUuid") or ""
        self.anchor = (listed or segment).get("anchorUuid") or ""
        """The summary that they follow."""


class RecordTree:
    def __init__(self, anomalies: Anomalies) -> None:
        self.anomalies = anomalies
        self.nodes: dict[str, RecordNode] = {}
        self.children: dict[str | None, list[RecordNode]] = defaultdict(list)
        self.responses: dict[RecordNode, list[RecordNode]] = defaultdict(list)
        """The lines of each response, by the first."""
        self.results: dict[str | None, list[RecordNode]] = defaultdict(list)
        self.callers: dict[str | None, RecordNode] = {}
        """The first record that has each tool call."""
        self.compactions: dict[RecordNode, KeptRecords] = {}
        self.named_by_compactions: set[str] = set()
        self.about_subagents: list[RecordNode] = []
        """The records that start a subagent, give it its task or pass on its words."""
        self.replacements: dict[str, str] = {}
        """The previews that the model got in place of results, by call id."""
        self.requests = RequestLog()
        self.session: str | None = None
        self.project: str | None = None
        self._titles: dict[str, str] = {}
        self._latest: dict[str, RecordNode] = {}
        self._sidechain = MAIN
        self._fork_points: dict[str, str] = {}
        """For a subagent that starts from its parent's history, the last record of that history."""
        self._latest_response: dict[tuple[str, str], RecordNode] = {}
        """Its first line, by agent and message id."""
        self._writers: dict[tuple[str, tuple[Part, ...]], str] = {}
        """The agent that first had a line, by its message id and its content."""

    @contextmanager
    def with_previews(self) -> Iterator[None]:
        """Puts the previews in place of their results for a while. A copy of the tree shares the nodes."""
        replaced = [(node, call_id) for call_id in self.replacements for node in self.results.get(call_id, ())]
        logged = {node: (node.parts, node.unsent) for node, _ in replaced}
        try:
            for node, call_id in replaced:
                _replace_result(node, call_id, self.replacements[call_id])
            yield
        finally:
            for node, (parts, unsent) in logged.items():
                node.parts = parts
                node.unsent = unsent

    @property
    def agents(self) -> Collection[str]:
        return self._latest.keys()

    @property
    def title(self) -> str | None:
        return next((self._titles[kind] for kind in _TITLES if self._titles.get(kind)), None)

    def add(self, record: Json, place: Place, in_main_file: bool = True, file_agent: str = "") -> None:
        kind = record.get("type")
        if kind in _TITLES:
            # A `summary` line can be the title of another session, whose last record it names.
            if in_main_file and (kind != "summary" or record.get("leafUuid") in self.nodes):
                self._titles[kind] = as_text(record.get(_TITLES[kind]))
        elif kind in REQUEST_TYPES:
            self.requests.add(record, place)
        elif kind == "content-replacement":
            for entry in record["replacements"]:
                self.replacements[as_text(entry["toolUseId"])] = as_text(entry["replacement"])
        elif kind == "fork-context-ref":
            self._fork_points[MAIN if in_main_file else file_agent] = as_text(record.get("parentLastUuid")) or "-"
        elif kind not in _NODES and kind not in _BOOKKEEPING:
            self.anomalies.unknown_record(kind, record, place)
        if "uuid" not in record or record["uuid"] in self.nodes:
            return
        if in_main_file:
            # A resumed session opens with a copy of the earlier one, under the earlier id.
            self.session = as_text(record.get("sessionId")) or self.session
            self.project = self.project or text_at(record, "cwd")
        if file_agent:
            self._add_node(record, place, MAIN if in_main_file else file_agent)
        else:
            self._add_node(record, place, self._agent(record))

    def _add_node(self, record: Json, place: Place, agent: str) -> None:
        fork_point = self._fork_points.pop(agent, None)
        parent = text_at(record, "parentUuid") or fork_point
        node = RecordNode(record, place, len(self.nodes), agent, parent, self._latest.get(agent), damaged=True)
        self.nodes[record["uuid"]] = self._latest[agent] = node
        self.children[parent].append(node)
        parts = node_parts(record, opens_sidechain=bool(record.get("isSidechain")) and parent is None)
        # Parts are indexed across the session, so a fault in one must show here, where it costs only its record.
        if parts:
            node.parts = _PARTS.validate_python(parts)
        node.unsent = unsent_texts(record, node.parts)
        node.damaged = False
        for key in _BULKY:
            record.pop(key, None)
        self._link(node)

    def _agent(self, record: Json) -> str:
        """Version 1 writes subagents into the main file, with no id: there each sidechain root starts an agent."""
        if not record.get("isSidechain"):
            return MAIN
        if record.get("agentId"):
            return as_text(record["agentId"])
        parent = self.nodes.get(record.get("parentUuid") or "")
        if parent and parent.agent != MAIN:
            return parent.agent
        if not record.get("parentUuid") or self._sidechain == MAIN:
            self._sidechain = f"agent-{record['uuid'][:8]}"
        return self._sidechain

    def _link(self, node: RecordNode) -> None:
        record = node.record
        if record.get("subtype") == "compact_boundary":
            kept = KeptRecords(record)
            previous = as_text(record.get("logicalParentUuid"))
            self.named_by_compactions |= {*kept.listed, kept.tail, kept.anchor, previous}
            self.compactions[node] = kept
        for part in node.parts:
            if part.kind == "tool_result":
                _append_once(self.results[part.call_id], node)
            elif part.kind == "tool_call":
                self.callers.setdefault(part.call_id, node)
            if part.author or part.kind == "task" or delegates(part):
                _append_once(self.about_subagents, node)
        if record["type"] != "assistant":
            return
        message = record["message"]
        if record.get("isApiErrorMessage") or message.get("model") != "<synthetic>":
            self._join_response(node)

    def _join_response(self, line: RecordNode) -> None:
        identity = line.message_id
        # A helper's file can repeat one of the parent's responses.
        if self._writers.setdefault((identity, tuple(line.parts)), line.agent) != line.agent:
            return
        first = self._latest_response.get((line.agent, identity))
        earlier = self.responses[first][-1] if first else None
        usage = line.record["message"].get("usage")
        # Most lines of a response repeat the usage of the one before.
        line.usage = earlier.usage if earlier and usage == earlier.record["message"].get("usage") else read_usage(usage)
        if first is None or _opens_response(line, self.responses[first][-1]):
            first = self._latest_response[line.agent, identity] = line
        self.responses[first].append(line)
        line.first = first


def _append_once(nodes: list[RecordNode], newest: RecordNode) -> None:
    if not nodes or nodes[-1] is not newest:
        nodes.append(newest)


def _opens_response(line: RecordNode, earlier: RecordNode) -> bool:
    """Whether a line is of another response than an earlier one with its message id. Some relays have only one id."""
    requests = [node.record.get("requestId") for node in (line, earlier)]
    inputs = [line.usage.input_tokens, earlier.usage.input_tokens]
    if all(requests) and requests[0] != requests[1]:
        return True
    same_input = all(inputs) and inputs[0] == inputs[1]
    if all(requests) and same_input:
        return False
    between: set[str] = set()
    node = line.before
    while node and node is not earlier:
        between.update(part.kind for part in node.parts)
        node = node.before
    if between & {"user_message", "task", "summary"}:
        return True
    # Results can be written between the lines of one response, so they part two only if the figures agree.
    if all(inputs):
        return bool(between) and not same_input
    return "tool_result" in between and not all(requests) and bool(earlier.record["message"].get("stop_reason"))


def _replace_result(node: RecordNode, call_id: str, text: str) -> None:
    """Puts the preview that the model was given in place of a result that was logged whole."""
    whole = [part for part in node.parts if part.call_id == call_id]
    start = node.parts.index(whole[0])
    preview = result_parts(text, call_id, failed=whole[0].failed)
    preview = [part._replace(author=whole[0].author) for part in preview]
    node.parts = node.parts[:start] + preview + node.parts[start + len(whole) :]
    node.unsent = node.unsent + [part.text for part in whole if part.text]
