"""Keeps telemetry as it arrives, and makes traces of it.

Taking a request writes one small file and takes no lock, and it is then safe.
Traces are made later, from all that was ever received for their conversations, so a span that is late, repeated or
out of order gives what it would have given on time. What was received and not yet made into traces is picked up
after a restart, and so is what an older reader made.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from threading import Event
from typing import NamedTuple

from pydantic_core import from_json, to_json

from inview.ingest.assembly.telemetry.otlp import conversation_keys, traces_from
from inview.ingest.assembly.telemetry.traces import VERSION
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.records import Json
from inview.ingest.store import writing
from inview.ingest.store.arrow import table
from inview.ingest.store.database import Connection, connect, first_column
from inview.ingest.store.library import Store
from inview.ingest.store.prepared import PreparedTrace, TraceSource, prepare
from inview.ingest.store.received import spool, unspool
from inview.models.facts.ids import stable_id
from inview.models.rules.policy import Policy

_SOURCE = "otlp"
_PAUSE_SECONDS = 0.5
_READER = "otel-genai"
_DUE = f"""SELECT digest, keys FROM received WHERE traces IS NULL OR list_has_any(traces, (
               SELECT list(id) FROM traces WHERE path = '{_SOURCE}' AND reader_version < {VERSION}))"""


@dataclass
class _RequestGroup:
    """The received requests of one conversation, which are read together."""

    requests: dict[str, str] = field(default_factory=dict)
    """The text of each request, by digest."""
    otel_traces: dict[str, str] = field(default_factory=dict)
    """The OpenTelemetry trace of each request, by digest."""
    earlier_ids: set[str] = field(default_factory=set)
    """The stored traces that were made of it before."""


class _BuiltTrace(NamedTuple):
    prepared: PreparedTrace
    otel_traces: set[str]
    """The OpenTelemetry traces that its calls are in."""


class Inbox:
    def __init__(self, store: Store, policy: Policy | None, tell: Callable[[str], None]) -> None:
        self.store = store
        self.policy = policy
        self.tell = tell
        self._due = Event()
        self._due.set()
        self._told: set[str] = set()

    def tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.tell(message)

    def take(self, requests: list[Json]) -> None:
        """Stores the requests. When this returns, they are safe."""
        now = datetime.now(UTC)
        by_text = {to_json(request).decode(): request for request in requests}
        rows = table(
            {
                "digest": stable_id(text, length=32),
                "keys": sorted(_keys(request)),
                "request": text,
                "received_at": now,
            }
            for text, request in by_text.items()
        )
        if rows:
            spool(self.store.path, rows)
            self._due.set()

    def run(self, stop: Event) -> None:
        """Makes traces of what arrives, until stopped and once more then. An error that repeats is told once."""
        stopped = False
        while not stopped:
            stopped = stop.wait(_PAUSE_SECONDS)
            if not self._due.is_set():
                continue
            self._due.clear()
            try:
                self.make_traces()
            except Exception as error:
                self.tell_once(f"error: {error}")
                self._due.set()

    def make_traces(self) -> None:
        unspool(self.store.path)
        with connect(self.store.path) as connection:
            groups = _due_groups(connection)
        if not groups:
            return
        built = [(group, self._build(group)) for group in groups]
        with connect(self.store.path, write=True) as connection:
            query = "SELECT digest FROM received WHERE digest IN (SELECT unnest(?))"
            digests = [digest for group in groups for digest in group.requests]
            # A trace that was removed meanwhile stays removed, and what is left of its conversation is made again.
            if len(first_column(connection, query, digests)) < len(digests):
                self._due.set()
            else:
                _write(connection, built)

    def _build(self, group: _RequestGroup) -> list[_BuiltTrace]:
        # A call's line is the number of its request, from 1.
        otel_traces = list(group.otel_traces.values())
        try:
            return [
                _BuiltTrace(
                    prepare(trace, _SOURCE, TraceSource(_READER, _SOURCE), VERSION, self.policy),
                    {otel_traces[call.line - 1] for call in trace.invocations if call.line},
                )
                for trace in traces_from(map(from_json, group.requests.values()), _SOURCE)
            ]
        except Exception as error:
            self.tell(f"warning: some telemetry is stored and cannot be read: {error!r}"[:300])
            return []


def _keys(request: Json) -> set[str]:
    """The request's conversation keys. One that cannot be read has none, and is kept all the same."""
    try:
        return conversation_keys(request)
    except (*MALFORMED, RecursionError):
        return set()


def _write(connection: Connection, built: list[tuple[_RequestGroup, list[_BuiltTrace]]]) -> None:
    """Stores the traces in place of those made earlier, and notes on each request which traces it is in."""
    earlier_ids: set[str] = set()
    prepared = []
    for group, traces in built:
        if traces:
            earlier_ids |= group.earlier_ids
            prepared += [trace.prepared for trace in traces]
    stored_ids = [placement.id for placement in writing.put(connection, prepared, overruled=earlier_ids)]

    # A late span can show that a call was a duplicate, and so take away its trace.
    query = "SELECT id FROM traces WHERE path = ? AND id IN (SELECT unnest(?::VARCHAR[]))"
    writing.delete_traces(connection, first_column(connection, query, _SOURCE, list(earlier_ids - set(stored_ids))))

    ids_in_order = iter(stored_ids)
    rows = []
    for group, traces in built:
        stored = [(next(ids_in_order), trace) for trace in traces]
        all_ids = [trace_id for trace_id, _ in stored] or sorted(group.earlier_ids)
        for digest, otel_trace in group.otel_traces.items():
            own_ids = [trace_id for trace_id, trace in stored if otel_trace in trace.otel_traces]
            rows.append({"digest": digest, "traces": own_ids or all_ids})
    connection.register("made", table(rows))
    connection.execute("UPDATE received SET traces = made.traces FROM made WHERE received.digest = made.digest")


def _due_groups(connection: Connection) -> list[_RequestGroup]:
    """The conversations that have a new request."""
    leaders = _leaders(_due_keys(connection))
    query = """SELECT digest, request, keys, traces FROM received
               WHERE digest IN (SELECT unnest(?::VARCHAR[])) ORDER BY received_at, digest"""
    groups = defaultdict[str, _RequestGroup](_RequestGroup)
    for digest, request, keys, trace_ids in connection.execute(query, [list(leaders)]).fetchall():
        group = groups[leaders[digest]]
        group.requests[digest] = request
        # The key of an OpenTelemetry trace is its bare id. Other keys have a prefix.
        group.otel_traces[digest] = next((key for key in keys if ":" not in key), digest)
        group.earlier_ids.update(trace_ids or ())
    return list(groups.values())


def _due_keys(connection: Connection) -> dict[str, list[str]]:
    """The keys of each request, by digest: of those that are new, and of all that a chain of keys joins to them."""
    wider = """SELECT digest, keys FROM received WHERE traces IS NULL OR digest IN (
                   SELECT digest FROM (SELECT digest, unnest(keys) AS key FROM received)
                   WHERE key IN (SELECT unnest(?)))"""
    found = dict(connection.execute(_DUE).fetchall())
    searched: set[str] = set()
    while True:
        keys = set(chain.from_iterable(found.values()))
        if keys == searched:
            return found
        searched = keys
        found = dict(connection.execute(wider, [list(keys)]).fetchall())


def _leaders(keys_by_digest: dict[str, list[str]]) -> dict[str, str]:
    """For each digest, a name that it shares with all that a chain of keys joins to it. This is a union-find."""
    parents: dict[str, str] = {}

    def leader(name: str) -> str:
        while (parent := parents.setdefault(name, name)) != name:
            parents[name] = parents[parent]
            name = parent
        return name

    for digest, keys in keys_by_digest.items():
        for key in keys:
            parents[leader(digest)] = leader(f"key {key}")
    return {digest: leader(digest) for digest in keys_by_digest}
