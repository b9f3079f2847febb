"""Sessions of pi, and of OpenClaw, which is built on it."""

from collections.abc import Iterator

from inview.ingest.anomalies import Anomalies
from inview.ingest.builder import TraceBuilder
from inview.ingest.decoders.parts import as_text
from inview.ingest.files import LogFile
from inview.ingest.reader import Reader
from inview.ingest.readers.pi.tree import Tree
from inview.ingest.records import Json, read_records
from inview.models.ids import stable_id
from inview.models.trace import Trace


def _recognises(record: Json) -> bool:
    if record.get("type") == "session":
        return {"id", "timestamp", "cwd"} <= record.keys()
    return record.get("type") == "message" and {"stopReason", "api"} <= record.get("message", {}).keys()


def _read(files: list[LogFile]) -> Iterator[Trace]:
    (file,) = files
    builder = TraceBuilder(Anomalies())
    tree = Tree(builder)
    for entry, place, *_ in read_records(file, builder.anomalies):
        with builder.anomalies.guard(place):
            tree.add(entry, place)
    identity = as_text(tree.header.get("id")) or stable_id(next(iter(builder.calls), None))
    yield builder.build(identity, READER.name, title=tree.title, project=tree.cwd)


READER = Reader("pi", _recognises, _read)
