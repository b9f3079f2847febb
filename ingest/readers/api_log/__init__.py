"""Logged requests and responses of Anthropic Messages, OpenAI Chat Completions and Responses, and Gemini."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from inview.ingest.assembly.listings import ListingPages, as_partial
from inview.ingest.assembly.requests.assembler import RequestAssembler
from inview.ingest.assembly.requests.request import MessageCache, read_request
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import JsonDocument
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, Record, read_records
from inview.ingest.readers import Reader
from inview.ingest.readers.api_log import har, litellm
from inview.ingest.readers.api_log.exchanges import LoggedCall, is_pair, read_pair
from inview.models.facts.trace import Trace

_DAWN = datetime.min.replace(tzinfo=UTC)


def _recognises(record: Json) -> bool:
    return har.is_archive(record) or litellm.is_row(_entries(record)[0]) or is_pair(record)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    """One trace for each session that the requests name, and one for those that name none."""
    (file,) = files
    anomalies = Anomalies()
    cache = MessageCache()
    listings = ListingPages()
    sessions: dict[str | None, RequestAssembler] = {}
    for logged, place in _in_call_order(file, anomalies, listings):
        with anomalies.guard(place):
            request = read_request(logged.exchange.body, cache)
            if request.session not in sessions:
                sessions[request.session] = RequestAssembler(anomalies)
            if request.fidelity != "exact":
                anomalies.note("call", place, "using cached content that the request does not hold")
            if logged.fidelity != "exact":
                request = replace(request, fidelity=logged.fidelity)
            request = replace(request, thread=logged.thread or request.thread)
            sessions[request.session].add_once(request, logged.exchange, place)
    if not sessions:
        sessions[None] = RequestAssembler(anomalies)
    for name, session in sessions.items():
        trace = session.build(name, READER.name)
        yield as_partial(trace) if listings.unfinished() else trace


def _in_call_order(file: LogFile, anomalies: Anomalies, listings: ListingPages) -> Iterable[tuple[LoggedCall, Place]]:
    """A log of pairs is written as calls are made, and streams. Exports come in any order, often newest first."""
    # Part of a list of calls is worth having. Part of one request would pass for the whole of it.
    listed = isinstance(file.first.get("log"), dict) or file.first.keys() <= litellm.PAGE_KEYS
    calls = _calls(read_records(file, anomalies, salvage=listed), anomalies, listings)
    if not (listed or litellm.is_row(file.first)):
        return calls
    held = list(calls)
    if all(logged.exchange.time for logged, _ in held):
        held.sort(key=lambda call: call[0].exchange.time or _DAWN)
    return held


def _calls(
    records: Iterable[Record], anomalies: Anomalies, listings: ListingPages
) -> Iterator[tuple[LoggedCall, Place]]:
    for record in records:
        document = JsonDocument(record)
        with anomalies.guard(record.place):
            listings.add(record.value, {record.place.file})
            for entry in _entries(record.value):
                place = record.place if entry is record.value else document.at(entry)
                with anomalies.guard(place):
                    if logged := _read_entry(entry, place, anomalies):
                        yield logged, place


def _entries(record: Json) -> list[Json]:
    if har.is_archive(record):
        entries: list[Json] = record["log"]["entries"]
        return entries
    return litellm.rows(record) or [record]


def _read_entry(entry: Json, place: Place, anomalies: Anomalies) -> LoggedCall | None:
    if litellm.is_row(entry):
        return litellm.read_row(entry, place, anomalies)
    return read_pair(har.as_pair(entry) if har.is_entry(entry) else entry, place, anomalies)


READER = Reader("api-log", _recognises, _read, loose=True, version=2)
