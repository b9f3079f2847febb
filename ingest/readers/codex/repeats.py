"""Tells a record that is in a rollout twice from one that only says the same as an earlier one."""

from datetime import datetime

from pydantic_core import to_json

from inview.ingest.files.documents import member
from inview.ingest.files.records import Json, Record


class Repeats:
    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._previous: int | None = None
        self._latest: datetime | None = None

    def is_repeat(self, record: Record, time: datetime | None) -> bool:
        """Whether the same record came before, and its ordinal, id, time or place shows that it is no new one.

        Equal records can be two events, since a fork stamps all that it copies with one time.
        """
        key = hash(record.line.strip() or to_json(record.value))
        goes_back = bool(time and self._latest and time < self._latest)
        repeated = key in self._seen and (goes_back or key == self._previous or _has_id(record.value))
        self._seen.add(key)
        self._previous = key
        if time and not goes_back:
            self._latest = time
        return repeated


def _has_id(record: Json) -> bool:
    return "ordinal" in record or bool(member(record, "payload", "id") or member(record, "payload", "call_id"))
