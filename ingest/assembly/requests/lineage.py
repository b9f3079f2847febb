"""Finds the earlier call that a request continues, in a log that interleaves conversations and does not say."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from inview.ingest.assembly.builder import key_of
from inview.ingest.assembly.requests.request import Request
from inview.ingest.decoders.parts import Part
from inview.models.facts.runs import Runs

# Two conversations can both get the reply "Done."; they are unlikely to share one of this length.
_DISTINCT = 60
_RECAP = re.compile(
    r"\W{0,3}(?:here is (?:a |the ))?(?:(?:conversation|context|history|chat)[ _](?:summary|so far)|summary ?[:\]>]"
    r"|(?:summary|recap) (?:of (?:the |our )?(?:earlier|previous|prior|conversation|chat)|so far)"
    r"|earlier (?:conversation|turns|messages|context))",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Call:
    id: str
    agent: str
    head: Runs
    sent: Runs
    """The history as the client holds it, before any edit by the server."""
    seen: Runs
    output: list[int]
    instructions: frozenset[Hashable]
    last_sent: Hashable
    partial: bool
    answered: bool
    compacts: bool
    cut: bool = False
    """The log kept only part of its request."""
    number: int = 0
    unlogged: Runs = ()
    """The blocks from before a cut request. They are not new when a later one shows them again."""


class Lineage:
    def __init__(self) -> None:
        self.by_id: dict[str, Call] = {}
        self.by_thread: dict[str, Call] = {}
        self._by_reply: dict[Hashable, list[Call]] = defaultdict(list)
        self._by_history: dict[int, Call] = {}
        self._ends: set[tuple[int, Hashable]] = set()
        self._failing: set[str] = set()
        self._summaries: list[tuple[str, Call]] = []

    def parent_of(self, request: Request) -> Call | None:
        if request.previous:
            return self.by_id.get(request.previous)
        if request.conversation:
            return self.by_thread.get(request.conversation)
        keys = list(map(key_of, request.history))
        found = self._holder_of_reply(request, keys)
        if found is None or found.agent in self._failing:
            # A retry continues the call that failed, which sent more than the last one that was answered.
            begun = self._longest_prefix(request, keys)
            retried = found and begun and begun.agent == found.agent and begun.number > found.number
            found = begun if not found or (retried and begun and not begun.answered) else found
        if request.thread:
            latest = self.by_thread.get(request.thread)
            return found if found and latest and found.agent == latest.agent else latest
        found = found or next(filter(None, map(self.summariser_of, request.history[:8])), None)
        if not found and any(map(is_recap, [*request.head, *request.history[:2]])):
            calls = reversed(self.by_id.values())
            return next(
                (call for call in calls if call.instructions and call.instructions <= instructions_of(request)), None
            )
        return found

    def summariser_of(self, part: Part) -> Call | None:
        """The call that was asked for a summary and wrote this text."""
        return next((call for text, call in reversed(self._summaries[-8:]) if text in part.text), None)

    def add(self, call: Call, request: Request, reply: list[Part], response_id: str | None) -> None:
        call.number = len(self.by_id)
        self.by_id[response_id or call.id] = call
        (self._failing.discard if call.answered else self._failing.add)(call.agent)
        if thread := request.conversation or request.thread:
            self.by_thread[thread] = call
        if request.history and not request.previous:
            keys = tuple(map(key_of, request.history))
            self._by_history[hash(keys)] = call
            self._ends.add((len(keys), keys[-1]))
        for part in reply:
            if part.kind in ("reply", "tool_call", "summary"):
                self._by_reply[key_of(part)].append(call)
        asked = "".join(
            part.text for part in [*request.head[-1:], *request.history[-1:]] if part.kind != "tool_definition"
        )
        said = "".join(part.text for part in reply if part.kind == "reply")
        summary = said.rpartition("<summary>")[2].partition("</summary>")[0].strip()
        if "summar" in asked.lower() and len(summary) >= _DISTINCT:
            self._summaries.append((summary[:200], call))

    def _holder_of_reply(self, request: Request, keys: list[Hashable]) -> Call | None:
        for place in reversed(range(len(keys))) if self._by_reply else ():
            if not (calls := self._by_reply.get(keys[place])):
                continue
            part, start = request.history[place], place
            while start and request.history[start - 1].role == "assistant":
                start -= 1
            asked = [call for call in calls if start and call.last_sent == place_of(request.history[start - 1])]
            # A history that opens with a reply has been trimmed, so that reply comes from an earlier call.
            if (
                asked
                or not start
                or len(part.call_id or "") > 8
                or len(part.text) >= _DISTINCT
                or part.kind == "summary"
            ):
                return (asked or calls)[-1]
        return None

    def _longest_prefix(self, request: Request, keys: list[Hashable]) -> Call | None:
        """The same messages again are a retry if they got no answer, and otherwise a new run."""
        for length in range(len(keys), 0, -1):
            call = (length, keys[length - 1]) in self._ends and self._by_history.get(hash(tuple(keys[:length])))
            if call and (length < len(keys) or not call.answered):
                mine = instructions_of(request)
                replied = any(part.role == "assistant" for part in request.history)
                if replied or not mine or not call.instructions or mine & call.instructions:
                    return call
        return None


def is_recap(part: Part) -> bool:
    """A message that introduces itself as a summary of the conversation."""
    return part.kind == "summary" or (
        part.kind in ("user_message", "system_prompt", "reply") and bool(_RECAP.match(part.text))
    )


def place_of(part: Part) -> Hashable:
    """A result keeps its place in the history when its text is cleared or cut."""
    return part.call_id if part.role == "tool" and part.call_id else key_of(part)


def instructions_of(request: Request) -> frozenset[Hashable]:
    return frozenset(part.text for part in request.head if part.kind == "system_prompt")
