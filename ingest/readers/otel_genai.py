"""OpenTelemetry spans and log records. It takes any, since a file's first spans need not be a model's."""

from inview.ingest.assembly.telemetry.containers import is_telemetry
from inview.ingest.assembly.telemetry.otlp import read
from inview.ingest.assembly.telemetry.traces import VERSION, together
from inview.ingest.readers import Reader

READER = Reader("otel-genai", is_telemetry, read, together, version=VERSION)
