"""Replays one rollout on the history that it continues."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any, Self

from inview.ingest.assembly.builder import read_time
from inview.ingest.assembly.requests.server_edits import SHEDS_REASONING
from inview.ingest.assembly.transcript import Transcript, unrecorded
from inview.ingest.decoders.messages import system_parts
from inview.ingest.decoders.parts import Part, as_kind, as_task
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.decoders.usage import with_billing, with_pass
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import member
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, Record, as_text, read_records
from inview.ingest.readers.codex import items
from inview.ingest.readers.codex.calls import OpenResponse, Responses
from inview.ingest.readers.codex.copied import CopiedStart
from inview.ingest.readers.codex.repeats import Repeats
from inview.ingest.readers.codex.rollouts import base_of, first_ordinal, parent_of
from inview.ingest.readers.codex.truncation import limit_of, truncated
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Block, Usage

# Records that hold state of the harness, and that no model is given.
_NOT_INPUT = {
    "world_state",
    "ghost_snapshot",
    "inter_agent_communication_metadata",
    "retained_context",
    "security_risk_score",
    "realtime_item",
}
_CUT_ITEMS = ("function_call_output", "custom_tool_call_output")
_REQUEST_KINDS = ("user_message", "task")


@dataclass
class ThreadState:
    """What a rollout takes over from the one that it continues."""

    transcript: Transcript
    settings: Json = field(default_factory=dict)
    window: int | None = None
    total_usage: Any = None
    tools_logged: bool = False
    """The history holds every tool's schema."""

    def branch(self) -> Self:
        return replace(self, transcript=self.transcript.branch(), settings=dict(self.settings))


class CodexReplay:
    """With `context_only`, the rollout is another thread's, and gives history but no calls.

    `ends` has the ordinals at which later rollouts continue this one.
    """

    def __init__(
        self, file: LogFile, state: ThreadState, summarisers: set[str], ends: Collection[int], *, context_only: bool
    ) -> None:
        self.state = state
        self.transcript = state.transcript
        self.builder = state.transcript.builder
        self.anomalies = self.builder.anomalies
        self.agent = state.transcript.agent
        self.summarisers = summarisers
        """The thread's calls that compacted its history."""
        self.context_only = context_only
        self.meta: Json = {}
        self.copied = CopiedStart({})
        self.responses = Responses(self._start_call, self._record_call)
        self.responses.total = state.total_usage
        self.tools: dict[str | None, str] = {}
        """The tool of each call id."""
        self.raw_outputs: dict[str | None, tuple[str, Place]] = {}
        """Each command's whole output, by its id, until a result is read."""
        self.spawned: dict[str | None, tuple[str, Place]] = {}
        """The thread id or path of each subagent that was started, by call id."""
        self.review_due = False
        """The next reply passes on a reviewer's report."""
        self.unlogged_compaction = False
        """A model wrote a summary since the last call, and the log does not say what that cost."""
        self.place = Place("", 0)
        self.time: datetime | None = None
        self.states: dict[int, ThreadState] = {}
        """The state before each of the ends that has been reached."""
        self._waiting = sorted(ends, reverse=True)
        self._ordinal = first_ordinal(file) - 1
        self._repeats = Repeats()
        self._without_reasoning: Runs = ()
        """The history when it last shed its reasoning."""

    @property
    def inherited(self) -> bool:
        """Whether the record being read is another thread's."""
        return self.context_only or self.copied.active

    def read(self, file: LogFile) -> None:
        """Replays as much of the file as is needed."""
        for record in read_records(file, self.anomalies):
            self.add(record)
            if self.context_only and not self._waiting:
                return
        self.finish()

    def add(self, record: Record) -> None:
        time = read_time(record.value.get("timestamp"), record.place, self.anomalies)
        if self._repeats.is_repeat(record, time):
            self.anomalies.repeated(record.place)
            return
        logged = record.value.get("ordinal")
        ordinal = self._ordinal = logged if isinstance(logged, int) else self._ordinal + 1
        while self._waiting and self._waiting[-1] <= ordinal:
            self.states[self._waiting.pop()] = self._state_before(record.place)
        if self.context_only and not self._waiting:
            return
        self.place = record.place
        self.time = time
        with self.anomalies.guard(self.place):
            if self.copied.ends_before(ordinal):
                self.responses.close()
            self.copied.at_record(ordinal, time)
            self._record(record.value)

    def settle(self) -> None:
        """Each record was replayed as it came, so nothing is left to do."""

    def finish(self) -> None:
        last = self._state_before(self.place)
        self.states |= {end: last for end in self._waiting if end == self._ordinal + 1}

    def _state_before(self, place: Place) -> ThreadState:
        with self.anomalies.guard(self.place):
            self.responses.close()
        self.state.total_usage = self.responses.total
        state = self.state.branch()
        if self.anomalies.lost_between(Place(place.file, 0), place):
            state.transcript.partial = True
        return state

    def _record(self, record: Json) -> None:
        kind = record.get("type")
        payload: Any = record.get("payload")
        if kind == "session_meta":
            self._session(payload)
        elif kind == "turn_context":
            self.state.settings |= payload
        elif kind == "response_item":
            self._item(payload, record.get("metadata") or {})
        elif kind == "inter_agent_communication":
            self._item(items.mail_item(payload), {})
        elif kind == "token_usage_record":
            self.responses.usage_record(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "compacted":
            self._compact(payload)
        elif kind not in _NOT_INPUT:
            self.anomalies.unknown_record(kind, record, self.place)

    def _session(self, meta: Json) -> None:
        if self.meta:
            if meta.get("id") != self.meta.get("id") and not self.transcript.parent:
                self.copied.at_other_session()
            return
        self.meta = {**meta}
        self.copied = CopiedStart(meta)
        self.responses.continues_unknown_total = base_of(meta) is not None
        self.transcript.start = self.place
        if not base_of(meta):
            self.transcript.partial = False
        prompt = meta.get("base_instructions")
        parts = [] if self.state.tools_logged else definition_parts(meta.get("dynamic_tools"), preamble=False)
        parts += system_parts(prompt.get("text") if isinstance(prompt, dict) else prompt)
        if parts:
            known = list(runs.members(self.transcript.head))
            self.transcript.head = runs.of(self.builder.align(self.agent, parts, known, self.place))

    def _item(self, item: Json, metadata: Json) -> None:
        parts = self._delivered(item, metadata)
        if not parts:
            return
        if self.review_due and parts[0].kind == "reply":
            parts = as_kind("report", parts)
            self.review_due = False
        first = parts[0]
        if first.kind in ("reply", "reasoning", "tool_call"):
            self._output(parts, item, metadata.get("sampled_through_sequence"))
            return
        self.responses.before_input(from_user=first.role == "user")
        if first.kind in _REQUEST_KINDS:
            self._shed_reasoning()
        self.transcript.add(parts, self.place)
        if first.kind == "tool_result":
            self._keep_unsent(first)

    def _output(self, parts: list[Part], item: Json, sampled_through: Any) -> None:
        response = self.responses.for_output(sampled_through)
        response.output += self.transcript.add(parts, self.place)
        if items.is_search(item):
            response.searches += 1
        if parts[0].tool:
            self.tools[parts[0].call_id] = parts[0].tool

    def _delivered(self, item: Json, metadata: Json) -> list[Part]:
        """A logged item as the model got it, with its author where that is another agent."""
        parts = self._beside_head(item)
        if item.get("type") in _CUT_ITEMS:
            return self._result(item, parts, metadata)
        if parent_of(self.meta) and not self.inherited:
            return [as_task(part, self.builder.agents[self.agent].parent) for part in parts]
        return parts

    def _beside_head(self, item: Json) -> list[Part]:
        """The item's parts. Newer models get the prompt and the tools as items, and those are then sent only once."""
        parts = items.item_parts(item)
        if item.get("type") == "additional_tools":
            self.state.tools_logged = True
            self._drop_from_head("tool_definition")
        elif item.get("role") == "developer":
            head = {block.text for block in self.builder.blocks(self.transcript.head)}
            new_parts = [part for part in parts if part.text not in head]
            if new_parts == parts and "model.base_instructions" in items.content_kinds(item):
                self._drop_from_head("system_prompt")
            return new_parts
        return parts

    def _drop_from_head(self, kind: str) -> None:
        head = runs.members(self.transcript.head)
        self.transcript.head = runs.of(number for number in head if self.builder[number].kind != kind)

    def _result(self, item: Json, whole: list[Part], metadata: Json) -> list[Part]:
        logged = whole[0]
        sent = truncated(item.get("output"), limit_of(metadata, self.state.settings))
        parts = whole
        if sent != item.get("output"):
            self.builder.unsent(self.agent, logged.text, logged.call_id, self.place)
            parts = items.item_parts(item | {"output": sent})
        tool = self.tools.get(logged.call_id, "")
        self._note_spawn(logged.call_id, items.spawned_by_result(tool, logged.text))
        return [parts[0]._replace(author=items.reporter(tool, logged.text)), *parts[1:]]

    def _note_spawn(self, call_id: str | None, subagent: str | None) -> None:
        if subagent and not self.inherited:
            self.spawned.setdefault(call_id or subagent, (subagent, self.place))

    def _shed_reasoning(self) -> None:
        if SHEDS_REASONING.match(as_text(self.state.settings.get("model"))):
            history = self.transcript.history
            clean = runs.shared_start(history, self._without_reasoning)
            added = runs.members(runs.between(history, clean))
            kept = runs.of(number for number in added if self.builder[number].kind != "reasoning")
            self.transcript.history = self._without_reasoning = runs.join(runs.between(history, 0, clean), kept)

    def _keep_unsent(self, result: Part) -> None:
        """Keeps the output that this result leaves out. A command that a script ran has an id of its own."""
        commands = [name for name in self.raw_outputs if name == result.call_id or name not in self.tools]
        for command in commands:
            output, place = self.raw_outputs.pop(command)
            if output.strip() not in result.text:
                self.builder.unsent(self.agent, output, result.call_id, place)

    def _event(self, event: Json) -> None:
        self._note_spawn(event.get("call_id") or event.get("event_id"), items.spawned_by_event(event))
        match event["type"]:
            case "task_started" | "turn_started":
                self.responses.start_turn()
                self.state.window = event.get("model_context_window") or self.state.window
                self.copied.at_turn(as_text(event.get("turn_id")))
            case "thread_settings_applied":
                applied = event["thread_settings"]
                self.state.settings |= {key: applied.get(key) for key in ("service_tier", "model_provider_id")}
            case "token_count" if event.get("info"):
                self.state.window = event["info"].get("model_context_window") or self.state.window
                self.responses.usage_event(event["info"])
            case "error":
                self.responses.fail_turn(as_text(event.get("message")) or "error")
            case "task_complete" | "turn_complete" if event.get("error"):
                self.responses.fail_turn(_error_text(event["error"]))
            case "stream_error":
                self.responses.break_off()
            case "thread_rolled_back":
                self._roll_back(event["num_turns"])
            case "exited_review_mode":
                self.review_due = True
            case "user_message":
                self._mark_as_typed(as_text(event.get("message")))
            case "exec_command_end":
                self.raw_outputs[event.get("call_id")] = (as_text(event.get("aggregated_output")), self.place)
            case "item_completed":
                self._completed(event["item"])
            case unknown if "usage" in event:
                self.anomalies.unknown("event", unknown, self.place)

    def _completed(self, item: Json) -> None:
        """Newer versions log these items in place of events."""
        self._note_spawn(item.get("id"), items.spawned_by_event(item))
        match item.get("type"):
            case "CommandExecution":
                self.raw_outputs[item.get("id")] = (as_text(item.get("aggregated_output")), self.place)
            case "UserMessage":
                self._mark_as_typed("".join(as_text(piece.get("text")) for piece in item["content"]))
            case "ExitedReviewMode":
                self.review_due = True

    def _mark_as_typed(self, text: str) -> None:
        """The person typed this text, so it is a user message, whatever tags it has."""
        if not self.transcript.history:
            return
        start, stop = next(reversed(self.transcript.history))
        for number in range(stop - 1, start - 1, -1):
            block = self.builder[number]
            if block.role != "user":
                return
            if block.kind != "task" and block.text and block.text in text:
                self.builder.amend(number, kind="user_message", label=None, author=None)
            if not block.continues:
                return

    def _start_call(self) -> OpenResponse:
        return OpenResponse(self.transcript.input, self.place, self.time)

    def _record_call(self, response: OpenResponse) -> None:
        if self.inherited:
            return
        settings = self.state.settings
        usage = with_billing(
            response.usage or Usage(),
            provider=settings.get("model_provider_id") or self.meta.get("model_provider"),
            service_tier=response.record.get("service_tier") or settings.get("service_tier"),
            web_searches=response.searches,
        )
        if self.unlogged_compaction:
            usage = with_pass(usage, "compaction", Usage())
            self.unlogged_compaction = False
        has_prompt = self.meta.get("base_instructions") or self.state.tools_logged
        call = self.transcript.record(
            self._identity(response),
            response.input,
            response.output,
            response.place,
            unrecorded=unrecorded(system=not has_prompt, tools=not self.state.tools_logged),
            model=response.record.get("model") or settings.get("model"),
            time=response.time,
            usage=usage,
            error=response.error,
            window=self.state.window,
            cwd=settings.get("cwd") or self.meta.get("cwd"),
        )
        if response.compacts:
            self.summarisers.add(call.id)

    def _identity(self, response: OpenResponse) -> str:
        """The call's id, which is the same whether or not the log records the compactions before it."""
        previous = self.transcript.parent
        while previous and previous in self.summarisers:
            previous = self.builder.calls[previous].parent
        last_block = [self.builder[stop - 1].id for _, stop in islice(reversed(response.input), 1)]
        return stable_id(self.meta.get("id"), previous, *last_block)

    def _compact(self, compaction: Json) -> None:
        summariser = self.responses.compaction(compaction)
        summary = as_text(compaction.get("message"))
        replacement = compaction.get("replacement_history")
        held = self.transcript.members()
        if replacement is None:
            kept = [number for number in held if self.builder[number].kind in _REQUEST_KINDS]
        else:
            parts = [part for item in replacement for part in self._beside_head(item)]
            parts = [part._replace(kind="summary") if summary and summary in part.text else part for part in parts]
            kept = self.builder.align(self.agent, parts, held, self.place)
        # A readable summary is the reply of a call that is logged like any other.
        is_encrypted = any(self.builder[number].label == "compaction" for number in kept)
        self.unlogged_compaction = is_encrypted and not (summary or summariser or self.inherited)
        if not any(self.builder[number].kind == "summary" for number in kept):
            kept += self.transcript.write([Part("summary", "user", summary, opaque=not summary)], self.place)
        if summariser:
            # Encrypted summaries all read the same, so a later one keeps the block of the first.
            written = runs.members(runs.minus(runs.of(kept), summariser.input))
            summariser.output = [number for number in written if self.builder[number].kind == "summary"]
            self.responses.close()
        self.state.tools_logged = any(item.get("type") == "additional_tools" for item in replacement or ())
        self.transcript.keep(kept)
        if not self.inherited:
            self.transcript.cut("compacted")

    def _roll_back(self, turns: int) -> None:
        self.responses.close()
        held = self.transcript.members()
        blocks = self.builder.blocks(self.transcript.history)
        starts = [n for n, block in enumerate(blocks) if block.kind in _REQUEST_KINDS and not block.continues]
        if not starts or turns < 1:
            return
        end = starts[max(0, len(starts) - turns)]
        undone_request = held[end]
        while end > starts[0] and _is_turn_context(blocks[end - 1]):
            end -= 1
        self.transcript.keep(held[:end])
        if not self.inherited:
            self.transcript.rewind(lambda call: runs.holds(call.input, undone_request), "rollback")


def _is_turn_context(block: Block) -> bool:
    """Whether the harness put this block in front of a request."""
    return block.role == "developer" or block.label == "environment_context"


def _error_text(error: Any) -> str:
    """A failed turn's message, after Codex's name for that kind of failure."""
    message = as_text(member(error, "message") or error)
    kind = member(error, "codex_error_info")
    return f"{kind}: {message}" if isinstance(kind, str) and kind != "other" else message
