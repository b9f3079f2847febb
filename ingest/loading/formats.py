"""Finds the readers, those in `readers/` and those of plugins, and tells which one reads a file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

from inview.ingest.files.anomalies import MALFORMED, Anomalies
from inview.ingest.files.log_files import LogFile, NotATrace, OverLimit, Unreadable, UnusableLog
from inview.ingest.files.records import Json, after_prefix, read_records
from inview.ingest.loading.plugins import plugin_readers
from inview.ingest.readers import Reader, built_in_readers

# How much bookkeeping or console output a log can open with. The refusal of a longer file says so.
_SNIFFED_LINES = 20_000
# The rows of a table all have the same columns.
_SNIFFED_ROWS = 200
_SNIFFED_PREFIX_BYTES = 2**22
EMPTY = "empty"
_LOG_SUFFIXES = {".json", ".jsonl", ".ndjson", ".traj", ".eval", ".har"}
_PACKED_SUFFIXES = {".gz", ".zst", ".xz", ".bz2", ".7z", ".zip"}
_OPENS_PLAIN_LIST = re.compile(rb'\s*(?:\[\s*)+(?:"|-?[\d.]+\s*,)')
_OPENS_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
# Each kind of packed file, with the offset and the bytes that mark it.
# A tar would otherwise be read as one log with damaged lines.
_PACKINGS = {
    "a tar archive": (257, (b"ustar\0", b"ustar  \0")),
    "a zip inside another archive": (0, (b"PK\x03\x04",)),
    "packed with xz": (0, (b"\xfd7zXZ",)),
    "packed with bzip2": (4, (b"1AY&SY",)),
    "packed with 7-Zip": (0, (b"7z\xbc\xaf",)),
}


class ReaderRegistry(dict[str, Reader]):
    """Gives any reader by its name. It holds only those that have been asked for, since importing them all is slow."""

    def __init__(self) -> None:
        self._plugins = {reader.name: reader for reader in plugin_readers()}

    def __missing__(self, name: str) -> Reader:
        for reader in self.in_order():
            if reader.name == name:
                return self.setdefault(name, reader)
        raise KeyError(name)

    def in_order(self) -> Iterator[Reader]:
        """All readers, in the order that they are asked. Plugins come first, and one can replace a built-in reader."""
        yield from self._plugins.values()
        yield from (reader for reader in built_in_readers() if reader.name not in self._plugins)


@cache
def readers_by_name() -> ReaderRegistry:
    return ReaderRegistry()


def recognise(file: LogFile) -> Reader:
    """The file's reader, told from its first records. It sets `file.first`, or raises Unreadable with the reason."""
    with file.open() as stream:
        start = stream.read(8192)
    refusal = UnusableLog if log_suffix(file.name) in _LOG_SUFFIXES else NotATrace
    for packing, (offset, marks) in _PACKINGS.items():
        if start.startswith(marks, offset):
            raise refusal(f"{packing}; unpack it first")
    anomalies = Anomalies()
    records = 0
    is_table = False
    for record in read_records(file, anomalies, _SNIFFED_LINES, salvage=True):
        if reader := _reader_of(record.value, record.is_row):
            file.first = _outline(record.value)
            return reader
        is_table = record.is_row
        if record.value:
            records += 1
        if is_table and records == _SNIFFED_ROWS:
            break
    if is_table:
        raise NotATrace("a table, but not a trace in any format that inview reads")
    raise _refusal(file, start, records, anomalies, refusal)


def log_suffix(name: str) -> str | None:
    """A file's suffix, before any that packing added. A hidden file has none, since it is no run's log."""
    path = PurePosixPath(name.lower())
    if path.name.startswith("."):
        return None
    if path.suffix in _PACKED_SUFFIXES:
        path = path.with_suffix("")
    return path.suffix


def _reader_of(record: Json, is_row: bool = False) -> Reader | None:
    for reader in readers_by_name().in_order():
        # Any table can have columns such as `role` and `content`.
        if is_row and reader.loose:
            continue
        with suppress(*MALFORMED):
            if reader.recognises(record):
                return reader
    return None


def _refusal(file: LogFile, start: bytes, records: int, anomalies: Anomalies, by_name: type[NotATrace]) -> Unreadable:
    """Why no reader knew a file. `by_name` is what its name makes of it, where its content does not tell."""
    for warning in anomalies.warnings():
        if "nested" in warning:
            return OverLimit(warning)
    if _is_prefixed_log(file):
        return UnusableLog("text stands before the JSON of its lines, such as a time or a name; remove that prefix")
    lost = anomalies.losses(file.name)
    extent = f", as far as its first {_SNIFFED_LINES:,} lines show" if records + lost >= _SNIFFED_LINES else ""
    if (records and not anomalies.warnings()) or _OPENS_PLAIN_LIST.match(start):
        return NotATrace(f"JSON, but not a trace in any format that inview reads{extent}")
    if records:
        return by_name(f"JSON, but cut off, or not a trace in any format that inview reads{extent}")
    refusal = UnusableLog if _OPENS_JSON.match(start) and log_suffix(file.name) is not None else by_name
    if b"\0" in start:
        return refusal("binary, not a trace")
    if lost and log_suffix(file.name) == ".csv":
        return refusal("a CSV file whose first line is not the column names of an export")
    return refusal(f"not JSON, or cut off{extent}" if lost else EMPTY)


def _is_prefixed_log(file: LogFile) -> bool:
    """Whether most of the first lines are some text and then JSON, and a reader knows that JSON."""
    with file.open() as stream:
        lines = stream.read(_SNIFFED_PREFIX_BYTES).decode(errors="replace").split("\n", _SNIFFED_ROWS)[:_SNIFFED_ROWS]
    records = [record for record in map(after_prefix, lines) if record]
    return 2 * len(records) >= len(list(filter(None, lines))) and any(map(_reader_of, records))


def _outline(record: Json) -> Json:
    """The record without its lists and the ends of long strings. One is kept for each file, and can be a whole log."""
    outline: Json = {}
    for key, value in record.items():
        if isinstance(value, dict):
            outline[key] = _outline(value)
        elif isinstance(value, str):
            outline[key] = value[:1000]
        elif not isinstance(value, list):
            outline[key] = value
    return outline
