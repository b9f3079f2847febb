"""The switch that shows secrets. It is off in each new tab, unless the viewer was started with --no-mask."""

from contextlib import AbstractContextManager

import streamlit as st

from inview.viewer.wording.masking import showing

_KEY = "show-secrets"


def start_switch(*, masked: bool) -> None:
    st.session_state.setdefault(_KEY, not masked)


def draw_switch() -> None:
    st.toggle("Show secrets", key=_KEY, persist_state="session")


def as_switched() -> AbstractContextManager[None]:
    """Surrounds the drawing of a page, or of a part that Streamlit redraws alone, such as a dialog."""
    return showing(masked=not st.session_state.get(_KEY))
