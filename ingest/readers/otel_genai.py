"""OpenTelemetry spans and log records. It takes any, since a file's first spans need not be a model's."""

from inview.ingest.reader import Reader
from inview.ingest.telemetry.containers import is_telemetry
from inview.ingest.telemetry.otlp import read
from inview.ingest.telemetry.traces import VERSION, together

READER = Reader("otel-genai", is_telemetry, read, together, version=VERSION)
