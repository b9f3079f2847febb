"""How a run's files find each other: subagents, continuations, and the result that Harbor keeps beside them."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from inview.ingest.assembly.episodes import content_id
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import JsonDocument, member, read_documents, text_at
from inview.ingest.files.log_files import LogFile, Unreadable, is_within
from inview.ingest.files.records import Json


class Trajectory(NamedTuple):
    value: Json
    document: JsonDocument
    """The file's document, of which an embedded subagent is only a member."""


def is_trajectory(record: Json) -> bool:
    return str(record.get("schema_version")).startswith("ATIF-")


def is_trial_result(record: Json) -> bool:
    return {"task_name", "trial_name", "task_checksum"} <= record.keys()


def listed(value: Any, *keys: str) -> list[Any]:
    found = member(value, *keys)
    return found if isinstance(found, list) else []


def references(result: Any) -> list[Any]:
    return listed(result, "subagent_trajectory_ref")


def companions(path: Path, first: Json) -> Iterator[Path]:
    def on_disk(name: str) -> LogFile | None:
        with suppress(OSError, ValueError):
            if is_within(path.parent / name, path.parent) and (path.parent / name).is_file():
                return LogFile(name, 0, lambda: (path.parent / name).open("rb"))
        return None

    opened = LogFile(path.name, 0, lambda: path.open("rb"))
    found = _reached(opened, lambda file: _linked(file, on_disk))[1:]
    yield from (path.parent / file.name for file in found)
    result = on_disk("../result.json") if path.resolve().parent.name == "agent" else None
    if result and any(map(is_trial_result, _values(result))):
        yield path.parent / result.name


def group(files: list[LogFile]) -> Iterator[list[LogFile]]:
    """Each trajectory that no other refers to, then the files that it leads to."""
    trajectories = {file.name: file for file in files if is_trajectory(file.first)}
    results = {file.name: file for file in files if file.name not in trajectories}
    links = {file: _linked(file, trajectories.get) if len(trajectories) > 1 else [] for file in trajectories.values()}
    referred = {other for others in links.values() for other in others}
    taken: set[LogFile] = set()
    # Files that refer to each other in a ring have no such head, and come last.
    for file in sorted(links, key=lambda file: file in referred):
        if file not in taken:
            reached = _reached(file, links.__getitem__)
            result = results.get(posixpath.normpath(posixpath.join(posixpath.dirname(file.name), "../result.json")))
            if result:
                reached.append(result)
            taken.update(reached)
            yield reached
    yield from ([file] for file in results.values() if file not in taken)


class TrajectoryFiles:
    """The documents of one group of files. Each is handed out once, so that no call is counted twice."""

    def __init__(self, files: list[LogFile], anomalies: Anomalies) -> None:
        self.result: Json | None = None
        self.open: set[int] = set()
        """The trajectories that led to the one being read."""
        self._first = files[0].name
        self._files: dict[str, list[Trajectory]] = {}
        self._has: dict[tuple[int, str], bool] = {}
        self._taken: set[int] = set()
        for file in files:
            for document in read_documents(file, anomalies):
                if file.name == self._first and anomalies.is_repeat(content_id(document.value), document.place):
                    continue
                if is_trajectory(document.value):
                    self._files.setdefault(file.name, []).append(Trajectory(document.value, document))
                elif is_trial_result(document.value):
                    self.result = document.value
                else:
                    anomalies.note("record", document.place, "of another format")

    def roots(self) -> Iterator[Trajectory]:
        return filter(self.take, self._files.get(self._first, ()))

    def take(self, trajectory: Trajectory) -> bool:
        """Marks a trajectory as read, and says whether it was new."""
        fresh = id(trajectory.value) not in self._taken
        self._taken.add(id(trajectory.value))
        return fresh

    def any_step_has(self, trajectory: Trajectory, key: str) -> bool:
        # The answer is remembered, since each of a trajectory's sidechains asks.
        asked = (id(trajectory.value), key)
        if asked not in self._has:
            self._has[asked] = any(member(step, key) for step in listed(trajectory.value, "steps"))
        return self._has[asked]

    def at(self, path: str | None, holder: Trajectory) -> Trajectory | None:
        names = _candidates(holder.document.place.file, path) if path else []
        return next((self._files[name][0] for name in names if name in self._files), None)

    def resolve(self, reference: Any, holder: Trajectory) -> Trajectory | None:
        """The trajectory that a reference names by id or by path. A session id is no help: a run's files share it."""
        wanted = member(reference, "trajectory_id")
        own = listed(holder.value, "subagent_trajectories")
        for value in own + listed(holder.document.value, "subagent_trajectories"):
            if wanted and member(value, "trajectory_id") == wanted:
                return Trajectory(value, holder.document)
        return self.at(text_at(reference, "trajectory_path"), holder)


def _candidates(holder: str, path: str) -> list[str]:
    """The files that a path may mean. One that leads out of the log's own folder is tried only by its last part."""
    path = posixpath.normpath(path.replace("\\", "/"))
    inside = not path.startswith(("/", "../")) and ":" not in path
    names = [path, posixpath.basename(path)] if inside else [posixpath.basename(path)]
    return [
        posixpath.join(posixpath.dirname(holder), name + packed) for name in names for packed in ("", ".gz", ".zst")
    ]


def _linked(file: LogFile, find: Callable[[str], LogFile | None]) -> list[LogFile]:
    """The other files that this one refers to."""
    linked = []
    for value in _values(file):
        for path in filter(None, _paths(value)):
            other = _first_found(_candidates(file.name, path), find)
            if other and other.name != file.name:
                linked.append(other)
    return linked


def _first_found(names: list[str], find: Callable[[str], LogFile | None]) -> LogFile | None:
    for name in names:
        if file := find(name):
            return file
    return None


def _reached(start: LogFile, linked: Callable[[LogFile], list[LogFile]]) -> list[LogFile]:
    reached = {start.name: start}
    waiting = [start]
    while waiting:
        for other in linked(waiting.pop()):
            if other.name not in reached:
                reached[other.name] = other
                waiting.append(other)
    return list(reached.values())


def _values(file: LogFile) -> Iterator[Json]:
    """A file's documents. Its faults are passed over here, and reported when it is replayed."""
    with suppress(Unreadable):
        yield from (document.value for document in read_documents(file, Anomalies()))


def _paths(trajectory: Any) -> Iterator[str | None]:
    for step in listed(trajectory, "steps"):
        for result in listed(step, "observation", "results"):
            yield from (text_at(reference, "trajectory_path") for reference in references(result))
    yield text_at(trajectory, "continued_trajectory_ref")
    for embedded in listed(trajectory, "subagent_trajectories"):
        yield from _paths(embedded)
