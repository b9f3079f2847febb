"""Benchmark results: documents that each hold one or more runs of a task. Every run is a trace of its own."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from inview.ingest.anomalies import Anomalies
from inview.ingest.builder import TraceBuilder
from inview.ingest.documents import Document, read_documents
from inview.ingest.files import LogFile
from inview.ingest.records import Json
from inview.models import runs
from inview.models.ids import stable_id
from inview.models.trace import Trace


def read_episodes(
    file: LogFile, episodes_of: Callable[[Json], Iterable[Json]], read: Callable[[Document, Json, TraceBuilder], Trace]
) -> Iterator[Trace]:
    """Damage inside an episode is that episode's alone. Damage between them is reported with each."""
    shared, traces = Anomalies(), []
    for document in read_documents(file, shared):
        with shared.guard(document.place):
            for episode in episodes_of(document.value):
                with shared.guard(document.at(episode)):
                    trace = read(document, episode, TraceBuilder(Anomalies()))
                    traces.append(trace)
                    if not trace.invocations:
                        shared.note("episode", document.at(episode), "with no model call")
    seen = Counter[str]()
    for trace in traces:
        seen[trace.id] += 1
        identity = trace.id if seen[trace.id] == 1 else f"{trace.id}-{seen[trace.id]}"
        yield trace.model_copy(update={"id": identity, "warnings": trace.warnings + shared.warnings()})


def run_id(builder: TraceBuilder, *marks: object) -> str:
    """From the first call, and whatever else tells apart two runs that open alike."""
    first = next(iter(builder.calls.values()), None)
    opening = [first.id, *(builder[number].id for number in runs.members(first.input))] if first else []
    return stable_id(*opening, *marks)


def as_reward(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
