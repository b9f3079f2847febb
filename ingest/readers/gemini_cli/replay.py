"""Replays one recording.

A message is written again as it gains tool calls, and the history is written again message by message just before it
is replaced. So messages wait, and become blocks only when the history is about to change or the log ends.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inview.ingest.assembly.builder import TraceBuilder, read_time
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part, as_task
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.gemini_cli import messages
from inview.models.facts import runs

_SHOWN_ONLY = ("info", "warning", "error")
_MASKED = "<tool_output_masked>"
# These models are given back the reasoning behind their tool calls, going by the totals that they report.
_KEEPS_REASONING = re.compile(r"gemini-(?:3\.[5-9]|[4-9])")


class _PlacedMessage(NamedTuple):
    message: Json
    place: Place


class _PlayedMessage(NamedTuple):
    entry: _PlacedMessage
    start: int
    """How many blocks of the history come before its own."""
    is_reply: bool


class GeminiReplay:
    def __init__(self, builder: TraceBuilder, agent: str, *, delegated: bool) -> None:
        self.builder = builder
        self.agent = agent
        self.delegated = delegated
        self.transcript = Transcript(builder, agent)
        self.title: str | None = None
        self.cwd: str | None = None
        self._played: list[_PlayedMessage] = []
        self._positions: dict[str, int] = {}
        """Where each message is in `_played`."""
        self._first_unpaired: int | None = None
        """The first of them with a tool call that has no id, and that no change of history has paired yet."""
        self._waiting: dict[str, _PlacedMessage] = {}
        self._called: set[str] = set()
        self._undone: set[str] = set()
        self._answered: set[str | None] = set()
        self._thoughts: dict[str | None, Part] = {}

    def add(self, document: JsonDocument) -> None:
        record = document.value
        place = document.place
        if self.transcript.start is None and "sessionId" not in record:
            # The recording has lost its start.
            self.transcript.partial = True
        self.transcript.begin(place)
        settings = record.get("$set", record)
        if "$rewindTo" in record:
            self._rewind(record["$rewindTo"], place)
        elif "$patch" in record:
            self._patch(record["$patch"], place)
        elif "id" in record:
            self._put(_PlacedMessage(record, place))
        elif "$set" in record or "sessionId" in record:
            self.title = as_text(settings.get("summary")) or self.title
            entries = [_PlacedMessage(message, document.at(message)) for message in settings.get("messages", ())]
            if "$set" in record and "messages" in settings:
                self._replace({entry.message["id"]: entry for entry in entries}, place)
                return
            for entry in entries:
                with self.builder.anomalies.guard(entry.place):
                    self._put(entry)
        else:
            self.builder.anomalies.unknown_record(next(iter(record), None), record, place)

    def play(self, *, calls_only: bool = False) -> None:
        """Replays the waiting messages. `calls_only` forgets those after the last call, which no model was given."""
        waiting = list(self._waiting.values())
        self._waiting = {}
        while calls_only and waiting and not self._is_call(waiting[-1].message):
            waiting.pop()
        for entry in waiting:
            self._note_played(entry, runs.size(self.transcript.history))
            with self.builder.anomalies.guard(entry.place):
                self._play(*entry)

    def _put(self, entry: _PlacedMessage) -> None:
        identity = entry.message["id"]
        if identity in self._positions:
            position = self._positions[identity]
            self._resend(position, [entry, *self._entries(position + 1)], entry.place)
        elif identity in self._waiting:
            self._waiting[identity] = entry._replace(place=self._waiting[identity].place)
        elif owner := self._owner(entry.message):
            reply, place = self._waiting[owner]
            self._waiting[owner] = _PlacedMessage(reply | {"toolCalls": entry.message["toolCalls"]}, place)
        else:
            self._waiting[identity] = entry

    def _owner(self, message: Json) -> str | None:
        """The id of the waiting reply that this message's tool calls belong to, if there is one.

        A notice shown while a tool runs makes the reply's tool calls a message of their own, without usage.
        """
        if not message.get("toolCalls") or message.get("content") or messages.usage_of(message).input_tokens:
            return None
        said = (one for one, _ in reversed(self._waiting.values()) if one.get("type") not in _SHOWN_ONLY)
        reply = next(said, {})
        own = [call.get("id") for call in message["toolCalls"]]
        fits = all(call.get("id") in own for call in reply.get("toolCalls") or ())
        return reply["id"] if reply.get("type") == "gemini" and fits else None

    def _is_call(self, message: Json) -> bool:
        """Whether a message is a new call. What the harness says in the model's name has neither model nor usage."""
        if message["id"] in self._called:
            return False
        if message.get("type") == "error":
            return as_text(message.get("content")).startswith("[API Error")
        real = message.get("model") or message.get("tokens") or isinstance(message.get("content"), str)
        return message.get("type") == "gemini" and bool(real)

    def _play(self, message: Json, place: Place) -> None:
        if message["type"] not in ("user", "gemini", *_SHOWN_ONLY):
            self.builder.anomalies.unknown_record(message["type"], message, place, "message")
        is_call = self._is_call(message)
        given = self.transcript.history
        not_resent = self._sort_reasoning(message) if is_call else []
        parts = list(self._parts(message))
        if self._called:
            # A summary opens a recording or comes with a change of history. In mid-conversation it was typed.
            parts = list(map(_as_typed, parts))
        numbers = self.transcript.add(parts, place)
        self._note_parts(parts)
        if self._first_unpaired is None and any(part.kind == "tool_call" and not part.call_id for part in parts):
            self._first_unpaired = len(self._played) - 1
        if is_call:
            self._called.add(message["id"])
            output = self.builder.add(self.agent, not_resent, place)
            output += [number for number in numbers if self.builder[number].role == "assistant"]
            self.transcript.record(
                as_text(message["id"]),
                given,
                output,
                place,
                model=message.get("model"),
                time=read_time(message.get("timestamp"), place, self.builder.anomalies),
                usage=messages.usage_of(message),
                error=messages.text_of(message) if message["type"] == "error" else None,
                cwd=self.cwd,
                unrecorded=("system", "tools"),
            )
        # A document keeps only the masked text, and not what later calls were given until it was masked.
        self.transcript.partial |= any(map(_is_masked, parts))

    def _sort_reasoning(self, reply: Json) -> list[Part]:
        """Remembers a reply's reasoning if later calls are given it, and otherwise returns it."""
        thought = messages.thought_of(reply)
        if thought is None:
            return []
        if reply.get("toolCalls") and _KEEPS_REASONING.search(as_text(reply.get("model"))):
            self._thoughts[reply["toolCalls"][0].get("id")] = thought
            return []
        return [thought]

    def _parts(self, message: Json) -> Iterator[Part]:
        """A message's parts. Call it in the order of the history, since a result is recorded twice and given once."""
        items = messages.items_of(message.get("content"))
        results = []
        if message.get("type") == "gemini":
            written = messages.written_parts(message)
            for part in written:
                if part.call_id and part.call_id in self._thoughts:
                    yield self._thoughts[part.call_id]
                    break
            yield from written
            results = list(messages.outcome_parts(message))
            if written:
                self._answered = set()
        elif message.get("type") == "user" or any("inlineData" in item for item in items):
            start = next((n for n, item in enumerate(items) if "functionResponse" in item), len(items))
            results = [one for one in messages.results_in(items[start:]) if one[0].call_id not in self._answered]
            for part in messages.prompt_parts(items[:start]):
                self.cwd = messages.folder_in(part) or self.cwd
                yield as_task(part, self.builder.agents[self.agent].parent) if self.delegated else part
        for result in results:
            self._answered.add(result[0].call_id)
            yield from result

    def _entries(self, first: int) -> list[_PlacedMessage]:
        return [played.entry for played in self._played[first:]]

    def _note_played(self, entry: _PlacedMessage, start: int) -> None:
        self._positions[entry.message["id"]] = len(self._played)
        self._played.append(_PlayedMessage(entry, start, is_reply=False))

    def _note_parts(self, parts: list[Part]) -> None:
        if any(part.role == "assistant" for part in parts):
            self._played[-1] = self._played[-1]._replace(is_reply=True)

    def _resend(self, first: int, entries: list[_PlacedMessage], place: Place) -> None:
        """Puts the entries in place of the played messages from position `first` on.

        A result is read together with its call, so the reply before them is read again too, and nothing earlier.
        """
        begin = max(first - 1, 0)
        if self._first_unpaired is not None:
            begin = min(begin, self._first_unpaired)
        self._first_unpaired = None
        while begin and not self._played[begin].is_reply:
            begin -= 1
        kept = self._played[begin].start if begin else 0
        earlier = self._entries(begin)
        del self._played[begin:]
        for entry in earlier:
            del self._positions[entry.message["id"]]
        parts: list[Part] = []
        for entry in earlier[: first - begin] + entries:
            count = len(parts)
            self._note_played(entry, kept + count)
            with self.builder.anomalies.guard(entry.place):
                parts += self._parts(entry.message)
            self._note_parts(parts[count:])
        self.transcript.resend(_paired(parts), place, after=kept)

    def _rewind(self, identity: str, place: Place) -> None:
        """Undoes a message and all that follow it. An id that was never there undoes everything."""
        self.play()
        if identity in self._undone and identity not in self._positions:
            return
        end = self._positions.get(identity, 0)
        self._undone.update(entry.message["id"] for entry in self._entries(end))
        before = self.transcript.history
        self._resend(end, [], place)
        undone = runs.minus(before, self.transcript.history)
        self.transcript.rewind(lambda call: runs.minus(undone, call.input + call.output) != undone, "rewind")

    def _patch(self, patch: Json, place: Place) -> None:
        """Changes, removes and reorders messages. Those that it adds were written just before it."""
        updates = (patch, *(patch.get("updates") or ()))
        named = [as_text(update.get("id")) for update in updates]
        named += [*(patch.get("removeIds") or ()), *(patch.get("orderIds") or ())]
        first = min((self._positions[one] for one in named if one in self._positions), default=len(self._played))
        entries = {entry.message["id"]: entry for entry in self._entries(first)} | self._waiting
        for update in updates:
            if entry := entries.get(as_text(update.get("id"))):
                entries[update["id"]] = entry._replace(message=messages.patched(entry.message, update))
        for identity in patch.get("removeIds") or ():
            entries.pop(identity, None)
        for identity in patch.get("orderIds") or ():
            if identity in entries:
                entries[identity] = entries.pop(identity)
        self._replace(entries, place, first)

    def _replace(self, entries: dict[str, _PlacedMessage], place: Place, first: int = 0) -> None:
        """Replaces the history from position `first` on. The first new call, and what follows it, wait."""
        self.play(calls_only=True)
        listed = list(entries.items())
        start = next((n for n, (_, entry) in enumerate(listed) if self._is_call(entry.message)), len(listed))
        self._waiting = dict(listed[start:])
        before = self.transcript.history
        self._resend(first, [entry for _, entry in listed[:start]], place)
        entered, left = self.transcript.changes_since(before)
        masked = {block.call_id for block in entered.values() if block.text.startswith(_MASKED)}
        if gone := [number for number, block in left.items() if block.role == "tool" and block.call_id in masked]:
            self.transcript.cut("externalised", "tool output masking", gone)
        if before and any(block.kind == "summary" for block in entered.values()):
            self.transcript.cut("compacted")
            self.transcript.unbilled_summary = True


def _as_typed(part: Part) -> Part:
    return part._replace(kind="user_message", label=None) if part.kind == "summary" else part


def _is_masked(part: Part) -> bool:
    return part.kind == "tool_result" and part.text.startswith(_MASKED)


def _paired(parts: list[Part]) -> list[Part]:
    """The parts, where each tool call without an id has taken that of the next result from its tool."""
    waiting: list[int] = []
    for position, part in enumerate(parts):
        if part.kind == "tool_call" and not part.call_id:
            waiting.append(position)
        elif part.kind == "tool_result" and not part.continues:
            call = next((n for n in waiting if parts[n].tool == part.tool), None)
            if call is not None:
                parts[call] = parts[call]._replace(call_id=part.call_id)
                waiting.remove(call)
        elif part.role == "user":
            waiting = []
    return parts
