"""What `claude -p --output-format stream-json` prints and the Agent SDK yields, as the records of a session.

The stream has each response and each tool result, in order. It leaves out the prompt and whatever the harness attaches
to a turn, so an unreadable block stands for them: the agent is not accused of what they may have told it.
"""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy

from pydantic.alias_generators import to_camel

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.content import as_list
from inview.ingest.decoders.usage import read_usage, with_pass
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, Record, as_text, read_records
from inview.ingest.readers.claude_code.replay import ClaudeCodeReplay
from inview.ingest.readers.claude_code.tree import RecordTree
from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import MAIN, Invocation, TokenCounts, Trace, Usage

# For the program that reads the stream, and never input.
_FOR_THE_HOST = {
    "active_goal",
    "auth_status",
    "control_cancel_request",
    "control_request",
    "control_response",
    "keep_alive",
    "prompt_suggestion",
    "rate_limit_event",
    "system",
    "tool_progress",
    "tool_use_summary",
}


def is_streamed(record: Json) -> bool:
    if "session_id" not in record or "parentUuid" in record:
        return False
    if record.get("type") == "system":
        return record.get("subtype") == "init"
    return record.get("type") in ("assistant", "user") and isinstance(record.get("message"), dict)


def streamed_traces(file: LogFile, format_name: str) -> Iterator[Trace]:
    """A trace for each session, since a job can append several runs to one file."""
    anomalies = Anomalies()
    sessions: dict[str, list[Record]] = defaultdict(list)
    session = as_text(file.first.get("session_id"))
    for record in read_records(file, anomalies):
        if is_streamed(record.value):
            session = as_text(record.value["session_id"]) or session
        sessions[session].append(record)
    for session, records in sessions.items():
        builder = TraceBuilder(deepcopy(anomalies))
        stream = _StreamedSession(builder)
        for event, place, *_ in records:
            with builder.anomalies.guard(place):
                stream.add(event, place)
        # Console output can come before a run's first system event. Before any other, a lost line was part of the run.
        opening = records[0]
        stream.replay(opening.place if opening.value.get("type") == "system" else Place(file.name, 1))
        identity = session or stable_id(builder.first_call_id)
        yield builder.build(identity, format_name, project=stream.cwd, outcome=stream.outcome)


class _StreamedSession:
    """Links the stream's events into a tree. A subagent goes by the id of the tool call that started it."""

    def __init__(self, builder: TraceBuilder) -> None:
        self.builder = builder
        self.tree = RecordTree(builder.anomalies)
        self.cwd: str | None = None
        self.outcome: str | None = None
        self._chains: dict[str, list[str]] = defaultdict(list)
        """The uuids of each agent's records, since its last compaction."""
        self._awaited: dict[str, Kind | None] = defaultdict(lambda: "task")
        """What each agent's next call was given and the stream has not shown yet: a task, a summary or nothing."""
        self._tasks: dict[str, str] = {}
        """The prompt in each tool call that has one."""
        self._streaming: dict[str, list[Json]] = {}
        """The messages of the response that each agent is writing, where partial messages are included."""
        self._turn_outputs: list[tuple[int, int]] = []
        """For each turn, the number of responses at its end, and its whole output."""
        self._last_usages: dict[str, Usage] = {}
        """The usage of each subagent's last call, as its report states it."""

    def add(self, event: Json, place: Place) -> None:
        if self.builder.anomalies.is_repeat(text_at(event, "uuid"), place):
            return
        agent = text_at(event, "parent_tool_use_id") or MAIN
        match kind := event.get("type"):
            case "assistant":
                self._reply(event, agent, place)
            case "user":
                self._user(event, agent, place)
            case "stream_event":
                self._partial_message(event["event"], agent)
            case "system" if event.get("subtype") == "init":
                self.cwd = text_at(event, "cwd")
            case "system" if event.get("subtype") == "compact_boundary":
                self._compact(event, agent, place)
            case "conversation_reset":
                self._chains[MAIN] = []
                self._awaited[MAIN] = "task"
            case "result":
                self._end_turn(event)
            case _ if kind not in _FOR_THE_HOST:
                self.builder.anomalies.unknown_record(kind, event, place)

    def replay(self, start: Place) -> None:
        for lines in self.tree.responses.values():
            for line in lines:
                # Its final usage came after it.
                line.usage = read_usage(line.record["message"].get("usage"))
        ClaudeCodeReplay(self.tree, self.builder).run()
        # The links were made from the order of the lines, so a lost line breaks none.
        for call in list(self.builder.calls.values()):
            if self.builder.anomalies.lost_between(start, Place(start.file, call.line or 0)):
                self.builder.amend_call(call.id, fidelity="partial")
        self._bill_unstreamed_output()
        self._bill_unstreamed_reports()

    def _reply(self, event: Json, agent: str, place: Place) -> None:
        message = event["message"]
        chain = self._chains[agent]
        if superseded := event.get("supersedes"):
            chain[:] = [uuid for uuid in chain if uuid not in superseded]
        self._stand_in(agent, place)
        for item in as_list(message["content"]):
            if prompt := text_at(item, "input", "prompt"):
                self._tasks[item["id"]] = prompt
        if agent in self._streaming:
            self._streaming[agent].append(message)
        refused = bool(event.get("error")) and message.get("model") == "<synthetic>"
        self._append(event | {"requestId": event.get("request_id"), "isApiErrorMessage": refused}, agent, place)

    def _partial_message(self, event: Json, agent: str) -> None:
        """Gives a response its final usage and stop reason, which come after its lines."""
        if event["type"] == "message_start":
            self._streaming[agent] = []
        elif event["type"] == "message_delta" and agent in self._streaming:
            final = {name: value for name, value in (event.get("usage") or {}).items() if value}
            for message in self._streaming.pop(agent):
                message["usage"] = (message.get("usage") or {}) | final
                message["stop_reason"] = member(event, "delta", "stop_reason")

    def _user(self, event: Json, agent: str, place: Place) -> None:
        content = event["message"]["content"]
        answered = [item["tool_use_id"] for item in as_list(content) if member(item, "type") == "tool_result"]
        details = event.get("tool_use_result")
        if answered and member(details, "agentId"):
            self._last_usages[answered[0]] = read_usage(member(details, "usage"))
            details = event["tool_use_result"] | {"agentId": answered[0]}
        summarises = self._awaited[agent] == "summary" and not answered and not event.get("isReplay")
        synthetic = bool(event.get("isSynthetic"))
        marks = {"toolUseResult": details, "isCompactSummary": summarises, "isMeta": synthetic}
        self._append(event | marks, agent, place)
        if summarises:
            # The files that come back after a compaction are not streamed.
            self._awaited[agent] = "task"
        elif not (answered or synthetic) and self._awaited[agent] == "task":
            self._awaited[agent] = None

    def _compact(self, event: Json, agent: str, place: Place) -> None:
        chain = self._chains.pop(agent, [])
        marks = {
            "logicalParentUuid": chain[-1] if chain else None,
            "compactMetadata": _camel_cased(event.get("compact_metadata") or {}),
        }
        self._append(event | marks, agent, place)
        self._awaited[agent] = "summary"

    def _end_turn(self, event: Json) -> None:
        self.outcome = text_at(event, "subtype")
        if event.get("is_error") and self.outcome == "success":
            self.outcome = "error"
        self._awaited[MAIN] = self._awaited[MAIN] or "task"
        self._turn_outputs.append((len(self.tree.responses), read_usage(event.get("usage")).output_tokens or 0))

    def _stand_in(self, agent: str, place: Place) -> None:
        """Adds what a call was given and the stream left out. A subagent's task is in the call that started it."""
        kind = self._awaited[agent]
        self._awaited[agent] = None
        if not self._chains[agent] and agent in self._tasks:
            self._append({"type": "user", "message": {"content": self._tasks[agent]}}, agent, place)
        elif kind:
            self._append({"type": "unstreamed", "kind": kind}, agent, place)

    def _append(self, record: Json, agent: str, place: Place) -> None:
        chain = self._chains[agent]
        uuid = text_at(record, "uuid") or f"unnamed-{len(self.tree.nodes)}"
        links = {"uuid": uuid, "parentUuid": chain[-1] if chain else None, "cwd": self.cwd}
        chain.append(uuid)
        self.tree.add(record | links | {"isSidechain": agent != MAIN, "agentId": agent}, place)

    def _bill_unstreamed_output(self) -> None:
        """A response is streamed before its output is counted. The rest of a turn's goes on the turn's last call."""
        calls = list(self.builder.calls.values())
        start = 0
        for end, total in self._turn_outputs:
            turn = [call for call in calls[start:end] if call.agent == MAIN and call.model]
            start = end
            rest = total - sum(call.usage.output_tokens or 0 for call in turn)
            if turn and rest > 0:
                self._bill(turn[-1], "output of the turn", TokenCounts(output_tokens=rest))

    def _bill_unstreamed_reports(self) -> None:
        """By default, the call in which a subagent writes its report is not streamed."""
        last_calls = {call.agent: call for call in self.builder.calls.values()}
        for agent, usage in self._last_usages.items():
            call = last_calls.get(agent)
            if call and usage.input_tokens and usage.input_tokens != call.usage.input_tokens:
                self._bill(call, "report", usage)

    def _bill(self, call: Invocation, kind: str, counts: TokenCounts) -> None:
        self.builder.amend_call(call.id, usage=with_pass(call.usage, kind, counts))


def _camel_cased(fields: Json) -> Json:
    """The fields under the names that a session's file has for them."""
    return {to_camel(name): _camel_cased(value) if isinstance(value, dict) else value for name, value in fields.items()}
