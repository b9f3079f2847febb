"""Inspect AI's evaluation logs: one JSON document, or the members of an `.eval` archive. Each sample is a trace."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from inview.ingest.assembly.episodes import as_episodes
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import read_documents
from inview.ingest.files.log_files import LogFile, Unreadable
from inview.ingest.files.records import Json
from inview.ingest.readers import Reader
from inview.ingest.readers.inspect.sample import read_sample
from inview.models.facts.trace import Trace

_SAMPLE = {"id", "epoch", "input", "target"}
_TRANSCRIPTS = {"events", "transcript", "messages", "message_refs"}
# An archive's reductions, results and changes of configuration.
_SIDE_RECORDS = ({"scorer", "samples"}, {"total_samples", "completed_samples", "scores"}, {"changes", "provenance"})
# A sample's id may hold a slash.
_MEMBER = re.compile(r"(.*/)?(?:samples/.*_epoch_|_journal/|(?:header|summaries|reductions|results)\.json)")


def _recognises(record: Json) -> bool:
    return _is_header(record) or any(record.keys() >= keys for keys in (_SAMPLE, *_SIDE_RECORDS))


def _is_header(record: Json) -> bool:
    return isinstance(record.get("eval"), dict) and record["eval"].keys() >= {"task", "model", "created"}


def _group(files: list[LogFile]) -> Iterable[list[LogFile]]:
    """Groups the members of each archive, packed or not. One that was written twice counts as it was last written."""
    logs: dict[object, dict[str, LogFile]] = defaultdict(dict)
    for file in files:
        member = _MEMBER.match(file.name)
        logs[member[1] if member else file][file.name] = file
    return (sorted(members.values(), key=_order) for members in logs.values())


def _order(file: LogFile) -> tuple[bool, str, str]:
    """Headers, then samples by id and epoch."""
    identity, epoch = (str(file.first.get(key)).rjust(12) for key in ("id", "epoch"))
    return "eval" not in file.first, identity, epoch


def _read(files: list[LogFile]) -> Iterator[Trace]:
    damage = Anomalies()
    return as_episodes(_traces(files, damage), damage)


def _traces(files: list[LogFile], damage: Anomalies) -> Iterator[Trace]:
    evaluation: Json = {}
    for file in files:
        for document in read_documents(file, damage):
            record = document.value
            if "message_refs" in record:
                raise Unreadable("holds samples in Inspect's internal chunked layout; open the log it was made from")
            if isinstance(record.get("eval"), dict):
                evaluation = record["eval"]
            for sample in _samples(record):
                with damage.guard(place := document.at(sample)):
                    trace = read_sample(sample, evaluation, document, READER.name)
                    if not trace.invocations:
                        damage.note("sample", place, "with no model call")
                    yield trace


def _samples(record: Json) -> list[Json]:
    if isinstance(record.get("eval"), dict):
        samples = record.get("samples") or []
        return samples if isinstance(samples, list) else [samples]
    if "epoch" in record and record.keys() & _TRANSCRIPTS:
        return [record]
    return []


READER = Reader("inspect", _recognises, _read, _group, version=2)
