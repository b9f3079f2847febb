"""OpenTelemetry spans with OpenInference's attributes, and Phoenix's exports of them."""

from inview.ingest.assembly.telemetry.conventions import is_openinference
from inview.ingest.assembly.telemetry.otlp import read, spans_in
from inview.ingest.assembly.telemetry.traces import VERSION, together
from inview.ingest.files.records import Json
from inview.ingest.readers import Reader


def _recognises(record: Json) -> bool:
    return any(map(is_openinference, spans_in(record)))


READER = Reader("openinference", _recognises, read, together, version=VERSION)
