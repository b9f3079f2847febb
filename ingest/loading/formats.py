"""Finds the readers, those in `readers/` and those of plugins, and tells which one reads a file."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from inview.ingest import readers
from inview.ingest.files.anomalies import MALFORMED, Anomalies
from inview.ingest.files.log_files import LogFile, NotATrace, OverLimit, Unreadable
from inview.ingest.files.records import Json, read_records
from inview.ingest.loading.plugins import plugin_readers
from inview.ingest.readers import Reader

# A log can open with any amount of bookkeeping or console output, but not more than this.
_SNIFFED_LINES = 2000
# Each kind of packed file, with the offset and the bytes that mark it.
# A tar would otherwise be read as one log with damaged lines.
_PACKINGS = {
    "a tar archive": (257, (b"ustar\0", b"ustar  \0")),
    "a zip inside another archive": (0, (b"PK\x03\x04",)),
    "packed with zstd": (0, (b"\x28\xb5\x2f\xfd",)),
    "packed with xz": (0, (b"\xfd7zXZ",)),
    "packed with bzip2": (4, (b"1AY&SY",)),
    "packed with 7-Zip": (0, (b"7z\xbc\xaf",)),
}


def _built_in_readers() -> list[Reader]:
    modules = [import_module(f"{readers.__name__}.{module.name}") for module in iter_modules(readers.__path__)]
    return sorted((module.READER for module in modules), key=lambda reader: (reader.loose, reader.name))


READERS = _built_in_readers()


@cache
def readers_by_name() -> dict[str, Reader]:
    """All readers, in the order that they are asked. Plugins come first, and one can replace a built-in reader."""
    plugins = {reader.name: reader for reader in plugin_readers()}
    return plugins | {reader.name: reader for reader in READERS if reader.name not in plugins}


def recognise(file: LogFile) -> Reader:
    """The file's reader, told from its first records. It sets `file.first`, or raises Unreadable with the reason."""
    with file.open() as stream:
        start = stream.read(8192)
    for packing, (offset, marks) in _PACKINGS.items():
        if start.startswith(marks, offset):
            raise NotATrace(f"{packing}; unpack it first")
    anomalies = Anomalies()
    any_record = False
    for record in read_records(file, anomalies, _SNIFFED_LINES, salvage=True):
        any_record = True
        for reader in readers_by_name().values():
            with suppress(*MALFORMED):
                if reader.recognises(record.value):
                    file.first = _outline(record.value)
                    return reader
    raise _refusal(start, any_record, anomalies.warnings())


def _refusal(start: bytes, any_record: bool, warnings: tuple[str, ...]) -> Unreadable:
    """Why no reader knew a file."""
    for warning in warnings:
        if "nested" in warning:
            return OverLimit(warning)
    if any_record:
        cut = "cut off, or " if warnings else ""
        return NotATrace(f"JSON, but {cut}not a trace in any format that inview reads")
    if b"\0" in start:
        return NotATrace("binary, not a trace")
    return NotATrace("not JSON, or cut off" if warnings else "empty")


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
