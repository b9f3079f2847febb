"""OpenTelemetry's spans and log records as traces, from files or from export requests."""

from collections.abc import Iterable, Iterator

from inview.ingest.assembly.telemetry.calls import find_calls, fingerprint
from inview.ingest.assembly.telemetry.containers import items
from inview.ingest.assembly.telemetry.conventions import session_of
from inview.ingest.assembly.telemetry.spans import LogRecord, TelemetrySpan
from inview.ingest.assembly.telemetry.traces import Telemetry
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import JsonDocument
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, Record
from inview.models.facts.trace import Trace

_MINUTE = 60 * 10**9


def read(files: list[LogFile]) -> Iterator[Trace]:
    telemetry = Telemetry()
    telemetry.read(files, _items)
    return telemetry.traces()


def traces_from(requests: Iterable[Json], name: str) -> list[Trace]:
    """The traces that have a call, as a file called `name` with one request a line would give them."""
    return [trace for trace in _received(requests, name).traces() if trace.invocations]


def conversation_keys(request: Json) -> set[str]:
    """Requests that share a key, directly or through others, must be read together.

    The keys are trace ids, session ids, and a mark of each call and its time, which its twin in another trace shares.
    """
    telemetry = _received([request], "")
    spans = list(telemetry.forest.spans())
    keys = {span.trace for span in spans}
    keys.update(f"session:{session}" for session in map(session_of, spans) if session)
    for call in find_calls(telemetry.forest, telemetry.anomalies):
        for account in call.accounts:
            if mark := fingerprint(account):
                keys.update(f"call:{mark}:{int(time // _MINUTE)}" for time in (account.span.start, account.span.end))
    return keys


def spans_in(record: Json) -> Iterator[TelemetrySpan]:
    found = _items(JsonDocument(Record(record, Place("", 0))), Anomalies())
    return (item for item in found if isinstance(item, TelemetrySpan))


def _received(requests: Iterable[Json], name: str) -> Telemetry:
    telemetry = Telemetry()
    for line, request in enumerate(requests, 1):
        telemetry.forest.add(_items(JsonDocument(Record(request, Place(name, line))), telemetry.anomalies[name]))
    return telemetry


def _items(document: JsonDocument, anomalies: Anomalies) -> Iterator[TelemetrySpan | LogRecord]:
    return items(document.value, document.at, anomalies)
