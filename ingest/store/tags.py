"""The user's tags. Like notes, they outlive their trace, and nothing but the user changes them."""

from collections.abc import Iterable
from pathlib import Path

from inview.ingest.store.database import connect
from inview.models.facts.errors import InviewError

_LONGEST = 100
_PAIRS = "SELECT trace_id, tag FROM unnest($1::VARCHAR[]) ids(trace_id), unnest($2::VARCHAR[]) names(tag)"


def add_tags(store: Path, trace_ids: Iterable[str], tags: Iterable[str]) -> None:
    """Gives each trace each tag that it lacks."""
    _change(store, f"INSERT INTO tags {_PAIRS} EXCEPT SELECT trace_id, tag FROM tags", trace_ids, tags)


def remove_tags(store: Path, trace_ids: Iterable[str], tags: Iterable[str]) -> None:
    _change(store, f"DELETE FROM tags WHERE (trace_id, tag) IN ({_PAIRS})", trace_ids, tags)


def read_tags(store: Path, trace_ids: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {trace_id: [] for trace_id in trace_ids}
    with connect(store) as connection:
        query = "SELECT trace_id, tag FROM tags WHERE trace_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY tag"
        for trace_id, tag in connection.execute(query, [list(found)]).fetchall():
            found[trace_id].append(tag)
    return found


def checked_tags(tags: Iterable[str]) -> list[str]:
    """The tags as they are stored, with no space around them. One that cannot be stored is an error."""
    names = [tag.strip() for tag in tags]
    for name in names:
        if not (0 < len(name) <= _LONGEST and name.isprintable()):
            raise InviewError(f"{name[:_LONGEST]!r} is not a tag: a tag is 1 to {_LONGEST} printable characters")
    return names


def _change(store: Path, statement: str, trace_ids: Iterable[str], tags: Iterable[str]) -> None:
    ids = list(trace_ids)
    names = checked_tags(tags)
    if ids and names:
        with connect(store, write=True) as connection:
            connection.execute(statement, [ids, names])
