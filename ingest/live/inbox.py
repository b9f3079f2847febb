"""Keeps telemetry as it arrives, and makes traces of it.

Taking a request is one small write, after which it is safe. Traces are made later, from all that was ever received
for their conversations, so a span that is late, repeated or out of order gives what it would have given on time.
What was received and not yet made into traces is picked up after a restart.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Event
from typing import NamedTuple

from pydantic_core import from_json, to_json

from inview.ingest.assembly.telemetry.otlp import conversation_keys, traces_from
from inview.ingest.assembly.telemetry.traces import VERSION
from inview.ingest.files.records import Json
from inview.ingest.store import writing
from inview.ingest.store.database import Connection, connect
from inview.ingest.store.facts import table
from inview.ingest.store.library import Store
from inview.ingest.store.prepared import PreparedTrace, prepare
from inview.models.facts.ids import stable_id
from inview.models.rules.policy import Policy

_SOURCE = "otlp"
_PAUSE_SECONDS, _WAIT_SECONDS = 0.5, 20


@dataclass
class _Conversation:
    requests: dict[str, str] = field(default_factory=dict)
    """By digest."""
    homes: dict[str, str] = field(default_factory=dict)
    """The OpenTelemetry trace of each."""
    earlier: set[str] = field(default_factory=set)
    """The traces that were made of it before."""


class _Made(NamedTuple):
    prepared: PreparedTrace
    homes: set[str]
    """The OpenTelemetry traces that its calls are in."""


class Inbox:
    def __init__(self, store: Store, policy: Policy | None, tell: Callable[[str], None]) -> None:
        self.store, self.policy, self.tell = store, policy, tell
        self._due = Event()
        self._due.set()

    def take(self, requests: list[Json]) -> None:
        """When this returns, they are stored."""
        now, texts = datetime.now(UTC), {to_json(request).decode(): request for request in requests}
        rows = table(
            {"digest": stable_id(text, length=32), "keys": sorted(conversation_keys(request))}
            | {"request": text, "received_at": now}
            for text, request in texts.items()
        )
        if rows:
            with connect(self.store.path, write=True, wait=_WAIT_SECONDS) as connection:
                connection.register("incoming", rows)
                connection.execute(
                    "INSERT INTO received BY NAME FROM incoming WHERE digest NOT IN (SELECT digest FROM received)"
                )
            self._due.set()

    def run(self, stop: Event) -> None:
        failure = None
        while not stop.wait(_PAUSE_SECONDS):
            if self._due.is_set():
                self._due.clear()
                try:
                    self.make_traces()
                except Exception as error:
                    if failure != (failure := str(error)):
                        self.tell(f"error: {failure}")
                    self._due.set()

    def make_traces(self) -> None:
        with connect(self.store.path) as connection:
            conversations = _due_conversations(connection)
        if not (made := [(conversation, self._made(conversation)) for conversation in conversations]):
            return
        with connect(self.store.path, write=True) as connection:
            query = "SELECT digest FROM received WHERE digest IN (SELECT unnest(?))"
            digests = [digest for conversation in conversations for digest in conversation.requests]
            # A trace that was removed meanwhile stays removed, and what is left of its conversation is made again.
            if len(connection.execute(query, [digests]).fetchall()) < len(digests):
                self._due.set()
            else:
                _write(connection, made)

    def _made(self, conversation: _Conversation) -> list[_Made]:
        try:
            homes = list(conversation.homes.values())
            return [
                _Made(
                    prepare(trace, _SOURCE, VERSION, self.policy),
                    {homes[call.line - 1] for call in trace.invocations if call.line},
                )
                for trace in traces_from(map(from_json, conversation.requests.values()), _SOURCE)
            ]
        except Exception as error:
            self.tell(f"warning: some telemetry is stored and cannot be read: {error!r}"[:300])
            return []


def _write(connection: Connection, made: list[tuple[_Conversation, list[_Made]]]) -> None:
    earlier = {identity for conversation, traces in made if traces for identity in conversation.earlier}
    placed = writing.put(connection, [one.prepared for _, traces in made for one in traces], overruled=earlier)
    # A late span can show that a call was a duplicate, and so take away its trace.
    query = "SELECT id FROM traces WHERE path = ? AND id IN (SELECT unnest(?::VARCHAR[]))"
    gone = connection.execute(query, [_SOURCE, list(earlier - {one.id for one in placed})]).fetchall()
    writing.delete(connection, [identity for (identity,) in gone])
    ids, rows = (one.id for one in placed), []
    for conversation, traces in made:
        stored = [(next(ids), one.homes) for one in traces]
        everyone = [identity for identity, _ in stored] or sorted(conversation.earlier)
        for digest, home in conversation.homes.items():
            own = [identity for identity, homes in stored if home in homes]
            rows.append({"digest": digest, "traces": own or everyone})
    connection.register("made", table(rows))
    connection.execute("UPDATE received SET traces = made.traces FROM made WHERE received.digest = made.digest")


def _due_conversations(connection: Connection) -> list[_Conversation]:
    """The rows that are new, with all those that share a key with them, in groups that share none."""
    keys: set[str] = set()
    rows = connection.execute("SELECT digest, keys FROM received WHERE traces IS NULL").fetchall()
    while (wider := {key for _, own in rows for key in own}) != keys:
        keys = wider
        query = """SELECT digest, keys FROM received WHERE traces IS NULL OR digest IN (
                       SELECT digest FROM (SELECT digest, unnest(keys) AS key FROM received)
                       WHERE key IN (SELECT unnest(?)))"""
        rows = connection.execute(query, [list(keys)]).fetchall()
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while (parent := leaders.setdefault(name, name)) != name:
            leaders[name], name = leaders[parent], parent
        return name

    for digest, own in rows:
        for key in own:
            leaders[leader(digest)] = leader(f"key {key}")
    query = """SELECT digest, request, keys, traces FROM received
               WHERE digest IN (SELECT unnest(?::VARCHAR[])) ORDER BY received_at, digest"""
    conversations = defaultdict[str, _Conversation](_Conversation)
    for digest, request, own, traces in connection.execute(query, [[digest for digest, _ in rows]]).fetchall():
        conversations[leader(digest)].requests[digest] = request
        conversations[leader(digest)].homes[digest] = next((key for key in own if ":" not in key), digest)
        conversations[leader(digest)].earlier.update(traces or ())
    return list(conversations.values())
