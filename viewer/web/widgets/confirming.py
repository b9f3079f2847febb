"""Asks before something is destroyed, and then says what was done.

A question holds its object from the moment that it is asked, so it means the same however the list behind it changes.
It is answered once, and is dropped when it is dismissed or the page is left.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import uuid4

import streamlit as st

from inview.models.facts.errors import InviewError
from inview.viewer.report.markup import tag
from inview.viewer.web.state.switch import as_switched
from inview.viewer.web.widgets import layout


@dataclass(frozen=True)
class PendingRemoval:
    subject: str
    """What would go, masked."""
    consequence: str
    button: str
    carry_out: Callable[[], str]
    """Does it, and says what it did."""
    key: str = field(default_factory=lambda: uuid4().hex)
    """So that a late click on one question's button cannot answer another."""


def ask(removal: PendingRemoval) -> None:
    st.session_state["removal"] = removal


def disarm() -> None:
    st.session_state.pop("removal", None)
    st.session_state.pop("removed", None)


def show_question_or_outcome() -> None:
    if removal := st.session_state.get("removal"):
        _question(removal)
    elif outcome := st.session_state.get("removed"):
        layout.callout(*outcome)


@st.dialog("Remove from the store?", on_dismiss=disarm)
def _question(removal: PendingRemoval) -> None:
    with as_switched():
        layout.show(tag("p", tag("b", removal.subject)), tag("p", removal.consequence))
    with st.container(horizontal=True):
        confirmed = st.button(removal.button, type="primary", key=f"confirm-{removal.key}")
        cancelled = st.button("Cancel")
    if confirmed or cancelled:
        disarm()
        if confirmed:
            st.session_state["removed"] = _outcome(removal)
        st.rerun()


def _outcome(removal: PendingRemoval) -> tuple[str, str]:
    """Carries out the removal, and gives a message and its severity."""
    try:
        return removal.carry_out(), "note"
    except InviewError as error:
        return f"Could not remove {removal.subject}: {error}", "error"
