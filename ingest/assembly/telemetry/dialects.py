"""Frameworks' messages, put into the providers' shapes so that the shared decoders can read them.

A span holds whatever its instrumentation had at hand: the conventions' parts, or LangChain's, Vercel's, Gemini's or
Bedrock's. Their type names and keys do not clash, so one table reads them all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from inview.ingest.assembly.telemetry.spans import as_object, first, parsed
from inview.ingest.decoders.content import result_parts
from inview.ingest.decoders.messages import ROLES, is_item_type, message_parts
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.files.records import Json, as_text
from inview.models.facts.ids import stable_id

WITHHELD = "__REDACTED__"
"""OpenInference's marker. It is also put where a part has a type and no content."""

_ROLES: dict[str, str] = {
    **ROLES,
    **dict.fromkeys(("agent", "bot", "chatbot", "tool-call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool-response", "tool_response", "tool_result", "functionexecutionresult"), "tool"),
    **dict.fromkeys(("unknown", "chat", "generic", ""), "user"),
}
_ANSWERED_IDS = ("toolCallId", "toolUseId", "tool_call_id", "tool_use_id", "call_id")
_CALL_IDS = (*_ANSWERED_IDS, "id")
_TOOL_NAMES = ("toolName", "tool_name", "name")
_INLINE = ("inline_data", "inlineData", "file_data", "fileData", "image", "video")
_MEDIA = {
    *(*_INLINE, "file", "audio", "media", "blob", "uri", "binary"),
    *("image-data", "image-url", "file-data", "file-url", "audio-url", "video-url", "document-url"),
}
# Gemini and Bedrock name a part's type by its one key.
_KEYED = (
    *("function_call", "functionCall", "toolUse", "function_response", "functionResponse", "toolResult"),
    *(*_INLINE, "reasoningContent", "cachePoint"),
)


class _ResultBlock(NamedTuple):
    """A tool's result, found among the content blocks of a message."""

    content: Any
    call_id: str | None
    failed: bool
    tool: str | None


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = as_text(value.get("type"))
    if kind.endswith(("_call", "_call_output")) or kind in ("reasoning", "compaction", "item_reference"):
        return "id" in value or "call_id" in value or "summary" in value
    if is_item_type(kind):
        return True
    return bool(value.keys() & {"role", "parts", "lc"}) or _role_name(kind) in ROLES


def parts_of(message: Json, usual_role: str = "user") -> list[Part]:
    message = unwrapped(message)
    if message.get("type") == "additional_tools":
        return message_parts(message)
    role_name = _role_name(first(message, "role", "type") or usual_role)
    if role_name in _ROLES:
        role = _ROLES[role_name]
        tool = message.get("name")
    elif "role" not in message and "type" in message:
        return message_parts(message)
    else:
        # LangChain gives a tool's result the tool's name for a role.
        role = "tool"
        tool = message["role"]
    content = _content(first(message, "parts", "contents", "content", "blocks", "text"), role)
    blocks = content if isinstance(content, list) else [content]
    if any(isinstance(block, _ResultBlock) for block in blocks):
        return _with_results(blocks, role)
    fields = as_object(message.get("additional_kwargs")) | {key: value for key, value in message.items() if value}
    if role == "tool":
        call_id = as_text(first(fields, *_ANSWERED_IDS)) or None
        failed = message.get("status") == "error"
        return result_parts(content, call_id, failed=failed, tool=as_text(tool) or None, reminders=False)
    kinds = [_kind(block) for block in blocks]
    if "tool_use" not in kinds:
        blocks = blocks + [_call(call) for call in _listed_calls(fields)]
    thought = None if "thinking" in kinds else first(fields, "reasoning_content", "reasoning")
    return message_parts({"role": role, "content": blocks, "reasoning": thought, "clear_at": fields.get("clear_at")})


def unwrapped(message: Json) -> Json:
    """A message's own fields. LangChain serialises them inside an object that names its class."""
    if "lc" in message and isinstance(message.get("kwargs"), dict):
        return {"type": message["id"][-1], **message["kwargs"]}
    if "type" in message and isinstance(message.get("data"), dict):
        return {"type": message["type"], **message["data"]}
    return message


def paired(parts: list[Part]) -> list[Part]:
    """Gives each result the id of its call. Where the ids are missing or do not match, they pair in order."""
    answered = {part.call_id for part in parts if part.role == "tool"}
    made: set[str | None] = set()
    waiting: list[Part] = []
    found: list[Part] = []
    for part in parts:
        if part.kind == "tool_call":
            if found and found[-1].role != "assistant":
                waiting = []
            # Short, so that two agents that make the same call are not taken for one.
            call_id = part.call_id or stable_id(part.tool, as_text(parsed(part.text)), len(waiting), length=8)
            part = part._replace(call_id=call_id)
            made.add(call_id)
            if call_id not in answered:
                waiting.append(part)
        elif part.role == "tool" and part.call_id not in made:
            if part.continues and found:
                part = part._replace(call_id=found[-1].call_id)
            elif waiting:
                index = next((index for index, call in enumerate(waiting) if call.tool == part.tool), 0)
                part = part._replace(call_id=waiting.pop(index).call_id)
        found.append(part)
    return found


def _listed_calls(fields: Json) -> Any:
    """The tool calls that a message keeps beside its content."""
    if calls := parsed(first(fields, "tool_calls", "toolCalls")):
        return calls
    return [fields["function_call"]] if fields.get("function_call") else []


def _with_results(blocks: list[Any], role: str) -> list[Part]:
    """A result is a tool's words, whatever the role of the message that holds it."""
    parts: list[Part] = []
    for block in blocks:
        if isinstance(block, _ResultBlock):
            parts += result_parts(block.content, block.call_id, failed=block.failed, tool=block.tool, reminders=False)
        else:
            parts += message_parts({"role": role, "content": [block]})
    return one_message(parts)


def _role_name(name: Any) -> str:
    word = as_text(name).lower().removeprefix("messagerole.").removesuffix("chunk")
    return word if word == "message" else word.removesuffix("message")


def _content(content: Any, role: str) -> Any:
    """Content as provider blocks. A list of parts is often written as JSON, but a tool's own JSON stays as it is."""
    listed = parsed(content) if isinstance(content, str) and content.startswith("[") else content
    if isinstance(listed, dict) and role != "tool":
        listed = [listed]
    if not isinstance(listed, list) or not listed:
        return content
    kinds = [_kind(item) for item in listed]
    if isinstance(content, str) and not all(kind in _BLOCKS or kind in _MEDIA or kind in _PROVIDERS for kind in kinds):
        return content
    if role == "tool" and not all(map(_is_result_part, listed)):
        return content
    return [block for block in map(_block, listed) if block is not None]


def _is_result_part(item: Any) -> bool:
    """Whether this is a content block, and not a tool's own record that has a `text`, `image` or `type` field."""
    kind = _kind(item)
    if kind is None:
        return False
    if _BLOCKS.get(kind) is _result:
        return True
    if "type" not in item:
        return len(item) == 1 and (kind in ("text", "json") or isinstance(item[kind], dict))
    if kind == "text":
        return set(item) <= {"type", "text", "content", "id", "annotations", "meta", "_meta", "cache_control"}
    return kind in _PROVIDERS or (kind in _MEDIA and bool(item.keys() & {"data", "source", "base64", "mime_type"}))


def _kind(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    if kind := first(item, "type", "block_type", "part_kind"):
        return as_text(kind)
    if "toolCallId" in item:
        return "tool-call"
    return next((key for key in (*_KEYED, "document", "text", "json") if item.get(key) is not None), None)


def _block(item: Any) -> Any:
    kind = _kind(item)
    if kind is None:
        return item
    if "type" not in item and kind != "json" and isinstance(item.get(kind), dict):
        item = item[kind]
        if kind == "document":
            return _media(item, kind)
    if kind in _MEDIA and "type" not in as_object(item.get("source")) and "file" not in item:
        return _media(item, kind)
    return _BLOCKS[kind](item) if kind in _BLOCKS else item


def _text(item: Json) -> Json:
    text = first(item, "text", "content") if item.keys() & {"text", "content"} else WITHHELD
    return {"type": "thinking", "thinking": text} if item.get("thought") else {"type": "text", "text": text}


def _thought(item: Json) -> Json:
    text = first(as_object(item.get("reasoningText")) | item, "thinking", "text", "content", "reasoning")
    return {"type": "thinking", "thinking": text}


def _call(item: Json) -> Json:
    item = item.get("tool_call") or item
    function = as_object(first(item, "function", "custom", "server_tool_call")) | item
    arguments: Any = next(
        (function[key] for key in ("arguments", "args", "input") if function.get(key) is not None), {}
    )
    return {
        "type": "tool_use",
        "name": as_text(first(function, *_TOOL_NAMES)),
        "id": as_text(first(item, *_CALL_IDS)) or None,
        "input": arguments,
        "caller": item.get("caller"),
    }


def _result(item: Json) -> _ResultBlock:
    keys = ("response", "result", "output", "content", "server_tool_call_response")
    output = next((item[key] for key in keys if key in item), WITHHELD)
    failed = bool(first(item, "isError", "is_error")) or item.get("status") == "error"
    is_serialised = isinstance(output, str) and '"function_result"' in output[:40]
    envelope = parsed(output) if is_serialised else output
    match envelope:
        case {"type": "function_result", "result": inner}:
            output = inner
        case {"type": "text" | "json" | "content" | "error-text" | "error-json" as kind, "value": inner}:
            output = as_text(inner) if "json" in kind else inner
            failed = kind.startswith("error")
    return _ResultBlock(
        content=output if isinstance(output, str) else _content(output, "tool"),
        call_id=as_text(first(item, *_CALL_IDS)) or None,
        failed=failed,
        tool=as_text(first(item, *_TOOL_NAMES)) or None,
    )


def _media(item: Json, kind: str) -> Json:
    item = as_object(item.get("source")) | item
    data = first(item, "data", "content", "base64", "bytes", "image", "url")
    while isinstance(data, dict):
        data = first(data, "image", "url")
    named = first(item, "mediaType", "mimeType", "mime_type", "media_type", "modality") or kind.partition("-")[0]
    source = {"data": data, "media_type": as_text(named)}
    return {"type": "image", "source": source, "filename": as_text(item.get("filename")) or None}


_PROVIDERS = {"image_url", "input_text", "output_text", "input_image", "document", "redacted_thinking"}
_BLOCKS: dict[str, Callable[[Json], Json | _ResultBlock | None]] = {
    "text": _text,
    "json": lambda item: {"type": "text", "text": as_text(first(item, "json", "value"))},
    "cachePoint": lambda item: None,
    **dict.fromkeys(("reasoning", "thinking", "reasoningContent", "reasoning_content", "redacted-reasoning"), _thought),
    **dict.fromkeys(("tool_call", "tool-call", "tool_use", "toolUse", "function_call", "functionCall"), _call),
    **dict.fromkeys(("tool_call_response", "tool-result", "tool_result", "toolResult"), _result),
    **dict.fromkeys(("function_response", "functionResponse", "server_tool_call_response"), _result),
    "server_tool_call": _call,
}
