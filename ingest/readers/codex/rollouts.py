"""How rollouts belong together.

A thread starts in `rollout-TIME-THREAD.jsonl`. After a revert it goes on in `rollout-TIME-THREAD_ROLLOUT.jsonl`. Such a
file, and a fork's, copies nothing: its `history_base` names an earlier rollout and how much of that is kept.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inview.ingest.assembly.families import families
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.log_files import LogFile, Unreadable, is_within, unpack
from inview.ingest.files.records import Json, as_text, read_records

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME = re.compile(rf"rollout-[\dT-]+?-(?P<thread>{_ID})(?:_(?P<rollout>{_ID}))?\.jsonl(?:\.zst|\.gz)?$")
_DAY_FOLDER = re.compile(r"\d{4}/\d\d/\d\d")
_HOME_FOLDERS = ("sessions", "archived_sessions")


class Base(NamedTuple):
    """The start of an earlier rollout, which a later one continues."""

    rollout: str
    end: int
    """The ordinal of the first record that is not kept."""


def meta_of(file: LogFile) -> Json:
    return _meta(file.first)


def _meta(record: Json) -> Json:
    meta = record.get("payload") if record.get("type") == "session_meta" else None
    return meta if isinstance(meta, dict) else {}


def thread_of(file: LogFile) -> str:
    """The id of the file's thread. A file that has lost its opening record is a thread by itself."""
    return as_text(meta_of(file).get("id")) or file.name


def spawn_of(meta: Json) -> Json | None:
    """Who spawned the thread, if a model did."""
    spawn = member(meta, "source", "subagent", "thread_spawn")
    return spawn if isinstance(spawn, dict) else None


def parent_of(meta: Json) -> str | None:
    """The id of the thread that started this one, if it is a subagent's."""
    return text_at(spawn_of(meta) or meta, "parent_thread_id")


def base_of(meta: Json) -> Base | None:
    if not meta.get("history_base"):
        return None
    end = member(meta, "history_base", "end_ordinal_exclusive")
    return Base(as_text(member(meta, "history_base", "thread_id")), end if isinstance(end, int) else 0)


def first_ordinal(file: LogFile) -> int:
    base = base_of(meta_of(file))
    return base.end if base else 0


def _later_rollout(file: LogFile) -> str | None:
    """The file's own id, which only its name holds, if it is not its thread's first."""
    name = _NAME.search(file.name)
    return name["rollout"] if name else None


def _identity(file: LogFile) -> tuple[str, str | None, Base | None, str]:
    """What copies of one rollout have in common."""
    meta = meta_of(file)
    return thread_of(file), _later_rollout(file), base_of(meta), as_text(file.first.get("timestamp"))


def _age(file: LogFile) -> tuple[bool, str, str, int]:
    is_later = bool(_later_rollout(file) or base_of(meta_of(file)))
    return is_later, as_text(file.first.get("timestamp")), _later_rollout(file) or "", first_ordinal(file)


class Rollouts:
    """Some rollouts, by thread."""

    def __init__(self, files: list[LogFile]) -> None:
        self.files = files
        self.threads: dict[str, list[LogFile]] = defaultdict(list)
        """Each thread's files, oldest first."""
        self._later = {name: file for file in files if (name := _later_rollout(file))}
        for file in sorted(files, key=_age):
            self.threads[thread_of(file)].append(file)

    def base_file(self, file: LogFile) -> LogFile | None:
        """The rollout that this one continues, if it is here."""
        meta = meta_of(file)
        base = base_of(meta)
        if base is None:
            return None
        if base.rollout in self._later:
            return self._later[base.rollout]
        if base.rollout in self.threads:
            named = [other for other in self.threads[base.rollout] if not _later_rollout(other)]
            return next((other for other in named if first_ordinal(other) < base.end), None)
        # A file that was renamed has lost its id, and is known by the ordinals that it holds.
        relatives = self.threads.get(thread_of(file), []) + self.threads.get(as_text(meta.get("forked_from_id")), [])
        renamed = [other for other in relatives if not _NAME.search(other.name) and 0 < first_ordinal(other) < base.end]
        return max(renamed, key=first_ordinal, default=None)

    def with_bases(self, files: Iterable[LogFile]) -> list[LogFile]:
        """The files and all that they continue, each after its base."""
        ordered: dict[LogFile, None] = {}
        for file in files:
            chain: dict[LogFile, None] = {}
            link: LogFile | None = file
            while link and link not in ordered and link not in chain:
                chain[link] = None
                link = self.base_file(link)
            ordered |= dict.fromkeys(reversed(chain))
        return list(ordered)

    def sessions(self) -> list[list[LogFile]]:
        """The files of each thread that a person started, with those of its subagents."""
        return families(self.files, self._joins)

    def _joins(self, file: LogFile) -> LogFile | None:
        first = self.threads[thread_of(file)][0]
        if file is not first and (_later_rollout(file) or base_of(meta_of(file))):
            return first
        parents = self.threads.get(parent_of(meta_of(file)) or "")
        return parents[0] if parents else None


def without_copies(files: list[LogFile]) -> list[LogFile]:
    """One file for each rollout. Codex writes on in the plain file, and may leave a compressed or archived copy."""
    fullest = sorted(files, key=lambda file: (file.name.endswith(".jsonl"), file.size))
    chosen = set({_identity(file): file for file in fullest}.values())
    return [file for file in files if file in chosen]


def group(files: list[LogFile]) -> list[list[LogFile]]:
    """Each session's files, and then the rollouts of other threads that these continue."""
    named = set(without_copies([file for file in files if _NAME.search(file.name)]))
    rollouts = Rollouts([file for file in files if file in named or not _NAME.search(file.name)])
    return [list(dict.fromkeys(session + rollouts.with_bases(session))) for session in rollouts.sessions()]


def companion_folder(path: Path) -> Path:
    """Codex's home if the file is in its usual place there, or else the folder of the dated folders, or its own."""
    folder = path.resolve().parent
    if _DAY_FOLDER.fullmatch("/".join(folder.parts[-3:])):
        folder = folder.parents[2]
    return folder.parent if folder.name in _HOME_FOLDERS else folder


def companions(path: Path, record: Json) -> Iterator[Path]:
    """The other files of a lone file's thread, and the rollouts that any of them continues."""
    meta = _meta(record)
    if meta.get("history_mode") != "paginated" and not base_of(meta):
        return
    by_rollout: dict[str, Path] = {}
    waiting = []
    for found, name in _rollouts_near(path):
        rollout = name["rollout"] or name["thread"]
        if rollout not in by_rollout:
            by_rollout[rollout] = found
            if name["thread"] == meta.get("id"):
                waiting.append(rollout)
    if own := _NAME.search(path.name):
        by_rollout.pop(own["rollout"] or own["thread"], None)
    if base := base_of(meta):
        waiting.append(base.rollout)
    while waiting:
        if companion := by_rollout.pop(waiting.pop(), None):
            yield path.parent / os.path.relpath(companion, path.parent.resolve())
            if base := _base_on_disk(companion, companion_folder(path)):
                waiting.append(base.rollout)


def _rollouts_near(path: Path) -> Iterator[tuple[Path, re.Match[str]]]:
    """The rollouts in the places where Codex puts them, each before its compressed copy."""
    top = companion_folder(path)
    folders = [top, *(top / name for name in _HOME_FOLDERS)]
    for folder in folders:
        for pattern in ("rollout-*", "[0-9]*/[0-9][0-9]/[0-9][0-9]/rollout-*"):
            for found in sorted(folder.glob(pattern)):
                if name := _NAME.search(found.name):
                    yield found, name


def _base_on_disk(path: Path, folder: Path) -> Base | None:
    if not is_within(path, folder):
        return None
    # A file that cannot be read is reported when it is opened as a companion.
    with suppress(Unreadable):
        for file in unpack(path, path.name):
            for record in read_records(file, Anomalies(), most_lines=1):
                return base_of(_meta(record.value))
    return None
