"""Replays one rollout. A call's input is the history before the first item of its response."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.transcript import Transcript, unrecorded
from inview.ingest.decoders.messages import definition_parts, message_parts, system_parts
from inview.ingest.decoders.parts import Part, as_kind, as_task, as_time
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import member
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text, read_records
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Block, Cut, Usage

_NOT_INPUT = {"world_state", "token_usage_record", "ghost_snapshot"}
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
# The API leaves out these models' reasoning from before the latest user message. Later models keep theirs.
_SHEDS_REASONING = re.compile(r"o\d|gpt-5(?!\.[6-9]|\.\d\d)")
_REQUEST_KINDS = ("user_message", "task")
_FINISHED_AGENT = re.compile(r'\{"status": ?\{"([\w-]{1,80})": ?\{"completed"')


@dataclass
class _OpenResponse:
    """A response whose items or usage may not all have been read yet."""

    input: runs.Runs
    place: Place
    time: datetime | None
    output: list[int] = field(default_factory=list)
    usage: Usage | None = None
    answered: bool = False
    """Something that the model did not write has followed it."""

    def is_ended_by(self, part: Part) -> bool:
        if self.usage:
            return part.role == "user"
        return self.answered and _is_models(part)


class CodexReplay:
    def __init__(self, builder: TraceBuilder, agent: str) -> None:
        self.builder = builder
        self.agent = agent
        self.transcript = Transcript(builder, agent)
        # Until its opening record is read, a rollout may lack its start.
        self.transcript.partial = True
        self.meta: Json = {}
        self.settings: Json = {}
        self.window: int | None = None
        self.response: _OpenResponse | None = None
        self.total_usage: Any = None
        self.raw_outputs: dict[str | None, tuple[str, Place]] = {}
        """Each command's whole output, by call id, until its result is read."""
        self.inherited = False
        """The records being read are a fork's copy of another thread, so they hold no call of this one."""
        self.has_ordered_turn_ids = False
        self.review_due = False
        """The next reply passes on a reviewer's report."""
        self.place = Place("", 0)
        self.time: datetime | None = None

    def read(self, file: LogFile) -> None:
        for record in read_records(file, self.builder.anomalies):
            self.place = record.place
            with self.builder.anomalies.guard(self.place):
                self.time = as_time(record.value.get("timestamp"))
                self._end_copy_by_time()
                self._record(record.value.get("type"), record.value.get("payload"))
        with self.builder.anomalies.guard(self.place):
            self._close()

    def _end_copy_by_time(self) -> None:
        """Without ordered turn ids, a fork's copy is known by its time: it is written in the moment of the fork."""
        if not self.inherited or self.has_ordered_turn_ids:
            return
        forked = as_time(self.meta.get("timestamp"))
        if forked and self.time:
            self.inherited = self.time <= forked + timedelta(seconds=2)

    def _record(self, kind: Any, payload: Any) -> None:
        if kind == "session_meta":
            self._session(payload)
        elif kind == "turn_context":
            self.settings |= payload
        elif kind == "response_item":
            self._item(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "compacted":
            self._compact(payload)
        elif kind not in _NOT_INPUT:
            self.builder.anomalies.unknown("record", kind, self.place)

    def _session(self, meta: Json) -> None:
        if self.meta:
            if meta.get("id") != self.meta.get("id") and not self.transcript.parent:
                self.inherited = True
            return
        self.meta = {**meta}
        self.inherited = bool(meta.get("forked_from_id"))
        self.transcript.start = self.place
        self.transcript.partial = False
        prompt = meta.get("base_instructions")
        parts = definition_parts(meta.get("dynamic_tools"), preamble=False)
        parts += system_parts(prompt.get("text") if isinstance(prompt, dict) else prompt)
        self.transcript.head = runs.of(self.transcript.write(parts, self.place))

    def _item(self, item: Json) -> None:
        if item.get("type") in _NOT_INPUT:
            return
        parts = [self._delivered(part) for part in message_parts(item, vouched=True)]
        if not parts:
            return
        if self.review_due and parts[0].kind == "reply":
            parts = as_kind("report", parts)
            self.review_due = False
        first = parts[0]
        if self.response and self.response.is_ended_by(first):
            self._close()
        if first.kind in _REQUEST_KINDS:
            self._shed_reasoning()
        if _is_models(first):
            response = self._open()
            response.output += self.transcript.add(parts, self.place)
        else:
            self.transcript.add(parts, self.place)
            if self.response:
                self.response.answered = True
        self._keep_unsent(first)

    def _shed_reasoning(self) -> None:
        if _SHEDS_REASONING.match(as_text(self.settings.get("model"))):
            held = self.transcript.members()
            self.transcript.keep(number for number in held if self.builder[number].kind != "reasoning")

    def _keep_unsent(self, result: Part) -> None:
        output, place = self.raw_outputs.pop(result.call_id, ("", self.place))
        if output.strip() not in result.text:
            self.builder.unsent(self.agent, output, result.call_id, place)

    def _delivered(self, part: Part) -> Part:
        """A logged part as the model got it, with its author where that is another agent."""
        if part.kind == "tool_result":
            finished = _FINISHED_AGENT.match(part.text)
            if finished and part.text.count('"completed"') == 1:
                part = part._replace(author=finished[1])
            return self._truncated(part)
        if parent_of(self.meta) and not self.inherited:
            return as_task(part, self.builder.agents[self.agent].parent)
        return part

    def _truncated(self, result: Part) -> Part:
        """Codex cuts the middle out of a result longer than 1.2 times its policy, after it has logged it whole."""
        policy = self.settings.get("truncation_policy") or {"mode": "tokens", "limit": 10_000}
        characters_per_unit = 4 if policy["mode"] == "tokens" else 1
        half = int(0.6 * policy["limit"] * characters_per_unit)
        if not 0 < 2 * half < len(result.text):
            return result
        self.builder.unsent(self.agent, result.text, result.call_id, self.place)
        marker = f"…{(len(result.text) - 2 * half) // 4} tokens truncated…"
        return result._replace(text=result.text[:half] + marker + result.text[-half:])

    def _event(self, event: Json) -> None:
        match event["type"]:
            case "task_started":
                self._start_turn(event)
            case "token_count" if event.get("info"):
                self._usage(event["info"])
            case "error":
                self._open()
                self._close(error=as_text(event.get("message")) or "error")
            case "thread_rolled_back":
                self._roll_back(event["num_turns"])
            case "exited_review_mode":
                self.review_due = True
            case "user_message" if self.transcript.history:
                self._mark_as_typed(event.get("message"))
            case "exec_command_end":
                self.raw_outputs[event.get("call_id")] = (as_text(event.get("aggregated_output")), self.place)

    def _start_turn(self, event: Json) -> None:
        self._close()
        self.window = event.get("model_context_window") or self.window
        turn = as_text(event.get("turn_id"))
        if _TIME_ORDERED_ID.match(turn):
            # A turn that is older than this thread was copied from another.
            self.inherited = self.inherited and turn < self.meta["id"]
            self.has_ordered_turn_ids = True

    def _mark_as_typed(self, text: Any) -> None:
        """The person typed this text, so it is a user message, whatever tag it starts with."""
        _, stop = self.transcript.history[-1]
        number = stop - 1
        latest = self.builder[number]
        if latest.kind != "task" and latest.role == "user" and latest.text == text:
            self.builder.amend(number, kind="user_message", label=None)

    def _usage(self, info: Json) -> None:
        self.window = info.get("model_context_window") or self.window
        usage = read_usage(info["last_token_usage"])
        previous_total = self.total_usage
        self.total_usage = info.get("total_token_usage") or info["last_token_usage"]
        # A repeat of the last event, and the estimate after a compaction, leave the running total where it was.
        if self.total_usage == previous_total or usage.input_tokens is None:
            return
        if self.response and self.response.usage:
            self._close()
        # Older versions write the usage before the items, so a response that has none yet stays open for them.
        response = self._open()
        response.usage = usage
        if response.output:
            self._close()

    def _open(self) -> _OpenResponse:
        """The open response. If there is none, one starts here."""
        if self.response is None:
            self.response = _OpenResponse(self.transcript.input, self.place, self.time)
        return self.response

    def _close(self, error: str | None = None) -> None:
        """Records the open response as a call, if there is one."""
        response = self.response
        self.response = None
        if self.inherited:
            self.transcript.cuts = []
            return
        if response is None:
            return
        last_block = [self.builder[stop - 1].id for _, stop in response.input[-1:]]
        self.transcript.record(
            stable_id(self.meta.get("id"), self.transcript.parent, *last_block),
            response.input,
            response.output,
            response.place,
            unrecorded=unrecorded(system=not self.meta.get("base_instructions"), tools=True),
            model=self.settings.get("model"),
            time=response.time,
            usage=response.usage or Usage(),
            error=error,
            window=self.window,
            cwd=self.settings.get("cwd") or self.meta.get("cwd"),
        )

    def _compact(self, compaction: Json) -> None:
        self._close()
        summary = as_text(compaction.get("message"))
        items = compaction.get("replacement_history")
        held = self.transcript.members()
        if items is None:
            kept = [number for number in held if self.builder[number].kind in _REQUEST_KINDS]
        else:
            kept = self.builder.align(self.agent, _replacement_parts(items, summary), held, self.place)
        if not any(self.builder[number].kind == "summary" for number in kept):
            kept += self.transcript.write([Part("summary", "user", summary, opaque=not summary)], self.place)
        self.transcript.keep(kept)
        self.transcript.cuts = [Cut(kind="compacted")]

    def _roll_back(self, turns: int) -> None:
        self._close()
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
        self.transcript.rewind(lambda call: runs.holds(call.input, undone_request), "rollback")


def _is_models(part: Part) -> bool:
    return part.kind in ("reply", "reasoning", "tool_call")


def _is_turn_context(block: Block) -> bool:
    """Whether the harness put this block in front of a request."""
    return block.role == "developer" or block.label == "environment_context"


def _replacement_parts(items: list[Json], summary: str) -> list[Part]:
    parts: list[Part] = []
    for item in items:
        if item.get("type") not in _NOT_INPUT:
            parts += message_parts(item, vouched=True)
    return [part._replace(kind="summary") if summary and summary in part.text else part for part in parts]


def parent_of(meta: Json) -> str | None:
    """The id of the thread that started this one, if it is a subagent's."""
    spawn = member(meta, "source", "subagent", "thread_spawn")
    holder = spawn if isinstance(spawn, dict) else meta
    parent = holder.get("parent_thread_id")
    return parent if isinstance(parent, str) else None
