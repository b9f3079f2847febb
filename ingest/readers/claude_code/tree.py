"""Indexes a session's records. They form a tree by `parentUuid`, and a parent can be written after its child."""

from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from inview.ingest.decoders.content import result_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text, read_records
from inview.ingest.readers.claude_code.nodes import node_parts, unsent_texts
from inview.ingest.readers.claude_code.requests import REQUEST_TYPES, RequestLog
from inview.models.facts.trace import MAIN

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

    @property
    def message_id(self) -> str:
        return text_at(self.record, "message", "id") or as_text(self.record["uuid"])


class RecordTree:
    def __init__(self, anomalies: Anomalies) -> None:
        self.anomalies = anomalies
        self.nodes: dict[str, RecordNode] = {}
        self.children: dict[str | None, list[RecordNode]] = defaultdict(list)
        self.responses: dict[RecordNode, list[RecordNode]] = {}
        """The lines of each response, by the first."""
        self.results: dict[str | None, list[RecordNode]] = defaultdict(list)
        self.requests = RequestLog()
        self.session: str | None = None
        self.project: str | None = None
        self._titles: dict[str, str] = {}
        self._latest: dict[str, RecordNode] = {}
        self._sidechain = MAIN
        self._fork_points: dict[str, str] = {}
        """For a subagent that starts from its parent's history, the last record of that history."""
        self._replacements: dict[str, str] = {}
        self._latest_response: dict[tuple[str, str], list[RecordNode]] = {}
        """By agent and message id."""
        self._writers: dict[tuple[str, tuple[Part, ...]], str] = {}
        """The agent that first had a line, by its message id and its content."""

    def read(self, files: list[LogFile]) -> None:
        """Indexes a session's file, and then its subagents'."""
        for file in files:
            file_agent = as_text(file.first.get("agentId"))
            for record, place, *_ in read_records(file, self.anomalies):
                with self.anomalies.guard(place):
                    self.add(record, place, in_main_file=file is files[0], file_agent=file_agent)
        for call_id, text in self._replacements.items():
            for node in self.results.get(call_id, ()):
                _replace_result(node, call_id, text)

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
                self._replacements[as_text(entry["toolUseId"])] = as_text(entry["replacement"])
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
            self._join_response(node)

    def _join_response(self, line: RecordNode) -> None:
        identity = line.message_id
        # A helper's file can repeat one of the parent's responses.
        if self._writers.setdefault((identity, tuple(line.parts)), line.agent) != line.agent:
            return
        lines = self._latest_response.get((line.agent, identity))
        if lines is None or _opens_response(line, lines[-1]):
            lines = self.responses[line] = self._latest_response[line.agent, identity] = []
        lines.append(line)
        line.response = lines


def _opens_response(line: RecordNode, earlier: RecordNode) -> bool:
    """Whether a line is of another response than an earlier one with its message id. Some relays have only one id."""
    requests = [node.record.get("requestId") for node in (line, earlier)]
    inputs = [read_usage(node.record["message"].get("usage")).input_tokens for node in (line, earlier)]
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
    node.parts[start : start + len(whole)] = [part._replace(author=whole[0].author) for part in preview]
    node.unsent += [part.text for part in whole if part.text]
