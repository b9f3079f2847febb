"""Writes a command's files, and never over what it read."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from inview.ingest.files.log_files import log_file
from inview.ingest.store.database import StoreError, is_database
from inview.ingest.store.notes import Note, read_notes
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Trace
from inview.viewer.cli import terminal
from inview.viewer.cli.workspace import LOCAL_POLICY, Workspace

STANDARD_OUTPUT = Path("-")


class Outputs:
    """A command's output files. Call `origin` for each trace read, so that its logs are known and kept safe."""

    def __init__(self, workspace: Workspace, names: list[str], policy: Path | None) -> None:
        self.workspace = workspace
        store = workspace.store.path
        self._roots = {Path(name) for name in names}
        self._read = {LOCAL_POLICY, policy} if policy else {LOCAL_POLICY}
        self._store = {Path(f"{store}{end}") for end in ("", ".wal", ".lock")}
        self._store_failed = False

    def origin(self, name: str, trace: Trace) -> Path:
        """The path that the trace came from. From now on its files are not written over."""
        root = Path(name)
        if not os.path.lexists(name):
            stored_paths = {stored.summary.id: Path(stored.path) for stored in self.workspace.store.traces()}
            root = stored_paths.get(trace.id, root)
        self._read.add(root)
        for log in {record.file for record in (*trace.blocks, *trace.invocations) if record.file}:
            if path := log_file(root, log):
                self._read.add(path)
        return root

    def notes(self, trace: Trace) -> dict[str, Note]:
        """The user's notes on a trace. A log can be read without the store, so a faulty one only gets a warning."""
        if self._store_failed:
            return {}
        try:
            return read_notes(self.workspace.store.path, trace.id)
        except StoreError as error:
            self._store_failed = True
            terminal.warn(f"warning: no notes or dismissals were read: {error}")
            return {}

    def check(self, *paths: Path | None) -> None:
        """Raises if two of the paths are the same file, or if writing one would destroy something."""
        named = [path for path in paths if path and path != STANDARD_OUTPUT]
        for place, path in enumerate(named):
            if any(_same(path, other) for other in named[:place]):
                raise InviewError(f"{path}: named for two purposes")
            if any(_same(path, other) for other in self._store) or _is_known_database(path):
                raise InviewError(f"{path}: that would overwrite a store")
            if os.path.lexists(path) and self._was_read(path):
                raise InviewError(f"{path}: that would overwrite a log or another file that was read")

    def write(self, path: Path, content: bytes) -> None:
        self.check(path)
        if path == STANDARD_OUTPUT:
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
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


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _is_known_database(path: Path) -> bool:
    with suppress(OSError):
        return is_database(path)
    return False
