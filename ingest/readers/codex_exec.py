"""What `codex exec --json` prints: the events of a run, for a program to follow.

The stream leaves out the prompt, the model's name and the cuts made in tool output, so every call is partial. Nor does
it mark calls: one is taken to end where the model goes on after its tools have finished. Its usage is the thread's
running total, which is billed with a turn's last call and is no call's input.
"""

from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.content import result_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.usage import as_count, read_usage, with_pass
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text, read_records
from inview.ingest.readers import Reader
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace, Usage

_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")
_TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search")
_FAILED = ("failed", "declined")


class _StreamReplay:
    """One thread's events. A resumed run repeats its thread's id, and numbers its items from 0 again."""

    def __init__(self, thread: str | None, anomalies: Anomalies) -> None:
        self.thread = thread
        self.builder = TraceBuilder(anomalies)
        self.transcript = Transcript(self.builder)
        self.transcript.partial = True
        self.turn = 0
        self.opening = ""
        """The first thing that the model wrote."""
        self.reply: list[Part] = []
        self.results: list[tuple[list[Part], Place]] = []
        self.start: Place | None = None
        """Where the open response starts."""
        self.started: set[str] = set()
        self.running: set[str] = set()
        self.total: Json = {}
        self.error: str | None = None
        """The latest error, which is the run's end unless something follows it."""
        self.outcome: str | None = None

    def event(self, event: Json, place: Place) -> None:
        match event["type"]:
            case "thread.started":
                pass
            case "turn.started":
                self.end_call()
                self.turn += 1
                self.outcome = None
            case kind if kind in _ITEM_EVENTS:
                self._item(kind, event["item"], place)
            case "turn.completed":
                self._end_turn(place, "completed", usage=self._spent(event.get("usage") or {}))
            case "turn.failed":
                self._end_turn(place, "failed", error=text_at(event, "error", "message") or "the turn failed")
            case "error":
                self.error = as_text(event.get("message"))
            case unknown:
                self.builder.anomalies.unknown_record(unknown, event, place)

    def _item(self, event: str, item: Json, place: Place) -> None:
        kind = item.get("type") or item.get("item_type")
        identity = f"{self.turn}-{item['id']}"
        completed = event == "item.completed"
        if kind == "error" or (completed and self.builder.anomalies.is_repeat((self.thread, identity), place)):
            return
        self.error = None
        if kind == "todo_list":
            # A plan stays open for the whole turn. Each change to it is a call of the tool, and its end is none.
            if not completed or identity not in self.started:
                self.started.add(identity)
                self._tool(kind, item, f"{identity}-{len(self.started)}", place, completed=True)
        elif kind in _TOOL_ITEMS:
            self._tool(kind, item, identity, place, completed=completed)
        elif completed and kind in ("agent_message", "assistant_message", "plan"):
            self._say(Part("reply", "assistant", as_text(item["text"])), place)
        elif completed and kind == "reasoning":
            self._say(Part("reasoning", "assistant", as_text(item["text"]), opaque=True), place)
        elif completed:
            self.builder.anomalies.unknown_record(kind, item, place, "item")

    def _tool(self, kind: str, item: Json, identity: str, place: Place, *, completed: bool) -> None:
        # A search has no query until it is done.
        if kind == "web_search" and not completed:
            return
        if identity not in self.started:
            self.started.add(identity)
            tool, arguments = _call(kind, item)
            self._say(Part("tool_call", "assistant", as_text(arguments), tool=tool, call_id=identity), place)
            self.running.add(identity)
        if completed:
            self.running.discard(identity)
            self.results.append((_result(kind, item, identity), place))
        if completed and item.get("tool") == "spawn_agent" and item.get("receiver_thread_ids"):
            self.builder.anomalies.note("subagent", place, "whose calls the stream leaves out")

    def _say(self, part: Part, place: Place) -> None:
        if self.results and not (self.running and part.kind == "tool_call"):
            self.end_call()
        self.start = self.start or place
        self.opening = self.opening or part.text
        self.reply.append(part)

    def _spent(self, total: Json) -> Usage:
        """What the thread has used since its last total."""
        counts = {name: count for name, value in total.items() if (count := as_count(value)) is not None}
        earlier = self.total
        self.total = counts
        # A total that has fallen was started anew.
        if any(count < earlier.get(name, 0) for name, count in counts.items()):
            earlier = {}
        spent = read_usage({name: count - earlier.get(name, 0) for name, count in counts.items()})
        return with_pass(Usage(), "turn", spent) if spent.input_tokens else Usage()

    def _end_turn(self, place: Place, outcome: str, usage: Usage | None = None, error: str | None = None) -> None:
        if self.outcome:
            return
        if self.results:
            self.end_call()
        self.start = self.start or place
        self.end_call(usage, error)
        self.outcome = outcome
        self.error = None

    def end_call(self, usage: Usage | None = None, error: str | None = None) -> None:
        """Records the open response, if there is one, and adds its results to the history."""
        if self.start:
            identity = stable_id(self.thread, self.opening, self.transcript.parent)
            facts = {"usage": usage or Usage(), "error": error, "unrecorded": ("system", "tools")}
            self.transcript.call(identity, self.reply, self.start, **facts)
        for parts, place in self.results:
            self.transcript.add(parts, place)
        self.reply, self.results, self.start = [], [], None
        self.running = set()

    def build(self, last: Place) -> Trace:
        if self.error:
            self._end_turn(last, "failed", error=self.error)
        self.end_call()
        if self.outcome is None:
            self.builder.anomalies.note("stream", last, "cut off before its turn ended")
        # The thread's own id is its rollout's, and each resumed run that is saved apart has that id too.
        identity = stable_id(READER.name, self.thread, self.opening)
        return self.builder.build(identity, READER.name, outcome=self.outcome)


def _call(kind: str, item: Json) -> tuple[str, object]:
    """The tool and the arguments, as far as the stream shows them."""
    match kind:
        case "command_execution":
            return "exec_command", {"cmd": item["command"]}
        case "file_change":
            files = (f"*** {change['kind'].title()} File: {change['path']}" for change in item["changes"])
            return "apply_patch", "\n".join(files)
        case "mcp_tool_call":
            return f"mcp__{item['server']}__{item['tool']}", item.get("arguments")
        case "collab_tool_call":
            tool = "wait_agent" if item["tool"] == "wait" else as_text(item["tool"])
            return tool, {key: item[key] for key in ("prompt", "receiver_thread_ids") if item.get(key)}
        case "web_search":
            return "web_search", {"query": item.get("query")}
    return "update_plan", {"plan": item.get("items")}


def _result(kind: str, item: Json, call_id: str) -> list[Part]:
    failed = item.get("status") in _FAILED or bool(item.get("exit_code"))
    result = Part("tool_result", "tool", call_id=call_id, failed=failed, wrapped=True)
    match kind:
        case "command_execution":
            return [result._replace(text=as_text(item.get("aggregated_output")))]
        case "mcp_tool_call":
            content = member(item, "result", "structured_content") or member(item, "result", "content")
            return result_parts(content or text_at(item, "error", "message"), call_id, failed=failed, reminders=False)
        case "collab_tool_call":
            return [result._replace(text=as_text(item.get("agents_states")))]
    return [result._replace(opaque=kind == "web_search")]


def _read(files: list[LogFile]) -> Iterator[Trace]:
    anomalies = Anomalies()
    replays: dict[str | None, _StreamReplay] = {}
    ends: dict[str | None, Place] = {}
    thread = None
    for record in read_records(files[0], anomalies):
        if record.value.get("type") == "thread.started":
            thread = text_at(record.value, "thread_id")
        if thread not in replays:
            replays[thread] = _StreamReplay(thread, anomalies)
        ends[thread] = record.place
        with anomalies.guard(record.place):
            replays[thread].event(record.value, record.place)
    for thread, replay in replays.items():
        yield replay.build(ends[thread])


def _recognises(record: Json) -> bool:
    if record.get("type") == "thread.started":
        return "thread_id" in record
    return record.get("type") in _ITEM_EVENTS and "id" in record["item"]


READER = Reader("codex-exec", _recognises, _read)
