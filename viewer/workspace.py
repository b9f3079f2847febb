"""What commands share: the store, the user's policy, and the problems met while reading their PATHs."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from inview.ingest.executors import workers
from inview.ingest.files import printable
from inview.ingest.ingesting import ingest_path
from inview.ingest.loading import Loaded, Problem, read_path
from inview.ingest.native.writer import native_lines
from inview.ingest.store.library import Store, default_path
from inview.ingest.store.origins import Receipt
from inview.models.analysis import Analysis
from inview.models.errors import InviewError
from inview.models.policy import Policy, load_policy
from inview.models.trace import Trace
from inview.viewer import terminal
from inview.viewer.wording import OUTCOMES

_LOCAL_POLICY = Path("inview.toml")
_NEITHER = "no such file or stored trace"


class Workspace:
    def __init__(self, store: Path | None, policy: Path | None = None, *, with_policy: bool = True) -> None:
        self.store = Store(store or default_path())
        policy = policy or (_LOCAL_POLICY if with_policy and _LOCAL_POLICY.is_file() else None)
        self.policy = load_policy(policy) if policy else None
        self.problems: list[Problem] = []

    @property
    def failed(self) -> bool:
        return any(not problem.skipped for problem in self.problems)

    def analyses(
        self, names: list[str], window: int | None = None, output_reserve: int | None = None
    ) -> Iterator[tuple[str, Analysis]]:
        """Each name is a path or, if there is no such file, a stored trace's id. Nothing is stored."""
        for name in names:
            for trace, stored_policy in self._traces(name):
                yield printable(name), Analysis(trace, self.policy or stored_policy or Policy(), window, output_reserve)

    def ingest(
        self, names: list[str], jobs: int | None = None, scheduler: str | None = None
    ) -> Iterator[tuple[str, Receipt]]:
        with workers(jobs, scheduler) as pool:
            for name in names:
                with terminal.Progress() as progress:
                    for result in ingest_path(self.store, Path(name), self.policy, pool, progress.show):
                        progress.hide()
                        self._tell(name, result if isinstance(result, Problem) else result.warnings)
                        if isinstance(result, Receipt):
                            yield printable(name), result

    def open_all(self, names: list[str]) -> list[str]:
        """The ids of the traces that the names stand for, after storing those that are paths."""
        paths = [name for name in names if os.path.lexists(name)]
        ids = list(filter(None, (self.stored_id(name, _NEITHER) for name in names if name not in paths)))
        for path, receipt in self.ingest(paths):
            ids.append(receipt.id)
            if receipt.outcome == "kept":
                terminal.tell(f"warning: {path}: {OUTCOMES['kept']}", "yellow")
        return ids

    def export(self, names: list[str], output: Path | None) -> None:
        """The file is written only once something has been read, and never over a log that it was read from."""
        if (
            output
            and output.exists()
            and any(Path(name).exists() and output.samefile(name) for name in [*names, str(self.store.path)])
        ):
            raise InviewError(f"{output}: that would overwrite the log or the store")
        lines = [line for name in names for trace, _ in self._traces(name) for line in native_lines(trace)]
        if output is None:
            sys.stdout.buffer.writelines(lines)
        elif lines:
            try:
                output.write_bytes(b"".join(lines))
            except OSError as error:
                raise InviewError(f"{output}: {error.strerror}") from None

    def stored_id(self, name: str, otherwise: str = "no stored trace has this id") -> str | None:
        try:
            if found := self.store.find(printable(name)):
                return found
        except InviewError as error:
            otherwise = str(error)
        self._report(Problem(printable(name), otherwise))
        return None

    def _traces(self, name: str) -> Iterator[tuple[Trace, Policy | None]]:
        if os.path.lexists(name):
            yield from ((loaded.trace, None) for loaded in self._read(name))
        elif trace_id := self.stored_id(name, _NEITHER):
            yield self.store.open(trace_id)

    def _read(self, name: str) -> Iterator[Loaded]:
        with terminal.Progress() as progress:
            for result in read_path(Path(name), progress.show):
                progress.hide()
                self._tell(name, result if isinstance(result, Problem) else result.trace.warnings)
                if isinstance(result, Loaded):
                    yield result

    def _tell(self, name: str, news: Problem | tuple[str, ...]) -> None:
        if isinstance(news, Problem):
            own = news.path == printable(Path(name))
            self._report(Problem(printable(name), news.message) if own else news)
        else:
            for warning in news:
                terminal.tell(f"warning: {printable(name)}: {warning}", "yellow")

    def _report(self, problem: Problem) -> None:
        self.problems.append(problem)
        label, style = ("skipped", "dim") if problem.skipped else ("error", "red")
        terminal.tell(f"{label}: {problem.path}: {problem.message}", style)
