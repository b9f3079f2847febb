"""Reads a path into traces. What cannot be read is reported, and stops nothing else."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from inview.ingest.assembly.captures import CAPTURE
from inview.ingest.files import limits
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.log_files import (
    LogFile,
    NotATrace,
    OverLimit,
    Unreadable,
    UnusableLog,
    cause,
    is_within,
    printable,
    unpack,
    walk,
)
from inview.ingest.loading.captures.matching import matching_calls
from inview.ingest.loading.captures.merging import with_capture
from inview.ingest.loading.formats import EMPTY, log_suffix, readers_by_name, recognise
from inview.ingest.readers import Reader
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace

Progress = Callable[[float, str], None]
"""Takes the share that is done, from 0 to 1, and the file being read."""

_NO_MEMORY = (
    f"too large for the memory that is free (with enough, the limits are {limits.in_words(limits.LINE_CHARACTERS)} "
    f"for a line and {limits.in_words(limits.DOCUMENT_CHARACTERS)} for a document)"
)


@dataclass(frozen=True)
class LoadedTrace:
    trace: Trace
    reader_version: int


@dataclass(frozen=True)
class Problem:
    """A file or path that gave no trace, and why."""

    path: str
    message: str
    skipped: bool = False
    """It is only a file that is no trace, in a folder or archive."""
    lost_run: bool = False
    """It is a run's log that is empty, is damaged or holds no call, unlike a README. It may be `skipped` as well."""


@dataclass(frozen=True)
class InputPath:
    """A path that the user gave."""

    path: Path
    root: Path
    """The folder that its files are named from."""

    def refusal(self, name: str, error: Unreadable) -> Problem:
        path = printable(self.root / name)
        skipped = isinstance(error, NotATrace) and path != printable(self.path)
        return Problem(path, str(error), skipped, isinstance(error, UnusableLog))


@dataclass(frozen=True)
class FileGroup:
    """Files that are read together. It can be sent to another process."""

    reader: str
    files: list[LogFile]
    given: InputPath

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def is_capture(self) -> bool:
        return self.reader == "native" and self.files[0].first.get("format") == CAPTURE

    @property
    def fingerprint(self) -> str:
        """A hash of the reader and the files' stamps. While it stays the same, so does what they would give."""
        stamps = (f"{file.stamp} {file.name}" for file in self.files)
        return stable_id(self.reader, readers_by_name()[self.reader].version, *stamps, length=32)

    def read(self) -> Iterator[LoadedTrace | Problem]:
        reader = readers_by_name()[self.reader]
        usable = False
        without_calls = []
        try:
            for trace in reader.read(self.files):
                if trace.invocations:
                    usable = True
                    yield LoadedTrace(trace, reader.version)
                else:
                    without_calls.append(trace)
            if not usable:
                warnings = [warning for trace in without_calls for warning in trace.warnings]
                raise UnusableLog(f"holds no model call (read as {'; '.join([reader.name, *warnings[:1]])})")
            if without_calls:
                problem = self.refusal(UnusableLog(f"no model call in {len(without_calls):,} of its runs"))
                yield replace(problem, skipped=True)
        except Unreadable as error:
            yield self.refusal(error)
        except MemoryError:
            yield self.refusal(OverLimit(_NO_MEMORY))
        except (*MALFORMED, RecursionError) as error:
            reason = str(error).partition("\n")[0]
            yield self.refusal(Unreadable(f"cannot be read as {reader.name}: {type(error).__name__}: {reason}"))

    def refusal(self, error: Unreadable) -> Problem:
        return self.given.refusal(error.file or self.files[0].name, error)


def load(path: str | PathLike[str], *, skip_empty: bool = False) -> list[Trace]:
    """The traces in a file, folder or archive. Raises InviewError if any of it is damaged, or none is a trace.

    It also raises for a log in a folder that gives no model call, as a crashed run's does, unless `skip_empty` is set.
    """
    results = list(read_path(Path(path)))
    for result in results:
        if isinstance(result, Problem) and (not result.skipped or (result.lost_run and not skip_empty)):
            raise Unreadable(f"{result.path}: {result.message}")
    return [result.trace for result in results if isinstance(result, LoadedTrace)]


def read_path(path: Path, progress: Progress = lambda share, name: None) -> Iterator[LoadedTrace | Problem]:
    """Each trace as it is read, and then the problems."""
    return (result for _, result in read_scans([PathScan(path, progress)], progress))


def read_scans(scans: Sequence["PathScan"], progress: Progress) -> Iterator[tuple["PathScan", LoadedTrace | Problem]]:
    """Each trace as it is read, and then its path's problems.

    A log that shares calls with a capture is merged with it. Those, and the other captures, come last.
    """
    captures = [
        (scan, loaded) for scan in scans for loaded in scan.read([one for one in scan.groups if one.is_capture])
    ]
    held = []
    for scan in scans:
        for loaded in scan.read(with_progress([one for one in scan.groups if not one.is_capture], progress)):
            if any(matching_calls(loaded.trace, capture.trace) for _, capture in captures):
                held.append((scan, loaded))
            else:
                yield scan, loaded
        yield from ((scan, problem) for problem in scan.all_problems())
    for scan, capture in captures:
        merged = with_capture([log.trace for _, log in held], capture.trace)
        for place, trace in merged.items():
            log_scan, log = held[place]
            held[place] = log_scan, replace(log, trace=trace)
        if not merged:
            yield scan, capture
    yield from held


class PathScan:
    """Finds a path's logs and tells their formats, reading only the start of each."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self.given = InputPath(path, path.parent)
        self.any_trace = False
        self._progress = progress
        self.problems: list[Problem] = []
        self._found: dict[Reader, list[LogFile]] = defaultdict(list)
        self._lone_file: LogFile | None = None
        """The file that was given by itself. Its companions count only where they are read with it."""
        self._find(path)
        self._mark_empty_logs()
        self.groups = [group for reader in self._found for group in self._groups_of(reader)]

    def read(self, groups: Iterable[FileGroup]) -> Iterator[LoadedTrace]:
        """The traces of some of its groups. Their problems are kept."""
        for group in groups:
            for result in group.read():
                if isinstance(result, LoadedTrace):
                    self.any_trace = True
                    yield result
                else:
                    self.problems.append(result)

    def all_problems(self) -> list[Problem]:
        """The problems so far. It is one too if the path gave neither a trace nor an error."""
        if not self.any_trace and all(problem.skipped for problem in self.problems):
            return [*self.problems, Problem(printable(self.given.path), "holds no trace")]
        return self.problems

    def _groups_of(self, reader: Reader) -> list[FileGroup]:
        """A reader's files, in the groups that it reads together. A file that it leaves out is named."""
        groups = list(reader.group(self._found[reader]))
        taken = {file for group in groups for file in group}
        for file in self._found[reader]:
            if file not in taken:
                left_out = NotATrace(f"a file of {reader.name} that another one replaces")
                self.problems.append(self.given.refusal(file.name, left_out))
        if self._lone_file:
            groups = [group for group in groups if self._lone_file in group]
        return [FileGroup(reader.name, group, self.given) for group in groups]

    def _find(self, path: Path) -> None:
        try:
            is_folder = path.is_dir()
        except OSError as error:
            self._unlisted(error)
            return
        if is_folder:
            self.given = InputPath(path, path)
            for member in walk(path, self._unlisted, self._not_entered):
                self._detect(member)
        else:
            self._detect(path)
            self._find_companions(path)

    def _find_companions(self, path: Path) -> None:
        """Adds the files that belong with a lone file, such as its subagents' logs. An archive has none."""
        for reader, files in list(self._found.items()):
            if files[0].name != path.name:
                continue
            self._lone_file = files[0]
            try:
                for companion in reader.companions(path, files[0].first):
                    self._detect(companion, within=reader.companion_folder(path))
            except OSError as error:
                self.problems.append(Problem(printable(error.filename or path), cause(error), skipped=True))

    def _detect(self, path: Path, *, within: Path | None = None) -> None:
        name = path.relative_to(self.given.root).as_posix()
        try:
            # The user chose a folder, links and all. A companion is chosen by a log.
            if within and not is_within(path, within):
                raise UnusableLog("a link that leads out of the folder; name it to open it")
            files = unpack(path, name)
        except Unreadable as error:
            self.problems.append(self.given.refusal(name, error))
            return
        for file in files:
            self._progress(0, file.name)
            try:
                reader = recognise(file)
                self._found[reader].append(file)
            except Unreadable as error:
                self.problems.append(self.given.refusal(file.name, error))
            except MemoryError:
                self.problems.append(self.given.refusal(file.name, OverLimit(_NO_MEMORY)))

    def _mark_empty_logs(self) -> None:
        """Takes an empty file for a log if it has the suffix of the logs that were found, whatever that is."""
        suffixes = {log_suffix(file.name) for files in self._found.values() for file in files} - {None}
        for index, problem in enumerate(self.problems):
            if problem.message == EMPTY and log_suffix(Path(problem.path).name) in suffixes:
                self.problems[index] = replace(problem, lost_run=True)

    def _not_entered(self, folder: Path, reason: str) -> None:
        self.problems.append(Problem(printable(folder), reason, skipped=True))

    def _unlisted(self, error: OSError) -> None:
        self.problems.append(Problem(printable(error.filename), cause(error)))


def with_progress(groups: list[FileGroup], progress: Progress) -> Iterable[FileGroup]:
    """The groups, set to report progress as each is read in turn."""
    total = max(1, sum(group.size for group in groups))
    done = 0
    for group in groups:
        _watch(group, done, total, progress)
        yield group
        done += group.size


def _watch(group: FileGroup, start: int, total: int, progress: Progress) -> None:
    name = group.files[0].name
    read = shown = start
    progress(start / total, name)

    def on_read(characters: int) -> None:
        nonlocal read, shown
        read += characters
        if read - shown > 2**20:
            shown = read
            # A packed file gives more characters than it has bytes.
            progress(min(read, start + group.size) / total, name)

    for file in group.files:
        file.on_read = on_read
