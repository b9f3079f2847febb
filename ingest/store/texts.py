"""The stored texts, read without opening their traces."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from inview.ingest.store.database import connect

_OF_TRACES = """SELECT text FROM texts
    WHERE hash IN (SELECT text_hash FROM blocks WHERE $ids::VARCHAR[] IS NULL OR trace_id IN (SELECT unnest($ids)))"""
# A title is the trace's own, or the start of a request. Only one that was shortened needs its source.
_TITLE_SOURCES = """WITH shortened AS (SELECT trace_id, title FROM summaries WHERE ends_with(title, '…'))
    SELECT title FROM traces WHERE title IS NOT NULL AND id IN (SELECT trace_id FROM shortened)
    UNION
    SELECT left(text, 2000) FROM shortened JOIN blocks USING (trace_id) JOIN texts ON hash = text_hash
    WHERE kind IN ('user_message', 'task') AND contains(left(text, 400), split_part(rtrim(title, '…'), ' ', -1))"""


def stored_texts(store: Path, trace_ids: Sequence[str] | None = None) -> Iterator[str]:
    """Each distinct text of these traces, or of all."""
    return _texts(store, _OF_TRACES, {"ids": trace_ids})


def title_sources(store: Path) -> Iterator[str]:
    """The texts that the stored titles were cut from."""
    return _texts(store, _TITLE_SOURCES, {})


def _texts(store: Path, query: str, parameters: dict[str, object]) -> Iterator[str]:
    if not store.exists():
        return
    with connect(store) as connection:
        table = connection.sql(query, params=parameters).to_arrow_table()
    for text in table.column(0):
        yield text.as_py()
