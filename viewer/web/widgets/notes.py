"""The fields for a note and a decision. Each writes only itself, so another tab's work on the other one is kept."""

from typing import Any

import streamlit as st

from inview.ingest.store.notes import Note, Status
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets.controls import show_value

_DECISIONS: dict[str, Status | None] = {"Open": None, "Confirmed": "confirmed", "Dismissed": "dismissed"}


def decision_field(selection: Selection, target: str, subject: str, note: Note | None) -> None:
    key = f"decision-{selection.trace.id}-{target}"
    saved = note.status if note else None
    show_value(key, next(name for name, status in _DECISIONS.items() if status == saved))

    def decide() -> None:
        if chosen := st.session_state[key]:
            selection.save_decision(target, subject, _DECISIONS[chosen])

    st.segmented_control(
        "Decision",
        _DECISIONS,
        required=True,
        key=key,
        on_change=decide,
        label_visibility="collapsed",
    )


def note_field(selection: Selection, target: str, subject: str, note: Note | None, **look: Any) -> None:
    """`look` has the label and the like. The text is the user's own and is not masked, or saving would lose it."""
    key = f"note-{selection.trace.id}-{target}"
    saved = note.text if note else ""
    typed = st.session_state.get(key, "")
    if typed.strip() and typed not in (saved, st.session_state.get(f"shown-{key}", typed)):
        # A click that came right after the typing ended the run that would have saved it.
        selection.save_note(target, subject, typed)
        saved = typed
    st.session_state[f"shown-{key}"] = saved
    show_value(key, saved)
    st.text_input(
        key=key,
        on_change=lambda: selection.save_note(target, subject, st.session_state[key]),
        label_visibility="collapsed",
        **look,
    )
