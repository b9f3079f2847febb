"""Replays one recording.

A message is written again as it gains tool calls, and the history is written again message by message just before it
is replaced. So messages wait, and become blocks only when the history is about to change or the log ends.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.gemini_cli import messages
from inview.models.facts import runs
from inview.models.facts.trace import Cut

_SHOWN_ONLY = ("info", "warning", "error")
_MASKED = "<tool_output_masked>"
# These models are given back the reasoning behind their tool calls, going by the totals that they report.
_KEEPS_REASONING = re.compile(r"gemini-(?:3\.[5-9]|[4-9])")


class _Entry(NamedTuple):
    message: Json
    place: Place


class Journal:
    def __init__(self, builder: TraceBuilder, agent: str, *, delegated: bool) -> None:
        self.builder, self.agent, self.delegated = builder, agent, delegated
        self.transcript = Transcript(builder, agent)
        self.title: str | None = None
        self.cwd: str | None = None
        self._played: dict[str, _Entry] = {}
        self._waiting: dict[str, _Entry] = {}
        self._called: set[str] = set()
        self._answered: set[str | None] = set()
        self._thoughts: dict[str | None, Part] = {}
        self._originals_lost = False

    def add(self, document: JsonDocument) -> None:
        record, place = document.value, document.place
        self.transcript.add([], place)
        settings = record.get("$set", record)
        if "$rewindTo" in record:
            self._rewind(record["$rewindTo"], place)
        elif "id" in record:
            self._put(_Entry(record, place))
        elif "$set" in record or "sessionId" in record:
            self.title = as_text(settings.get("summary")) or self.title
            entries = [_Entry(message, document.at(message)) for message in settings.get("messages", ())]
            if "$set" in record and "messages" in settings:
                self._replace({entry.message["id"]: entry for entry in entries}, place)
                return
            for entry in entries:
                with self.builder.anomalies.guard(entry.place):
                    self._put(entry)
        else:
            self.builder.anomalies.unknown("record", next(iter(record), None), place)

    def play(self, *, calls_only: bool = False) -> None:
        """`calls_only` forgets what follows the last call, which no model has been given."""
        waiting, self._waiting = list(self._waiting.values()), {}
        while calls_only and waiting and not self._is_call(waiting[-1].message):
            waiting.pop()
        for entry in waiting:
            self._played[entry.message["id"]] = entry
            with self.builder.anomalies.guard(entry.place):
                self._play(*entry)

    def _put(self, entry: _Entry) -> None:
        identity = entry.message["id"]
        if identity in self._played:
            self._played[identity] = entry
            self.transcript.resend(self._history(), entry.place)
        elif identity in self._waiting:
            self._waiting[identity] = entry._replace(place=self._waiting[identity].place)
        elif owner := self._owner(entry.message):
            self._waiting[owner] = self._waiting[owner]._replace(
                message=self._waiting[owner].message | {"toolCalls": entry.message["toolCalls"]}
            )
        else:
            self._waiting[identity] = entry

    def _owner(self, message: Json) -> str | None:
        """A notice shown while a tool runs makes the reply's tool calls a message of their own, without usage."""
        if not message.get("toolCalls") or message.get("content") or messages.usage_of(message).input_tokens:
            return None
        said = (one for one, _ in reversed(self._waiting.values()) if one.get("type") not in _SHOWN_ONLY)
        reply = next(said, {})
        own = [call.get("id") for call in message["toolCalls"]]
        fits = all(call.get("id") in own for call in reply.get("toolCalls") or ())
        return reply["id"] if reply.get("type") == "gemini" and fits else None

    def _is_call(self, message: Json) -> bool:
        """What the harness says in the model's name has neither a model nor usage."""
        if message["id"] in self._called:
            return False
        if message.get("type") == "error":
            return as_text(message.get("content")).startswith("[API Error")
        real = message.get("model") or message.get("tokens") or isinstance(message.get("content"), str)
        return message.get("type") == "gemini" and bool(real)

    def _play(self, message: Json, place: Place) -> None:
        if message["type"] not in ("user", "gemini", *_SHOWN_ONLY):
            self.builder.anomalies.unknown("message", message["type"], place)
        is_call, given = self._is_call(message), self.transcript.history
        thought, shed = messages.thought_of(message) if is_call else None, []
        if thought and message.get("toolCalls") and _KEEPS_REASONING.search(as_text(message.get("model"))):
            self._thoughts[message["toolCalls"][0].get("id")] = thought
        elif thought:
            shed = [thought]
        parts = list(self._parts(message))
        output = [n for n in self.transcript.add(parts, place) if self.builder[n].role == "assistant"]
        if is_call:
            self._called.add(message["id"])
            self.transcript.record(
                as_text(message["id"]),
                given,
                self.builder.add(self.agent, shed, place) + output,
                place,
                model=message.get("model"),
                time=as_time(message.get("timestamp")),
                usage=messages.usage_of(message),
                error=messages.text_of(message) if message["type"] == "error" else None,
                cwd=self.cwd,
                unrecorded=("system", "tools"),
                **({"fidelity": "partial"} if self._originals_lost else {}),
            )
        # A document keeps only the masked text, and not what later calls were given until it was masked.
        self._originals_lost |= any(map(_is_masked, parts))

    def _parts(self, message: Json) -> Iterator[Part]:
        """In the order of the history. A result is recorded with its call, and again as a user message."""
        items, results = messages.items_of(message.get("content")), []
        if message.get("type") == "gemini":
            written = messages.written_parts(message)
            yield from [self._thoughts[p.call_id] for p in written if p.call_id and p.call_id in self._thoughts][:1]
            yield from written
            results = list(messages.outcome_parts(message))
            self._answered = set() if written else self._answered
        elif message.get("type") == "user" or any("inlineData" in item for item in items):
            start = next((n for n, item in enumerate(items) if "functionResponse" in item), len(items))
            results = [one for one in messages.results_in(items[start:]) if one[0].call_id not in self._answered]
            for part in messages.prompt_parts(items[:start]):
                self.cwd = messages.folder_in(part) or self.cwd
                is_task = self.delegated and part.kind == "user_message"
                yield part._replace(kind="task", author=self.builder.agents[self.agent].parent) if is_task else part
        for result in results:
            self._answered.add(result[0].call_id)
            yield from result

    def _history(self) -> list[Part]:
        parts: list[Part] = []
        for message, place in self._played.values():
            with self.builder.anomalies.guard(place):
                parts += self._parts(message)
        return _paired(parts)

    def _rewind(self, identity: str, place: Place) -> None:
        """An id that is not there undoes everything."""
        self.play()
        order = list(self._played)
        self._played = {one: self._played[one] for one in order[: order.index(identity) if identity in order else 0]}
        self.transcript.rewind(self._history(), place, "rewind")

    def _replace(self, entries: dict[str, _Entry], place: Place) -> None:
        self.play(calls_only=True)
        listed = list(entries.items())
        start = next((n for n, (_, entry) in enumerate(listed) if self._is_call(entry.message)), len(listed))
        self._played, self._waiting = dict(listed[:start]), dict(listed[start:])
        before = self.transcript.history
        self.transcript.resend(self._history(), place)
        entered = [self.builder[n] for n in runs.members(runs.minus(self.transcript.history, before))]
        left = [self.builder[n] for n in runs.members(runs.minus(before, self.transcript.history))]
        masked = {block.call_id for block in entered if block.text.startswith(_MASKED)}
        if gone := tuple(block.id for block in left if block.role == "tool" and block.call_id in masked):
            self.transcript.cuts.append(Cut(kind="externalised", trigger="tool output masking", blocks=gone))
        if before and any(block.kind == "summary" for block in entered):
            self.transcript.cuts.append(Cut(kind="compacted"))


def _is_masked(part: Part) -> bool:
    return part.kind == "tool_result" and part.text.startswith(_MASKED)


def _paired(parts: list[Part]) -> list[Part]:
    """The API's own calls may have no id. Each takes that of the next result from its tool."""
    waiting: list[int] = []
    for place, part in enumerate(parts):
        if part.kind == "tool_call" and not part.call_id:
            waiting.append(place)
        elif part.kind == "tool_result" and not part.continues:
            if (own := next((n for n in waiting if parts[n].tool == part.tool), None)) is not None:
                parts[own] = parts[own]._replace(call_id=part.call_id)
                waiting.remove(own)
        elif part.role == "user":
            waiting = []
    return parts
