"""A bare list of chat messages: one array, one message a line, or one conversation a line."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from inview.ingest.assembly.builder import TraceBuilder, read_time
from inview.ingest.assembly.episodes import NO_START, content_id, opens_midway
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.harness import with_typed_messages
from inview.ingest.decoders.messages import ROLES, message_parts, system_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.decoders.usage import read_usage, with_billing
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, Record, read_records
from inview.ingest.readers import Reader
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Trace, Usage


class _ChatReply(NamedTuple):
    given: Runs
    output: list[int]
    message: Json
    place: Place


class _MessageList(NamedTuple):
    settings: Json
    messages: list[Record]
    start: Place
    """The first line that may have been part of it."""

    @property
    def end(self) -> Place:
        return self.messages[-1].place


def _recognises(record: Json) -> bool:
    message = (record.get("messages") or [record])[0]
    return str(message.get("role")).lower() in ROLES and ("content" in message or "tool_calls" in message)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    (file,) = files
    damage = Anomalies()
    conversations = [one for one in _conversations(file, damage) if one.messages]
    for conversation in conversations:
        trace = _trace(conversation, damage, alone=len(conversations) == 1)
        # The file's own faults are shown once, and wherever they made a call partial.
        if conversation is conversations[-1] or damage.lost_between(conversation.start, conversation.end):
            trace = trace.model_copy(update={"warnings": damage.warnings() + trace.warnings})
        yield trace


def _conversations(file: LogFile, damage: Anomalies) -> Iterator[_MessageList]:
    line = 1
    groups = groupby(read_records(file, damage), lambda record: ("messages" in record.value, record.array))
    for (is_whole_conversation, array), group in groups:
        records = list(group)
        if is_whole_conversation:
            for value, place, *_ in records:
                with damage.guard(place):
                    if not damage.is_repeat(_dated(value), place, "conversation"):
                        yield _MessageList(value, [Record(message, place) for message in value["messages"]], place)
        elif records[0].value.get("role") in ("system", "developer"):
            yield _MessageList({}, records, records[0].place)
        else:
            # A line that was lost above its first message may have been a message too.
            yield _MessageList({}, records, Place(file.name, array or line))
        line = records[-1].place.line + 1


def _trace(conversation: _MessageList, damage: Anomalies, alone: bool) -> Trace:
    settings, messages, start = conversation
    anomalies = Anomalies()
    builder = TraceBuilder(anomalies)
    transcript = Transcript(builder)
    transcript.begin(start)
    with anomalies.guard(start):
        transcript.add(definition_parts(settings.get("tools")) + system_parts(settings.get("system")), start)
    replies = _add_messages(transcript, messages) or [_ChatReply(transcript.history, [], {}, messages[0].place)]
    lacks_start = opens_midway(builder.blocks(transcript.history))
    if lacks_start:
        anomalies.note("conversation", messages[0].place, NO_START)
    # Calls are recorded last, since a tool call anywhere shows that the first call had tools too.
    for given, output, message, place in replies:
        transcript.partial = lacks_start or damage.lost_between(start, place)
        with anomalies.guard(place):
            transcript.record(
                None,
                given,
                output,
                place,
                model=message.get("model") or settings.get("model"),
                time=read_time(_time_of(message), place, anomalies),
                usage=_usage(message, settings),
            )
    # Conversations in one file can open alike, and then only their later turns tell them apart.
    return builder.build(stable_id(builder.first_call_id if alone else transcript.parent), READER.name)


def _usage(message: Json, settings: Json) -> Usage:
    stated = {key: message.get(key) or settings.get(key) for key in ("provider", "service_tier", "speed")}
    return with_billing(read_usage(message.get("usage")), **stated)


def _add_messages(transcript: Transcript, messages: list[Record]) -> list[_ChatReply]:
    decoded = list(_decoded(messages, transcript.builder.anomalies))
    # Whether a user message is a tool's result depends on the messages before it.
    checked = iter(with_typed_messages([part for _, parts in decoded for part in parts]))
    replies: list[_ChatReply] = []
    replying = False
    for (message, place, *_), parts in decoded:
        with transcript.builder.anomalies.guard(place):
            given = transcript.history
            numbers = transcript.add(list(islice(checked, len(parts))), place)
            if numbers and transcript.builder[numbers[0]].role == "assistant":
                if not replying:
                    replies.append(_ChatReply(given, [], message, place))
                replies[-1].output.extend(numbers)
                # The Responses API gives one response as several typed items.
                replying = "type" in message and "usage" not in message
            elif numbers:
                replying = False
    return replies


def _decoded(messages: list[Record], anomalies: Anomalies) -> Iterator[tuple[Record, list[Part]]]:
    previous: Json = {}
    for record in messages:
        with anomalies.guard(record.place):
            if not _is_logged_twice(record.value, previous, record.place, anomalies):
                previous = record.value
                yield record, message_parts(record.value)


def _is_logged_twice(message: Json, previous: Json, place: Place, anomalies: Anomalies) -> bool:
    """Whether the log repeats a message. The same words prove nothing, since agents do repeat themselves."""
    if message == previous and any(message.get(key) for key in ("id", "tool_calls", "timestamp", "created_at")):
        anomalies.repeated(place, "message")
        return True
    # Some exporters give every message the same time.
    return _time_of(message) != _time_of(previous) and anomalies.is_repeat(_dated(message), place, "message")


def _time_of(record: Json) -> object:
    return record.get("timestamp") or record.get("created_at")


def _dated(record: Json) -> str | None:
    """A hash of the record, if it has a time. Without one, two that are alike may be two events."""
    return content_id(record) if _time_of(record) else None


READER = Reader("chat", _recognises, _read, loose=True, version=2)
