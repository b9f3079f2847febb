"""Tells which calls of a log a capture recorded.

Many logs keep the provider's id for a response. The others are matched by what only one call has: its size and its
reply, at its time.
"""

from bisect import bisect_left, bisect_right
from datetime import datetime, timedelta
from operator import itemgetter

from inview.models.facts.trace import Invocation, Trace

LONGEST_CALL = timedelta(minutes=30)
"""A capture has the time of the request, and a log that of some moment of the reply."""
_SLACK = timedelta(seconds=5)


def matching_calls(log: Trace, capture: Trace) -> dict[str, str]:
    """The log's id for each captured call that the log has too, by the capture's id."""
    found = {}
    for captured in capture.invocations:
        if step := log.step_numbers.get(captured.id):
            logged = log.invocations[step - 1]
            # Local servers count their ids from 1 at each start.
            if _same_reply(log, logged, capture, captured) and (
                _same_size(logged, captured) or _near(logged, captured)
            ):
                found[captured.id] = logged.id
    matched = set(found.values())
    timeline = _CapturedCalls(capture)
    for logged in log.invocations:
        if logged.id in matched or logged.time is None:
            continue
        for captured in timeline.under_way(logged.time):
            if captured.id in found or not _is_same_call(log, logged, capture, captured):
                continue
            found[captured.id] = logged.id
            break
    return found


class _CapturedCalls:
    def __init__(self, capture: Trace) -> None:
        self._starts = sorted(((call.time, call) for call in capture.invocations if call.time), key=itemgetter(0))
        # A call has ended by the time that the last one which continues it starts.
        self._ends = {call.parent: time for time, call in self._starts}

    def under_way(self, time: datetime) -> list[Invocation]:
        """The calls that can have been under way at this time, the one that began nearest to it first."""
        first = bisect_left(self._starts, time - LONGEST_CALL, key=itemgetter(0))
        last = bisect_right(self._starts, time + _SLACK, key=itemgetter(0))
        running = [entry for entry in self._starts[first:last] if time - _SLACK <= self._ends.get(entry[1].id, time)]
        return [call for _, call in sorted(running, key=lambda entry: abs(entry[0] - time))]


def _is_same_call(log: Trace, logged: Invocation, capture: Trace, captured: Invocation) -> bool:
    if logged.error and captured.error:
        return _same_question(log, logged, capture, captured)
    if logged.usage.input_tokens and captured.usage.input_tokens:
        return _same_size(logged, captured) and _same_reply(log, logged, capture, captured)
    actions = _reply(log, logged), _tools_called(log, logged)
    if not any(actions) or actions != (_reply(capture, captured), _tools_called(capture, captured)):
        return False
    return _same_question(log, logged, capture, captured)


def _near(one: Invocation, other: Invocation) -> bool:
    return one.time is None or other.time is None or abs(one.time - other.time) <= LONGEST_CALL


def _same_size(one: Invocation, other: Invocation) -> bool:
    return one.usage.input_tokens == other.usage.input_tokens


def _same_reply(log: Trace, logged: Invocation, capture: Trace, captured: Invocation) -> bool:
    """A log that is being written may have only the start of a reply. It words a failure in its own way."""
    if logged.error:
        return True
    return _reply(capture, captured).startswith(_reply(log, logged))


def _same_question(log: Trace, logged: Invocation, capture: Trace, captured: Invocation) -> bool:
    """Whether the capture sent the latest message that the log has from the user."""
    asked = log.of_kind(logged.input, "user_message")
    sent = capture.of_kind(captured.input, "user_message")
    return bool(asked) and any(log.blocks[asked[-1]].text.strip() in capture.blocks[number].text for number in sent)


def _reply(trace: Trace, call: Invocation) -> str:
    """The reply's text without its spacing, which clients change."""
    text = "".join(trace.blocks[number].text for number in trace.of_kind(call.output, "reply"))
    return "".join(text.split())


def _tools_called(trace: Trace, call: Invocation) -> list[str | None]:
    return [trace.blocks[number].tool for number in trace.of_kind(call.output, "tool_call")]
