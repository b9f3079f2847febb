"""Previous, next, a number and a scrubber: the ways to change step."""

import streamlit as st

from inview.viewer.web.state.selection import Selection, choose_step
from inview.viewer.web.widgets.scrubber import show_scrubber


def show_stepper(selection: Selection, page: str) -> None:
    steps = selection.steps
    step = selection.step
    place = steps.index(step)
    before = steps[max(0, place - 1)]
    after = steps[min(len(steps) - 1, place + 1)]

    def jump() -> None:
        typed = st.session_state["step-number"] or step.number
        nearest = min(steps, key=lambda other: abs(other.number - typed))
        choose_step(nearest)

    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Previous",
            icon=":material/chevron_left:",
            disabled=before is step,
            on_click=choose_step,
            args=[before],
        )
        st.session_state["step-number"] = step.number
        last = len(selection.analysis.steps)
        st.number_input("Step", 1, last, key="step-number", on_change=jump, label_visibility="collapsed", width=76)
        st.button(
            "Next",
            icon=":material/chevron_right:",
            icon_position="right",
            disabled=after is step,
            on_click=choose_step,
            args=[after],
        )
        show_scrubber(selection, page)
