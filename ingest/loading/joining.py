"""Joins logs that belong together and are loaded apart: a session and its subagents, or parts of one telemetry session.

Ids only suggest which stored traces may belong with a new one. The reader decides, as it would if all their files
were in one folder, and the stored traces' files are then read again with the new ones.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from inview.ingest.files.log_files import LogFile, Unreadable, printable, unpack
from inview.ingest.files.records import Json
from inview.ingest.loading.formats import readers_by_name, recognise
from inview.ingest.loading.scan import FileGroup
from inview.ingest.readers import Reader
from inview.ingest.store.origins import Relative
from inview.ingest.store.prepared import PreparedTrace, TraceSource
from inview.models.facts.trace import MAIN, Trace

# A subagent's log can be in a folder, or in a folder of a folder, that is named after its session.
_NAMING_FOLDERS = 2


class GroupLogs:
    """Where the files of one group are on disk."""

    def __init__(self, group: FileGroup) -> None:
        self.group = group
        self.by_name = {file.name: file for file in group.files}
        self.root = group.given.root.absolute()

    def own_log(self, trace: Trace, alone: bool) -> str:
        """The path of a trace's log. `alone` says that the group gave no other trace."""
        return printable(self.place(self._files_of(trace, alone)[0]))

    def source(self, trace: Trace, alone: bool) -> TraceSource:
        files = self._files_of(trace, alone)
        paths = sorted({self.on_disk(file) for file in files})
        mentions = set()
        if reads_files_together(self.group.reader):
            mentions = {name for file in files for name in _ids_in(file.first)}
            mentions.update(folder.name for path in paths for folder in path.parents[:_NAMING_FOLDERS])
            if alone:
                # A log with none of its calls, such as the one that it was forked from, is not a part of it.
                with_calls = {call.file for call in trace.invocations}
                mentions.update(str(self.place(file)) for file in files[1:] if file.name in with_calls)
        return TraceSource(
            reader=self.group.reader,
            loaded_from=printable(self.group.given.path.absolute()),
            files=tuple(map(printable, paths)),
            mentions=tuple(sorted(map(printable, mentions))),
            modified=_last_modified(paths),
        )

    def last_written(self) -> float:
        """When the latest of the files was modified, as a timestamp. A file that is gone counts as the oldest."""
        times = [0.0]
        for file in self.group.files:
            with suppress(OSError):
                times.append(self.on_disk(file).stat().st_mtime)
        return max(times)

    def place(self, file: LogFile) -> Path:
        """The file's absolute name. A member's is below its archive's."""
        path = self.root / file.name
        return path.resolve() if ".." in path.parts else path

    def on_disk(self, file: LogFile) -> Path:
        """The file itself, or the archive that holds it."""
        path = self.place(file)
        return next((candidate for candidate in (path, *path.parents) if candidate.is_file()), path)

    def _files_of(self, trace: Trace, alone: bool) -> list[LogFile]:
        if alone:
            return self.group.files
        names = dict.fromkeys(fact.file for fact in (*trace.invocations, *trace.blocks))
        return [self.by_name[name] for name in names if name and name in self.by_name] or self.group.files


def reads_files_together(reader: str) -> bool:
    return readers_by_name()[reader].group is not Reader.group


def can_add(relative: Relative, new: PreparedTrace) -> bool:
    """Whether a stored trace has calls that the new one lacks, or another account of the very same calls."""
    return relative.revision != new.revision and not relative.agents.keys() < new.calls.keys()


def with_earlier_files(group: FileGroup, relatives: list[Relative]) -> list[FileGroup]:
    """The larger groups that the reader makes of this one's files and those of stored traces."""
    logs = GroupLogs(group)
    present = {logs.on_disk(file).resolve() for file in group.files}
    paths = sorted({Path(name) for relative in relatives for name in relative.files})
    earlier = [file for path in paths if path.resolve() not in present for file in _logs_at(path, group.reader)]
    if not earlier:
        return []
    # In one order, whichever of them came last.
    every_file = sorted(earlier + group.files, key=logs.place)
    groups = readers_by_name()[group.reader].group(every_file)
    return [replace(group, files=files) for files in groups if set(group.files) < set(files)]


def settled(new: PreparedTrace, relatives: list[Relative]) -> PreparedTrace:
    """The trace, set to take the place of its parts that were stored alone, or to yield to its stored session."""
    agents = {call: marks.agent for call, marks in new.calls.items()}
    parts = []
    for other in relatives:
        if other.id == new.id:
            continue
        # A part that is read alone can give other call ids, so the files count too.
        read_there = new.path in other.mentions and _unchanged(new.source.files, other)
        if read_there or _holds_as_subagents(other.agents, agents):
            return replace(new, part_of=other.id)
        read_here = other.path in new.source.mentions and set(other.files) <= set(new.source.files)
        if (read_here and _unchanged(other.files, other)) or _holds_as_subagents(agents, other.agents):
            parts.append(other.id)
    return replace(new, absorbs=tuple(parts))


def _holds_as_subagents(session: dict[str, str], part: dict[str, str]) -> bool:
    """Whether every call of the part is a subagent's call in the session. Both give each call's agent, by its id."""
    return len(part) < len(session) and all(session.get(call, MAIN) != MAIN for call in part)


def _unchanged(files: Sequence[str], stored: Relative) -> bool:
    """Whether the stored trace was read from these files, as they are now."""
    modified = _last_modified([Path(name) for name in files])
    return set(files) <= set(stored.files) and modified is not None and modified <= stored.loaded_at.replace(tzinfo=UTC)


def _logs_at(path: Path, reader: str) -> Iterator[LogFile]:
    """The reader's logs in a file or archive, under their absolute names. There are none if it is gone."""
    with suppress(Unreadable):
        for file in unpack(path, str(path)):
            with suppress(Unreadable):
                if recognise(file).name == reader:
                    yield file


def _ids_in(record: Json) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _ids_in(value)
        elif isinstance(value, str) and key.lower().endswith("id"):
            yield value


def _last_modified(paths: list[Path]) -> datetime | None:
    try:
        # A file that is moved into place keeps its old mtime.
        times = [max(status.st_mtime, status.st_ctime) for status in map(Path.stat, paths)]
        return datetime.fromtimestamp(max(times), UTC)
    except (OSError, OverflowError, ValueError):
        return None
