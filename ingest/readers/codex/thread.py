"""Replays one rollout. A call's input is the history before the first item of its response."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.messages import definition_parts, message_parts, system_parts
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.anomalies import Place
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text, read_records
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Cut, Invocation, Usage

_NOT_INPUT = {"world_state", "token_usage_record", "ghost_snapshot"}
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
# The API leaves out these models' reasoning from before the latest user message. Later models keep theirs.
_SHEDS_REASONING = re.compile(r"o\d|gpt-5(?!\.[6-9]|\.\d\d)")
_FINISHED_AGENT = re.compile(r'\{"status": ?\{"([\w-]{1,80})": ?\{"completed"')


@dataclass
class _Response:
    input: runs.Runs
    place: Place
    time: datetime | None
    output: list[int] = field(default_factory=list)
    usage: Usage | None = None
    answered: bool = False


class Thread:
    def __init__(self, builder: TraceBuilder, agent: str) -> None:
        self.builder, self.agent = builder, agent
        self.meta: Json = {}
        self.start: Place | None = None
        self.settings: Json = {}
        self.window: int | None = None
        self.head: runs.Runs = ()
        self.history: list[int] = []
        self.held: runs.Runs = ()
        self.lineage: list[Invocation] = []
        self.cuts: list[Cut] = []
        self.response: _Response | None = None
        self.total: Any = None
        self.outputs: dict[str | None, tuple[str, Place]] = {}
        self.inherited = self.turn_ids_seen = self.relaying = False
        self.place, self.time = Place("", 0), as_time(None)

    def read(self, file: LogFile) -> None:
        for record, self.place, *_ in read_records(file, self.builder.anomalies):  # noqa: B020
            with self.builder.anomalies.guard(self.place):
                self.time = as_time(record.get("timestamp"))
                self._record(record.get("type"), record.get("payload"))
        with self.builder.anomalies.guard(self.place):
            self._close()

    def _record(self, kind: Any, payload: Any) -> None:
        if self.inherited and not self.turn_ids_seen and (start := as_time(self.meta.get("timestamp"))) and self.time:
            # Without ordered turn ids, the copy is known by its time: it is written in the moment of the fork.
            self.inherited = self.time <= start + timedelta(seconds=2)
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
            self.inherited |= meta.get("id") != self.meta.get("id") and not self.lineage
            return
        self.meta, self.inherited = {**meta}, bool(meta.get("forked_from_id"))
        self.start = self.place
        prompt = meta.get("base_instructions")
        parts = definition_parts(meta.get("dynamic_tools"), preamble=False)
        parts += system_parts(prompt.get("text") if isinstance(prompt, dict) else prompt)
        self.head = runs.of(self.builder.add(self.agent, parts, self.place))

    def _item(self, item: Json) -> None:
        if item.get("type") in _NOT_INPUT:
            return
        parts = [self._delivered(part) for part in message_parts(item, vouched=True)]
        if not parts:
            return
        if self.relaying and parts[0].kind == "reply":
            parts, self.relaying = [part._replace(kind="report") for part in parts], False
        written = parts[0].kind in ("reply", "reasoning", "tool_call")
        response = self.response
        if response and (parts[0].role == "user" if response.usage else written and response.answered):
            self._close()
        if written and not self.response:
            self.response = self._open()
        if parts[0].kind in ("user_message", "task") and _SHEDS_REASONING.match(as_text(self.settings.get("model"))):
            self._replace_history([number for number in self.history if self.builder[number].kind != "reasoning"])
        numbers = self.builder.add(self.agent, parts, self.place)
        self.history += numbers
        self.held = runs.join(self.held, runs.of(numbers))
        if self.response and written:
            self.response.output += numbers
        elif self.response:
            self.response.answered = True
        self._keep_unsent(parts)

    def _keep_unsent(self, parts: list[Part]) -> None:
        output, place = self.outputs.pop(parts[0].call_id, ("", self.place))
        if output.strip() not in parts[0].text:
            self.builder.unsent(self.agent, output, parts[0].call_id, place)

    def _delivered(self, part: Part) -> Part:
        """Codex cuts the middle out of a result longer than 1.2 times its policy, after it has logged it whole."""
        if part.kind == "user_message" and parent_of(self.meta) and not self.inherited:
            return part._replace(kind="task", author=self.builder.agents[self.agent].parent)
        if part.kind != "tool_result":
            return part
        if finished := _FINISHED_AGENT.match(part.text):
            part = part._replace(author=finished[1] if part.text.count('"completed"') == 1 else None)
        policy = self.settings.get("truncation_policy") or {"mode": "tokens", "limit": 10_000}
        half = int(0.6 * policy["limit"] * (4 if policy["mode"] == "tokens" else 1))
        if not 0 < 2 * half < len(part.text):
            return part
        self.builder.unsent(self.agent, part.text, part.call_id, self.place)
        marker = f"…{(len(part.text) - 2 * half) // 4} tokens truncated…"
        return part._replace(text=part.text[:half] + marker + part.text[-half:])

    def _event(self, event: Json) -> None:
        match event["type"]:
            case "task_started":
                self._close()
                self.window = event.get("model_context_window") or self.window
                if _TIME_ORDERED_ID.match(turn := as_text(event.get("turn_id"))):
                    self.turn_ids_seen, self.inherited = True, self.inherited and turn < self.meta["id"]
            case "token_count" if event.get("info"):
                self._usage(event["info"])
            case "error":
                self.response = self.response or self._open()
                self._close(error=as_text(event.get("message")) or "error")
            case "thread_rolled_back":
                self._roll_back(event["num_turns"])
            case "exited_review_mode":
                self.relaying = True
            case "user_message" if self.history:
                # The person typed this, whatever tag it starts with.
                latest = self.builder[self.history[-1]]
                if latest.kind != "task" and latest.role == "user" and latest.text == event.get("message"):
                    self.builder.amend(self.history[-1], kind="user_message", label=None)
            case "exec_command_end":
                output = as_text(event.get("aggregated_output"))
                self.outputs[event.get("call_id")] = output, self.place

    def _usage(self, info: Json) -> None:
        """A repeat of the last event, and the estimate after a compaction, leave the running total where it was."""
        self.window = info.get("model_context_window") or self.window
        usage, total = read_usage(info["last_token_usage"]), info.get("total_token_usage") or info["last_token_usage"]
        moved, self.total = total != self.total, total
        if not moved or usage.input_tokens is None:
            return
        if self.response and self.response.usage:
            self._close()
        # Older versions write the usage before the items, so a response that has none yet stays open for them.
        self.response = self.response or self._open()
        self.response.usage = usage
        if self.response.output:
            self._close()

    def _open(self) -> _Response:
        return _Response(runs.join(self.head, self.held), self.place, self.time)

    def _close(self, error: str | None = None) -> None:
        response, self.response = self.response, None
        if response is None or self.inherited:
            self.cuts = [] if self.inherited else self.cuts
            return
        whole = self.start and not self.builder.anomalies.lost_between(self.start, response.place)
        parent = self.lineage[-1].id if self.lineage else None
        call = self.builder.call(
            stable_id(self.meta.get("id"), parent, *(self.builder[stop - 1].id for _, stop in response.input[-1:])),
            response.place,
            agent=self.agent,
            parent=parent,
            input=response.input,
            output=runs.of(response.output),
            fidelity="replayed" if whole else "partial",
            unrecorded=("tools",) if self.meta.get("base_instructions") else ("system", "tools"),
            model=self.settings.get("model"),
            time=response.time,
            usage=response.usage or Usage(),
            error=error,
            window=self.window,
            cwd=self.settings.get("cwd") or self.meta.get("cwd"),
            cuts=tuple(self.cuts),
        )
        self.lineage.append(call)
        self.cuts = []

    def _compact(self, compaction: Json) -> None:
        self._close()
        summary = as_text(compaction.get("message"))
        if (items := compaction.get("replacement_history")) is None:
            kept = [number for number in self.history if self.builder[number].kind in ("user_message", "task")]
        else:
            parts = [part for item in items if item.get("type") not in _NOT_INPUT for part in message_parts(item, True)]
            parts = [part._replace(kind="summary") if summary and summary in part.text else part for part in parts]
            kept = self.builder.align(self.agent, parts, self.history, self.place)
        if not any(self.builder[number].kind == "summary" for number in kept):
            kept += self.builder.add(self.agent, [Part("summary", "user", summary, opaque=not summary)], self.place)
        self._replace_history(kept)
        self.cuts = [Cut(kind="compacted")]

    def _roll_back(self, turns: int) -> None:
        self._close()
        blocks = [self.builder[number] for number in self.history]
        starts = [n for n, block in enumerate(blocks) if block.kind in ("user_message", "task") and not block.continues]
        if not starts or turns < 1:
            return
        end = starts[max(0, len(starts) - turns)]
        undone = self.history[end]
        while end > starts[0] and (
            blocks[end - 1].role == "developer" or blocks[end - 1].label == "environment_context"
        ):
            end -= 1
        self._replace_history(self.history[:end])
        while self.lineage and runs.holds(self.lineage[-1].input, undone):
            self.lineage.pop()
        self.cuts.append(Cut(kind="rewound", trigger="rollback"))

    def _replace_history(self, numbers: list[int]) -> None:
        self.history, self.held = numbers, runs.of(numbers)


def parent_of(meta: Json) -> str | None:
    source = meta.get("source")
    subagent = source.get("subagent") if isinstance(source, dict) else None
    spawn = subagent.get("thread_spawn") if isinstance(subagent, dict) else None
    parent = (spawn if isinstance(spawn, dict) else meta).get("parent_thread_id")
    return parent if isinstance(parent, str) else None
