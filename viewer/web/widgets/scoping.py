"""What the pages about all traces share: filters that live in the URL, links into a trace, and the empty store."""

from contextlib import suppress
from datetime import date
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from inview.ingest.store.library import Store
from inview.ingest.store.scope import Scope, count_traces, scope_values
from inview.viewer.web.state.selection import go_to
from inview.viewer.web.widgets import layout

_CHOICES = ("project", "model", "format", "tag")
_DAYS = {"since": "From", "until": "To"}
_EARLIEST, _LATEST = date(1970, 1, 1), date(2999, 12, 31)


def has_traces(store: Store, purpose: str) -> bool:
    """Where there are none, it says what to do."""
    if count_traces(store):
        return True
    layout.verdict(f"No trace is stored yet. {purpose}")
    if st.button("Load traces", type="primary"):
        go_to("traces", trace=None)
    return False


def scope_from_url() -> Scope:
    given: dict[str, Any] = {
        name: tuple(dict.fromkeys(filter(None, st.query_params.get_all(name)))) for name in _CHOICES
    }
    for name in _DAYS:
        with suppress(ValueError):
            given[name] = min(max(date.fromisoformat(st.query_params.get(name, "")), _EARLIEST), _LATEST)
    return Scope(**given)


def show_filters(store: Store, scope: Scope) -> None:
    """A value that no trace has stays chosen, so that a stale link shows nothing and not everything."""
    values = scope_values(store.path)
    with st.container(gap="xsmall"):
        columns = [*st.columns(2, gap="xsmall"), *st.columns(4, gap="xsmall")]
    for name, column in zip((*_CHOICES, *_DAYS), columns, strict=True):
        chosen, key = getattr(scope, name), f"scope-{name}"
        shared: dict[str, Any] = {"key": key, "on_change": _write, "args": (name, key)}
        st.session_state[key] = chosen if name in _DAYS else list(chosen)
        if name in _DAYS:
            column.date_input(_DAYS[name], None, _EARLIEST, _LATEST, format="YYYY-MM-DD", **shared)
        else:
            column.multiselect(name.title(), list(dict.fromkeys([*values[name], *chosen])), placeholder="Any", **shared)


def scope_url(page: str, scope: Scope, **more: object) -> str:
    query = urlencode({name: value for name, value in (scope.given | more).items() if value}, doseq=True)
    return f"{page}?{query}" if query else page


def trace_url(trace_id: str, invocation: str | None = None, block: str | None = None) -> str:
    return scope_url("step" if invocation else "overview", Scope(), trace=trace_id, step=invocation, block=block)


def _write(name: str, key: str) -> None:
    if value := st.session_state[key]:
        st.query_params[name] = value if isinstance(value, list) else value.isoformat()
    else:
        st.query_params.pop(name, None)
