"""Finds the calls among a rollout's items. A call's input is the history before the first item of its response.

Codex reports a call's usage up to twice, in a `token_usage_record` and in a `token_count` event. The event can come
before the response's items or after its results, and a compaction has only the record.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.anomalies import Place
from inview.ingest.files.records import Json
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Usage

_RETRIED = "the response broke off, and Codex sent the request again"


@dataclass
class OpenResponse:
    """A response whose items or usage may not all have been read yet."""

    input: Runs
    place: Place
    time: datetime | None
    output: list[int] = field(default_factory=list)
    usage: Usage | None = None
    record: Json = field(default_factory=dict)
    """Its `token_usage_record`."""
    sampled_through: Any = None
    """The number of the last history item in its request."""
    searches: int = 0
    answered: bool = False
    """Something that the model did not write has followed it."""
    compacts: bool = False
    error: str | None = None


class Responses:
    """Keeps the open response. `start` makes one at the record being read, and `finish` takes one that has ended."""

    def __init__(self, start: Callable[[], OpenResponse], finish: Callable[[OpenResponse], None]) -> None:
        self._start = start
        self._finish = finish
        self._open: OpenResponse | None = None
        self.total: Any = None
        """The thread's running total of usage."""
        self.continues_unknown_total = False
        self._recorded: set[Any] = set()
        self._echo_due = False
        """The latest call's usage came in a record, and the next event repeats it."""
        self._counted: Usage | None = None
        """The latest call's usage, if it came in an event and no record has repeated it."""
        self._turn_failed = False

    def close(self, error: str | None = None) -> None:
        response = self._open
        self._open = None
        if response:
            response.error = error
            self._finish(response)

    def start_turn(self) -> None:
        self.close()
        self._echo_due = self._turn_failed = False

    def for_output(self, sampled_through: Any) -> OpenResponse:
        """The response that the model's next item goes into: the open one, unless that is another request's."""
        earlier = self._open
        if earlier and earlier.record:
            self.close()
        elif earlier and None not in (sampled_through, earlier.sampled_through):
            if sampled_through != earlier.sampled_through:
                self.close(None if earlier.answered else _RETRIED)
        elif earlier and earlier.answered and not earlier.usage:
            self.close()
        response = self._current()
        response.sampled_through = sampled_through
        self._echo_due = False
        self._counted = None
        return response

    def before_input(self, *, from_user: bool) -> None:
        """Something that the model did not write comes next."""
        if self._open and self._open.usage and from_user:
            self.close()
        elif self._open:
            self._open.answered = True

    def usage_record(self, record: Json) -> None:
        identity = record.get("response_id")
        usage = read_usage(record["usage"])
        if identity in self._recorded:
            return
        if identity:
            self._recorded.add(identity)
        is_echo = usage == self._counted
        self._counted = None
        if not is_echo:
            self._echo_due = True
            self._bill(usage, record)

    def usage_event(self, info: Json) -> None:
        usage = read_usage(info["last_token_usage"])
        previous = self.total
        self.total = info.get("total_token_usage") or info["last_token_usage"]
        # A repeat of the last event, and the estimate after a compaction, leave the running total where it was.
        if self.total == previous or usage.input_tokens is None:
            return
        repeats_lost_call = self.continues_unknown_total and previous is None and self._open is None
        if self._echo_due or repeats_lost_call:
            self._echo_due = False
            return
        self._counted = usage
        self._bill(usage, {})

    def compaction(self, compaction: Json) -> OpenResponse | None:
        """The call that wrote this compaction's summary, if the log has it. It stays open for that summary."""
        record = compaction.get("latest_token_usage_record") or {}
        identity = compaction.get("compaction_response_id")
        if identity and record.get("response_id") == identity:
            self.usage_record(record)
        response = self._open
        if response and response.record and identity in (None, response.record.get("response_id")):
            response.compacts = True
            return response
        self.close()
        return None

    def break_off(self) -> None:
        """The stream was lost, and the request is sent again."""
        if self._open and not self._open.usage:
            self.close(_RETRIED)

    def fail_turn(self, error: str) -> None:
        """The turn's last request failed. Codex can say so twice."""
        if self._turn_failed and self._open is None:
            return
        if self._open and (self._open.answered or self._open.record):
            self.close()
        self._current()
        self.close(error)
        self._turn_failed = True

    def _bill(self, usage: Usage, record: Json) -> None:
        if self._open and self._open.usage:
            self.close()
        response = self._current()
        response.usage = usage
        response.record = record
        self._turn_failed = False
        # A response that has no items yet stays open, for those of an older version or for a summary.
        if response.output:
            self.close()

    def _current(self) -> OpenResponse:
        if self._open is None:
            self._open = self._start()
        return self._open
