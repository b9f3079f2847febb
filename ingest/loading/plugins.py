"""Readers that other packages add. A plugin turns its records into native ones, and imports nothing of inview."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import entry_points
from itertools import chain
from typing import Protocol
from zlib import crc32

from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile, Unreadable
from inview.ingest.files.records import Json, read_records
from inview.ingest.readers import Reader
from inview.models.facts.trace import Trace

_GROUP = "inview.readers"


class Plugin(Protocol):
    def recognises(self, record: Json) -> bool: ...

    def read(self, records: Iterator[Json]) -> Iterable[Json]: ...


def plugin_readers() -> Iterator[Reader]:
    """The readers of the installed plugins. One that cannot be loaded is reported, and the others work."""
    for entry in sorted(entry_points(group=_GROUP), key=lambda entry: entry.name):
        try:
            adapter = _Adapter(entry.name, entry.load())
        except Exception as error:
            logging.getLogger("inview").warning("warning: the reader plugin %s cannot be loaded: %r", entry.name, error)
        else:
            # A new release of the plugin's package counts as a changed reader.
            version = crc32((entry.dist.version if entry.dist else "").encode()) >> 1
            yield Reader(entry.name, adapter.recognises, adapter.read, version=version)


class _Adapter:
    """Makes a reader of a plugin, and keeps the plugin's errors from stopping a load."""

    def __init__(self, name: str, plugin: Plugin) -> None:
        self.name = name
        self._recognises = plugin.recognises
        self._read = plugin.read

    def recognises(self, record: Json) -> bool:
        with suppress(Exception):
            return bool(self._recognises(record))
        return False

    def read(self, files: list[LogFile]) -> Iterator[Trace]:
        # The native records are slow to import, and most loads need none.
        from inview.ingest.assembly.native.reading import native_traces

        (file,) = files
        anomalies = Anomalies()
        return native_traces(self._converted(file, anomalies), anomalies)

    def _converted(self, file: LogFile, anomalies: Anomalies) -> Iterator[tuple[Json, Place]]:
        """The plugin's native records, each placed at the line that the plugin took last."""
        from inview.ingest.assembly.native.records import VERSION

        place = Place(file.name, 1)

        def values() -> Iterator[Json]:
            nonlocal place
            for record in read_records(file, anomalies, salvage=True):
                place = record.place
                yield record.value

        try:
            converted = iter(self._read(values()))
            opening = [next(converted, {"type": "trace"})]
            if opening[0].get("type") != "trace":
                opening.insert(0, {"type": "trace"})
            for value in chain(opening, converted):
                header = {"inview": VERSION, "format": self.name} if value.get("type") == "trace" else {}
                yield header | value, place
        except Unreadable:
            raise
        except Exception as error:
            raise Unreadable(f"the {self.name} plugin failed at line {place.line}: {error!r}") from None
