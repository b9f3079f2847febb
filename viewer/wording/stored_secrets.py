"""Masks what comes from the store with no trace open: titles, search hits and a query's rows.

The store may have cut such text inside a secret, so the secrets are first learned from the texts that it came from.
"""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from inview.ingest.store.library import Store
from inview.ingest.store.query import QueryError, QueryResult
from inview.ingest.store.search import SearchHit
from inview.ingest.store.texts import stored_texts, title_sources
from inview.viewer.wording import masking
from inview.viewer.wording.secrets.known import KnownSecrets

# Columns that hold a name or one of inview's own words. The patterns are enough for them.
_NAME_COLUMNS = {"basis", "fidelity", "format", "kind", "model", "role", "rule", "server", "severity", "source"}
_NAME_COLUMNS |= {"state", "status", "tag", "tier", "title", "tool"}


def learn_titles(store: Store) -> None:
    if masking.is_on():
        masking.learn(_in_titles(store.path, _shortened_titles(store.path, store.stamp())))


def masked_hits(store: Store, hits: tuple[SearchHit, ...]) -> tuple[SearchHit, ...]:
    if not (hits and masking.is_on()):
        return hits
    learn_titles(store)
    masking.learn(_in_traces(store.path, store.stamp(), tuple(hit.id for hit in hits)))
    return tuple(map(_masked_hit, hits))


def masked_result(store: Store, result: QueryResult) -> QueryResult:
    """The result with its cells masked. A query can cut any text, so free text is checked against the whole store."""
    if not masking.is_on():
        return result
    learn_titles(store)
    if _has_free_text(result):
        masking.learn(_in_traces(store.path, store.stamp(), None))
    ids = [name in masking.ID_FIELDS for name in result.columns]
    rows = [
        [cell if is_id else masking.mask_json(cell) for cell, is_id in zip(row, ids, strict=True)]
        for row in result.rows
    ]
    return replace(result, rows=rows)


def masked_failure(store: Store, error: QueryError) -> str:
    """A query's error, masked. A failed cast quotes its value, which the query may have cut inside a secret."""
    if masking.is_on():
        masking.learn(_in_traces(store.path, store.stamp(), None))
    return "".join(map(masking.mask, re.split("(['\"])", masking.mask(str(error)))))


def _masked_hit(hit: SearchHit) -> SearchHit:
    before, match, after = masking.mask_around(hit.before, hit.match, hit.after)
    return replace(hit, before=before, match=match, after=after)


def _has_free_text(result: QueryResult) -> bool:
    return any(
        "VARCHAR" in sql_type or sql_type in ("JSON", "BLOB")
        for name, sql_type in zip(result.columns, result.types, strict=True)
        if name not in masking.ID_FIELDS | _NAME_COLUMNS
    )


@lru_cache(maxsize=1)
def _shortened_titles(store: Path, stamp: object) -> frozenset[str]:
    return frozenset(stored.summary.title for stored in Store(store).traces() if stored.summary.title.endswith("…"))


@lru_cache(maxsize=1)
def _in_titles(store: Path, titles: frozenset[str]) -> KnownSecrets:
    """`titles` is the cache's key, so that a log that only grows is not searched again."""
    return KnownSecrets(title_sources(store) if titles else ())


@lru_cache(maxsize=2)
def _in_traces(store: Path, stamp: object, trace_ids: tuple[str, ...] | None) -> KnownSecrets:
    return KnownSecrets(stored_texts(store, trace_ids and list(trace_ids)))
