"""The URL, which holds the whole view.

A page only reads it while drawing. An action writes it once, with `change` or `go_to`, so that the action is one
entry in the browser's history, and a link, a reload and Back all give the same view.
"""

import json
from collections import OrderedDict
from hashlib import sha256
from importlib.resources import files
from typing import NoReturn
from urllib.parse import quote, urlencode
from uuid import uuid4

import streamlit as st

Value = str | list[str] | None

PAGER = "from-"
"""The start of each parameter that says where a long list is turned to."""
# Servers refuse a longer address, so a longer text stays in this process and the URL holds its digest.
_LONGEST_VALUE = 12_000
_MOST_LONG_TEXTS = 100
_DIGEST = "long-text:"
_long_texts: OrderedDict[str, str] = OrderedDict()
_SCRIPT = (files("inview.viewer.web.state") / "links.js").read_text("utf-8")


def page_url(page: str, **parameters: object) -> str:
    """A link to a page. A parameter that is None is left out, and a list is repeated."""
    query = urlencode({name: _short(value) for name, value in parameters.items() if value is not None}, doseq=True)
    path = page or "./"
    return f"{path}?{query}" if query else path


def parameter(name: str) -> str:
    """A parameter of the present URL. It is empty if the URL lacks it."""
    value = st.query_params.get(name, "")
    return _long_texts.get(value, "") if value.startswith(_DIGEST) else value


def changed(**changes: Value) -> dict[str, str | list[str]]:
    """The present parameters with these changes. An empty value removes a parameter."""
    present: dict[str, Value] = {name: st.query_params.get_all(name) for name in st.query_params}
    return {name: value for name, value in (present | changes).items() if value}


def change(**changes: Value) -> None:
    """Changes the view on the present page. Call it from a widget's callback, or rerun afterwards."""
    st.query_params.from_dict({name: _short(value) for name, value in changed(**changes).items()})  # type: ignore[misc]


def refine(**changes: Value) -> None:
    """Like `change`, for a change to what lists hold: they turn back to their first page."""
    change(**(first_pages() | changes))


def first_pages() -> dict[str, Value]:
    """The changes that turn every list back to its first page."""
    return {name: None for name in st.query_params if name.startswith(PAGER)}


def follow_links() -> None:
    """Has the browser follow the viewer's links without loading the page again."""
    _run("")


def go_to(url: str) -> NoReturn:
    """Ends this run and opens another page, as a click on a link would."""
    _run(f"inview.go({json.dumps(url)}, {json.dumps(uuid4().hex)});")
    st.stop()


def correct(url: str) -> None:
    """Puts a better address in place of the present one, with no new entry in the history."""
    _run(f"inview.correct({json.dumps(url)}, {json.dumps(uuid4().hex)});")


def _run(call: str) -> None:
    st.html(f'<span class="script"></span><script>{_SCRIPT}{call}</script>', unsafe_allow_javascript=True)


def _short(value: object) -> object:
    if not isinstance(value, str) or len(quote(value, errors="replace")) <= _LONGEST_VALUE:
        return value
    digest = _DIGEST + sha256(value.encode(errors="replace")).hexdigest()[:24]
    _long_texts[digest] = value
    if len(_long_texts) > _MOST_LONG_TEXTS:
        _long_texts.popitem(last=False)
    return digest
