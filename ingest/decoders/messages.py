"""One entry of a request's history: a chat message of either provider, or an item of OpenAI's Responses API."""

from typing import Any

from inview.ingest.decoders.content import content_parts, result_parts, unfamiliar
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Role

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "developer",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation", "queries", "code")
_RESULT_KEYS = ("results", "outputs", "output", "error")


def message_parts(item: Json, vouched: bool = False) -> list[Part]:
    kind = item.get("type") or "message"
    if kind == "message" or ("role" in item and "content" in item):
        return _message(item, vouched)
    if kind == "reasoning":
        written = content_parts([*(item.get("summary") or ()), *(item.get("content") or ())], "assistant")
        return [
            Part("reasoning", "assistant", "\n".join(part.text for part in written), opaque=not item.get("content"))
        ]
    if kind in ("compaction", "compaction_summary"):
        return [Part("summary", "assistant", label="compaction", opaque=True)]
    if kind == "agent_message":
        parts = content_parts(item["content"], "assistant")
        is_task = any("NEW_TASK" in part.text[:40] for part in parts)
        return one_message([part._replace(kind="task" if is_task else "report", role="user") for part in parts])
    if kind in ("additional_tools", "mcp_list_tools"):
        return definition_parts(item["tools"], preamble=kind == "additional_tools")
    if kind == "tool_search_output":
        return [*result_parts("", item.get("call_id")), *definition_parts(item["tools"], preamble=False, deferred=True)]
    if kind.endswith("_call_output"):
        output = item.get("output")
        return result_parts([output] if kind == "computer_call_output" else output, item.get("call_id"))
    if kind.endswith("_call"):
        return _call_item(item, kind)
    if kind == "item_reference":
        return [Part("reasoning", "assistant", label="item_reference", opaque=True)]
    return [unfamiliar(item, "user")]


def definition_parts(tools: Any, *, preamble: bool = True, deferred: bool = False) -> list[Part]:
    """The tools' schemas. A deferred tool reaches the model only once a search has found it: pass `deferred` then."""
    parts = []
    for tool in tools or ():
        if not deferred and is_deferred(tool):
            continue
        schema = {key: value for key, value in tool.items() if key != "cache_control"}
        if not deferred and isinstance(tool.get("tools"), list):
            schema["tools"] = [inner for inner in tool["tools"] if not is_deferred(inner)]
        parts.append(Part("tool_definition", "system", as_text(schema), tool=tool_name(tool)))
    if parts and preamble:
        parts.insert(0, Part("tool_preamble", "system", label="the provider's instructions for tool use"))
    return parts


def is_deferred(tool: Json) -> bool:
    return bool(tool.get("defer_loading") or tool.get("deferLoading"))


def tool_name(tool: Json) -> str:
    return as_text((tool.get("function") or tool.get("custom") or tool).get("name") or tool.get("type"))


def system_parts(system: Any) -> list[Part]:
    """The system prompt, without Claude Code's billing header, which changes at each call and which no model reads."""
    parts = content_parts(system, "system")
    return one_message([part for part in parts if not part.text.startswith("x-anthropic-billing-header:")])


def _message(message: Json, vouched: bool) -> list[Part]:
    role = ROLES[message["role"].lower()]
    if role == "tool":
        return result_parts(message.get("content"), message.get("tool_call_id"), tool=message.get("name"))
    parts = content_parts(message.get("content") or message.get("refusal"), role, vouched)
    thought = message.get("reasoning_content") or message.get("reasoning")
    if isinstance(thought, str):
        parts.insert(0, Part("reasoning", role, thought))
    calls = list(message.get("tool_calls") or ())
    if message.get("function_call"):
        calls.append(message["function_call"])
    for call in calls:
        function = call.get("function") or call.get("custom") or call
        arguments = function.get("arguments", function.get("input", function.get("args")))
        parts.append(Part("tool_call", role, as_text(arguments), tool=function["name"], call_id=call.get("id")))
    return one_message(parts)


def _call_item(item: Json, kind: str) -> list[Part]:
    """A call that the client answers has a `call_id`. The server runs the others, and may hide what it found."""
    tool = item.get("name") or kind.removesuffix("_call")
    if namespace := item.get("namespace"):
        tool = f"{namespace}__{tool.lstrip('_')}"
    call_id = item.get("call_id") or item.get("id")
    arguments = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) is not None), None)
    call = Part("tool_call", "assistant", as_text(arguments), tool=tool, call_id=call_id)
    if item.get("call_id") or kind in ("function_call", "custom_tool_call", "local_shell_call"):
        return [call]
    result = next((item[key] for key in _RESULT_KEYS if item.get(key)), None)
    failed = bool(item.get("error"))
    return [call, Part("tool_result", "tool", as_text(result), call_id=call_id, failed=failed, opaque=not result)]
