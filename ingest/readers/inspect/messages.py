"""Inspect's own shapes for messages, tools and usage."""

from collections.abc import Mapping
from typing import Any

from inview.ingest.decoders.content import content_parts, result_parts, unfamiliar
from inview.ingest.decoders.media import media
from inview.ingest.decoders.messages import ROLES
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Kind, Role
from inview.models.facts.trace import Usage

_SCHEMES = ("attachment://", "tc://")
_MEDIA = ("image", "audio", "video", "document")
_SPOKEN: dict[Role, Kind] = {"assistant": "reply", "tool": "tool_result"}


class SampleDecoder:
    """Decodes a sample's messages, whose long strings are kept apart as attachments."""

    def __init__(self, attachments: Mapping[str, str]) -> None:
        self.attachments = attachments
        self.missing = 0
        """How many references so far named an attachment that the log lacks."""

    def resolved(self, value: Any) -> Any:
        if isinstance(value, str) and value.startswith(_SCHEMES):
            key = value.partition("://")[2]
            if key not in self.attachments and len(key) == 32:
                self.missing += 1
            return self.attachments.get(key, value)
        if isinstance(value, dict):
            return {key: self.resolved(inner) for key, inner in value.items()}
        return [self.resolved(inner) for inner in value] if isinstance(value, list) else value

    def tools(self, tools: list[Json]) -> list[Part]:
        functions = ({key: tool.get(key) for key in ("name", "description", "parameters")} for tool in tools)
        return definition_parts([{"type": "function", "function": self.resolved(one)} for one in functions])

    def message(self, message: Json, model: str = "") -> list[Part]:
        message = self.resolved(message)
        role = ROLES[message["role"]]
        content = message.get("content")
        items = content if isinstance(content, list) else [content]
        parts = [part for item in items for part in _item(item, role)]
        if role == "tool":
            return _result(message, parts, model)
        if role == "user" and (calls := message.get("tool_call_id")):
            # Images that a tool returned, moved here for a provider that takes none in a result.
            call = calls[-1] if isinstance(calls, list) else calls
            parts = [part._replace(kind="tool_result", call_id=call) for part in parts]
        elif (message.get("metadata") or {}).get("summary") is True:
            parts = [part._replace(kind="summary") for part in parts]
        if thought := as_text(message.get("reasoning")):
            parts.insert(0, Part("reasoning", role, thought))
        for made in message.get("tool_calls") or ():
            parts.append(Part("tool_call", role, as_text(made["arguments"]), tool=made["function"], call_id=made["id"]))
        return one_message(parts)


def usage_of(usage: Json | None) -> Usage:
    """A call's usage. The input may leave out the cache, and the output the reasoning; the total shows which do."""
    usage = usage or {}
    found = read_usage(
        {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
            "cache_read_input_tokens": usage.get("input_tokens_cache_read"),
            "cache_creation_input_tokens": usage.get("input_tokens_cache_write"),
            "reasoning_output_tokens": usage.get("reasoning_tokens"),
        }
    )
    input_tokens = found.input_tokens or 0
    output_tokens = found.output_tokens
    reasoning = found.reasoning_tokens or 0
    cached = (found.cache_read_tokens or 0) + (found.cache_write_tokens or 0)
    total = usage.get("total_tokens")
    surplus = total - input_tokens - (output_tokens or 0) if isinstance(total, int) else 0
    if cached > input_tokens or surplus == cached or (surplus > cached and surplus != reasoning):
        input_tokens += cached
        surplus -= cached
    if not input_tokens and not output_tokens:
        output_tokens = None
    elif reasoning and surplus == reasoning:
        output_tokens = (output_tokens or 0) + reasoning
    return found.model_copy(update={"input_tokens": input_tokens or None, "output_tokens": output_tokens})


def _result(message: Json, parts: list[Part], model: str) -> list[Part]:
    """A tool's result as it was sent. A failed tool's error takes the place of its content."""
    call = message.get("tool_call_id")
    tool = message.get("function")
    if error := message.get("error") or message.get("tool_error"):
        text = as_text(error.get("message") if isinstance(error, dict) else error)
        return result_parts(text if model.startswith("anthropic/") else f"Error: {text}", call, failed=True, tool=tool)
    result = result_parts("\n".join(part.text for part in parts if not part.media), call, tool=tool)
    return result + [part._replace(call_id=call, continues=True) for part in parts if part.media]


def _item(item: Any, role: Role) -> list[Part]:
    kind = item.get("type") if isinstance(item, dict) else "text"
    if kind == "text":
        return content_parts(item, role)
    if kind == "reasoning":
        hidden = bool(item.get("redacted") or not item.get("reasoning"))
        return [Part("reasoning", role, as_text(item.get("summary" if hidden else "reasoning")), opaque=hidden)]
    if kind in _MEDIA:
        shown = media(item.get(kind), item.get("mime_type") or kind, low_detail=item.get("detail") == "low")
        name = item.get("filename") or None
        return [Part(_SPOKEN.get(role, "user_message"), role, opaque=True, media=shown, artifact=name)]
    if kind == "tool_use":
        # The provider ran it. Of a search, the log keeps titles and encrypted passages.
        text = as_text(item.get("error") or item.get("result"))
        sealed = item.get("tool_type") == "web_search"
        return [
            Part("tool_call", role, as_text(item.get("arguments")), tool=item["name"], call_id=item["id"]),
            Part("tool_result", "tool", text, call_id=item["id"], failed=bool(item.get("error")), opaque=sealed),
        ]
    if kind == "data":
        if compaction := item["data"].get("compaction_metadata"):
            summary = as_text(compaction.get("content"))
            return [Part("summary", role, summary, "compaction", opaque=not summary)]
        return [Part("reasoning" if role == "assistant" else "notice", role, label="provider data", opaque=True)]
    return [unfamiliar(item, role)]
