"""The documented views: what views.sql says of them, and how to make them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from inview.ingest.store.database import StoreError, literal, snapshot, sql_file
from inview.ingest.store.library import Store

_VIEW = re.compile(r"^-- (.+)\nCREATE VIEW (\w+) AS SELECT\n((?: .+\n)+)", re.MULTILINE)
_COLUMN = re.compile(r"(\w+),? +-- (.+)")

EXAMPLES = {
    "The costliest traces": """SELECT trace_id, title, calls, input_tokens, round(own_price_usd, 2) AS price_usd,
       calls - priced_calls AS unpriced_calls
FROM traces ORDER BY input_tokens DESC LIMIT 20""",
    "Errors that nobody dismissed": """SELECT trace_id, invocation, rule, artifact, message
FROM findings WHERE severity = 'error' AND status <> 'dismissed'""",
    "Cache reads by model": """SELECT model, count(*) AS calls,
       round(sum(cache_read_tokens) / sum(reported_tokens), 2) AS share_from_cache
FROM calls GROUP BY model ORDER BY calls DESC""",
    "Tools that are never called": """SELECT tool, count(*) AS traces, sum(carried_tokens) AS carried
FROM tool_costs GROUP BY tool HAVING sum(calls) = 0 ORDER BY carried DESC""",
    "Tags side by side": """SELECT tag, count(*) AS traces, median(peak_tokens) AS peak, avg(reward) AS reward
FROM traces LEFT JOIN tags USING (trace_id) GROUP BY tag ORDER BY tag""",
    "The largest blocks": """SELECT trace_id, kind, tokens, first_step, left(text, 80) AS start
FROM (FROM blocks ORDER BY tokens DESC LIMIT 20) JOIN texts USING (text_hash) ORDER BY tokens DESC""",
}


@dataclass(frozen=True, slots=True)
class DocumentedView:
    meaning: str
    columns: dict[str, str]


@cache
def views() -> dict[str, DocumentedView]:
    found = _VIEW.findall(sql_file("views.sql"))
    return {name: DocumentedView(meaning, dict(_COLUMN.findall(body))) for meaning, name, body in found}


@contextmanager
def attachment(store: Store) -> Iterator[str]:
    """The script that makes the views, of the store as it is now, in another, empty database."""
    if not store.path.exists():
        raise StoreError(f"{store.path}: there is no store yet; add a trace with inview ingest PATH")
    store.refresh()
    with snapshot(store.path) as file:
        yield f"ATTACH {literal(file)} AS store (TYPE duckdb, READ_ONLY);\n" + sql_file("views.sql")
