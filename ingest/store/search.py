"""Finds a literal text in all stored traces, without opening one."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from inview.ingest.files.log_files import printable
from inview.ingest.store.scope import Scope, scoped
from inview.models.context.search import spellings_of
from inview.models.facts.errors import InviewError

AROUND = 100
_LONGEST = 10_000

# One row a trace, for the first block that was sent or else the first in the log.
_FIND = """CREATE TEMP TABLE hits AS
    SELECT b.trace_id, b.id AS block, b.kind, b.text_hash, b.file, b.line, l.first_step IS NOT NULL AS in_input,
           coalesce(l.first_step, l.near_step) AS step, max(l.last_step) OVER trace AS last_step,
           count(*) OVER trace AS blocks, count(l.first_step) OVER trace AS blocks_in_input
    FROM blocks b JOIN labels l ON l.trace_id = b.trace_id AND l.block = b.number
    WHERE b.text_hash IN (SELECT hash FROM texts WHERE regexp_matches(text, $pattern))
      AND b.trace_id IN (SELECT trace_id FROM chosen)
    WINDOW trace AS (PARTITION BY b.trace_id)
    QUALIFY row_number() OVER (PARTITION BY b.trace_id ORDER BY l.first_step NULLS LAST, b.number) = 1"""
_COUNT = "SELECT (SELECT count(*) FROM chosen), count(*) FILTER (in_input), count(*) FILTER (NOT in_input) FROM hits"
_LIST = """
    WITH page AS (
        FROM hits JOIN chosen USING (trace_id) ORDER BY in_input DESC, started DESC NULLS LAST, trace_id LIMIT $most
    ), matched AS (
        SELECT hash, text, regexp_extract(text, $pattern) AS found, instr(text, found) AS place
        FROM texts WHERE hash IN (SELECT text_hash FROM page)
    )
    SELECT p.trace_id, title, format, started, in_input, p.step, s.invocation, last_step, blocks, blocks_in_input,
           block, kind, file, line, text[greatest(1, place - $around):place - 1], found,
           substr(text, place + length(found), $around)
    FROM page p JOIN matched ON hash = text_hash JOIN steps s ON s.trace_id = p.trace_id AND s.step = p.step
    ORDER BY in_input DESC, started DESC NULLS LAST, p.trace_id"""


@dataclass(slots=True)
class SearchHit:
    """One trace that holds the text, and the first block in it that does."""

    id: str
    title: str
    format: str
    started: datetime | None
    in_input: bool
    step: int
    """The first call whose input held the text. If none did, the call that wrote it or that it was logged beside."""
    invocation: str
    last_step: int | None
    blocks: int
    blocks_in_input: int
    block: str
    kind: str
    file: str | None
    line: int | None
    before: str
    match: str
    after: str


@dataclass(frozen=True, slots=True)
class SearchResults:
    searched: int = 0
    in_input: int = 0
    only_in_log: int = 0
    hits: tuple[SearchHit, ...] = ()
    """Traces where it was in an input come first, and the newest first among them."""


def search_store(store: Path, text: str, scope: Scope, *, ignore_case: bool = False, most: int) -> SearchResults:
    if not 0 < len(text) <= _LONGEST:
        raise InviewError(f"the text to look for must have 1 to {_LONGEST:,} characters")
    if not store.exists():
        return SearchResults()
    pattern = spellings_of(printable(text))
    if ignore_case:
        pattern = f"(?i){pattern}"
    with scoped(store, scope) as connection:
        connection.execute(_FIND, {"pattern": pattern})
        [(searched, in_input, only_in_log)] = connection.execute(_COUNT).fetchall()
        rows = connection.execute(_LIST, {"pattern": pattern, "most": most, "around": AROUND}).fetchall()
    hits = tuple(SearchHit(*row) for row in rows)
    for hit in hits:
        if hit.started:
            hit.started = hit.started.replace(tzinfo=UTC)
    return SearchResults(searched, in_input, only_in_log, hits)
