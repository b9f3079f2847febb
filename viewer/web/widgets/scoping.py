"""What the pages about all traces share: filters that live in the URL, links into a trace, and the empty store."""

from contextlib import suppress
from datetime import date
from typing import Any

import streamlit as st

from inview.ingest.store.library import Store
from inview.ingest.store.scope import Scope, count_traces, scope_values
from inview.viewer.web.state.urls import page_url
from inview.viewer.web.widgets.controls import bound
from inview.viewer.web.widgets.notices import offer_loading
from inview.viewer.wording.masking import mask

_CHOICES = ("project", "model", "format", "tag")
_DAYS = {"since": "From", "until": "To"}
_EARLIEST = date(1970, 1, 1)
_LATEST = date(2999, 12, 31)


def has_traces(store: Store, purpose: str) -> bool:
    """Whether the store holds a trace. If not, the page says what it is for and offers to load some."""
    if count_traces(store):
        return True
    offer_loading(f"No trace is stored yet. {purpose}")
    return False


def scope_from_url() -> Scope:
    filters: dict[str, Any] = {}
    for name in _CHOICES:
        values = [value for value in st.query_params.get_all(name) if value]
        filters[name] = tuple(dict.fromkeys(values))
    for name in _DAYS:
        with suppress(ValueError):
            day = date.fromisoformat(st.query_params.get(name, ""))
            filters[name] = min(max(day, _EARLIEST), _LATEST)
    return Scope(**filters)


def show_filters(store: Store, scope: Scope) -> None:
    stored_values = scope_values(store.path)
    with st.container(gap="xsmall", key="scope"):
        columns = [*st.columns(2, gap="xsmall"), *st.columns(4, gap="xsmall")]
    for name, column in zip((*_CHOICES, *_DAYS), columns, strict=True):
        chosen = getattr(scope, name)
        if name in _DAYS:
            shared = bound(name, chosen, lambda day: day.isoformat() if day else None)
            column.date_input(_DAYS[name], None, _EARLIEST, _LATEST, format="YYYY-MM-DD", **shared)
        else:
            shared = bound(name, list(chosen), list)
            # A value that no trace has stays chosen, so that a stale link shows nothing and not everything.
            options = list(dict.fromkeys([*stored_values[name], *chosen]))
            column.multiselect(name.title(), options, format_func=mask, placeholder="Any", **shared)


def scope_url(page: str, scope: Scope, **more: object) -> str:
    """A link to a page that keeps the filters. Empty parameters are left out."""
    return page_url(page, **{name: value for name, value in (scope.given | more).items() if value})


def trace_url(trace_id: str, invocation: str | None = None, block: str | None = None) -> str:
    return scope_url("transcript" if invocation else "overview", Scope(), trace=trace_id, step=invocation, block=block)
