"""Tells the records that a fork or a subagent copied from another thread from its own. A copy is context, not calls."""

import re
from datetime import datetime, timedelta

from inview.ingest.decoders.parts import as_time
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.codex.rollouts import base_of, spawn_of

# The start of a UUID of version 7, which is its time.
_ID_TIME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
_COPYING_TIME = timedelta(seconds=2)


class CopiedStart:
    """Follows one rollout's records, and knows whether they are still the copy that it opens with."""

    def __init__(self, meta: Json) -> None:
        self._thread = as_text(meta.get("id"))
        self._created = as_time(meta.get("timestamp"))
        self._first_own = meta.get("subagent_history_start_ordinal")
        self.active = bool(meta.get("forked_from_id")) and not base_of(meta)
        self._is_possible = self.active or spawn_of(meta) is not None
        self._by_time = True
        self._keeps_times = False

    def ends_before(self, ordinal: int) -> bool:
        """Whether the copy is declared to end before this record."""
        return self.active and isinstance(self._first_own, int) and ordinal >= self._first_own

    def at_record(self, ordinal: int, time: datetime | None) -> None:
        if isinstance(self._first_own, int):
            self.active = ordinal < self._first_own
        elif self._by_time and self._is_possible and self._created and time:
            if time < self._created - _COPYING_TIME:
                self.active = self._keeps_times = True
            elif self._keeps_times:
                self.active = self.active and time < self._created
            else:
                # Such a copy is stamped with the moment of the fork.
                self.active = self.active and time <= self._created + _COPYING_TIME

    def at_other_session(self) -> None:
        """The opening record of another thread has come before any call."""
        self.active = self._is_possible = True

    def at_turn(self, turn: str) -> None:
        """A turn that is older than the thread was copied, and any other ends the copy."""
        started, created = _ID_TIME.match(turn), _ID_TIME.match(self._thread)
        if not (started and created):
            return
        self._by_time = False
        if started[0] >= created[0]:
            self.active = self._is_possible = False
            self._first_own = None
        elif self._is_possible and self._first_own is None:
            self.active = True
