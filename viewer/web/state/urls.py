"""Links between pages, and the parameters of the present URL."""

from urllib.parse import urlencode

import streamlit as st


def page_url(page: str, **parameters: object) -> str:
    """A link to a page. A parameter that is None is left out, and a list is repeated."""
    query = urlencode({name: value for name, value in parameters.items() if value is not None}, doseq=True)
    return f"{page}?{query}" if query else page


def set_parameter(name: str, value: str | list[str] | None) -> None:
    """Writes a parameter into the present URL. An empty value removes it."""
    if value:
        st.query_params[name] = value
    else:
        st.query_params.pop(name, None)
