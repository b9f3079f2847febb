"""Codex CLI rollouts. Each thread is one file; opened as a folder, a subagent's thread joins its parent's trace."""

from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.families import families
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.ingest.readers.codex.thread import Thread, parent_of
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
    builder, root = TraceBuilder(Anomalies()), _meta(files[0])
    for file in files:
        meta = _meta(file)
        if meta.get("id") and meta["id"] == parent_of(root):
            builder.anomalies.circle("thread", Place(file.name, 1))
        agent = MAIN if file is files[0] else as_text(meta.get("id")) or file.name
        if agent in builder.agents:
            continue
        parent = None if agent == MAIN else MAIN if parent_of(meta) == root.get("id") else parent_of(meta)
        name = " ".join(as_text(meta[key]) for key in ("agent_nickname", "agent_role") if meta.get(key))
        builder.agents[agent] = Agent(id=agent, name=name or None, parent=parent)
        Thread(builder, agent).read(file)
    identity = as_text(root.get("id")) or stable_id(next(iter(builder.calls), None))
    yield builder.build(identity, READER.name, by_time=True, project=as_text(root.get("cwd")) or None)


READER = Reader(
    "codex", lambda record: record.get("type") in _TYPES and isinstance(record.get("payload"), dict), _read, _group
)
