"""A bare list of chat messages: one array, one message a line, or one conversation a line."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.messages import ROLES, definition_parts, message_parts, system_parts
from inview.ingest.decoders.parts import as_time
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, Record, read_records
from inview.ingest.readers import Reader
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Trace


class _ChatReply(NamedTuple):
    given: Runs
    output: list[int]
    message: Json
    place: Place


def _recognises(record: Json) -> bool:
    message = (record.get("messages") or [record])[0]
    return str(message.get("role")).lower() in ROLES and ("content" in message or "tool_calls" in message)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    (file,) = files
    anomalies = Anomalies()
    conversations: list[tuple[Json, list[Record]]] = []
    groups = groupby(read_records(file, anomalies), lambda record: ("messages" in record.value, record.array))
    for (is_whole_conversation, _), records in groups:
        if not is_whole_conversation:
            conversations.append(({}, list(records)))
            continue
        for value, place, *_ in records:
            with anomalies.guard(place):
                conversations.append((value, [Record(message, place) for message in value["messages"]]))
    for settings, messages in conversations:
        if messages:
            yield _conversation(settings, messages, anomalies, alone=len(conversations) == 1)


def _conversation(settings: Json, messages: list[Record], anomalies: Anomalies, alone: bool) -> Trace:
    builder = TraceBuilder(anomalies)
    transcript = Transcript(builder)
    start = messages[0].place
    transcript.begin(start)
    with anomalies.guard(start):
        transcript.add(definition_parts(settings.get("tools")) + system_parts(settings.get("system")), start)
    replies = _add_messages(transcript, messages) or [_ChatReply(transcript.history, [], {}, start)]
    # Calls are recorded last, since a tool call anywhere shows that the first call had tools too.
    for given, output, message, place in replies:
        with anomalies.guard(place):
            transcript.record(
                None,
                given,
                output,
                place,
                model=message.get("model") or settings.get("model"),
                time=as_time(message.get("timestamp") or message.get("created_at")),
                usage=read_usage(message.get("usage")),
            )
    # Conversations in one file can open alike, and then only their later turns tell them apart.
    return builder.build(stable_id(builder.first_call_id if alone else transcript.parent), READER.name)


def _add_messages(transcript: Transcript, messages: list[Record]) -> list[_ChatReply]:
    replies: list[_ChatReply] = []
    replying = False
    for message, place, *_ in messages:
        with transcript.builder.anomalies.guard(place):
            given = transcript.history
            numbers = transcript.add(message_parts(message), place)
            if numbers and transcript.builder[numbers[0]].role == "assistant":
                if not replying:
                    replies.append(_ChatReply(given, [], message, place))
                replies[-1].output.extend(numbers)
                # The Responses API gives one response as several typed items.
                replying = "type" in message and "usage" not in message
            elif numbers:
                replying = False
    return replies


READER = Reader("chat", _recognises, _read, loose=True)
