"""What commands share: the store, the user's policy, and the problems met while reading their PATHs."""

import os
from collections.abc import Iterator
from pathlib import Path

from inview.ingest.files import printable
from inview.ingest.loading import Loaded, Problem, read_path
from inview.ingest.store.library import Outcome, Store, default_path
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

    def ingest(self, names: list[str]) -> Iterator[tuple[str, Trace, Outcome]]:
        for name in names:
            for loaded in self._read(name):
                where = printable(Path(name).absolute())
                yield (
                    printable(name),
                    loaded.trace,
                    self.store.add(loaded.trace, where, loaded.reader_version, self.policy),
                )

    def open_all(self, names: list[str]) -> list[str]:
        """The ids of the traces that the names stand for, after storing those that are paths."""
        ids = []
        for name in names:
            if os.path.lexists(name):
                for path, trace, outcome in self.ingest([name]):
                    ids.append(trace.id)
                    if outcome == "kept":
                        terminal.tell(f"warning: {path}: {OUTCOMES[outcome]}", "yellow")
            elif trace_id := self.stored_id(name, _NEITHER):
                ids.append(trace_id)
        return ids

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
                if isinstance(result, Problem):
                    own = result.path == printable(Path(name))
                    self._report(Problem(printable(name), result.message) if own else result)
                    continue
                for warning in result.trace.warnings:
                    terminal.tell(f"warning: {printable(name)}: {warning}", "yellow")
                yield result

    def _report(self, problem: Problem) -> None:
        self.problems.append(problem)
        label, style = ("skipped", "dim") if problem.skipped else ("error", "red")
        terminal.tell(f"{label}: {problem.path}: {problem.message}", style)
