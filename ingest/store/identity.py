"""Decides what a new trace is to the stored one that has its id: the same, a fuller or lesser copy, or another run."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import Literal, NamedTuple

from inview.ingest.store.prepared import CallMarks, PreparedTrace
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN
from inview.models.rules.policy import Policy

Outcome = Literal["added", "replaced", "unchanged", "reanalysed", "kept"]
"""What a load did with a trace. `kept` means that the stored copy is fuller, and stays."""

# As a log grows, a second account of a call can move its time a little.
_DRIFT = timedelta(minutes=1)


class RunLabels(NamedTuple):
    task: str | None
    reward: float | None


@dataclass(frozen=True, slots=True)
class StoredCopy:
    """What is needed of a stored trace to compare it with a new copy. The fields are as in PreparedTrace."""

    revision: str
    reader: str | None
    reader_version: int
    path: str
    policy: Policy
    calls: dict[str, CallMarks]
    file: str | None
    line: int | None
    blocks: int
    texts: frozenset[str]
    labels: RunLabels
    loaded_at: datetime


def as_stored(new: PreparedTrace, policy: Policy, loaded_at: datetime) -> StoredCopy:
    return StoredCopy(
        revision=new.revision,
        reader=new.source.reader,
        reader_version=new.reader_version,
        path=new.path,
        policy=policy,
        calls=new.calls,
        file=new.file,
        line=new.line,
        blocks=new.blocks,
        texts=new.texts,
        labels=_labels(new),
        loaded_at=loaded_at,
    )


def compare(new: PreparedTrace, old: StoredCopy, overruled: bool) -> Outcome | PreparedTrace:
    """What becomes of the new trace. If it is another run, this is the trace under an id of its own.

    A stored copy that is `overruled` is replaced even by a lesser one, if that comes from the same path.
    """
    if old.revision == new.revision:
        if _reader_changed(new, old):
            return "replaced"
        return "unchanged" if new.policy in (None, old.policy) else "reanalysed"
    if (overruled and old.path == new.path) or _is_same_log_read_anew(new, old):
        return "replaced"
    difference = _contradiction(new, old)
    if not difference and _is_fuller(new, old):
        return "replaced"
    if difference := _fork(new, old) or difference:
        return new.renamed(f"{new.id}-{stable_id(difference, length=8)}")
    return "kept"


def _labels(new: PreparedTrace) -> RunLabels:
    return RunLabels(new.header["task"], new.header["reward"])


def _reader_changed(new: PreparedTrace, old: StoredCopy) -> bool:
    if old.reader is None:
        return True
    return old.reader == new.source.reader and old.reader_version != new.reader_version


def _is_same_log(new: PreparedTrace, old: StoredCopy) -> bool:
    if old.path == new.path:
        return True
    # Version 1 of the store kept the folder or archive that was loaded, and the log's name below it.
    if old.reader is not None:
        return False
    loaded_as_before = (old.path, old.file) == (new.source.loaded_from, new.file)
    return loaded_as_before or PurePath(old.path, old.file or "") == PurePath(new.path)


def _is_same_log_read_anew(new: PreparedTrace, old: StoredCopy) -> bool:
    """Whether only the reader has changed. It may then find any other calls, but an agent's file may not be gone."""
    untouched = new.source.modified is not None and new.source.modified <= old.loaded_at
    if not (untouched and _reader_changed(new, old) and _is_same_log(new, old)):
        return False
    # One log can hold several runs with one id, and each starts at a line of its own.
    if new.line != old.line and _fork(new, old):
        return False
    return len(_calls_by_agent(new.calls)) >= len(_calls_by_agent(old.calls))


def _contradiction(new: PreparedTrace, old: StoredCopy) -> str | None:
    """What marks the new trace as another run, though it has calls with the stored one's ids.

    Where a log gives no ids they are made of the words, which two runs can share.
    """
    shared = [call for call in new.calls if call in old.calls]
    if not shared or (_reader_changed(new, old) and _is_same_log(new, old) and new.line == old.line):
        return None
    ours, theirs = new.calls[shared[0]], old.calls[shared[0]]
    opening = f"{ours.model} {ours.time}"
    if ours.model and theirs.model and ours.model not in theirs.model and theirs.model not in ours.model:
        return opening
    if ours.time and theirs.time and abs(ours.time - theirs.time) > _DRIFT:
        return opening
    if _is_same_log(new, old) and new.line == old.line:
        return None
    place = f"{new.path} {new.line}"
    if _differ(_labels(new), old.labels):
        return place
    if _reader_changed(new, old):
        return None
    if _differ(ours, theirs):
        return f"{opening} {ours.input_tokens}"
    if new.calls.keys() == old.calls.keys():
        other_words = not (new.texts <= old.texts or old.texts <= new.texts)
        if other_words or any(_differ(new.calls[call], old.calls[call]) for call in shared):
            return place
    return None


def _differ(ours: tuple[object, ...], theirs: tuple[object, ...]) -> bool:
    """Whether any value that both know differs."""
    pairs = zip(ours, theirs, strict=True)
    return any(one is not None and other is not None and one != other for one, other in pairs)


def _is_fuller(new: PreparedTrace, old: StoredCopy) -> bool:
    missing = old.calls.keys() - new.calls.keys()
    latest_by_agent = {marks.agent: call for call, marks in old.calls.items()}
    latest = set(latest_by_agent.values())
    if _reader_changed(new, old):
        # A changed reader may find other calls in the same log.
        return not missing & latest
    if not missing:
        return len(new.calls) > len(old.calls) or new.blocks >= old.blocks
    # In a log that is being written, an agent's latest call can still change its id.
    grown = _is_same_log(new, old) and PurePath(new.path).is_absolute() and old.blocks < new.blocks
    # It keeps its time, though, which a file that was written over with later calls does not.
    times = {marks.time for marks in new.calls.values()} | {None}
    if any(old.calls[call].time not in times for call in missing):
        return False
    return grown and missing <= latest and _calls_by_agent(old.calls) <= _calls_by_agent(new.calls)


def _calls_by_agent(calls: dict[str, CallMarks]) -> Counter[str]:
    return Counter(marks.agent for marks in calls.values())


def _fork(new: PreparedTrace, old: StoredCopy) -> str | None:
    """The first call at which the new copy goes its own way, if the two are different runs with one id.

    They are when they share no call, or when each has calls of the main agent that the other lacks.
    """
    only_old = [call for call, marks in old.calls.items() if marks.agent == MAIN and call not in new.calls]
    only_new = [call for call, marks in new.calls.items() if marks.agent == MAIN and call not in old.calls]
    if only_old and only_new:
        return only_new[0]
    return None if new.calls.keys() & old.calls.keys() else next(iter(new.calls))
