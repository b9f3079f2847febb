"""OpenTelemetry spans with OpenInference's attributes, and Phoenix's exports of them."""

from inview.ingest.reader import Reader
from inview.ingest.records import Json
from inview.ingest.telemetry.conventions import is_openinference
from inview.ingest.telemetry.otlp import read, spans_in
from inview.ingest.telemetry.traces import VERSION, together


def _recognises(record: Json) -> bool:
    return any(map(is_openinference, spans_in(record)))


READER = Reader("openinference", _recognises, read, together, version=VERSION)
