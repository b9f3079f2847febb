"""Gemini CLI's recorded messages, as the parts that it sends for them."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from inview.ingest.decoders.content import as_list
from inview.ingest.decoders.harness import tag_name
from inview.ingest.decoders.media import media
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.decoders.usage import as_count, read_usage, with_pass
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Kind, Role
from inview.models.facts.trace import TokenCounts, Usage

_OPENINGS: dict[str, Kind] = {
    "<session_context>": "notice",
    "<hook_context>": "notice",
    "System: ": "notice",
    "Here is the user's editor context": "notice",
    "Here is a summary of changes in the user's editor context": "notice",
    "I ran the following shell command:": "command_output",
}
_REFERENCES = "--- Content from referenced files ---"
_REFERENCE = re.compile(r"\nContent from @([^\n]{1,500}):\n")
_FOLDER = re.compile(r"(?:Workspace Directories:\*\*\s{1,8}- |working in the directory: )([^\n]{1,500})")


def items_of(content: Any) -> list[Json]:
    """Content is a string, a part, or a list of either."""
    return [item if isinstance(item, dict) else {"text": as_text(item)} for item in as_list(content) if item]


def text_of(message: Json) -> str:
    return "".join(as_text(item.get("text")) for item in items_of(message.get("content")) if not item.get("thought"))


def written_parts(message: Json) -> list[Part]:
    """A reply's words and calls. A copy made from the live history has its calls among its content."""
    items = items_of(message.get("content"))
    calls = message.get("toolCalls") or [item["functionCall"] for item in items if "functionCall" in item]
    text = text_of(message)
    parts = [Part("reply", "assistant", text)] if text.strip() else []
    for call in calls:
        arguments = as_text(call.get("args") or {})
        parts.append(Part("tool_call", "assistant", arguments, tool=call["name"], call_id=call.get("id")))
    return one_message(parts)


def thought_of(message: Json) -> Part | None:
    """A reply's reasoning. It is opaque, since the log has only summaries of it."""
    thoughts = [f"{one.get('subject', '')}\n{one.get('description', '')}" for one in message.get("thoughts") or ()]
    if thoughts or usage_of(message).reasoning_tokens:
        return Part("reasoning", "assistant", "\n\n".join(thoughts), continues=True, opaque=True)
    return None


def outcome_parts(message: Json) -> Iterator[list[Part]]:
    """The results that a reply holds beside its calls. After masking, each call holds those of its whole batch."""
    for call in message.get("toolCalls") or ():
        result = call.get("result")
        items = items_of(result)
        if items and not any("functionResponse" in item for item in items):
            own = {"id": call.get("id"), "name": call["name"], "response": {"output": text_of({"content": result})}}
            items = [{"functionResponse": own}, *(item for item in items if "text" not in item)]
        for parts in results_in(items):
            if parts[0].call_id in (call.get("id"), None):
                failed = parts[0].failed or call.get("status") in ("error", "cancelled")
                author = as_text(call.get("agentId")) or None
                yield [part._replace(call_id=call.get("id"), failed=failed, author=author) for part in parts]


def results_in(items: Iterable[Json]) -> list[list[Part]]:
    """Each function response, with the content that follows it."""
    results: list[list[Part]] = []
    for item in items:
        more = [item]
        if answer := item.get("functionResponse"):
            results.append([_result(answer)])
            more = answer.get("parts") or []
        if results:
            first = results[-1][0]
            for part in (part for one in more for part in _plain(one, "tool_result", "tool")):
                results[-1].append(part._replace(call_id=first.call_id, continues=True))
    return results


def patched(message: Json, update: Json) -> Json:
    """The message with the content, and the results of tool calls, that an update gives it."""
    if "content" in update:
        message = message | {"content": update["content"]}
    results = {call["id"]: {"result": call["result"]} for call in update.get("toolCalls") or () if "result" in call}
    if results and message.get("toolCalls"):
        message = message | {"toolCalls": [call | results.get(call.get("id"), {}) for call in message["toolCalls"]]}
    return message


def prompt_parts(items: list[Json]) -> list[Part]:
    parts: list[Part] = []
    for is_text, group in groupby(items, lambda item: "text" in item):
        if is_text:
            parts += _prompt_texts([as_text(item["text"]) for item in group])
        else:
            parts += [part for item in group for part in _plain(item, "user_message", "user")]
    return one_message(parts)


def folder_in(part: Part) -> str | None:
    found = _FOLDER.search(part.text) if part.label == "session_context" else None
    return found[1] if found else None


def usage_of(message: Json) -> Usage:
    tokens = message.get("tokens") or {}
    usage = read_usage(
        {
            "prompt_tokens": tokens.get("input"),
            "cached_input_tokens": tokens.get("cached"),
            "output_tokens": tokens.get("output"),
            "reasoning_output_tokens": tokens.get("thoughts"),
        }
    )
    if usage.output_tokens is not None:
        usage = usage.model_copy(update={"output_tokens": usage.output_tokens + (usage.reasoning_tokens or 0)})
    if tool_input := as_count(tokens.get("tool")):
        usage = with_pass(usage, "server tool", TokenCounts(input_tokens=tool_input))
    return usage if usage.input_tokens else Usage()


def _result(answer: Json) -> Part:
    response = answer.get("response") or {}
    content = response
    if response.keys() in ({"output"}, {"error"}):
        (content,) = response.values()
    failed = bool(response.get("error"))
    return Part("tool_result", "tool", as_text(content), None, answer.get("name"), answer.get("id"), failed=failed)


def _prompt_texts(texts: list[str]) -> list[Part]:
    """What was typed, and then the files that it refers to with @."""
    start = next((n for n, text in enumerate(texts) if _REFERENCES in text), len(texts))
    typed, mark, files = "".join(texts[start:]).partition(_REFERENCES)
    parts = [_user_text(text) for text in (*texts[:start], typed) if text.strip()]
    lead, *named = _REFERENCE.split(files)
    if mark:
        parts.append(Part("notice", "user", mark + lead, tagged=True))
    for path, text in zip(named[::2], named[1::2], strict=True):
        parts.append(Part("file", "user", f"\nContent from @{path}:\n{text}", tagged=True, artifact=path))
    return parts


def _user_text(text: str) -> Part:
    for opening, kind in _OPENINGS.items():
        if text.startswith(opening):
            return Part(kind, "user", text, tag_name(opening), tagged=True)
    if "<state_snapshot>" in text and "</state_snapshot>" in text:
        return Part("summary", "user", text, "state_snapshot")
    return Part("user_message", "user", text)


def _plain(item: Json, kind: Kind, role: Role) -> list[Part]:
    if "text" in item:
        return [Part(kind, role, as_text(item["text"]))] if item["text"] else []
    if data := item.get("inlineData") or item.get("fileData"):
        return [Part(kind, role, opaque=True, media=media(data.get("data"), data.get("mimeType")))]
    return [Part(kind, role, as_text(item), next(iter(item)), unfamiliar=True)]
