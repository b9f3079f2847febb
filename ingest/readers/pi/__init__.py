"""Sessions of pi, and of OpenClaw, which is built on it."""

from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text, read_records
from inview.ingest.readers import Reader
from inview.ingest.readers.pi.replay import PiReplay
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace


def _recognises(record: Json) -> bool:
    if record.get("type") == "session":
        return {"id", "timestamp", "cwd"} <= record.keys()
    return record.get("type") == "message" and {"stopReason", "api"} <= record.get("message", {}).keys()


def _read(files: list[LogFile]) -> Iterator[Trace]:
    (file,) = files
    builder = TraceBuilder(Anomalies())
    replay = PiReplay(builder)
    for entry, place, *_ in read_records(file, builder.anomalies):
        with builder.anomalies.guard(place):
            replay.add(entry, place)
    identity = as_text(replay.header.get("id")) or stable_id(builder.first_call_id)
    yield builder.build(identity, READER.name, title=replay.title, project=replay.cwd)


READER = Reader("pi", _recognises, _read, version=2)
