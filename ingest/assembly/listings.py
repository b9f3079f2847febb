"""Pages of a service's listing, as they were saved from its API. What a page holds is whole only with the others."""

from typing import NamedTuple

from inview.ingest.decoders.usage import as_count
from inview.ingest.files.documents import member
from inview.ingest.files.records import Json
from inview.models.facts.trace import Trace

_ROWS = ("data", "items", "runs")
_NEXT = (("meta", "cursor"), ("cursors", "next"), ("next_cursor",))
_PREVIOUS = (("cursors", "prev"), ("previous_cursor",))
_WARNING = "Some pages of the service's listing are missing, so calls may be too. Open all of its pages together."


class _CursorPage(NamedTuple):
    traces: frozenset[str]
    has_next: bool
    has_previous: bool


class ListingPages:
    """The pages among the documents that are read together."""

    def __init__(self) -> None:
        self._cursor_pages: list[_CursorPage] = []
        # A listing is known by its numbers of pages and of rows. Each holds the traces on each page that was read.
        self._numbered: dict[tuple[int, int | None], dict[int, set[str]]] = {}

    def add(self, document: Json, traces: set[str]) -> None:
        """Notes a document, with the traces that it has rows of. One that is no page is passed over."""
        if not any(isinstance(document.get(key), list) for key in _ROWS):
            return
        about = document["meta"] if isinstance(document.get("meta"), dict) else document
        pages = as_count(about.get("totalPages", about.get("total_pages")))
        if pages is not None:
            rows = as_count(about.get("totalItems", about.get("total_items", about.get("total"))))
            listing = self._numbered.setdefault((pages, rows), {})
            listing.setdefault(as_count(about.get("page")) or 1, set()).update(traces)
        else:
            has_next = any(member(document, *path) for path in _NEXT)
            has_previous = any(member(document, *path) for path in _PREVIOUS)
            self._cursor_pages.append(_CursorPage(frozenset(traces), has_next, has_previous))

    def unfinished(self) -> set[str]:
        """The traces that may have rows on a page that was not read."""
        found: set[str] = set()
        for (pages, _), listing in self._numbered.items():
            if len(listing) < pages:
                found.update(*listing.values())
        last_pages = [page for page in self._cursor_pages if not page.has_next]
        first_pages = [page for page in self._cursor_pages if not page.has_previous]
        for page in self._cursor_pages:
            if not (_any_belongs(last_pages, page) and _any_belongs(first_pages, page)):
                found |= page.traces
        return found


def as_partial(trace: Trace) -> Trace:
    """The trace of an unfinished listing. What its calls say may rest on a call that is missing."""
    calls = tuple(
        call.model_copy(update={"fidelity": "partial"}) if call.fidelity == "exact" else call
        for call in trace.invocations
    )
    return trace.model_copy(update={"invocations": calls, "warnings": (_WARNING, *trace.warnings)})


def _any_belongs(others: list[_CursorPage], page: _CursorPage) -> bool:
    """Whether one of the others can be of this page's listing. A page of one trace is taken to list only that one."""
    return any(len(page.traces) > 1 or not other.traces or other.traces & page.traces for other in others)
