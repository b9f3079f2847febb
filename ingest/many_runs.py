"""Files of many runs, where each run counts its own faults and the file has some more."""

from collections.abc import Iterable, Iterator

from inview.ingest.anomalies import Anomalies
from inview.models.trace import Trace


def with_file_warnings(traces: Iterable[Trace], damage: Anomalies) -> Iterator[Trace]:
    """The last run that has a call carries the file's warnings, so that they are given once."""
    last = None
    for trace in traces:
        if last and last.invocations and trace.invocations:
            yield last
        if trace.invocations or not last:
            last = trace
    if last:
        yield last.model_copy(update={"warnings": tuple(dict.fromkeys(damage.warnings() + last.warnings))})
