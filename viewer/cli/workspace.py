"""What commands share: the store, the user's policy, and the problems met while reading their PATHs."""

import os
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from inview.ingest.files.log_files import printable
from inview.ingest.loading.scan import PathScan, Problem, read_scans
from inview.ingest.store.location import default_path
from inview.ingest.store.notes import Note, dismissed, read_notes
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy, load_policy
from inview.viewer.cli import terminal
from inview.viewer.wording import masking
from inview.viewer.wording.phrases import OUTCOMES

if TYPE_CHECKING:
    from inview.ingest.store.library import Store
    from inview.ingest.store.origins import Receipt
    from inview.models.analyses.replay.records import Replay

LOCAL_POLICY = Path("inview.toml")
_NOT_FOUND = "no such file or stored trace"


class Workspace:
    def __init__(
        self, store: Path | None, policy: Path | None = None, *, with_policy: bool = True, needs_every_run: bool = False
    ) -> None:
        """With `needs_every_run`, a log in a folder that gives no trace is an error, and is not merely skipped."""
        self._needs_every_run = needs_every_run
        self.store_path = store or default_path()
        if not policy and with_policy and LOCAL_POLICY.is_file():
            policy = LOCAL_POLICY
        self.policy = load_policy(policy) if policy else None
        self.problems: list[Problem] = []
        self._notes_failed = False

    @cached_property
    def store(self) -> "Store":
        # DuckDB and Arrow are slow to import, and a command that only reads a path needs neither.
        from inview.ingest.store.library import Store

        return Store(self.store_path)

    @property
    def failed(self) -> bool:
        return any(not problem.skipped for problem in self.problems)

    def analyses(
        self, names: list[str], window: int | None = None, output_reserve: int | None = None
    ) -> Iterator[tuple[str, Analysis]]:
        """Each trace's name and analysis. A name is a path or, if there is no such file, a stored trace's id."""
        for name, trace, stored_policy in self._traces(names):
            masking.learn(trace)
            _warn(name, trace.warnings)
            yield printable(name), Analysis(trace, self.policy or stored_policy or Policy(), window, output_reserve)

    def notes(self, trace: Trace) -> dict[str, Note]:
        """The user's notes on a trace. A log can be read without the store, so a faulty one only gets a warning."""
        if self._notes_failed or self._lacks_store():
            return {}
        from inview.ingest.store.database import StoreError

        try:
            return read_notes(self.store.path, trace.id)
        except StoreError as error:
            self._notes_failed = True
            terminal.warn(f"warning: no notes or dismissals were read: {error}")
            return {}

    def dismissed(self, analysis: Analysis) -> Container[str]:
        """The ids of the findings that the user has dismissed. The store is opened only if there are findings."""
        if not analysis.findings:
            return ()
        return dismissed(self.notes(analysis.trace))

    def replays(self, trace: Trace) -> list["Replay"]:
        """The replays of a trace's calls. As with notes, a faulty store only gets a warning."""
        if self._notes_failed or self._lacks_store():
            return []
        from inview.ingest.store.database import StoreError
        from inview.ingest.store.replays import read_replays

        try:
            return read_replays(self.store.path, trace.id)
        except StoreError as error:
            terminal.warn(f"warning: no replays were read: {error}")
            return []

    def ingest(
        self, names: list[str], jobs: int | None = None, scheduler: str | None = None, tags: Sequence[str] = ()
    ) -> Iterator[tuple[str, "Receipt"]]:
        from inview.ingest.loading.into_store import Load
        from inview.ingest.loading.workers import workers

        with terminal.Progress() as progress:
            scans = {PathScan(Path(name), progress.show): name for name in names}
        # The bar's thread has ended by now, which lets the workers start more quickly.
        with workers(jobs, scheduler) as pool, progress:
            for scan, result in Load(self.store, self.policy, pool, progress.show, tags=tags).scans(list(scans)):
                progress.hide()
                if isinstance(result, Problem):
                    self._report_reading(scans[scan], result)
                else:
                    _warn(scans[scan], result.warnings)
                    yield printable(scans[scan]), result

    def open_all(self, names: list[str]) -> list[str]:
        """The ids of the traces that the names stand for, after storing those that are paths."""
        paths = [name for name in names if os.path.lexists(name)]
        ids = self.stored_ids([name for name in names if name not in paths], _NOT_FOUND)
        for path, receipt in self.ingest(paths):
            ids = [*(known for known in ids if known not in (receipt.id, *receipt.absorbed)), receipt.id]
            if receipt.outcome == "kept":
                terminal.warn(f"warning: {path}: {OUTCOMES['kept']}")
        return ids

    def report_load(self, path: Path, results: "Iterable[Receipt | Problem]") -> None:
        """Reports the problems and warnings of a load that is not this command's own work."""
        for result in results:
            if isinstance(result, Problem):
                self.report(result)
            elif result.outcome == "kept":
                _warn(str(path), [*result.warnings, OUTCOMES["kept"]])
            else:
                _warn(str(path), result.warnings)

    def stored_ids(
        self, names: list[str], if_missing: str = "no stored trace has this id", *, removed_too: bool = False
    ) -> list[str]:
        """The stored traces' ids that start with these names. A name that finds none is reported as a problem."""
        ids = []
        for name in map(printable, names):
            try:
                trace_id = self.store.find(name, removed_too=removed_too)
            except InviewError as error:
                self.report(Problem(name, str(error)))
                continue
            if trace_id:
                ids.append(trace_id)
            else:
                self.report(Problem(name, if_missing))
        return ids

    def _lacks_store(self) -> bool:
        """Whether there is plainly no file. Any other fault is for the store to report."""
        try:
            self.store_path.stat()
        except (OSError, ValueError) as error:
            return isinstance(error, FileNotFoundError)
        return False

    def _traces(self, names: list[str]) -> Iterator[tuple[str, Trace, Policy | None]]:
        """The traces that the names stand for. A stored one comes with the policy that it was stored with."""
        for are_paths, neighbours in groupby(names, os.path.lexists):
            if are_paths:
                yield from ((name, trace, None) for name, trace in self._read(list(neighbours)))
                continue
            for name in neighbours:
                yield from ((name, *self.store.open(found)) for found in self.stored_ids([name], _NOT_FOUND))

    def _read(self, paths: list[str]) -> Iterator[tuple[str, Trace]]:
        """Reads paths together, since one can be the capture of another."""
        with terminal.Progress() as progress:
            names = {PathScan(Path(name), progress.show): name for name in paths}
            for scan, result in read_scans(list(names), progress.show):
                progress.hide()
                if isinstance(result, Problem):
                    self._report_reading(names[scan], result)
                else:
                    yield names[scan], result.trace

    def _report_reading(self, name: str, problem: Problem) -> None:
        """Reports a problem met under a PATH. The PATH itself is spelled as the user gave it."""
        if problem.path == printable(Path(name)):
            problem = Problem(printable(name), problem.message)
        elif self._needs_every_run and problem.lost_run and not _is_standard_output(problem.path):
            problem = replace(problem, skipped=False)
        self.report(problem)

    def report(self, problem: Problem) -> None:
        self.problems.append(problem)
        label, style = ("skipped", "dim") if problem.skipped else ("error", "red")
        terminal.tell(f"{label}: {problem.path}: {problem.message}", style)


def _is_standard_output(path: str) -> bool:
    """Whether it is the file, still empty, that the shell has made for this command's output."""
    try:
        return os.path.samestat(Path(path).stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


def _warn(name: str, warnings: Sequence[str]) -> None:
    for warning in warnings:
        terminal.warn(f"warning: {printable(name)}: {warning}")
