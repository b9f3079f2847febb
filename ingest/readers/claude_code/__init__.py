"""Claude Code sessions, with their subagents, and the stream that a headless run prints."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from inview.ingest.assembly.families import note_missing_subagents
from inview.ingest.files.limits import LINE_CHARACTERS
from inview.ingest.files.log_files import LogFile, is_within
from inview.ingest.files.records import Json, as_text
from inview.ingest.files.resuming import after_reading
from inview.ingest.readers import Reader
from inview.ingest.readers.claude_code.session import ClaudeCodeSession
from inview.ingest.readers.claude_code.stream import is_streamed, streamed_traces
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace


def _recognises(record: Json) -> bool:
    return {"type", "uuid", "parentUuid"} <= record.keys() or is_streamed(record)


def _is_subagent(record: Json) -> bool:
    return bool(record.get("isSidechain") and record.get("agentId"))


def _companions(path: Path, first: Json) -> Iterator[Path]:
    """Subagents are in a folder named after the session. Versions up to 2.1.1 kept them beside it."""
    if _is_subagent(first) or is_streamed(first):
        return
    session = str(first.get("sessionId"))
    folders = [path.name.partition(".")[0]]
    if re.fullmatch(r"[\w-]{1,100}", session):
        folders.append(session)
    for name in dict.fromkeys(folders):
        if name:
            yield from sorted((path.parent / name / "subagents").rglob("agent-*.jsonl*"))
    for sibling in sorted(path.parent.glob("agent-*.jsonl")):
        if sibling != path and is_within(sibling, path.parent) and sibling.is_file():
            with sibling.open("rb") as stream:
                if f'"{session}"'.encode() in stream.readline(LINE_CHARACTERS):
                    yield sibling


def _group(files: list[LogFile]) -> list[list[LogFile]]:
    """A subagent joins the session that it names, so that files uploaded with no folders still meet."""
    streams = [[file] for file in files if is_streamed(file.first)]
    files = [file for file in files if not is_streamed(file.first)]
    sessions = {file: [file] for file in files if not _is_subagent(file.first)}
    by_id = {str(file.first.get("sessionId")): file for file in sorted(sessions, key=lambda file: file.size)}
    by_id |= {file.stem: file for file in sessions}
    orphans = []
    for file in files:
        if _is_subagent(file.first):
            folder = PurePosixPath(file.name.partition("/subagents/")[0]).name
            if parent := by_id.get(folder) or by_id.get(str(file.first.get("sessionId"))):
                sessions[parent].append(file)
            else:
                orphans.append([file])
    return [*sessions.values(), *orphans, *streams]


def _read(files: list[LogFile]) -> Iterator[Trace]:
    if is_streamed(files[0].first):
        yield from streamed_traces(files[0], READER.name)
        return
    session = after_reading(files[0], ClaudeCodeSession(files[0]))
    for file in files[1:]:
        session.add_subagent(file)
    replay = session.finish()
    tree, builder = replay.tree, replay.builder
    loaded = {*tree.agents} | {as_text(file.first.get("agentId")) for file in files}
    note_missing_subagents(replay.links.subagents_started(), loaded, builder.anomalies)
    identity = tree.session or stable_id(builder.first_call_id)
    if _is_subagent(files[0].first):
        identity = f"{identity}-{files[0].first['agentId']}"
    earlier = files[0].last_trace
    yield builder.build(identity, READER.name, by_time=True, earlier=earlier, title=tree.title, project=tree.project)


READER = Reader("claude-code", _recognises, _read, _group, _companions, version=2)
