"""What `opencode export` prints. Opened together, a subagent's session joins its parent's trace."""

from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.families import Member, families
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import JsonDocument, read_documents
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.ingest.readers.opencode.session import Session
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN, Agent, Trace


def _recognises(record: Json) -> bool:
    if not (isinstance(record.get("info"), dict) and isinstance(messages := record.get("messages"), list)):
        return False
    entries = (entry for entry in messages[:3] if isinstance(entry, dict))
    return any({"info", "parts"} <= entry.keys() for entry in entries) if messages else "projectID" in record["info"]


def _families(sessions: dict[Member, Json]) -> list[list[Member]]:
    by_id = {as_text(info.get("id")): member for member, info in sessions.items()}
    return families(sessions, lambda member: by_id.get(as_text(sessions[member].get("parentID")) or "-"))


def _read(files: list[LogFile]) -> Iterator[Trace]:
    anomalies = Anomalies()
    sessions: dict[JsonDocument, Json] = {}
    for document in (document for file in files for document in read_documents(file, anomalies)):
        with anomalies.guard(document.place):
            sessions[document] = {**document.value["info"]}
    for family in _families(sessions):
        builder, root = TraceBuilder(anomalies), sessions[family[0]]
        agents = {as_text(root.get("id")): MAIN}
        for document in family:
            info = sessions[document]
            if info.get("id") and info["id"] == root.get("parentID"):
                anomalies.circle("session", document.place)
            agent = MAIN if info is root else as_text(info.get("id")) or document.place.file
            if agent not in builder.agents:
                parent = None if info is root else agents.get(starter := as_text(info.get("parentID")), starter)
                name = None if info is root else as_text(info.get("title")) or None
                builder.agents[agent] = Agent(id=agent, name=name, parent=parent)
                with anomalies.guard(document.place):
                    Session(builder, agent, document).replay()
        # Publishers replace ids that look like secrets, which would make every such session the same one.
        identity = as_text(root.get("id"))
        yield builder.build(
            identity
            if identity.startswith("ses_")
            else stable_id(identity, as_text(root.get("slug")), _start(builder)),
            READER.name,
            by_time=True,
            title=as_text(root.get("title")) or None,
            project=as_text(root.get("directory")) or None,
        )


def _start(builder: TraceBuilder) -> str:
    return next((f"{call.id} {call.time}" for call in builder.calls.values()), "")


READER = Reader("opencode", _recognises, _read, lambda files: _families({file: file.first["info"] for file in files}))
