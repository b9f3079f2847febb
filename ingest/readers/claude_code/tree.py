"""Indexes a session's records. They form a tree by `parentUuid`, and a parent can be written after its child."""

from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import text_at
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
    response: "list[RecordNode] | None" = None
    """Every line of the response that this line is one of."""


class RecordTree:
    def __init__(self, files: list[LogFile], anomalies: Anomalies) -> None:
        self.anomalies = anomalies
        self.nodes: dict[str, RecordNode] = {}
        self.children: dict[str | None, list[RecordNode]] = defaultdict(list)
        self.responses: dict[str, list[RecordNode]] = {}
        self.results: dict[str | None, list[RecordNode]] = defaultdict(list)
        self.requests = RequestLog()
        self.session: str | None = None
        self.project: str | None = None
        self._titles: dict[str, str] = {}
        self._latest: dict[str, RecordNode] = {}
        self._sidechain = MAIN
        for file in files:
            file_agent = as_text(file.first.get("agentId"))
            for record, place, *_ in read_records(file, anomalies):
                with anomalies.guard(place):
                    self._index(record, place, in_main_file=file is files[0], file_agent=file_agent)

    @property
    def title(self) -> str | None:
        return next((self._titles[kind] for kind in _TITLES if self._titles.get(kind)), None)

    def _index(self, record: Json, place: Place, in_main_file: bool, file_agent: str) -> None:
        kind = record.get("type")
        if kind in _TITLES:
            # A `summary` line can be the title of another session, whose last record it names.
            if in_main_file and (kind != "summary" or record.get("leafUuid") in self.nodes):
                self._titles[kind] = as_text(record.get(_TITLES[kind]))
        elif kind in REQUEST_TYPES:
            self.requests.add(record, place)
        elif kind not in _NODES and kind not in _BOOKKEEPING:
            self.anomalies.unknown("record", kind, place)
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
        parent = text_at(record, "parentUuid")
        node = RecordNode(record, place, len(self.nodes), agent, parent, self._latest.get(agent), damaged=True)
        self.nodes[record["uuid"]] = self._latest[agent] = node
        self.children[parent].append(node)
        parts = node_parts(record, opens_sidechain=bool(record.get("isSidechain")) and parent is None)
        # Parts are indexed across the session, so a fault in one must show here, where it costs only its record.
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
