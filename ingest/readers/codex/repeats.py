"""Tells a record that is in a rollout twice from one that only says the same as an earlier one."""

from datetime import datetime

from pydantic_core import to_json

from inview.ingest.files.documents import member
from inview.ingest.files.records import Json


class Repeats:
    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._previous: int | None = None
        self._latest: datetime | None = None

    def is_repeat(self, record: Json, time: datetime | None) -> bool:
        """Whether the same record came before, and its ordinal, id, time or place shows that it is no new one.

        Equal records can be two events, since a fork stamps all that it copies with one time.
        """
        key = hash(to_json(record))
        has_id = "ordinal" in record or bool(member(record, "payload", "id") or member(record, "payload", "call_id"))
        goes_back = bool(time and self._latest and time < self._latest)
        repeated = key in self._seen and (has_id or goes_back or key == self._previous)
        self._seen.add(key)
        self._previous = key
        if time and not goes_back:
            self._latest = time
        return repeated
