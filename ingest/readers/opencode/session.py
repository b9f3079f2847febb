"""Replays one exported session. An export is the final state, so pruning is put back in order by its time."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part, as_time, one_message
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument, member
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.opencode.parts import outcome_parts, prompt_parts, usage_of, written_parts
from inview.models.facts import runs
from inview.models.facts.trace import Cut

_PRUNED = "[Old tool result content cleared]"


@dataclass(eq=False)
class _Message:
    id: str
    blocks: list[int] = field(default_factory=list)
    """What later calls are given for it."""
    compaction: Json | None = None


class Session:
    def __init__(self, builder: TraceBuilder, agent: str, document: JsonDocument) -> None:
        self.builder, self.agent, self.document = builder, agent, document
        self.transcript = Transcript(builder, agent)
        self.messages: list[_Message] = []
        self.request: _Message | None = None
        """The latest user message."""
        self.prunes: list[tuple[datetime, list[int], Place, _Message]] = []
        self.call_ids = Counter[str]()

    def replay(self) -> None:
        self.transcript.add([], self.document.place)
        for entry in self.document.value["messages"]:
            place = self.document.at(entry)
            with self.builder.anomalies.guard(place):
                info, items = entry["info"], entry["parts"]
                self.messages.append(message := _Message(as_text(info.get("id"))))
                if info["role"] == "user":
                    self._prompt(message, items, place)
                elif info["role"] == "assistant":
                    self._reply(message, info, items, place)
                else:
                    self.builder.anomalies.unknown("message", info["role"], place)

    def _prompt(self, message: _Message, items: list[Json], place: Place) -> None:
        parts = prompt_parts(items)
        if self.request is None and self.document.value["info"].get("parentID"):
            starter = self.builder.agents[self.agent].parent
            parts = [p._replace(kind="task", author=starter) if p.kind == "user_message" else p for p in parts]
        message.blocks = self.transcript.add(parts, place)
        message.compaction = next((item for item in items if item["type"] == "compaction"), None)
        self.request = message

    def _reply(self, message: _Message, info: Json, items: list[Json], place: Place) -> None:
        time, error = as_time((info.get("time") or {}).get("created")), info.get("error")
        self._prune(time)
        before, summarises = self.transcript.history, info.get("summary") is True
        steps, refused = list(_steps(items)), error and error.get("name") != "MessageAbortedError"
        for number, step in enumerate(steps):
            given = self.transcript.history
            output = self._play(message, step, summarises)
            marks = {item["type"]: item for item in step}
            last, finish = number == len(steps) - 1, marks.get("step-finish", {})
            usage = usage_of(finish.get("tokens") or (info.get("tokens") if len(steps) == 1 else None))
            # A shell command or subtask that the user ran is logged as a reply, with no step around it.
            if not (finish or "step-start" in marks or usage.input_tokens or (refused and last)):
                continue
            # A summariser that keeps a tail is given only the rest, shortened in ways that are not logged.
            shortened = summarises and self._compaction().get("tail_start_id")
            self.transcript.record(
                message.id and message.id + f"-{number + 1}" * bool(number),
                given,
                output,
                self.document.at(step[0]) if number else place,
                model=info.get("modelID"),
                time=time,
                usage=usage,
                error=_error_text(error) if error and last else None,
                stop_reason=finish.get("reason") or (info.get("finish") if last else None),
                cwd=(info.get("path") or {}).get("cwd"),
                unrecorded=("system", "tools"),
                **({"fidelity": "partial"} if shortened else {}),
            )
        said = any(item["type"] not in ("step-start", "reasoning") for item in items)
        if refused or (error and not said):
            self.transcript.history, message.blocks = before, []
        elif summarises and not error and any(self.builder[n].kind == "summary" for n in message.blocks):
            self._compact(message)

    def _play(self, message: _Message, step: list[Json], summarises: bool) -> list[int]:
        """Adds what the model wrote, which is returned, and then the results."""
        placed = [(self._with_own_id(item), self.document.at(item)) for item in step]
        written = [(p, at) for item, at in placed for p in written_parts(item, "summary" if summarises else "reply")]
        joined = zip(one_message([part for part, _ in written]), written, strict=True)
        output = [number for part, (_, place) in joined for number in self.transcript.add([part], place)]
        message.blocks += output
        for item, place in placed:
            if item["type"] == "tool":
                with self.builder.anomalies.guard(place):
                    pruned = as_time(member(item, "state", "time", "compacted"))
                    result = self.transcript.add(outcome_parts(item), place)
                    message.blocks += result
                    if pruned and result:
                        heapq.heappush(self.prunes, (pruned, result, place, message))
        return output

    def _with_own_id(self, item: Json) -> Json:
        """Some providers number their calls afresh in each reply, and redaction makes ids alike."""
        if item["type"] != "tool":
            return item
        self.call_ids[call := item["callID"]] += 1
        return item if self.call_ids[call] == 1 else item | {"callID": f"{call}-{self.call_ids[call]}"}

    def _prune(self, now: datetime | None) -> None:
        gone: list[int] = []
        while now and self.prunes and self.prunes[0][0] <= now:
            _, result, place, message = heapq.heappop(self.prunes)
            if result[0] in message.blocks:
                stand_in = Part("tool_result", "tool", _PRUNED, "placeholder", call_id=self.builder[result[0]].call_id)
                start = message.blocks.index(result[0])
                gone += [number for number in result if runs.holds(self.transcript.history, number)]
                message.blocks[start : start + len(result)] = [self.transcript.clear(result, stand_in, place)]
        if gone:
            self.transcript.cuts.append(
                Cut(kind="cleared", trigger="prune", blocks=tuple(self.builder[n].id for n in gone))
            )

    def _compaction(self) -> Json:
        return (self.request.compaction if self.request else None) or {}

    def _compact(self, summary: _Message) -> None:
        """The history restarts with the request for a summary, the summary, and any tail that was kept."""
        asked, kept = self._compaction(), [summary]
        if asked and self.request and not asked.get("tail_start_id"):
            kept = [self.request, summary]
        elif asked and self.request:
            earlier = self.messages[: self.messages.index(self.request)]
            start = next((n for n, one in enumerate(earlier) if one.id == asked.get("tail_start_id")), len(earlier))
            kept = [self.request, summary, *earlier[start:]]
        trigger = "overflow" if asked.get("overflow") else "auto" if asked.get("auto") else "manual"
        self.transcript.history = runs.of(number for message in kept for number in message.blocks)
        self.transcript.cuts.append(Cut(kind="compacted", trigger=trigger if "auto" in asked else None))


def _steps(items: list[Json]) -> Iterator[list[Json]]:
    """Older versions keep a whole turn, of many calls, in one message."""
    step: list[Json] = []
    finished = False
    for item in items:
        if finished and item["type"] in ("step-start", "step-finish"):
            yield step
            step, finished = [], False
        step.append(item)
        finished |= item["type"] == "step-finish"
    yield step


def _error_text(error: Json) -> str:
    """Its other fields hold the response's headers."""
    message = (error.get("data") or {}).get("message")
    return ": ".join(as_text(words) for words in (error.get("name"), message) if words) or "error"
