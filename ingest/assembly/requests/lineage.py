"""Finds the earlier call that a request continues, in a log that interleaves conversations and does not say.

The evidence is tried in this order: an id in the request, an earlier reply in its history, an earlier history that it
begins with, and a summary of an earlier conversation.
"""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

from inview.ingest.assembly.builder import key_of
from inview.ingest.assembly.requests.request import Request
from inview.ingest.assembly.requests.summaries import SummaryIndex
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.responses import Response
from inview.models.facts.runs import Runs

# Two conversations can both get the reply "Done."; they are unlikely to share one of this length.
DISTINCT_LENGTH = 60
_RECAP = re.compile(
    r"\W{0,3}(?:here is (?:a |the ))?(?:(?:conversation|context|history|chat)[ _](?:summary|so far)"
    r"|(?:summary|recap) (?:of (?:the |our )?(?:earlier|previous|prior|conversation|chat)|so far)"
    r"|earlier (?:conversation|turns|messages|context))",
    re.IGNORECASE,
)
# People open a request so too, as when they paste a ticket.
_SUMMARY_HEADING = re.compile(r"\W{0,3}(?:here is (?:a |the ))?summary ?[:\]>]", re.IGNORECASE)


@dataclass(eq=False)
class LinkedCall:
    """A call that is in the trace, with what a later request needs in order to continue it."""

    id: str
    agent: str
    model: str | None
    """The model that the request asked for."""
    head: Runs
    """The tools and the system prompt."""
    sent: Runs
    """The history as the client holds it, before any edit by the server."""
    seen: Runs
    """The history after the server's edits."""
    output: list[int]
    instructions: frozenset[Hashable]
    last_sent: Hashable
    partial: bool
    """Some of its input is unknown, because of its own record or of an earlier call's."""
    answered: bool
    compacts: bool
    shortened: bool
    """The log kept only part of its request."""
    sheds_reasoning: bool = False
    """The server showed only the current turn's reasoning."""
    edited: bool = False
    """The server reported edits of its own to the history."""
    number: int = 0
    unlogged: Runs = ()
    """The blocks from before a shortened request. They are not new when a later one shows them again."""


class HistoryKeys:
    """The keys of histories that mostly begin with the one before, whose keys are not looked up again."""

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._keys: list[Hashable] = []

    def of(self, history: list[Part]) -> list[Hashable]:
        parts = list(history)
        known = self._keys if parts[: len(self._parts)] == self._parts else []
        keys = known + list(map(key_of, parts[len(known) :]))
        self._parts = parts
        self._keys = keys
        return keys


class Lineage:
    """The calls so far, indexed by everything that can lead a later request back to one of them."""

    def __init__(self) -> None:
        self.by_id: dict[str, LinkedCall] = {}
        self.by_thread: dict[str, LinkedCall] = {}
        self._by_reply: dict[Hashable, list[LinkedCall]] = defaultdict(list)
        self._by_history: dict[int, LinkedCall] = {}
        # The length and the last part of each history. Checking these first saves hashing every prefix.
        self._history_ends: set[tuple[int, Hashable]] = set()
        self._history_keys = HistoryKeys()
        self._failing_agents: set[str] = set()
        self._summaries = SummaryIndex()
        self._summarisers: list[LinkedCall] = []
        self._stored_items: dict[str, list[Part]] = {}

    def parent_of(self, request: Request) -> LinkedCall | None:
        if request.previous:
            return self.by_id.get(request.previous)
        if request.conversation:
            return self.by_thread.get(request.conversation)
        request = self.with_stored_items(request)
        found = self._parent_by_history(request)
        if request.thread:
            latest = self.by_thread.get(request.thread)
            if found and latest and found.agent == latest.agent:
                return found
            return latest
        return found or self._parent_by_summary(request)

    def summariser_of(self, part: Part) -> LinkedCall | None:
        """The call that was asked for a summary and wrote this text."""
        number = self._summaries.latest_in(part.text)
        return None if number is None else self._summarisers[number]

    def with_stored_items(self, request: Request) -> Request:
        """The request with each reference to an item of an earlier response replaced by that item."""
        if not self._stored_items or not any(part.label == "item_reference" for part in request.history):
            return request
        history: list[Part] = []
        for part in request.history:
            if part.label == "item_reference" and part.call_id in self._stored_items:
                history += self._stored_items[part.call_id]
            else:
                history.append(part)
        return replace(request, history=history)

    def add(self, call: LinkedCall, request: Request, response: Response) -> None:
        reply = response.parts
        call.number = len(self.by_id)
        self.by_id[response.id or call.id] = call
        self._stored_items |= response.items
        if call.answered:
            self._failing_agents.discard(call.agent)
        else:
            self._failing_agents.add(call.agent)
        if thread := request.conversation or request.thread:
            self.by_thread[thread] = call
        if request.history and not request.previous:
            keys = self._history_keys.of(request.history)
            self._by_history[hash(tuple(keys))] = call
            self._history_ends.add((len(keys), keys[-1]))
        for part in reply:
            if part.kind in ("reply", "tool_call", "summary"):
                self._by_reply[key_of(part)].append(call)
        if summary := _requested_summary(request, reply):
            self._summaries.add(summary)
            self._summarisers.append(call)

    def _parent_by_history(self, request: Request) -> LinkedCall | None:
        keys = self._history_keys.of(request.history)
        writer = self._writer_of_last_reply(request, keys)
        if writer is None:
            return self._longest_prefix(request, keys)
        if writer.agent in self._failing_agents:
            # A retry continues the call that failed, which sent more than the last one that was answered.
            attempt = self._longest_prefix(request, keys)
            if attempt and not attempt.answered and attempt.agent == writer.agent and attempt.number > writer.number:
                return attempt
        return writer

    def _writer_of_last_reply(self, request: Request, keys: list[Hashable]) -> LinkedCall | None:
        """The call that wrote the latest reply in the history which can be traced to one."""
        if not self._by_reply:
            return None
        history = request.history
        for index in reversed(range(len(keys))):
            writers = self._by_reply.get(keys[index])
            if not writers:
                continue
            turn_start = index
            while turn_start > 0 and history[turn_start - 1].role == "assistant":
                turn_start -= 1
            if turn_start == 0:
                # A history that opens with a reply has been trimmed, so that reply comes from an earlier call.
                return writers[-1]
            question = position_key(history[turn_start - 1])
            # Two models can give one question the same answer, and each then continues its own.
            other_model = None
            for writer in reversed(writers):
                if writer.last_sent == question:
                    if writer.model == request.model:
                        return writer
                    other_model = other_model or writer
            if other_model:
                return other_model
            if _is_distinct(history[index]):
                return writers[-1]
        return None

    def _longest_prefix(self, request: Request, keys: list[Hashable]) -> LinkedCall | None:
        """The call with the longest history that this request begins with."""
        for length in range(len(keys), 0, -1):
            if (length, keys[length - 1]) not in self._history_ends:
                continue
            call = self._by_history.get(hash(tuple(keys[:length])))
            # The same messages again are a retry if they got no answer, and otherwise a new run.
            if call is None or (length == len(keys) and call.answered):
                continue
            instructions = instructions_of(request)
            has_reply = any(part.role == "assistant" for part in request.history)
            if has_reply or not instructions or not call.instructions or instructions & call.instructions:
                return call
        return None

    def _parent_by_summary(self, request: Request) -> LinkedCall | None:
        """The call that wrote the request's summary. If none did, the latest call with the same instructions."""
        for part in request.history:
            if summariser := self.summariser_of(part):
                return summariser
        if any(is_recap(part, request.history) for part in request.head + request.history[:2]):
            instructions = instructions_of(request)
            for call in reversed(self.by_id.values()):
                if call.instructions and call.instructions <= instructions:
                    return call
        return None


def is_recap(part: Part, history: list[Part]) -> bool:
    """Whether a part of the request with this history introduces itself as a summary of the conversation."""
    if part.kind == "summary":
        return True
    if part.kind not in ("user_message", "system_prompt", "reply"):
        return False
    is_newest = bool(history) and part is history[-1]
    return bool(_RECAP.match(part.text) or (_SUMMARY_HEADING.match(part.text) and not is_newest))


def position_key(part: Part) -> Hashable:
    """What identifies a part's position in a history. A result keeps it when its text is cleared or cut."""
    return part.call_id if part.role == "tool" and part.call_id else key_of(part)


def last_position_key(history: list[Part]) -> Hashable:
    return position_key(history[-1]) if history else None


def instructions_of(request: Request) -> frozenset[Hashable]:
    return frozenset(part.text for part in request.head if part.kind == "system_prompt")


def _is_distinct(reply: Part) -> bool:
    """Whether two conversations are unlikely to share this reply by chance."""
    return len(reply.call_id or "") > 8 or len(reply.text) >= DISTINCT_LENGTH or reply.kind == "summary"


def _requested_summary(request: Request, reply: list[Part]) -> str | None:
    """The summary in a reply, if the request asked for one."""
    closing_parts = request.head[-1:] + request.history[-1:]
    question = "".join(part.text for part in closing_parts if part.kind != "tool_definition")
    answer = "".join(part.text for part in reply if part.kind == "reply")
    summary = answer.rpartition("<summary>")[2].partition("</summary>")[0].strip()
    if "summar" in question.lower() and len(summary) >= DISTINCT_LENGTH:
        return summary
    return None
