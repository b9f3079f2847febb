"""Controls whose value is a parameter of the URL. Each shows what the URL says, and a change writes it there.

A parameter at its default is left out. `look` takes Streamlit's options, such as a width or a placeholder.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inview.viewer.web.state.urls import PAGER, Value, change, changed, page_url, parameter, refine

_NO_LABEL: dict[str, Any] = {"label_visibility": "collapsed"}


@contextmanager
def drawing(path: str) -> Iterator[None]:
    """Surrounds a run, and notes whether the browser has this very view already, drawn to its end."""
    view = page_url(path, **changed())
    st.session_state["redrawing"] = st.session_state.pop("drawn", None) == view
    yield
    st.session_state["drawn"] = view


def show_value(key: str, value: object) -> None:
    """Brings a widget up to a value.

    That discards what is being typed, so a redraw sets only what differs. Any other run sets all, since the browser
    may never have got what an interrupted run had set.
    """
    if not st.session_state.get("redrawing") or key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value


def bound(name: str, value: object, written: Callable[[Any], Value]) -> dict[str, Any]:
    """The options that tie a widget to a parameter. `written` gives the parameter for a value of the widget."""
    key = f"url-{name}"
    show_value(key, value)
    return {"key": key, "on_change": lambda: refine(**{name: written(st.session_state[key])})}


def tabs(label: str, name: str, options: Mapping[str, str] | Sequence[str], default: str | None = None) -> str:
    """A row of buttons, one of them chosen. `options` are values, or values and their labels."""
    return _one_of(st.segmented_control, label, name, options, default, required=True)


def select(label: str, name: str, options: Mapping[str, str] | Sequence[str], **look: Any) -> str:
    """A drop-down list. The first option is the default."""
    return _one_of(st.selectbox, label, name, options, None, **look)


def _one_of(
    widget: Callable[..., object],
    label: str,
    name: str,
    options: Mapping[str, str] | Sequence[str],
    default: str | None,
    **look: Any,
) -> str:
    labels = options if isinstance(options, Mapping) else {option: option for option in options}
    default = default or next(iter(labels))
    value = parameter(name) if parameter(name) in labels else default
    tie = bound(name, value, lambda chosen: None if chosen == default else chosen)
    widget(label, list(labels), format_func=labels.__getitem__, **tie, **_NO_LABEL, **look)
    return value


def pills(label: str, name: str, labels: Mapping[str, str]) -> Collection[str]:
    """Buttons that narrow a list to the chosen values. With none chosen, it gives them all."""
    chosen = [value for value in labels if value in st.query_params.get_all(name)]
    tie = bound(name, chosen, list)
    st.pills(label, list(labels), selection_mode="multi", format_func=labels.__getitem__, **tie, **_NO_LABEL)
    return chosen or labels


def text(label: str, name: str, **look: Any) -> str:
    st.text_input(label, **bound(name, parameter(name), str), **_NO_LABEL, **look)
    return parameter(name)


def toggle(label: str, name: str) -> bool:
    on = parameter(name) == "yes"
    st.toggle(label, **bound(name, on, lambda chosen: "yes" if chosen else None))
    return on


def expander(label: str, name: str) -> DeltaGenerator:
    """A part of the page that opens on a click."""
    tie = bound(name, parameter(name) == "open", lambda is_open: "open" if is_open else None)
    return st.expander(label, **tie)


def whole_number(name: str, least: int, most: int) -> int | None:
    """A parameter as a number within these bounds, or None."""
    digits = parameter(name)
    if digits.isascii() and digits.isdigit() and len(digits) < 20 and least <= int(digits) <= most:
        return int(digits)
    return None


def tokens(label: str, name: str, least: int, most: int, placeholder: str) -> int | None:
    """A field for a number of tokens, which may be empty."""
    value = whole_number(name, least, most)
    tie = bound(name, value, lambda number: None if number is None else str(number))
    st.number_input(label, least, most, None, 1000, placeholder=placeholder, width=220, **tie)
    return value


def paged(count: int, size: int, name: str) -> slice:
    """The slice of `count` items to show. Where they need several pages, it draws a choice of page."""
    if count <= size:
        return slice(0, count)
    pages = {first: f"{first + 1:,}–{min(first + size, count):,} of {count:,}" for first in range(0, count, size)}
    name = PAGER + name
    item = whole_number(name, 1, count) or 1
    first = (item - 1) // size * size
    key = f"url-{name}"
    show_value(key, first)

    def turn() -> None:
        turned_to = st.session_state[key]
        change(**{name: str(turned_to + 1) if turned_to else None})

    st.selectbox("Page", pages, format_func=pages.__getitem__, key=key, on_change=turn, width=220, **_NO_LABEL)
    return slice(first, first + size)


def search_form(question: str, button: str) -> tuple[str, bool]:
    """A form for a literal text. Gives the text, and whether case is to be ignored."""
    sought, ignore_case = parameter("text"), parameter("case") == "any"
    show_value("url-text", sought)
    show_value("url-case", ignore_case)

    def submit() -> None:
        refine(text=st.session_state["url-text"], case="any" if st.session_state["url-case"] else None)

    with st.form("search", border=False):
        hint = "An error message, a line of a file, an instruction…"
        st.text_area(question, key="url-text", height="content", placeholder=hint)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.form_submit_button(button, type="primary", on_click=submit)
            st.checkbox("Ignore case", key="url-case")
    return sought.strip("\n"), ignore_case
