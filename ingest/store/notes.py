"""The user's notes and decisions. They are keyed by stable ids, and nothing but the user changes them."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from inview.models.results.analysis import Analysis

if TYPE_CHECKING:
    from inview.ingest.store.database import Connection

Status = Literal["confirmed", "dismissed"]


@dataclass(frozen=True, slots=True)
class Note:
    target: str
    """The id of a finding or of an invocation."""
    subject: str
    """The target in words, so that a note still makes sense when its finding is gone."""
    status: Status | None
    text: str


def read_notes(store: Path, trace_id: str) -> dict[str, Note]:
    """A trace's notes, by target. Where there is no store there are none, and no store is made."""
    if not store.is_file() or not store.stat().st_size:
        return {}
    with _connect(store) as connection:
        query = "SELECT target, subject, status, text FROM notes WHERE trace_id = ? ORDER BY written_at"
        return {row[0]: Note(*row) for row in connection.execute(query, [trace_id]).fetchall()}


def dismissed(notes: dict[str, Note]) -> set[str]:
    return {note.target for note in notes.values() if note.status == "dismissed"}


def orphans(notes: dict[str, Note], analysis: Analysis) -> list[Note]:
    """The notes whose finding or invocation is gone."""
    current = {finding.id for finding in analysis.findings} | analysis.trace.step_numbers.keys()
    return [note for note in notes.values() if note.target not in current]


def write_status(store: Path, trace_id: str, target: str, subject: str, status: Status | None) -> None:
    """Sets the decision on a target, and leaves its text as the store has it."""
    with _connect(store, write=True) as connection:
        _replace(connection, trace_id, replace(_stored(connection, trace_id, target, subject), status=status))


def write_text(store: Path, trace_id: str, target: str, subject: str, text: str) -> None:
    """Sets the text on a target, and leaves its decision as the store has it."""
    with _connect(store, write=True) as connection:
        _replace(connection, trace_id, replace(_stored(connection, trace_id, target, subject), text=text))


def _connect(store: Path, *, write: bool = False) -> AbstractContextManager["Connection"]:
    # Reports import this module with no store at hand, and DuckDB is slow to load.
    from inview.ingest.store.database import connect

    return connect(store, write=write)


def _stored(connection: "Connection", trace_id: str, target: str, subject: str) -> Note:
    """The note on a target, which is empty if there is none yet."""
    query = "SELECT status, text FROM notes WHERE trace_id = ? AND target = ?"
    status, text = connection.execute(query, [trace_id, target]).fetchone() or (None, "")
    return Note(target, subject, status, text)


def _replace(connection: "Connection", trace_id: str, note: Note) -> None:
    connection.execute("DELETE FROM notes WHERE trace_id = ? AND target = ?", [trace_id, note.target])
    if note.status or note.text.strip():
        now = datetime.now(UTC).replace(tzinfo=None)
        values = [trace_id, note.target, note.subject, note.status, note.text, now]
        connection.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?)", values)
