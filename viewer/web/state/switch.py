"""The switch that shows secrets. It is off in each new tab, unless the viewer was started with --no-mask."""

from contextlib import AbstractContextManager

import streamlit as st

from inview.viewer.wording.masking import showing

_KEY = "show-secrets"


def draw_switch(*, masked: bool) -> None:
    st.sidebar.toggle("Show secrets", not masked, key=_KEY)


def as_switched() -> AbstractContextManager[None]:
    """Surrounds the drawing of a page, or of a part that Streamlit redraws alone, such as a dialog."""
    return showing(masked=not st.session_state.get(_KEY))
