"""Writes a command's files, and never over a trace, a store or anything that it read."""

import os
import stat
import sys
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from inview.ingest.files.log_files import NotATrace, Unreadable, log_file, unpack
from inview.ingest.files.private import make_private
from inview.ingest.loading.formats import recognise
from inview.ingest.store.location import is_database
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Trace
from inview.viewer.cli.workspace import LOCAL_POLICY, Workspace

STANDARD_OUTPUT = Path("-")
_LOG_SUFFIXES = {".jsonl", ".ndjson", ".traj", ".eval", ".har", ".gz", ".zst", ".xz", ".bz2", ".tar", ".tgz", ".7z"}


class Outputs:
    """A command's output files. Call `origin` for each trace read, so that its logs are known and kept safe."""

    def __init__(self, workspace: Workspace, names: list[str], policy: Path | None, *, private: bool) -> None:
        """`private` files are for their owner alone, as any must be that holds unmasked trace text."""
        self.workspace = workspace
        self._private = private
        store = workspace.store_path
        self._roots = {Path(name) for name in names}
        self._read = {LOCAL_POLICY, policy} if policy else {LOCAL_POLICY}
        self._store = {Path(f"{store}{end}") for end in ("", ".wal", ".lock")}

    def origin(self, name: str, trace: Trace) -> Path:
        """The path that the trace came from. From now on its files are not written over."""
        root = Path(name)
        if not os.path.lexists(name):
            stored_paths = {stored.summary.id: Path(stored.loaded_from) for stored in self.workspace.store.traces()}
            root = stored_paths.get(trace.id, root)
        self._read.add(root)
        for log in {record.file for record in (*trace.blocks, *trace.invocations) if record.file}:
            if path := log_file(root, log):
                self._read.add(path)
        return root

    def check_apart(self, *paths: Path | None) -> None:
        """Raises if two of the paths are the same file."""
        for one, other in combinations(_files(paths), 2):
            if _same(one, other):
                raise InviewError(f"{other}: named for two purposes")

    def check(self, *paths: Path | None) -> None:
        """Raises if two of the paths are the same file, or if writing one would destroy something."""
        self.check_apart(*paths)
        for path in _files(paths):
            if any(_same(path, other) for other in self._store) or _is_known_database(path):
                raise InviewError(f"{path}: that would overwrite a store")
            if os.path.lexists(path) and self._was_read(path):
                raise InviewError(f"{path}: that would overwrite a log or another file that was read")
            if _holds_trace(path):
                raise InviewError(f"{path}: that would overwrite a trace; name another file, or remove this one first")

    def write(self, path: Path, content: bytes) -> None:
        self.check(path)
        if path == STANDARD_OUTPUT:
            if self._private:
                _close_redirection_to_others()
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if self._private:
                make_private(path)
            path.write_bytes(content)
        except OSError as error:
            raise InviewError(f"{path}: {error.strerror}") from None

    def _was_read(self, path: Path) -> bool:
        if any(_same(path, other) for other in self._roots | self._read):
            return True
        # An earlier report may lie in a folder of logs.
        if any(problem.skipped and _same(path, Path(problem.path)) for problem in self.workspace.problems):
            return False
        return any(_same(folder, root) for folder in Path(os.path.realpath(path)).parents for root in self._roots)


def _files(paths: tuple[Path | None, ...]) -> list[Path]:
    return [path for path in paths if path and path != STANDARD_OUTPUT]


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _is_known_database(path: Path) -> bool:
    """Whether it is a store, or the write-ahead file of one."""
    with suppress(OSError):
        return is_database(path) or (path.suffix == ".wal" and is_database(path.with_suffix("")))
    return False


def _holds_trace(path: Path) -> bool:
    """Whether a reader knows the file, or it may be a log that is damaged or packed."""
    try:
        if not path.is_file() or not path.stat().st_size:
            return False
        if path.suffix.lower() in _LOG_SUFFIXES:
            return True
        for file in unpack(path, path.name):
            with suppress(NotATrace):
                recognise(file)
                return True
    except Unreadable:
        return True
    except OSError as error:
        raise InviewError(f"{path}: {error.strerror}") from None
    return False


def _close_redirection_to_others() -> None:
    """Makes private the file that the shell opened for standard output. A pipe or a terminal is left as it is."""
    with suppress(OSError):
        mode = os.fstat(sys.stdout.fileno()).st_mode
        if stat.S_ISREG(mode) and hasattr(os, "fchmod"):
            os.fchmod(sys.stdout.fileno(), mode & stat.S_IRWXU)
