"""Trajectories of mini-swe-agent, whose history only grows and whose one tool is the shell."""

from collections.abc import Iterator
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder, read_time
from inview.ingest.assembly.episodes import content_id, read_episodes, run_id
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.content import content_parts, result_parts
from inview.ingest.decoders.messages import message_parts
from inview.ingest.decoders.parts import Part, as_kind, written_call
from inview.ingest.decoders.responses import Response, read_response
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument, member, text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import Trace

# Version 1 gives the user's role to everything, and marks nothing.
_OPENINGS: dict[str, Kind] = {
    "Please always provide EXACTLY ONE action": "notice",
    "Interrupted by user": "user_message",
    "The user added a new task": "user_message",
    "Command not executed.": "user_message",
}


def _recognises(record: Json) -> bool:
    named = str(record.get("trajectory_format")).startswith("mini-swe-agent")
    # The format's name comes last, so a file that was cut off lacks it.
    return "messages" in record and (named or member(record, "info", "mini_version") is not None)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    return read_episodes(files[0], lambda run: [run], _episode)


def _episode(document: JsonDocument, run: Json, builder: TraceBuilder) -> Trace:
    return _MiniSweAgentReplay(document, run, builder).read()


class _MiniSweAgentReplay:
    def __init__(self, document: JsonDocument, run: Json, builder: TraceBuilder) -> None:
        self.document = document
        self.builder = builder
        self.transcript = Transcript(builder)
        self.info = run.get("info")
        self.messages = run["messages"]
        config = member(self.info, "config")
        self.model = text_at(config, "model", "model_name")
        self.cwd = text_at(config, "environment", "cwd")
        template = text_at(config, "agent", "format_error_template") or ""
        own_error = template.partition("{")[0].strip()
        self.openings = dict(_OPENINGS)
        if len(own_error) > 10:
            self.openings[own_error] = "notice"
        self.unrecorded = ("tools",) if any(map(_shows_tool_use, self.messages)) else ()
        self.waiting: list[str | None] = []
        """The commands written as text that have had no result yet."""

    def read(self) -> Trace:
        for message in self.messages:
            with self.builder.anomalies.guard(place := self.document.at(message)):
                self._message(message, place)
        outcome = text_at(self.info, "exit_status")
        counted = member(self.info, "model_stats", "api_calls")
        if outcome and counted == len(self.builder.calls) + 1 and self._ended_on_request(outcome):
            last = self.messages[-1]
            said = text_at(last, "extra", "exception_str") or text_at(self.info, "submission")
            error = f"{outcome}: {said}" if said else outcome
            self._call(Response(), [], self.document.at(last), error=error)
        task = text_at(self.document.value, "instance_id")
        identity = run_id(self.builder, self.model)
        return self.builder.build(identity, READER.name, title=task, task=task, outcome=outcome, project=self.cwd)

    def _ended_on_request(self, outcome: str) -> bool:
        """Whether a failed request ended the run. Every other ending has one of the agent's own names."""
        named = outcome in ("Submitted", "LimitsExceeded", "TimeExceeded", "RepeatedFormatError")
        return bool(self.messages) and not named

    def _message(self, message: Json, place: Place) -> None:
        extra = message.get("extra")
        if message.get("role") == "exit":
            return
        if member(extra, "timestamp") and self.builder.anomalies.is_repeat(content_id(message), place, "message"):
            return
        if message.get("role") == "assistant" or message.get("object") == "response":
            if "output" in message:
                response = read_response(message)
                reply = response.parts
            else:
                response = read_response(member(extra, "response"))
                reply = message_parts(message)
            self._call(response, reply + self._commands(reply, extra), place, extra)
            return
        if member(extra, "interrupt_type") == "FormatError" or member(extra, "response"):
            self._refused(place, extra)
        parts = self._sent(message, extra)
        self.transcript.add(parts, place)
        raw = as_text(member(extra, "raw_output"))
        sent = "".join(part.text for part in parts)
        if len(raw) > len(sent) or ("elided_chars" in sent and raw and raw not in sent):
            self.builder.unsent(self.transcript.agent, raw, parts[0].call_id if parts else None, place)

    def _call(self, response: Response, reply: list[Part], place: Place, extra: Any = None, **facts: Any) -> None:
        self.transcript.call(
            response.id,
            reply,
            place,
            model=as_text(response.model) or self.model,
            time=response.time or read_time(member(extra, "timestamp"), place, self.builder.anomalies),
            usage=response.usage,
            stop_reason=as_text(response.stop_reason) or None,
            unrecorded=self.unrecorded,
            cwd=self.cwd,
            **facts,
        )

    def _refused(self, place: Place, extra: Any) -> None:
        """Records a reply that had no usable command. Only the error after it logs it, and it is never sent back."""
        history = self.transcript.history
        body = member(extra, "response")
        response = read_response(body if isinstance(body, dict) else {"content": member(extra, "model_response")})
        self._call(response, response.parts, place, extra)
        self.transcript.history = history
        self.waiting = []

    def _commands(self, said: list[Part], extra: Any) -> list[Part]:
        """The commands written as text, as calls. Version 1 logs none: the analyses find it in the reply's fence."""
        if any(part.kind == "tool_call" for part in said):
            self.waiting = []
            return []
        name = f"command-{len(self.builder.calls) + 1}"
        commands = [action["command"] for action in member(extra, "actions") or ()]
        calls = [written_call("bash", {"command": command}, f"{name}.{n}") for n, command in enumerate(commands, 1)]
        self.waiting = [call.call_id for call in calls] or [None]
        return calls

    def _sent(self, message: Json, extra: Any) -> list[Part]:
        if message.get("role") != "user":
            return message_parts(message)
        content = message.get("content")
        said = content_parts(content, "user")
        if member(extra, "actions"):
            return said + [call._replace(role="user") for call in self._commands(said, extra)]
        text = "".join(part.text for part in said)
        kind = next((kind for opening, kind in self.openings.items() if text.startswith(opening)), None)
        if interruption := member(extra, "interrupt_type"):
            kind = "notice" if interruption == "FormatError" else "user_message"
        if kind:
            self.waiting = []
            return as_kind(kind, said)
        if self.waiting:
            return [part._replace(role="user") for part in result_parts(content, self.waiting.pop(0))]
        return said


def _shows_tool_use(message: Any) -> bool:
    return bool(member(message, "tool_calls")) or member(message, "type") == "function_call_output"


READER = Reader("mini-swe-agent", _recognises, _read, version=2)
