"""Logged requests and responses of Anthropic Messages, OpenAI Chat Completions and OpenAI Responses."""

from collections.abc import Iterator

from inview.ingest.anomalies import Anomalies
from inview.ingest.files import LogFile
from inview.ingest.reader import Reader
from inview.ingest.readers.api_log.exchanges import exchanges, is_log_record
from inview.ingest.records import read_records
from inview.ingest.requests.request import read_request
from inview.ingest.requests.session import Session
from inview.models.trace import Trace


def _read(files: list[LogFile]) -> Iterator[Trace]:
    """One trace for each session that the requests name, and one for those that name none."""
    (file,) = files
    anomalies = Anomalies()
    sessions: dict[str | None, Session] = {}
    for record, place, *_ in read_records(file, anomalies):
        with anomalies.guard(place):
            for exchange in exchanges(record, place, anomalies):
                with anomalies.guard(place):
                    request = read_request(exchange.body)
                    if request.session not in sessions:
                        sessions[request.session] = Session(anomalies)
                    sessions[request.session].add(request, exchange, place)
    for name, session in (sessions or {None: Session(anomalies)}).items():
        yield session.build(name, READER.name)


READER = Reader("api-log", is_log_record, _read, loose=True)
