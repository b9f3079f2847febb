"""Gemini CLI's chat recordings: one document, or the journal that replaced it, with its subagents' beside it."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.families import families, note_missing_subagents
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import read_documents
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.ingest.readers.gemini_cli.replay import GeminiReplay
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN, Agent, Trace


def _recognises(record: Json) -> bool:
    return {"sessionId", "projectHash"} <= record.keys() or (record.get("type") == "gemini" and "id" in record)


def _session(file: LogFile) -> str:
    return as_text(file.first.get("sessionId"))


def _parents(files: list[LogFile]) -> dict[LogFile, LogFile]:
    """The parent of each subagent's log: the latest recording of the parent's session that began before it.

    The log is in a folder named after that session. Older logs have that session's id as their own.
    """
    ordered = sorted(files, key=lambda file: as_text(file.first.get("startTime")))
    sessions = {_session(file): file for file in reversed(ordered)}
    sessions |= {_session(file): file for file in reversed(ordered) if not _is_subagent(file)}
    parents = {}
    for file in ordered:
        if not _is_subagent(file):
            sessions[_session(file)] = file
            continue
        folder = PurePosixPath(file.name).parent.name or "-"
        parent = sessions.get(folder, sessions[_session(file)])
        if parent != file:
            parents[file] = parent
    return parents


def _is_subagent(file: LogFile) -> bool:
    return file.first.get("kind") == "subagent"


def _group(files: list[LogFile]) -> list[list[LogFile]]:
    """Resuming a document copies it into a journal of the same name, which then stands for both."""
    journals = {(file.name, _session(file)) for file in files}
    files = [
        file for file in files if not (file.name.endswith(".json") and (f"{file.name}l", _session(file)) in journals)
    ]
    return families(files, _parents(files).get)


def _companions(path: Path, header: Json) -> Iterator[Path]:
    sessions = [as_text(header.get("sessionId"))]
    for session in sessions:
        if re.fullmatch(r"[\w-]{1,100}", session):
            for child in sorted((path.parent / session).glob("*.json*")):
                yield child
                if child.stem not in sessions:
                    sessions.append(child.stem)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    builder = TraceBuilder(Anomalies())
    parents = _parents(files)
    agents = {file: file.stem for file in files} | {files[0]: MAIN}
    if parents.pop(files[0], None):
        builder.anomalies.circle("session", Place(files[0].name, 1))
    replays: list[GeminiReplay] = []
    for file, agent in agents.items():
        if agent in builder.agents:
            continue
        builder.agents[agent] = Agent(id=agent, parent=agents[parents[file]] if file in parents else None)
        replay = GeminiReplay(builder, agent, delegated=_is_subagent(file))
        replays.append(replay)
        for document in read_documents(file, builder.anomalies):
            with builder.anomalies.guard(document.place):
                replay.add(document)
        replay.play()
    loaded = {file.stem for file in files} | set(map(_session, files))
    for replay in replays:
        note_missing_subagents(replay.transcript.subagents, loaded, builder.anomalies)
    # One session can have several recordings: some versions start another after each compression.
    start = stable_id(as_text(files[0].first.get("startTime")) or builder.first_call_id)
    identity = f"{_session(files[0])}-{start[:6]}" if _session(files[0]) else start
    yield builder.build(identity, READER.name, by_time=True, title=replays[0].title, project=replays[0].cwd)


READER = Reader("gemini-cli", _recognises, _read, _group, _companions, version=2)
