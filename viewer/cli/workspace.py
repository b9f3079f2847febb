"""What commands share: the store, the user's policy, and the problems met while reading their PATHs."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from inview.ingest.files.log_files import printable
from inview.ingest.loading.scan import LoadedTrace, Problem, read_path
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy, load_policy
from inview.viewer.cli import terminal
from inview.viewer.wording.phrases import OUTCOMES

if TYPE_CHECKING:
    from inview.ingest.store.library import Store
    from inview.ingest.store.origins import Receipt

_LOCAL_POLICY = Path("inview.toml")
_NEITHER = "no such file or stored trace"


class Workspace:
    def __init__(self, store: Path | None, policy: Path | None = None, *, with_policy: bool = True) -> None:
        self._store = store
        policy = policy or (_LOCAL_POLICY if with_policy and _LOCAL_POLICY.is_file() else None)
        self.policy = load_policy(policy) if policy else None
        self.problems: list[Problem] = []

    @cached_property
    def store(self) -> "Store":
        """DuckDB and Arrow are slow to import, and a command that only reads a path needs neither."""
        from inview.ingest.store.library import Store, default_path

        return Store(self._store or default_path())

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
        self, names: list[str], jobs: int | None = None, scheduler: str | None = None, tags: Sequence[str] = ()
    ) -> Iterator[tuple[str, "Receipt"]]:
        from inview.ingest.loading.into_store import ingest_path
        from inview.ingest.loading.workers import workers

        with workers(jobs, scheduler) as pool:
            for name in names:
                with terminal.Progress() as progress:
                    for result in ingest_path(self.store, Path(name), self.policy, pool, progress.show, tags=tags):
                        progress.hide()
                        self._tell(name, result if isinstance(result, Problem) else result.warnings)
                        if not isinstance(result, Problem):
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

    def stored_id(
        self, name: str, otherwise: str = "no stored trace has this id", *, removed_too: bool = False
    ) -> str | None:
        try:
            if found := self.store.find(printable(name), removed_too=removed_too):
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

    def _read(self, name: str) -> Iterator[LoadedTrace]:
        with terminal.Progress() as progress:
            for result in read_path(Path(name), progress.show):
                progress.hide()
                self._tell(name, result if isinstance(result, Problem) else result.trace.warnings)
                if isinstance(result, LoadedTrace):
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
