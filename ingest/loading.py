"""Reads a path into traces. What cannot be read is reported, and stops nothing else."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from inview.ingest.anomalies import MALFORMED, Anomalies
from inview.ingest.files import LogFile, NotATrace, Unreadable, cause, printable, unpack, walk
from inview.ingest.reader import Reader
from inview.ingest.readers import READERS
from inview.ingest.records import Json, read_records
from inview.models.trace import Trace

Progress = Callable[[float, str], None]
"""Takes the share that is done, from 0 to 1, and the file being read."""

# A log can open with any amount of bookkeeping or console output, but not more than this.
_SNIFFED_LINES = 2000


@dataclass(frozen=True)
class Loaded:
    trace: Trace
    reader_version: int


@dataclass(frozen=True)
class Problem:
    path: str
    message: str
    skipped: bool = False
    """It is only a file that is no trace, in a folder or archive."""


def load(path: str | PathLike[str]) -> list[Trace]:
    """The traces in a file, folder or archive. Raises InviewError if any of it is damaged, or none is a trace."""
    results = list(read_path(Path(path)))
    if problem := next((result for result in results if isinstance(result, Problem) and not result.skipped), None):
        raise Unreadable(f"{problem.path}: {problem.message}")
    return [result.trace for result in results if isinstance(result, Loaded)]


def read_path(path: Path, progress: Progress = lambda share, name: None) -> Iterator[Loaded | Problem]:
    with ExitStack() as stack:
        yield from _Load(path, stack, progress).results()


class _Load:
    def __init__(self, path: Path, stack: ExitStack, progress: Progress) -> None:
        self.path, self.stack, self.progress = path, stack, progress
        self.root = path.parent
        self.problems: list[Problem] = []
        self.found: dict[Reader, list[LogFile]] = defaultdict(list)

    def results(self) -> Iterator[Loaded | Problem]:
        self._find()
        total, done, any_trace = sum(file.size for files in self.found.values() for file in files), 0, False
        for reader, files in self.found.items():
            for group in reader.group(files):
                self._watch(group, done, total)
                for trace in self._read(reader, group):
                    any_trace = True
                    yield Loaded(trace, reader.version)
                done += sum(file.size for file in group)
        yield from self.problems
        if not any_trace and all(problem.skipped for problem in self.problems):
            yield Problem(printable(self.path), "holds no trace")

    def _find(self) -> None:
        try:
            is_folder = self.path.is_dir()
        except OSError as error:
            return self._unlisted(error)
        if is_folder:
            self.root = self.path
        for member in walk(self.path, self._unlisted) if is_folder else [self.path]:
            self._detect(member)
        for reader, files in list(self.found.items()):
            if not is_folder and files[0].name == self.path.name:
                for companion in reader.companions(self.path, files[0].first):
                    self._detect(companion)
        return None

    def _detect(self, path: Path) -> None:
        name, files = path.relative_to(self.root).as_posix(), []
        try:
            files = unpack(path, name, self.stack)
        except Unreadable as error:
            self._refuse(name, error)
        for file in files:
            self.progress(0, file.name)
            try:
                reader = _recognise(file)
                self.found[reader].append(file)
            except Unreadable as error:
                self._refuse(file.name, error)

    def _read(self, reader: Reader, group: list[LogFile]) -> Iterator[Trace]:
        try:
            usable, warnings = 0, ""
            for trace in reader.read(group):
                if trace.invocations:
                    usable += 1
                    yield trace
                warnings = "".join(f"; {warning}" for warning in trace.warnings[:1])
            if not usable:
                raise NotATrace(f"holds no model call (read as {reader.name}{warnings})")
        except Unreadable as error:
            self._refuse(group[0].name, error)
        except (*MALFORMED, RecursionError) as error:
            reason = str(error).partition("\n")[0]
            self._refuse(
                group[0].name, Unreadable(f"cannot be read as {reader.name}: {type(error).__name__}: {reason}")
            )

    def _watch(self, group: list[LogFile], start: int, total: int) -> None:
        # A gzipped file gives more characters than it has bytes.
        end, read, shown = start + sum(file.size for file in group), start, start
        self.progress(start / max(total, 1), group[0].name)

        def on_read(characters: int) -> None:
            nonlocal read, shown
            read += characters
            if read - shown > 2**20:
                shown = read
                self.progress(min(read, end) / total, group[0].name)

        for file in group:
            file.on_read = on_read

    def _refuse(self, name: str, error: Unreadable) -> None:
        path = printable(self.root / name)
        self.problems.append(Problem(path, str(error), isinstance(error, NotATrace) and path != printable(self.path)))

    def _unlisted(self, error: OSError) -> None:
        self.problems.append(Problem(printable(error.filename), cause(error)))


def _outline(record: Json) -> Json:
    """A record can be a whole log, and one is kept for each file of a folder."""
    kept = {key: value for key, value in record.items() if not isinstance(value, list)}
    return {k: _outline(v) if isinstance(v, dict) else v[:1000] if isinstance(v, str) else v for k, v in kept.items()}


def _recognise(file: LogFile) -> Reader:
    anomalies, records = Anomalies(), 0
    for record in read_records(file, anomalies, _SNIFFED_LINES, salvage=True):
        records += 1
        for reader in READERS:
            with anomalies.guard(record.place):
                if reader.recognises(record.value):
                    file.first = _outline(record.value)
                    return reader
    if records:
        cut = "cut off, or " if anomalies.warnings() else ""
        raise NotATrace(f"JSON, but {cut}not a trace in any format that inview reads")
    with file.open() as stream:
        if b"\0" in stream.read(8192):
            raise NotATrace("binary, not a trace")
    raise NotATrace("not JSON, or cut off or nested too deeply to read" if anomalies.warnings() else "empty")
