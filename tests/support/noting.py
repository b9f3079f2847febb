"""Leaves a note in a store, as the viewer's two fields do."""

from inview.ingest.store.notes import write_status, write_text


def keep_note(store, trace_id, note):
    if note.status:
        write_status(store, trace_id, note.target, note.subject, note.status)
    if note.text:
        write_text(store, trace_id, note.target, note.subject, note.text)
