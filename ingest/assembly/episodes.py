"""Benchmark results: documents that each hold one or more runs of a task. Every run is a trace of its own."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import JsonDocument, read_documents
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace


def as_episodes(traces: Iterable[Trace], damage: Anomalies) -> Iterator[Trace]:
    """Gives the runs distinct ids. The last that has a call carries the file's warnings, so they are given once."""
    last, seen = None, Counter[str]()
    for trace in traces:
        if last and last.invocations and trace.invocations:
            yield last
        if trace.invocations or not last:
            seen[trace.id] += bool(trace.invocations)
            last = trace if seen[trace.id] < 2 else trace.model_copy(update={"id": f"{trace.id}-{seen[trace.id]}"})
    if last:
        yield last.model_copy(update={"warnings": tuple(dict.fromkeys(damage.warnings() + last.warnings))})


def read_episodes(
    file: LogFile,
    episodes_of: Callable[[Json], Iterable[Json]],
    read: Callable[[JsonDocument, Json, TraceBuilder], Trace],
) -> Iterator[Trace]:
    """Damage inside an episode is that episode's alone."""
    damage = Anomalies()

    def traces() -> Iterator[Trace]:
        for document in read_documents(file, damage):
            with damage.guard(document.place):
                for episode in episodes_of(document.value):
                    with damage.guard(place := document.at(episode)):
                        trace = read(document, episode, TraceBuilder(Anomalies()))
                        if not trace.invocations:
                            damage.note("episode", place, "with no model call")
                        yield trace

    return as_episodes(traces(), damage)


def run_id(builder: TraceBuilder, *marks: object) -> str:
    """From the first call, and whatever else tells apart two runs that open alike."""
    first = next(iter(builder.calls.values()), None)
    opening = [first.id, *(builder[number].id for number in runs.members(first.input))] if first else []
    return stable_id(*opening, *marks)


def as_reward(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) <= sys.float_info.max else None
