"""The native format, written by `inview export`, by the recorder or by hand."""

from collections.abc import Iterator

from inview.ingest.assembly.captures import CAPTURE, with_working_agent_as_main
from inview.ingest.assembly.native.reading import is_header, native_traces
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, read_records
from inview.ingest.readers import Reader
from inview.models.facts.trace import Trace


def _read(files: list[LogFile]) -> Iterator[Trace]:
    (file,) = files
    anomalies = Anomalies()
    for trace in native_traces(((record.value, record.place) for record in read_records(file, anomalies)), anomalies):
        yield with_working_agent_as_main(trace) if trace.format == CAPTURE else trace


def _recognises(record: Json) -> bool:
    return is_header(record) or (record.get("type") == "block" and {"id", "kind"} <= record.keys())


READER = Reader("native", _recognises, _read, version=2)
