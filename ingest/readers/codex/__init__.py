"""Codex CLI rollouts. Each thread is one file; opened as a folder, a subagent's thread joins its parent's trace."""

from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.families import families
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.ingest.readers.codex.replay import CodexReplay, parent_of
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN, Agent, Trace

_TYPES = {"session_meta", "response_item", "event_msg", "turn_context", "compacted"}


def _meta(file: LogFile) -> Json:
    meta: Json = file.first["payload"] if file.first["type"] == "session_meta" else {}
    return meta


def _group(files: list[LogFile]) -> list[list[LogFile]]:
    threads = {as_text(_meta(file).get("id")): file for file in files}
    return families(files, lambda file: threads.get(parent_of(_meta(file)) or "-"))


def _read(files: list[LogFile]) -> Iterator[Trace]:
    builder = TraceBuilder(Anomalies())
    root = _meta(files[0])
    for file in files:
        meta = _meta(file)
        if meta.get("id") and meta["id"] == parent_of(root):
            builder.anomalies.circle("thread", Place(file.name, 1))
        agent = MAIN if file is files[0] else (as_text(meta.get("id")) or file.name)
        if agent not in builder.agents:
            builder.agents[agent] = _agent(agent, meta, root)
            CodexReplay(builder, agent).read(file)
    identity = as_text(root.get("id")) or stable_id(builder.first_call_id)
    yield builder.build(identity, READER.name, by_time=True, project=text_at(root, "cwd"))


def _agent(identity: str, meta: Json, root: Json) -> Agent:
    parent = parent_of(meta)
    if identity == MAIN:
        parent = None
    elif parent == root.get("id"):
        parent = MAIN
    name = " ".join(as_text(meta[key]) for key in ("agent_nickname", "agent_role") if meta.get(key))
    return Agent(id=identity, name=name or None, parent=parent)


def _recognises(record: Json) -> bool:
    return record.get("type") in _TYPES and isinstance(record.get("payload"), dict)


READER = Reader("codex", _recognises, _read, _group)
