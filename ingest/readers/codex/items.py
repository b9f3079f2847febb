"""Codex's history items as parts, and what its events say of subagents."""

import re
from contextlib import suppress

from inview.ingest.decoders.messages import message_parts
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json, as_text, parse

_FINISHED_AGENT = re.compile(r'\{"status": ?\{"([\w-]{1,80})": ?\{"completed"')


def item_parts(item: Json) -> list[Part]:
    if item.get("type") == "ghost_snapshot":
        return []
    if "user.text" in content_kinds(item) and len(content_kinds(item)) == len(item["content"]):
        return _labelled_message(item)
    return message_parts(item, vouched=True)


def content_kinds(item: Json) -> list[str]:
    """What Codex says that each piece of a message is."""
    kinds = member(item, "internal_chat_message_metadata_passthrough", "content_item_kinds")
    return kinds if isinstance(kinds, list) else []


def _labelled_message(item: Json) -> list[Part]:
    """A message in which the person's own text is marked, and so is theirs whatever tag it starts with."""
    parts = []
    for kind, piece in zip(content_kinds(item), item["content"], strict=True):
        if kind == "user.text" and piece.get("text"):
            parts.append(Part("user_message", "user", as_text(piece["text"])))
        else:
            parts += message_parts(item | {"content": [piece]}, vouched=True)
    return one_message(parts)


def mail_item(mail: Json) -> Json:
    """A message between agents, as the item that its recipient is given."""
    content: list[Json] = [{"type": "input_text", "text": mail.get("content")}]
    if mail.get("encrypted_content"):
        content.append({"type": "encrypted_content"})
    return {"type": "agent_message", "content": content}


def is_search(item: Json) -> bool:
    """Whether the item is a web search with a fee. To open or scan a page has none."""
    return item.get("type") == "web_search_call" and member(item, "action", "type") in ("search", None)


def reporter(tool: str, result: str) -> str | None:
    """The one subagent whose report this result of a tool passes on."""
    finished = _FINISHED_AGENT.match(result)
    if tool.endswith(("wait_agent", "wait")) and finished and result.count('"completed"') == 1:
        return finished[1]
    return None


def spawned_by_result(tool: str, result: str) -> str | None:
    """The thread id or the path of the subagent that this result of a tool announces."""
    if tool.endswith("spawn_agent"):
        with suppress(ValueError):
            answer = parse(result)
            return text_at(answer, "agent_id") or text_at(answer, "task_name")
    return None


def spawned_by_event(event: Json) -> str | None:
    """The thread id of the subagent that this event, or the item in it, announces."""
    match event:
        case {"type": "collab_agent_spawn_end", "new_thread_id": str(thread)}:
            return thread
        case {"type": "sub_agent_activity" | "SubAgentActivity", "kind": "started", "agent_thread_id": str(thread)}:
            return thread
        case {"type": "CollabAgentToolCall", "tool": "spawn_agent", "receiver_thread_ids": [str(thread)]}:
            return thread
    return None
