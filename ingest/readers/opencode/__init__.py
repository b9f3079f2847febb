"""What `opencode export` prints. Opened together, a subagent's session joins its parent's trace."""

from collections.abc import Iterator
from copy import deepcopy

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.families import Member, families, note_missing_subagents
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import JsonDocument, read_documents, text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.ingest.readers.opencode.replay import OpenCodeReplay
from inview.ingest.readers.opencode.version_2 import OpenCode2Replay
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN, Agent, Trace


def _recognises(record: Json) -> bool:
    messages = record.get("messages")
    if not (isinstance(record.get("info"), dict) and isinstance(messages, list)):
        return False
    if not messages:
        return "projectID" in record["info"]
    return _has_fields(messages, "info", "parts") or _has_fields(messages, "id", "type", "time")


def _has_fields(messages: list[object], *fields: str) -> bool:
    return any(isinstance(entry, dict) and entry.keys() >= set(fields) for entry in messages)


def _families(sessions: dict[Member, Json]) -> list[list[Member]]:
    by_id = {as_text(info.get("id")): member for member, info in sessions.items()}
    return families(sessions, lambda member: by_id.get(as_text(sessions[member].get("parentID")) or "-"))


def _group(files: list[LogFile]) -> list[list[LogFile]]:
    return _families({file: file.first["info"] for file in files})


def _read(files: list[LogFile]) -> Iterator[Trace]:
    anomalies = Anomalies()
    sessions: dict[JsonDocument, Json] = {}
    for file in files:
        for document in read_documents(file, anomalies):
            with anomalies.guard(document.place):
                sessions[document] = {**document.value["info"]}
    for family in _families(sessions):
        yield _trace(family, deepcopy(anomalies))


def _trace(family: list[JsonDocument], anomalies: Anomalies) -> Trace:
    builder = TraceBuilder(anomalies)
    root = family[0].value["info"]
    started: dict[str, Place] = {}
    for document in family:
        info = document.value["info"]
        if info.get("id") and info["id"] == root.get("parentID"):
            anomalies.circle("session", document.place)
        agent = Agent(id=MAIN) if document is family[0] else _subagent(document, root)
        if agent.id not in builder.agents:
            builder.agents[agent.id] = agent
            with anomalies.guard(document.place):
                replay = _replay_for(document)(builder, agent.id, document)
                replay.replay()
                started |= replay.transcript.subagents
    note_missing_subagents(started, builder.agents, anomalies)
    identity = as_text(root.get("id"))
    if not identity.startswith("ses_"):
        # Publishers replace ids that look like secrets, which would make every such session the same one.
        identity = stable_id(identity, as_text(root.get("slug")), _start(builder))
    title = text_at(root, "title")
    project = text_at(root, "directory") or text_at(root, "location", "directory")
    return builder.build(identity, READER.name, by_time=True, title=title, project=project)


def _replay_for(document: JsonDocument) -> type[OpenCodeReplay] | type[OpenCode2Replay]:
    return OpenCodeReplay if _has_fields(document.value["messages"], "parts") else OpenCode2Replay


def _subagent(document: JsonDocument, root: Json) -> Agent:
    info = document.value["info"]
    parent = as_text(info.get("parentID"))
    if parent == as_text(root.get("id")):
        parent = MAIN
    return Agent(id=text_at(info, "id") or document.place.file, name=text_at(info, "title"), parent=parent)


def _start(builder: TraceBuilder) -> str:
    return next((f"{call.id} {call.time}" for call in builder.calls.values()), "")


READER = Reader("opencode", _recognises, _read, _group, version=2)
