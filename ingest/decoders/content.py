"""The content of one message: a string, or Anthropic's and OpenAI's typed parts, whose type names do not clash."""

from typing import Any

from inview.ingest.decoders.harness import sent_text, split_result
from inview.ingest.decoders.media import media
from inview.ingest.decoders.parts import Part, caller_label
from inview.ingest.decoders.tools import change_parts, definition_parts, without_credentials
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Kind, Role
from inview.models.facts.trace import Media

_TEXT = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
THOUGHTS = {"thinking", "redacted_thinking", "incomplete_thinking"}
_CALLS = {"tool_use", "server_tool_use", "mcp_tool_use"}
_UNREADABLE_KEYS = {"data", "signature", "encrypted_content", "encrypted_index", "cache_control", "result"}
_PLAIN_KINDS: dict[Role, Kind] = {"assistant": "reply", "user": "user_message", "tool": "tool_result"}


def as_list(content: Any) -> list[Any]:
    """Content is one item or a list of them."""
    return content if isinstance(content, list) else [content]


def content_parts(content: Any, role: Role, vouched: bool = False) -> list[Part]:
    """`vouched` says that the harness wrote any tags in the text: see `sent_text`."""
    parts: list[Part] = []
    for item in as_list(content):
        if isinstance(item, dict) and "type" in item:
            parts += _typed(item, role, vouched)
        else:
            parts += _text(as_text(item), role, vouched)
    return parts


def result_parts(
    content: Any, call_id: str | None, *, failed: bool = False, tool: str | None = None, reminders: bool = True
) -> list[Part]:
    """A tool's result: its text as one part, then any media, then any reminder that the harness appended.

    Pass `reminders=False` where no harness appends any: text that looks like one is then the tool's own.
    """
    if isinstance(content, str):
        whole = Part("tool_result", "tool", content, tool=tool, call_id=call_id, failed=failed)
        return split_result(whole) if reminders else [whole]
    typed = isinstance(content, list) and all(isinstance(item, dict) and "type" in item for item in content)
    found = content_parts(content, "tool") if typed else [Part("tool_result", "tool", as_text(content))]
    if any(part.unfamiliar for part in found) and not any(part.media for part in found):
        # A list of records that happen to have a `type` key is data, not content parts.
        found = [Part("tool_result", "tool", as_text(content))]
    plain = [part for part in found if not (part.opaque or part.artifact)]
    others = [part for part in found if part.opaque or part.artifact]
    joined = []
    if plain or not others:
        joined.append(Part("tool_result", "tool", "\n".join(part.text for part in plain)))
    parts = [
        part._replace(call_id=call_id, failed=failed, tool=tool, continues=position > 0)
        for position, part in enumerate(joined + others)
    ]
    if not reminders:
        return parts
    result, *notices = split_result(parts[0])
    return [result, *parts[1:], *notices]


def unfamiliar(item: Json, role: Role) -> Part:
    """Keeps what can be read of a part of unknown type."""
    readable = {key: value for key, value in without_credentials(item).items() if key not in _UNREADABLE_KEYS}
    kind = "reasoning" if role == "assistant" else _PLAIN_KINDS.get(role, "system_prompt")
    return Part(kind, role, as_text(readable), str(item.get("type")), opaque=readable != item, unfamiliar=True)


def _text(text: str, role: Role, vouched: bool) -> list[Part]:
    if not text:
        return []
    return [Part(_PLAIN_KINDS[role], role, text)] if role in ("assistant", "tool") else sent_text(text, role, vouched)


def _typed(item: Json, role: Role, vouched: bool) -> list[Part]:
    kind = item["type"]
    if kind in _TEXT:
        return _text(as_text(item.get("text") or item.get("refusal")), role, vouched)
    if kind in THOUGHTS:
        thought = as_text(item.get("thinking"))
        return [Part("reasoning", role, thought, opaque=not thought)]
    if kind in _CALLS:
        return [Part("tool_call", role, as_text(item.get("input")), caller_label(item), item["name"], item.get("id"))]
    if kind in ("tool_result", "mcp_tool_result"):
        return result_parts(item.get("content"), item.get("tool_use_id"), failed=bool(item.get("is_error")))
    if kind.endswith("_tool_result"):
        return _server_result(item)
    if kind == "compaction":
        return _compaction(item, role)
    if kind in ("tool_addition", "tool_removal"):
        return change_parts(item)
    if kind == "mcp_tool_listing":
        return definition_parts(item["tools"], preamble=False)
    if kind == "fallback":
        # It marks where another model took over, and is not shown to any.
        return []
    return [_attachment(item, role)]


def _compaction(item: Json, role: Role) -> list[Part]:
    """A summary, and the changes of tools in the turns that it replaces. One without content failed."""
    if not item.get("content"):
        return []
    changes = [part for change in item.get("tool_changes") or () for part in change_parts(change)]
    return [Part("summary", role, as_text(item["content"]), "compaction"), *changes]


def _attachment(item: Json, role: Role) -> Part:
    """A part that comes with a message's words, such as a document or an image."""
    kind = item["type"]
    plain = _PLAIN_KINDS.get(role, "system_prompt")
    if kind == "tool_reference":
        return Part(plain, role, item["tool_name"], "tool_reference", opaque=True)
    if kind == "encrypted_content":
        return Part(plain, role, label="encrypted", opaque=True)
    if kind == "search_result":
        text = "\n".join([as_text(item.get("title")), *(part.text for part in content_parts(item["content"], "tool"))])
        return Part(plain, role, text, "search_result", artifact=item.get("source"))
    if kind == "document" and item["source"].get("type") in ("text", "content"):
        source = item["source"]
        text = "\n".join(part.text for part in content_parts(source.get("data") or source.get("content"), "tool"))
        return Part(plain, role, text, "document", artifact=item.get("title"))
    if attached := _media(item):
        name = item.get("title") or item.get("filename") or (item.get("file") or {}).get("filename")
        return Part(plain, role, opaque=True, media=attached, artifact=name)
    return unfamiliar(item, role)


def _media(item: Json) -> Media | None:
    match item["type"]:
        case "image" | "document":
            source = item.get("source") or item
            return media(source.get("data"), source.get("media_type") or source.get("mimeType") or item["type"])
        case "image_url" | "input_image" | "computer_screenshot":
            image = item["image_url"] if isinstance(item.get("image_url"), dict) else item
            return media(image.get("url") or image.get("image_url"), "image", low_detail=image.get("detail") == "low")
        case "file" | "input_file" | "container_upload" if item.keys() & {"file", "file_data", "file_id", "file_url"}:
            return media(None, "file")
        case "input_audio":
            return media(None, "audio")
        case "input_video_reference":
            return media(None, "video")
    return None


def _server_result(item: Json) -> list[Part]:
    content: Any = item.get("content")
    result = Part("tool_result", "tool", call_id=item.get("tool_use_id"))
    if isinstance(content, list):
        # Web search: the model got passages that are logged only in encrypted form.
        hits = (f"{hit.get('title')} {hit.get('url')}" for hit in content)
        return [result._replace(text="\n".join(hits), opaque=bool(content))]
    if content.get("type") == "web_fetch_result":
        page = result_parts([content["content"]], result.call_id, reminders=False)
        return [part._replace(artifact=content.get("url")) for part in page]
    if "encrypted_content" in content:
        return [result._replace(opaque=True)]
    if "tool_references" in content:
        return result_parts(content["tool_references"], result.call_id)
    return [result._replace(text=as_text(content), failed="error" in content.get("type", ""))]
