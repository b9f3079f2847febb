"""A request body as parts, with the ids that tie it to a session and a thread."""

import re
from collections import deque
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from inview.ingest.decoders import gemini
from inview.ingest.decoders.harness import with_typed_messages, with_whole_results
from inview.ingest.decoders.messages import message_parts, system_parts
from inview.ingest.decoders.parts import UNTIL_NEXT_USER_MESSAGE, Part
from inview.ingest.decoders.tools import definition_parts, is_deferred, tool_name
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Fidelity

_CONVERSATIONS = 8
_SESSION = re.compile(r'(?:"session_id": ?"|_session_)([\w-]{1,80})')
_HARNESS = re.compile(r"You are (?:Claude Code|Codex|a Claude agent|an agent for Claude Code)")


@dataclass(frozen=True, slots=True)
class Request:
    """One call's input, whichever API or log it came from."""

    head: list[Part]
    """The tools and the system prompt, which no later call inherits."""
    history: list[Part]
    session: str | None = None
    thread: str | None = None
    parent_thread: str | None = None
    conversation: str | None = None
    """A conversation whose history the server keeps."""
    previous: str | None = None
    """The id of the response that it continues."""
    output_reserve: int | None = None
    fidelity: Fidelity = "exact"
    """How much of the request the log kept."""
    unrecorded: tuple[Literal["system", "tools"], ...] = ()
    resumes: bool = False
    """The log has only its new messages, and does not name the call that they follow."""
    model: str | None = None
    compacts: bool = False
    """It ends by asking the server to compact its history."""

    @property
    def only_new(self) -> bool:
        """Whether `history` holds only what was added since the parent call."""
        return bool(self.previous or self.conversation or self.resumes)


class MessageCache:
    """The decoded messages of the latest conversations. Comparing a resent message is far cheaper than decoding it."""

    def __init__(self) -> None:
        self._recent = deque[tuple[bool, list[Json], list[list[Part]]]](maxlen=_CONVERSATIONS)

    def parts(self, messages: list[Json], vouched: bool) -> list[Part]:
        earlier, earlier_parts = self._take_similar(messages, vouched)
        decoded = []
        for index, message in enumerate(messages):
            if index < len(earlier) and message == earlier[index]:
                decoded.append(earlier_parts[index])
            else:
                parts = message_parts(message, vouched)
                decoded.append(parts if vouched else with_whole_results(parts))
        self._recent.appendleft((vouched, messages, decoded))
        return list(chain.from_iterable(decoded))

    def _take_similar(self, messages: list[Json], vouched: bool) -> tuple[list[Json], list[list[Part]]]:
        """Removes and returns the conversation whose middle message these share."""
        for index, (was_vouched, earlier, parts) in enumerate(self._recent):
            middle = len(earlier) // 2
            if was_vouched == vouched and earlier[middle : middle + 1] == messages[middle : middle + 1]:
                del self._recent[index]
                return earlier, parts
        return [], []


def read_request(body: Json, cache: MessageCache | None = None) -> Request:
    """Decodes a request's body. One that is given with a `cache` must not be changed afterwards."""
    model = text_at(body, "model")
    if gemini.is_request(body):
        body = gemini.common_request(body)
    client = body.get("client_metadata") or {}
    tools = body.get("tools") or body.get("functions") or []
    system = system_parts(body.get("system") or body.get("instructions"))
    items = body.get("messages") or body.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    vouched = "thread_id" in client or any(_HARNESS.match(part.text) for part in system)
    history = (cache or MessageCache()).parts(list(items), vouched)
    previous = previous_id(body)
    # Chat Completions keeps the system prompt in the history, and the others keep it apart.
    leading = count_leading_instructions(history) if "messages" in body and not previous else 0
    session = _SESSION.search(as_text((body.get("metadata") or {}).get("user_id")))
    conversation = body.get("conversation")
    history, instructions = history[leading:], history[:leading]
    if not (previous or conversation):
        history = with_typed_messages(history)
    return Request(
        head=definition_parts(tools) + system + instructions,
        history=_with_found_tools(history, tools),
        session=as_text(client.get("session_id")) or (session[1] if session else None),
        thread=as_text(client.get("thread_id")) or None,
        parent_thread=as_text(client.get("x-codex-parent-thread-id")) or None,
        conversation=as_text(conversation.get("id") if isinstance(conversation, dict) else conversation) or None,
        previous=previous,
        output_reserve=body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens"),
        # A Gemini cache can hold messages too.
        fidelity="partial" if body.get("cached_content") else "exact",
        unrecorded=_kept_by_provider(body),
        model=model,
        compacts=bool(items) and member(list(items)[-1], "type") == "compaction_trigger",
    )


def previous_id(body: Json) -> str | None:
    """The response that a request continues, where the server keeps the history."""
    return text_at(body, "previous_response_id") or text_at(body, "thread", "previous_message_id")


def count_leading_instructions(history: list[Part]) -> int:
    """How many system and developer parts a history opens with."""
    for index, part in enumerate(history):
        if part.role not in ("system", "developer") or part.label == UNTIL_NEXT_USER_MESSAGE:
            return index
    return len(history)


def _kept_by_provider(body: Json) -> tuple[Literal["system", "tools"], ...]:
    """The parts of a request that it only names: those of a Gemini cache, or of a prompt that OpenAI stores."""
    if body.get("cached_content"):
        return ("system", "tools")
    return ("system",) if member(body, "prompt", "id") else ()


def _with_found_tools(history: list[Part], tools: list[Json]) -> list[Part]:
    """The server puts a deferred tool's schema where a search result or an addition refers to it."""
    deferred = {tool_name(tool): tool for tool in tools if is_deferred(tool)}
    if not deferred:
        return history
    expanded: list[Part] = []
    for part in history:
        if part.label == "tool_reference" and part.text in deferred:
            expanded += [
                part._replace(opaque=False),
                *definition_parts([deferred[part.text]], preamble=False, deferred=True),
            ]
        else:
            expanded.append(part)
    return expanded
