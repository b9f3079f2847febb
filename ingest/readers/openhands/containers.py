"""Finds each conversation's events, wherever OpenHands saved them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from inview.ingest.assembly.episodes import content_id
from inview.ingest.decoders.content import as_list
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import JsonDocument, read_documents
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, read_records
from inview.ingest.readers.openhands.conversation import SavedConversation

# `messages` is how a bare pair of an action and its observation arrives.
_FRAGMENTS = ("items", "messages")
_LISTS = ("history", "trajectory", "events", *_FRAGMENTS)
_EVENT_FILE = re.compile(r"(?:event[-_]([0-9]{1,9})[-_].*|([0-9]{1,9})(?:-[0-9]+)?)\.json(?:\.gz|\.zst)?")
_STATE_FILES = ("base_state.json", "meta.json", "metadata.json")


def recognises(record: Json) -> bool:
    if _is_event(record):
        return "source" in record and ("id" in record or "timestamp" in record)
    return _is_state(record) or _list_key(record) is not None or _is_result(record)


def group(files: list[LogFile]) -> Iterable[list[LogFile]]:
    folders: dict[object, list[LogFile]] = defaultdict(list)
    for file in files:
        folder = PurePosixPath(file.name).parent
        if folder.name in ("events", "event_cache", ".."):
            folder = folder.parent
        belongs_to_folder = _number(file) is not None or _is_state(file.first)
        folders[folder if belongs_to_folder else file].append(file)
    return folders.values()


def companions(path: Path, record: Json) -> Iterable[Path]:
    """The other files of a conversation, given its state or any one of its events."""
    folder = path.parent
    found: list[Path] = []
    if _is_state(record):
        found = [*filter(_is_event_file, chain(folder.glob("event*"), folder.glob("events/*")))]
        found += [folder / name for name in _STATE_FILES]
    elif _is_event(record) and _is_event_file(path) and (folder.resolve().name == "events" or path.name[0] == "e"):
        home = folder / ".." if folder.resolve().name == "events" else folder
        found = [*filter(_is_event_file, folder.iterdir()), *(home / name for name in _STATE_FILES)]
    return sorted(other for other in found if other != path and other.is_file())


def conversations(files: list[LogFile], damage: Anomalies) -> Iterator[SavedConversation]:
    if len(files) > 1 or _is_state(files[0].first):
        yield _folder(files, damage)
        return
    lists: dict[int | None, SavedConversation] = {}
    for record in read_records(files[0], damage, salvage=True):
        value = record.value
        document = JsonDocument(record)
        key = _list_key(value)
        if key in _FRAGMENTS or not (key or _is_result(value)):
            events = _events(document, key, damage) if key else [(value, record.place)]
            lists.setdefault(record.array, SavedConversation(damage)).events += events
        elif not key:
            damage.note("run", record.place, "with no events")
        elif not damage.is_repeat(content_id(value), record.place, "run"):
            own = Anomalies()
            yield SavedConversation(own, value, _events(document, key, own))
    yield from lists.values() or [SavedConversation(damage)]


def _folder(files: list[LogFile], damage: Anomalies) -> SavedConversation:
    conversation = SavedConversation(damage)
    found: dict[int, tuple[Json, Place]] = {}
    # The cache's pages repeat the events' own files, and only fill their gaps.
    for file in sorted(files, key=lambda file: ("event_cache/" in file.name, file.name)):
        start = _number(file)
        for offset, document in enumerate(read_documents(file, damage)):
            if start is None:
                conversation.state = document.value | conversation.state
            else:
                found.setdefault(start + offset, (document.value, document.place))
    for number in sorted(found):
        if number and number - 1 not in found:
            damage.lose("missing event", found[number][1])
        conversation.events.append(found[number])
    return conversation


def _events(document: JsonDocument, key: str, anomalies: Anomalies) -> list[tuple[Json, Place]]:
    events = []
    for entry in _unpaired(document.value[key]):
        if isinstance(entry, dict):
            events.append((entry, document.at(entry)))
        else:
            anomalies.lose("malformed record", document.place)
    return events


def _unpaired(entries: list[Any]) -> Iterator[Any]:
    """The events one by one. Early evaluations saved each action in a pair with its observation."""
    return chain.from_iterable(map(as_list, entries))


def _list_key(record: Json) -> str | None:
    lists = (key for key in _LISTS if isinstance(record.get(key), list))
    return next((key for key in lists if any(map(_is_event, _unpaired(record[key])))), None)


def _is_event(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(kind := value.get("kind"), str):
        return kind.endswith(("Event", "Observation", "Condensation", "CondensationRequest")) and "source" in value
    if isinstance(value.get("action"), str):
        return isinstance(value.get("args"), dict) and ("message" in value or "source" in value)
    return isinstance(value.get("observation"), str) and isinstance(value.get("extras"), dict)


def _is_state(record: Json) -> bool:
    """The SDK's state or its server's, or what the web application keeps about a conversation."""
    if isinstance(agent := record.get("agent"), dict):
        return "llm" in agent and "id" in record and bool(record.keys() & {"confirmation_policy", "max_iterations"})
    return "selected_repository" in record and bool(record.keys() & {"conversation_id", "sandbox_id"})


def _is_result(record: Json) -> bool:
    return record.keys() >= {"instance_id", "test_result", "instruction"}


def _is_event_file(path: Path) -> bool:
    return bool(_EVENT_FILE.fullmatch(path.name))


def _number(file: LogFile) -> int | None:
    """An event file's number, or None for any other file. A whole trajectory may have a number for a name too."""
    named = _EVENT_FILE.fullmatch(PurePosixPath(file.name).name)
    if not named or not _is_event(file.first) or (named[2] and file.first.get("id") != int(named[2])):
        return None
    return int(named[1] or named[2])
