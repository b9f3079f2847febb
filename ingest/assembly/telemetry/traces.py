"""Sorts calls into traces: one for each session that they name, and otherwise one for each of the producer's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from inview.ingest.assembly.listings import ListingPages, as_partial
from inview.ingest.assembly.telemetry.assembler import SpanAssembler
from inview.ingest.assembly.telemetry.calls import ModelCall, find_calls
from inview.ingest.assembly.telemetry.conventions import is_openinference
from inview.ingest.assembly.telemetry.spans import LogRecord, SpanForest, TelemetrySpan
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import JsonDocument, read_documents
from inview.ingest.files.log_files import LogFile, Unreadable
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace

VERSION = 2
"""The version of every reader that is built on this package."""

_PLAIN_ID = re.compile(r"[0-9a-f-]{16,40}")


class Telemetry:
    """The spans of files that are read together, and what could not be read in each file."""

    def __init__(self) -> None:
        self.forest = SpanForest()
        self.listings = ListingPages()
        self.anomalies: defaultdict[str, Anomalies] = defaultdict(Anomalies)
        self.refusals: list[Unreadable] = []

    def documents(self, files: list[LogFile]) -> Iterator[tuple[JsonDocument, Anomalies]]:
        for file in files:
            try:
                for document in read_documents(file, self.anomalies[file.name]):
                    yield document, self.anomalies[file.name]
            except Unreadable as error:
                self.refusals.append(error)

    def read(
        self, files: list[LogFile], items: Callable[[JsonDocument, Anomalies], Iterable[TelemetrySpan | LogRecord]]
    ) -> None:
        for document, anomalies in self.documents(files):
            with anomalies.guard(document.place):
                batch = list(items(document, anomalies))
                self.forest.add(batch)
                self.listings.add(document.value, {item.trace for item in batch})

    def traces(self, format_name: str | None = None) -> Iterator[Trace]:
        """Without a name, a trace's format is the convention of its first call."""
        sessions: dict[str, str | None] = {}
        groups: dict[tuple[str | None, str], list[ModelCall]] = defaultdict(list)
        for call in find_calls(self.forest, self.anomalies):
            trace = call.home.span.trace
            session = sessions.setdefault(trace, call.session)
            groups[session, "" if session else trace].append(call)
        unfinished = self.listings.unfinished()
        for (session, _), calls in groups.items():
            built = self._trace(session, calls, format_name)
            yield as_partial(built) if any(call.span.trace in unfinished for call in calls) else built
        # A file that cannot be read costs the others nothing.
        if self.refusals:
            raise self.refusals[0]

    def _trace(self, session: str | None, calls: list[ModelCall], format_name: str | None) -> Trace:
        assembler = SpanAssembler()
        opening = calls[0].home.span
        files = sorted({account.span.place.file for call in calls for account in call.accounts})
        for call in calls:
            file = call.span.place.file
            if call.span.logs and self.anomalies[file].lost_between(Place(file, 0), Place(file, 2**62)):
                call.prompt.gaps.add("lost")
            with assembler.anomalies.guard(call.span.place):
                assembler.add(call)
        if not format_name:
            format_name = "openinference" if is_openinference(opening) else "otel-genai"
        trace = assembler.build(_identity(session, calls[0]), format_name, opening.project)
        damage = tuple(warning for file in files for warning in self.anomalies[file].warnings())
        return trace.model_copy(update={"warnings": damage + trace.warnings})


def together(files: list[LogFile]) -> list[list[LogFile]]:
    """A trace's spans, its log records and a session's turns can each be in a file of their own."""
    return [files]


def _identity(session: str | None, opening: ModelCall) -> str:
    """The trace's id. A service exports a session one trace at a time, and those must not replace each other."""
    span = opening.home.span
    if session and not span.exported:
        return stable_id("session", session)
    if span.trace.startswith("file:"):
        return stable_id(opening.id, span.start)
    return span.trace if _PLAIN_ID.fullmatch(span.trace) else stable_id(span.trace)
