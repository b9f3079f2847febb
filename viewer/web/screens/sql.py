"""SQL: your own questions, over the documented views."""

from typing import Any

import streamlit as st
from markupsafe import Markup

from inview.ingest.store.library import Store
from inview.ingest.store.query import QueryError, QueryLimits, QueryResult, run_query
from inview.ingest.store.views import EXAMPLES, views
from inview.viewer.report import query_results
from inview.viewer.report.display_table import TableColumn
from inview.viewer.report.markup import dim, link, table, tag
from inview.viewer.web.state.site import Site
from inview.viewer.web.state.urls import parameter, refine
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.folds import folded
from inview.viewer.web.widgets.scoping import has_traces, trace_url
from inview.viewer.wording.stored_secrets import masked_failure, masked_result

_LIMITS = QueryLimits(rows=10_000)


def show(site: Site) -> None:
    store = site.store
    if has_traces(store, "This page answers your own queries about them."):
        layout.verdict("Ask your own question of the stored traces, in DuckDB's SQL.")
        query = parameter("query")
        _editor(query)
        if query.strip():
            _answer(store, query)
    layout.section("Views", "A view is a table to query. Times are UTC, and what is not known is null.")
    layout.show(*(_view(name) for name in views()))


def _answer(store: Store, query: str) -> None:
    outcome = _outcome(store, str(store.path), store.stamp(), query, st.session_state.get("sql-runs", 0))
    if isinstance(outcome, QueryResult):
        _result(masked_result(store, outcome))
    else:
        layout.callout(tag("pre", masked_failure(store, outcome), style="background:none;margin:0;padding:0"), "error")


@st.cache_resource(max_entries=4, show_spinner="Running…")
def _outcome(_store: Store, path: str, stamp: object, query: str, runs: int) -> QueryResult | QueryError:
    """The result, or why there is none. It is kept until the store changes or Run is pressed again."""
    try:
        return run_query(_store, query, _LIMITS)
    except QueryError as error:
        return error


def _editor(query: str) -> None:
    def run(text: str) -> None:
        st.session_state["sql-runs"] = st.session_state.get("sql-runs", 0) + 1
        refine(query=text)

    controls.show_value("sql-query", query)
    st.html("<style>.st-key-sql-query textarea { font-family: 'Source Code Pro', monospace; }</style>")
    with st.container(horizontal=True, gap="xsmall"):
        for title, example in EXAMPLES.items():
            st.button(title, on_click=run, args=(example,))
    with st.form("sql", border=False):
        hint = "Choose an example above, or write a SELECT over the views below."
        st.text_area("Query", key="sql-query", height=130, placeholder=hint)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.form_submit_button("Run", type="primary", on_click=lambda: run(st.session_state["sql-query"]))
            limits = f"{_LIMITS.seconds:g} s, {_LIMITS.megabytes:,} MB or {_LIMITS.rows:,} rows"
            layout.hint(f"A query can only read, and stops at {limits}. A trace_id or invocation becomes a link.")


def _result(result: QueryResult) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.verdict(query_results.result_verdict(result))
        page = result.rows[controls.paged(len(result.rows), 25, "rows")]
        # The byte order mark tells Excel that the file is UTF-8.
        st.download_button(
            "Download CSV", lambda: query_results.result_csv(result).encode("utf-8-sig"), "inview.csv", "text/csv"
        )
    figures = query_results.figure_columns(result)
    headers = [TableColumn(name, figures=figure) for name, figure in zip(result.columns, figures, strict=True)]
    rows = (_cells(result.columns, row) for row in page)
    layout.show(tag("div", table(headers, rows), style="overflow-x:auto"))


def _cells(columns: list[str], row: list[Any]) -> list[object]:
    trace_id = row[columns.index("trace_id")] if "trace_id" in columns else None
    return [_cell(name, value, trace_id) for name, value in zip(columns, row, strict=True)]


def _cell(name: str, value: Any, trace_id: Any) -> object:
    if name in ("trace_id", "invocation") and isinstance(value, str) and isinstance(trace_id, str):
        url = trace_url(trace_id, value if name == "invocation" else None)
        return tag("span", link(query_results.cell(value, 20), url), cls="keyed", title=value[:200])
    return dim("null") if value is None else query_results.cell(value)


def _view(name: str) -> Markup:
    view = views()[name]
    rows = ((tag("code", column), meaning.replace("`", "")) for column, meaning in view.columns.items())
    return folded([tag("b", name), dim(view.meaning.replace("`", ""))], table(["Column", "Meaning"], rows))
