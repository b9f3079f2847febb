"""Splits benchmark results into traces. A document holds one or more episodes: runs of a task, each one trace."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from inview.ingest.assembly.builder import TraceBuilder, numbered
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import JsonDocument, read_documents
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Block, Trace

NO_START = "whose start is not in the log"


def as_episodes(traces: Iterable[Trace], damage: Anomalies) -> Iterator[Trace]:
    """The traces that have a call, with distinct ids. If none has a call, the first trace is given all the same.

    The last one carries the file's warnings, so that they are shown once.
    """
    last = None
    seen = Counter[str]()
    for trace in traces:
        if not trace.invocations:
            last = last or trace
            continue
        if last and last.invocations:
            yield last
        last = trace.model_copy(update={"id": numbered(trace.id, seen)})
    if last:
        yield last.model_copy(update={"warnings": tuple(dict.fromkeys(damage.warnings() + last.warnings))})


def read_episodes(
    file: LogFile,
    episodes_of: Callable[[Json], Iterable[Json]],
    read: Callable[[JsonDocument, Json, TraceBuilder], Trace],
) -> Iterator[Trace]:
    """Reads each episode of a file on a builder of its own, so that damage in one leaves the others whole."""
    damage = Anomalies()

    def traces() -> Iterator[Trace]:
        for document in read_documents(file, damage):
            with damage.guard(document.place):
                for episode in episodes_of(document.value):
                    with damage.guard(place := document.at(episode)):
                        if damage.is_repeat(content_id(episode), place, "episode"):
                            continue
                        trace = read(document, episode, TraceBuilder(Anomalies()))
                        if not trace.invocations:
                            damage.note("episode", place, "with no model call")
                        yield trace

    return as_episodes(traces(), damage)


def run_id(builder: TraceBuilder, *marks: object) -> str:
    """A trace id made from the first call, and from `marks` that tell apart two runs that open alike."""
    first = next(iter(builder.calls.values()), None)
    opening = [first.id, *(builder[number].id for number in runs.members(first.input))] if first else []
    return stable_id(*opening, *marks)


def content_id(record: object) -> str:
    """A hash of all that a record holds, to tell when a log has it twice."""
    return stable_id(as_text(record), length=32)


def opens_midway(history: Iterable[Block | Part]) -> bool:
    """Whether a history opens with a tool's call or result, with nothing before it that could have asked for one."""
    for block in history:
        if block.kind in ("tool_call", "tool_result"):
            return True
        if block.role != "assistant" and block.kind not in ("tool_preamble", "tool_definition"):
            return False
    return False


def as_reward(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) <= sys.float_info.max else None
