"""Indexes a session's records. They form a tree by `parentUuid`, and a parent can be written after its child."""

from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text, read_records
from inview.ingest.readers.claude_code.nodes import node_parts, unsent_texts
from inview.ingest.readers.claude_code.requests import REQUEST_TYPES, RequestLog
from inview.models.facts.trace import MAIN

_NODES = {"user", "assistant", "attachment", "system", "progress"}
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
_BOOKKEEPING = {
    "agent-name",
    "atis-latch",
    "bridge-session",
    "continued-in",
    "cost-state",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "session-owner",
}
_PARTS = TypeAdapter(list[Part])
_BULKY = ("toolUseResult", "data", "attachment", "rendered", "wireToolInputs")


@dataclass(eq=False)
class Node:
    record: Json
    place: Place
    order: int
    agent: str
    parent: str | None
    before: "Node | None"
    """The agent's node before this one in the file."""
    parts: list[Part] = field(default_factory=list)
    unsent: list[str] = field(default_factory=list)
    damaged: bool = False
    response: "list[Node] | None" = None
    """Every line of the response that this line is one of."""


class Tree:
    def __init__(self, files: list[LogFile], anomalies: Anomalies) -> None:
        self.anomalies = anomalies
        self.nodes: dict[str, Node] = {}
        self.children: dict[str | None, list[Node]] = defaultdict(list)
        self.responses: dict[str, list[Node]] = {}
        self.results: dict[str | None, list[Node]] = defaultdict(list)
        self.requests = RequestLog()
        self.session: str | None = None
        self.project: str | None = None
        self._titles: dict[str, str] = {}
        self._latest: dict[str, Node] = {}
        self._sidechain = MAIN
        for file in files:
            for record, place, *_ in read_records(file, anomalies):
                with anomalies.guard(place):
                    self._index(record, place, alone=file is files[0], own=as_text(file.first.get("agentId")))

    @property
    def title(self) -> str | None:
        return next((self._titles[kind] for kind in _TITLES if self._titles.get(kind)), None)

    def _index(self, record: Json, place: Place, alone: bool, own: str) -> None:
        kind = record.get("type")
        if kind in _TITLES:
            # A `summary` line can be the title of another session, whose last record it names.
            if alone and (kind != "summary" or record.get("leafUuid") in self.nodes):
                self._titles[kind] = as_text(record.get(_TITLES[kind]))
        elif kind in REQUEST_TYPES:
            self.requests.add(record, place)
        elif kind not in _NODES and kind not in _BOOKKEEPING:
            self.anomalies.unknown("record", kind, place)
        if "uuid" not in record or record["uuid"] in self.nodes:
            return
        if alone:
            # A resumed session opens with a copy of the earlier one, under the earlier id.
            self.session = as_text(record.get("sessionId")) or self.session
            self.project = self.project or as_text(record.get("cwd")) or None
        agent = self._agent(record, MAIN if alone else own, own)
        parent = as_text(record.get("parentUuid")) or None
        node = Node(record, place, len(self.nodes), agent, parent, self._latest.get(agent), damaged=True)
        self.nodes[record["uuid"]] = self._latest[agent] = node
        self.children[parent].append(node)
        parts = node_parts(record, opens_sidechain=bool(record.get("isSidechain")) and parent is None)
        # Parts are indexed across the session, so a fault in one must show here, where it costs only its record.
        node.parts = _PARTS.validate_python(parts)
        node.unsent, node.damaged = unsent_texts(record, node.parts), False
        for key in _BULKY:
            record.pop(key, None)
        self._link(node)

    def _agent(self, record: Json, usual: str, own: str) -> str:
        """Version 1 writes subagents into the main file, with no id: there each sidechain root starts an agent."""
        if own or not record.get("isSidechain"):
            return usual or MAIN
        if record.get("agentId"):
            return as_text(record["agentId"])
        if (parent := self.nodes.get(record.get("parentUuid") or "")) and parent.agent != MAIN:
            return parent.agent
        if not record.get("parentUuid") or self._sidechain == MAIN:
            self._sidechain = f"agent-{record['uuid'][:8]}"
        return self._sidechain

    def _link(self, node: Node) -> None:
        record = node.record
        for call_id in dict.fromkeys(part.call_id for part in node.parts if part.kind == "tool_result"):
            self.results[call_id].append(node)
        if record["type"] != "assistant":
            return
        message = record["message"]
        if record.get("isApiErrorMessage") or message.get("model") != "<synthetic>":
            lines = self.responses.setdefault(as_text(message.get("id")) or record["uuid"], [])
            # A helper's file can repeat one of the parent's responses.
            if not lines or lines[0].agent == node.agent:
                lines.append(node)
                node.response = lines
