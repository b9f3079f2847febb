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

from pydantic_core import from_json, to_json

from inview.ingest.anomalies import MALFORMED
from inview.ingest.records import Json
from inview.ingest.store import writing
from inview.ingest.store.database import Connection, connect
from inview.ingest.store.facts import table
from inview.ingest.store.library import Store
from inview.ingest.store.prepared import Prepared, prepare
from inview.ingest.telemetry.otlp import conversation_keys, traces_from
from inview.ingest.telemetry.traces import VERSION
from inview.models.errors import InviewError
from inview.models.ids import stable_id
from inview.models.policy import Policy

_SOURCE = "otlp"
_PAUSE_SECONDS = 0.5


@dataclass
class _Conversation:
    requests: dict[str, str] = field(default_factory=dict)
    """By digest."""
    earlier: set[str] = field(default_factory=set)
    """The traces that were made of it before."""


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
            with connect(self.store.path, write=True) as connection:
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
                except InviewError as error:
                    if failure != (failure := str(error)):
                        self.tell(f"error: {failure}")
                    self._due.set()

    def make_traces(self) -> None:
        with connect(self.store.path) as connection:
            conversations = _due_conversations(connection)
        if not (made := [(conversation, self._prepared(conversation)) for conversation in conversations]):
            return
        fresh = [new for _, traces in made for new in traces]
        earlier = {identity for conversation, traces in made if traces for identity in conversation.earlier}
        with connect(self.store.path, write=True) as connection:
            # A late span can show that a call was a duplicate, and so take away its trace.
            writing.delete(connection, list(earlier - {new.id for new in fresh}))
            outcomes = writing.put(connection, fresh, overruled=earlier)
            own = {new.id for new, outcome in zip(fresh, outcomes, strict=True) if outcome != "kept"}
            rows = (
                {"digest": digest, "traces": sorted({new.id for new in traces} & own or conversation.earlier)}
                for conversation, traces in made
                for digest in conversation.requests
            )
            connection.register("made", table(rows))
            connection.execute("UPDATE received SET traces = made.traces FROM made WHERE received.digest = made.digest")

    def _prepared(self, conversation: _Conversation) -> list[Prepared]:
        try:
            traces = traces_from(map(from_json, conversation.requests.values()), _SOURCE)
            return [prepare(trace, _SOURCE, VERSION, self.policy) for trace in traces]
        except (*MALFORMED, RecursionError, InviewError) as error:
            self.tell(f"warning: some telemetry is stored and cannot be read: {error!r}"[:300])
            return []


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
    query = """SELECT digest, request, traces FROM received WHERE digest IN (SELECT unnest(?::VARCHAR[]))
               ORDER BY received_at, digest"""
    conversations = defaultdict[str, _Conversation](_Conversation)
    for digest, request, traces in connection.execute(query, [[digest for digest, _ in rows]]).fetchall():
        conversations[leader(digest)].requests[digest] = request
        conversations[leader(digest)].earlier.update(traces or ())
    return list(conversations.values())
