"""Replays and their replies. They were paid for, so they are never rebuilt, and go only when their trace is removed."""

from collections import defaultdict
from pathlib import Path

from inview.ingest.store.arrow import table
from inview.ingest.store.database import StoreError, connect, first_column
from inview.ingest.store.writing import insert
from inview.models.analyses.replay.records import Replay, Reply

_WITHOUT_REPLIES = {"trials": {"__all__": {"replies"}}}


def read_replays(store: Path, trace_id: str) -> list[Replay]:
    """A trace's replays, the oldest first. Where there is no store there are none, and no store is made."""
    if not store.is_file() or not store.stat().st_size:
        return []
    with connect(store) as connection:
        headers = first_column(connection, "SELECT details FROM replays WHERE trace_id = ?", trace_id)
        query = "SELECT replay, trial, details FROM replay_replies WHERE trace_id = ? ORDER BY number"
        rows = connection.execute(query, [trace_id]).fetchall()
    replies = defaultdict(list)
    for replay_id, trial_number, details in rows:
        replies[replay_id, trial_number].append(Reply.model_validate_json(details))
    replays = []
    for replay in map(Replay.model_validate_json, headers):
        trials = tuple(
            trial.model_copy(update={"replies": tuple(replies[replay.id, number])})
            for number, trial in enumerate(replay.trials)
        )
        replays.append(replay.model_copy(update={"trials": trials}))
    return sorted(replays, key=lambda replay: replay.started_at)


def write_replay(store: Path, trace_id: str, replay: Replay, stored_replies: int) -> None:
    """Stores a replay that has come further. The store must hold just its first `stored_replies` replies."""
    replies = [(place, reply) for place, trial in enumerate(replay.trials) for reply in trial.replies]
    ids = {"trace_id": trace_id, "replay": replay.id}
    rows = [
        ids | {"trial": place, "number": number, "details": reply.model_dump_json()}
        for number, (place, reply) in enumerate(replies[stored_replies:], stored_replies)
    ]
    header = {"trace_id": trace_id, "id": replay.id, "details": replay.model_dump_json(exclude=_WITHOUT_REPLIES)}
    with connect(store, write=True) as connection:
        if not first_column(connection, "SELECT id FROM traces WHERE id = ?", trace_id):
            raise StoreError(f"{trace_id} is no longer in the store")
        found = first_column(connection, "SELECT replay FROM replay_replies WHERE replay = ?", replay.id)
        if len(found) != stored_replies:
            raise StoreError("another inview is running the same replay")
        connection.execute("DELETE FROM replays WHERE id = ?", [replay.id])
        insert(connection, "replays", table([header]))
        insert(connection, "replay_replies", table(rows))
