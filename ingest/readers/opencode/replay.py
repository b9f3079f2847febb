"""Replays one exported session. An export is the final state, so pruning is put back in order by its time."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import dropwhile, islice
from typing import NamedTuple

from inview.ingest.assembly.builder import TraceBuilder, numbered, read_time
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part, as_task, as_time, one_message
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument, member, text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.opencode.parts import distinct, outcome_parts, prompt_parts, usage_of, written_parts
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import Kind

_PRUNED = "[Old tool result content cleared]"
# From this version on, the summariser is given only the start of each result.
_SHORTENS_SINCE = (1, 14)
_SUMMARISED_CHARACTERS = 2000


@dataclass(eq=False)
class _ReplayedMessage:
    id: str
    blocks: list[int] = field(default_factory=list)
    """What later calls are given for it."""
    compaction: Json | None = None


class _PendingPrune(NamedTuple):
    time: datetime
    result: list[int]
    place: Place
    message: _ReplayedMessage


class OpenCodeReplay:
    def __init__(self, builder: TraceBuilder, agent: str, document: JsonDocument) -> None:
        self.builder = builder
        self.agent = agent
        self.document = document
        self.transcript = Transcript(builder, agent)
        self.messages: list[_ReplayedMessage] = []
        self.request: _ReplayedMessage | None = None
        """The latest user message."""
        self.prunes: list[_PendingPrune] = []
        """A heap, with the earliest first."""
        self.call_ids = Counter[str]()

    def replay(self) -> None:
        self.transcript.begin(self.document.place)
        for entry in distinct(self.document.value["messages"], self.document, self.builder.anomalies):
            place = self.document.at(entry)
            with self.builder.anomalies.guard(place):
                info = entry["info"]
                items = list(distinct(entry["parts"], self.document, self.builder.anomalies))
                message = _ReplayedMessage(as_text(info.get("id")))
                self.messages.append(message)
                if info["role"] == "user":
                    self._prompt(message, items, place)
                elif info["role"] == "assistant":
                    self._reply(message, info, items, place)
                else:
                    self.builder.anomalies.unknown_record(info["role"], entry, place, "message")

    def _prompt(self, message: _ReplayedMessage, items: list[Json], place: Place) -> None:
        parts = prompt_parts(items)
        if self.request is None and self.document.value["info"].get("parentID"):
            parts = [as_task(part, self.builder.agents[self.agent].parent) for part in parts]
        message.blocks = self.transcript.add(parts, place)
        message.compaction = next((item for item in items if item["type"] == "compaction"), None)
        self.request = message

    def _reply(self, message: _ReplayedMessage, info: Json, items: list[Json], place: Place) -> None:
        self._prune(as_time(member(info, "time", "created")))
        before = self.transcript.history
        self._calls(message, info, list(_steps(items)), place)
        said = any(item["type"] not in ("step-start", "reasoning") for item in items)
        error = info.get("error")
        if _was_refused(info) or (error and not said):
            self.transcript.history = before
            message.blocks = []
        elif _summarises(info) and not error and any(self.builder[n].kind == "summary" for n in message.blocks):
            self._compact(message)

    def _calls(self, message: _ReplayedMessage, info: Json, steps: list[list[Json]], place: Place) -> None:
        """Replays a reply's steps, and records each that was a model call."""
        error = info.get("error")
        refused = _was_refused(info)
        for number, step in enumerate(steps, 1):
            given = self.transcript.history
            output = self._play(message, step, "summary" if _summarises(info) else "reply")
            last = number == len(steps)
            marks = {item["type"]: item for item in step}
            finish = marks.get("step-finish", {})
            tokens = finish.get("tokens")
            if not tokens and len(steps) == 1:
                tokens = info.get("tokens")
            usage = usage_of(tokens, info.get("providerID"))
            # A shell command or subtask that the user ran is logged as a reply, with no step around it.
            if not (finish or "step-start" in marks or usage.input_tokens or (refused and last)):
                continue
            stop_reason = finish.get("reason")
            if not stop_reason:
                stop_reason = info.get("finish") if last else None
            transcript = self.transcript
            if _summarises(info) and self._shortens_for_summary():
                transcript = self._summariser(message, given, place)
                given = transcript.history
            transcript.record(
                f"{message.id}-{number}" if message.id and number > 1 else message.id,
                given,
                output,
                place if number == 1 else self.document.at(step[0]),
                model=info.get("modelID"),
                time=read_time(member(info, "time", "created"), place, self.builder.anomalies),
                usage=usage,
                error=_error_text(error) if error and last else None,
                stop_reason=stop_reason,
                cwd=(info.get("path") or {}).get("cwd"),
                unrecorded=("system", "tools"),
            )

    def _play(self, message: _ReplayedMessage, step: list[Json], prose: Kind) -> list[int]:
        """Adds what the model wrote, which is returned, and then the results."""
        placed = [(self._with_own_id(item), self.document.at(item)) for item in step]
        written = [(part, place) for item, place in placed for part in written_parts(item, prose)]
        parts = one_message([part for part, _ in written])
        output = []
        for part, (_, place) in zip(parts, written, strict=True):
            output += self.transcript.add([part], place)
        message.blocks += output
        for item, place in placed:
            if item["type"] == "tool":
                with self.builder.anomalies.guard(place):
                    pruned = as_time(member(item, "state", "time", "compacted"))
                    result = self.transcript.add(outcome_parts(item), place)
                    message.blocks += result
                    if pruned and result:
                        heapq.heappush(self.prunes, _PendingPrune(pruned, result, place, message))
        return output

    def _with_own_id(self, item: Json) -> Json:
        """The item with a unique call id. Some providers restart ids in each reply, and redaction makes them alike."""
        if item["type"] != "tool":
            return item
        return item | {"callID": numbered(item["callID"], self.call_ids)}

    def _prune(self, now: datetime | None) -> None:
        gone: list[int] = []
        while now and self.prunes and self.prunes[0].time <= now:
            _, result, place, message = heapq.heappop(self.prunes)
            if result[0] in message.blocks:
                stand_in = Part("tool_result", "tool", _PRUNED, "placeholder", call_id=self.builder[result[0]].call_id)
                start = message.blocks.index(result[0])
                gone += [number for number in result if runs.holds(self.transcript.history, number)]
                message.blocks[start : start + len(result)] = [self.transcript.clear(result, stand_in, place)]
        if gone:
            self.transcript.cut("cleared", "prune", gone)

    def _compaction(self) -> Json:
        """The latest user message's request for a compaction, or nothing."""
        if self.request and self.request.compaction:
            return self.request.compaction
        return {}

    def _tail(self) -> list[_ReplayedMessage]:
        """The messages that the latest request for a compaction keeps as they are."""
        tail_start = self._compaction().get("tail_start_id")
        if not (tail_start and self.request):
            return []
        tail: list[_ReplayedMessage] = []
        backwards = dropwhile(lambda message: message is not self.request, reversed(self.messages))
        for message in islice(backwards, 1, None):
            tail.append(message)
            if message.id == tail_start:
                return tail[::-1]
        return []

    def _shortens_for_summary(self) -> bool:
        version = re.findall(r"[0-9]{1,9}", text_at(self.document.value, "info", "version") or "")
        return bool(self._compaction().get("tail_start_id")) or tuple(map(int, version)) >= _SHORTENS_SINCE

    def _summariser(self, message: _ReplayedMessage, history: Runs, place: Place) -> Transcript:
        """The summariser's own window: the history before the tail, with long results cut and without media.

        It is partial, since the instructions around that history are not logged.
        """
        summariser = self.transcript.aside("compaction", message.id)
        summariser.partial = True
        left_out = {number for kept in self._tail() for number in kept.blocks}
        if self.request and self.request.compaction:
            left_out.update(self.request.blocks)
        for number in runs.members(history):
            block = self.builder[number]
            if number in left_out or block.media:
                continue
            if block.kind == "tool_result" and len(block.text) > _SUMMARISED_CHARACTERS:
                start = f"{block.text[:_SUMMARISED_CHARACTERS]}\n[truncated]"
                summariser.add([self.builder.part(number)._replace(text=start)], place)
            else:
                summariser.extend([number])
        return summariser

    def _compact(self, summary: _ReplayedMessage) -> None:
        """Restarts the history with the request for a summary, the summary, and any tail that was kept."""
        compaction = self._compaction()
        kept = [summary]
        if compaction and self.request:
            kept = [self.request, summary, *self._tail()]
        self.transcript.keep(number for message in kept for number in message.blocks)
        self.transcript.cut("compacted", _trigger(compaction))


def _trigger(compaction: Json) -> str | None:
    if "auto" not in compaction:
        return None
    if compaction.get("overflow"):
        return "overflow"
    return "auto" if compaction["auto"] else "manual"


def _summarises(info: Json) -> bool:
    return info.get("summary") is True


def _was_refused(info: Json) -> bool:
    error = info.get("error")
    return bool(error and error.get("name") != "MessageAbortedError")


def _steps(items: list[Json]) -> Iterator[list[Json]]:
    """A reply's items, a list for each call. Older versions keep a whole turn, of many calls, in one message."""
    step: list[Json] = []
    finished = False
    for item in items:
        if finished and item["type"] in ("step-start", "step-finish"):
            yield step
            step = []
            finished = False
        step.append(item)
        finished |= item["type"] == "step-finish"
    yield step


def _error_text(error: Json) -> str:
    """An error's name and message. Its other fields are left out, since they hold the response's headers."""
    message = (error.get("data") or {}).get("message")
    return ": ".join(as_text(words) for words in (error.get("name"), message) if words) or "error"
