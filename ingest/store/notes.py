"""The user's notes and decisions. They are keyed by stable ids, and nothing but the user changes them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from inview.ingest.store.database import connect

Status = Literal["confirmed", "dismissed"]


@dataclass(frozen=True, slots=True)
class Note:
    target: str
    subject: str
    """The target in words, so that a note still makes sense when its finding is gone."""
    status: Status | None
    text: str


def read_notes(store: Path, trace_id: str) -> dict[str, Note]:
    with connect(store) as connection:
        query = "SELECT target, subject, status, text FROM notes WHERE trace_id = ? ORDER BY written_at"
        return {row[0]: Note(*row) for row in connection.execute(query, [trace_id]).fetchall()}


def write_note(store: Path, trace_id: str, note: Note) -> None:
    """A note with no status and no text is deleted."""
    with connect(store, write=True) as connection:
        connection.execute("DELETE FROM notes WHERE trace_id = ? AND target = ?", [trace_id, note.target])
        if note.status or note.text.strip():
            values = [
                trace_id,
                note.target,
                note.subject,
                note.status,
                note.text,
                datetime.now(UTC).replace(tzinfo=None),
            ]
            connection.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?)", values)
