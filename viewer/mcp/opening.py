"""Finds the trace that a call names, and keeps its analysis until its log or the store changes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path

from inview.ingest.loading.scan import PathScan, Problem, read_path
from inview.ingest.store.library import Store
from inview.ingest.store.untouched import UntouchedStore
from inview.models.results.analysis import Analysis
from inview.models.results.transcript.reading import RunTranscript
from inview.models.rules.policy import Policy
from inview.viewer.mcp.replies import Mistake
from inview.viewer.wording import masking
from inview.viewer.wording.redaction import Redactor

_KEPT = 4
MOST_FILES = 1000
_MOST_MEGABYTES = 200
_NAME_ONE_LOG = "Name one log in it, or have the user run inview ingest on it."
_LIST = 'Call list_traces for stored ids, or list_traces(where="local") for this machine\'s agent logs.'


@dataclass(frozen=True)
class OpenTrace:
    analysis: Analysis

    @cached_property
    def transcript(self) -> RunTranscript:
        return RunTranscript(self.analysis)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.as_shown(self.analysis.trace)


@dataclass(frozen=True)
class OpenPath:
    traces: list[OpenTrace]
    problems: list[Problem]
    """Its files that are damaged. Those that are merely no logs are left out."""


class TraceOpener:
    def __init__(self, store: Store, policy: Policy | None) -> None:
        self._store = UntouchedStore(store)
        self._policy = policy
        self._cached_stored = lru_cache(_KEPT)(self._read_stored)
        self._cached_path = lru_cache(_KEPT)(self._read_path)

    @property
    def store(self) -> Store:
        return self._store.current()

    def trace(self, name: str) -> OpenTrace:
        """Opens a path, `PATH#ID` for one of a path's traces, or a stored id, and learns its secrets."""
        opened = self._find(name)
        masking.learn(opened.analysis.trace)
        return opened

    def path(self, name: str) -> OpenPath:
        path = _existing(name)
        if path is None:
            raise Mistake(f"{name}: no such file or folder", _LIST)
        files = count(1)

        def count_file(share: float, file: str) -> None:
            if next(files) > MOST_FILES and path.is_dir():
                raise Mistake(f"{name} has more than {MOST_FILES:,} files", _NAME_ONE_LOG)

        groups = PathScan(path, count_file).groups
        if len(groups) > 1 and sum(group.size for group in groups) > _MOST_MEGABYTES * 10**6:
            raise Mistake(f"{name} has more than {_MOST_MEGABYTES} MB of logs", _NAME_ONE_LOG)
        return self._cached_path(path, tuple(group.fingerprint for group in groups))

    def _find(self, name: str) -> OpenTrace:
        for path, trace_id in _readings(name):
            if _existing(path):
                return self._in_path(path, trace_id)
        store = self.store
        stored_id = store.find(name)
        if stored_id is None:
            raise Mistake(f"{name}: no such file or stored trace", _LIST)
        revision = tuple((one.loaded_at, one.revision) for one in store.traces() if one.summary.id == stored_id)
        return self._cached_stored(stored_id, revision)

    def _in_path(self, path: str, trace_id: str | None) -> OpenTrace:
        traces = self.path(path).traces
        fitting = [one for one in traces if trace_id in (None, one.analysis.trace.id)]
        if not fitting:
            raise Mistake(f"{path} has no trace {trace_id}", "Call list_traces with this path as where.")
        if len(fitting) > 1 and trace_id is None:
            raise Mistake(f"{path} has {len(traces):,} traces", "Call list_traces with this path as where.")
        if len(fitting) > 1:
            raise Mistake(f"{path} has {len(fitting):,} traces with this id", "Name one log in it.")
        return fitting[0]

    def _read_stored(self, trace_id: str, revision: object) -> OpenTrace:
        """`revision` is only the cache's key."""
        trace, stored_policy = self.store.open(trace_id)
        return OpenTrace(Analysis(trace, self._policy or stored_policy))

    def _read_path(self, path: Path, fingerprints: object) -> OpenPath:
        """`fingerprints` is only the cache's key."""
        opened = OpenPath([], [])
        for result in read_path(path):
            if not isinstance(result, Problem):
                opened.traces.append(OpenTrace(Analysis(result.trace, self._policy or Policy())))
            elif result.lost_run or not result.skipped:
                opened.problems.append(result)
        if not opened.traces:
            raise Mistake(f"{opened.problems[0].path}: {opened.problems[0].message}", _LIST)
        return opened


def _readings(name: str) -> Iterator[tuple[str, str | None]]:
    """Each way to read a name as a path and a trace's id. Either may hold a # itself."""
    yield name, None
    for place, character in enumerate(name):
        if character == "#":
            yield name[:place], name[place + 1 :]


def _existing(name: str) -> Path | None:
    # No shell stands between an agent and the server. Unlike pathlib, these two raise for no name.
    path = os.path.expanduser(name)  # noqa: PTH111
    return Path(path) if os.path.lexists(path) else None
