"""Answers about many traces: listings, the store's search, and SQL."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from inview.ingest.files.discovery import FoundLog, find_logs
from inview.ingest.files.log_files import printable
from inview.ingest.store.library import Store, StoredTrace
from inview.ingest.store.query import QueryError, QueryLimits, run_query
from inview.ingest.store.scope import Scope, count_traces
from inview.ingest.store.search import SearchHit, search_store
from inview.ingest.store.views import views
from inview.models.context.text.plurals import counted
from inview.viewer.mcp.opening import OpenPath, OpenTrace
from inview.viewer.mcp.replies import PAGE_CHARACTERS, Mistake, identifier, page, quoted, reply
from inview.viewer.report.query_results import cell
from inview.viewer.wording.masking import mask, masked_title
from inview.viewer.wording.phrases import visible
from inview.viewer.wording.stored_secrets import learn_titles, masked_failure, masked_hits, masked_result

_MOST_ROWS = 1000
_MOST_COLUMNS = 50
_HITS_AT_ONCE = 50
_EMPTY_STORE = 'The store has no trace. Give a log\'s path as trace, or call list_traces(where="local").'


def stored_traces(store: Store, containing: str, start: int) -> str:
    stored = store.traces()
    if not stored:
        return _EMPTY_STORE
    learn_titles(store)
    fitting = [one for one in stored if _has(containing, one.summary.title, one.summary.project, one.path)]
    heading = f"{len(fitting):,} of {counted(len(stored), 'stored trace')}, the latest to be loaded first."
    return reply(heading, page(fitting, _stored_line, start))


def local_logs(containing: str, start: int) -> str:
    logs = [log for log in find_logs() if _has(containing, str(log.path), log.producer)]
    heading = f"{counted(len(logs), 'log')} in the coding agents' usual folders, newest first. Give a path as trace."
    return reply(heading, page(logs, _log_line, start))


def traces_in_path(name: str, opened: OpenPath, containing: str, start: int) -> str:
    def line(one: OpenTrace) -> str:
        trace = one.analysis.trace
        facts = [counted(len(trace.invocations), "step"), *_result(trace.outcome, trace.reward)]
        return f"{identifier(f'{name}#{trace.id}')} {quoted(one.redactor.title())}: {', '.join(facts)}"

    fitting = opened.traces
    if containing:
        fitting = [one for one in fitting if _has(containing, masked_title(one.analysis.trace), one.analysis.trace.id)]
    heading = f"{len(fitting):,} of {counted(len(opened.traces), 'trace')}."
    if opened.problems:
        first = opened.problems[0]
        reason = quoted(f"{first.path}: {first.message}", 400)
        heading += f" {counted(len(opened.problems), 'log')} gave none, first {reason}"
    return reply(heading, page(fitting, line, start))


def search_stored(store: Store, text: str, ignore_case: bool, start: int) -> str:
    if not count_traces(store):
        return _EMPTY_STORE
    found = search_store(store.path, text, Scope(), ignore_case=ignore_case, most=start + _HITS_AT_ONCE)

    def line(place: int) -> str:
        return _hit_line(hits[place - start])

    hits = masked_hits(store, found.hits[start:])
    heading = (
        f"Of {counted(found.searched, 'stored trace')}, {found.in_input:,} had it in a model's input, "
        f"and {found.only_in_log:,} only elsewhere in the log. Each is listed with its first block that has it."
    )
    total = found.in_input + found.only_in_log
    return reply(heading, page(range(total), line, start, most=_HITS_AT_ONCE))


def described_views(start: int) -> str:
    lines = [f"{name}: {view.meaning} Columns: {', '.join(view.columns)}" for name, view in views().items()]
    return page(lines, str, start)


def query_rows(store: Store, query: str, start: int) -> str:
    if not store.path.exists():
        return _EMPTY_STORE
    try:
        result = run_query(store, query, QueryLimits(rows=_MOST_ROWS))
    except QueryError as error:
        message = f"The query failed, with this message as data: {quoted(masked_failure(store, error), 400)}"
        raise Mistake(message, "Call sql without a query for the views and their columns.") from None
    if len(result.columns) > _MOST_COLUMNS:
        raise Mistake(f"the result has more than {_MOST_COLUMNS} columns", "Select fewer.")
    length = min(1000, PAGE_CHARACTERS // (2 * len(result.columns)))

    def line(row: list[Any]) -> str:
        [masked] = masked_result(store, replace(result, rows=[row])).rows
        return visible(json.dumps([_short(value, length) for value in masked], ensure_ascii=False))

    heading = f"{counted(len(result.rows), 'row')}."
    if result.truncated:
        heading = f"The first {_MOST_ROWS:,} rows; for later ones, use OFFSET."
    columns = ", ".join(quoted(name, 60) for name in result.columns)
    return reply(f"{heading} Columns: {columns}", page(result.rows, line, start))


def _short(value: Any, length: int) -> Any:
    """A cell as it is, or its start as a string."""
    return value if value is None or isinstance(value, int | float) else cell(value, length)


def _has(wanted: str, *texts: str | None) -> bool:
    return any(wanted.casefold() in (text or "").casefold() for text in texts)


def _stored_line(stored: StoredTrace) -> str:
    summary = stored.summary
    facts = [
        _time(summary.started),
        counted(summary.calls, "step"),
        counted(summary.error_findings, "error"),
        counted(summary.warning_findings, "warning"),
        *_result(stored.outcome, stored.reward),
    ]
    return f"{identifier(summary.id)} {quoted(summary.title)}: {', '.join(facts)}"


def _result(outcome: str | None, reward: float | None) -> list[str]:
    facts = [f"outcome {quoted(outcome, 60)}"] if outcome else []
    if reward is not None:
        facts.append(f"reward {reward:g}")
    return facts


def _log_line(log: FoundLog) -> str:
    return f"{identifier(mask(printable(log.path)))} {log.producer}, {_time(log.modified)}, {log.size:,} bytes"


def _hit_line(hit: SearchHit) -> str:
    when = f"step {hit.step}" if hit.in_input else f"in no input, near step {hit.step}"
    around = quoted(hit.before + hit.match + hit.after, 400)
    return f"{identifier(hit.id)} {quoted(hit.title)}, block {identifier(hit.block)} ({when}): {around}"


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else "undated"
