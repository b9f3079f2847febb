"""A bare list of chat messages: one array, one message a line, or one conversation a line."""

from collections.abc import Iterator
from itertools import groupby

from inview.ingest.anomalies import Anomalies, Place
from inview.ingest.builder import TraceBuilder
from inview.ingest.decoders.messages import ROLES, definition_parts, message_parts, system_parts
from inview.ingest.decoders.parts import as_time
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files import LogFile
from inview.ingest.reader import Reader
from inview.ingest.records import Json, Record, read_records
from inview.models import runs
from inview.models.ids import stable_id
from inview.models.trace import MAIN, Trace


def _recognises(record: Json) -> bool:
    message = (record.get("messages") or [record])[0]
    return str(message.get("role")).lower() in ROLES and ("content" in message or "tool_calls" in message)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    (file,) = files
    anomalies = Anomalies()
    conversations: list[tuple[Json, list[Record]]] = []
    for (whole, _), records in groupby(read_records(file, anomalies), lambda r: ("messages" in r.value, r.array)):
        if not whole:
            conversations.append(({}, list(records)))
            continue
        for value, place, *_ in records:
            with anomalies.guard(place):
                conversations.append((value, [Record(message, place) for message in value["messages"]]))
    for settings, messages in conversations:
        if messages:
            yield _conversation(settings, messages, anomalies, alone=len(conversations) == 1)


def _conversation(settings: Json, messages: list[Record], anomalies: Anomalies, alone: bool) -> Trace:
    builder, start = TraceBuilder(anomalies), messages[0].place
    history: runs.Runs = ()
    with anomalies.guard(start):
        head = definition_parts(settings.get("tools")) + system_parts(settings.get("system"))
        history = runs.of(builder.add(MAIN, head, start))
    turns: list[tuple[runs.Runs, list[int], Json, Place]] = []
    replying = False
    for message, place, *_ in messages:
        with anomalies.guard(place):
            numbers = builder.add(MAIN, message_parts(message), place)
            if numbers and builder[numbers[0]].role == "assistant":
                if not replying:
                    turns.append((history, [], message, place))
                turns[-1][1].extend(numbers)
                # The Responses API gives one response as several typed items.
                replying = "type" in message and "usage" not in message
            elif numbers:
                replying = False
            history = runs.join(history, runs.of(numbers))

    kinds = {builder[number].kind for number in runs.members(history)}
    lacks_tools = "tool_call" in kinds and "tool_definition" not in kinds
    lacks_system = "system_prompt" not in kinds
    parent = None
    for given, output, message, place in turns or [(history, [], {}, start)]:
        with anomalies.guard(place):
            fresh = runs.members(runs.minus(given, builder.calls[parent].input if parent else ()))
            parent = builder.call(
                stable_id(parent, *(builder[number].id for number in (*fresh, *output))),
                place,
                parent=parent,
                input=given,
                output=runs.of(output),
                fidelity="partial" if anomalies.lost_between(start, place) else "replayed",
                unrecorded=("system",) * lacks_system + ("tools",) * lacks_tools,
                model=message.get("model") or settings.get("model"),
                time=as_time(message.get("timestamp") or message.get("created_at")),
                usage=read_usage(message.get("usage")),
            ).id
    # Conversations in one file can open alike, and then only their later turns tell them apart.
    return builder.build(stable_id(next(iter(builder.calls), None) if alone else parent), READER.name)


READER = Reader("chat", _recognises, _read, loose=True)
