"""One entry of a request's history: a chat message of any provider, or an item of OpenAI's Responses API."""

from collections.abc import Callable
from typing import Any

from inview.ingest.decoders import gemini
from inview.ingest.decoders.content import content_parts, result_parts, unfamiliar
from inview.ingest.decoders.harness import with_whole_results
from inview.ingest.decoders.parts import UNTIL_NEXT_USER_MESSAGE, Part, caller_label, one_message
from inview.ingest.decoders.tools import definition_parts, qualified_name, update_parts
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
_TOOL_KINDS = ("tool_definition", "tool_listing")
_RESULT_KEYS = ("results", "outputs", "output", "error")


def message_parts(item: Json, vouched: bool = False) -> list[Part]:
    kind = item.get("type") or "message"
    if kind == "item_reference" or item.keys() == {"id"}:
        return [Part("reasoning", "assistant", label="item_reference", call_id=item.get("id"), opaque=True)]
    if kind == "message" or ("role" in item and "content" in item):
        return _message(item, vouched)
    if kind in _ITEMS:
        return _ITEMS[kind](item)
    if kind.endswith("_call_output"):
        output = [item.get("output")] if kind == "computer_call_output" else item.get("output")
        # A local shell's output names its call by `id`.
        call_id = item.get("id") if kind == "local_shell_call_output" else None
        return result_parts(output, item.get("call_id") or call_id, reminders=False)
    if kind.endswith("_call"):
        return _call_item(item, kind)
    return [unfamiliar(item, "user")]


def is_item_type(kind: str) -> bool:
    """Whether this is the type of an item of the Responses API that is no message."""
    return kind in _ITEMS or kind == "item_reference" or kind.endswith(("_call", "_call_output"))


def system_parts(system: Any) -> list[Part]:
    """The system prompt, without Claude Code's billing header, which changes at each call and which no model reads."""
    parts = content_parts(system, "system")
    return one_message([part for part in parts if not part.text.startswith("x-anthropic-billing-header:")])


def _message(message: Json, vouched: bool) -> list[Part]:
    role = ROLES[message["role"].lower()]
    if "parts" in message and "content" not in message:
        return gemini.turn_parts(message, role)
    if role == "tool":
        parts = result_parts(message.get("content"), message.get("tool_call_id"), tool=message.get("name"))
        return parts if vouched else with_whole_results(parts)
    parts = content_parts(message.get("content") or message.get("refusal"), role, vouched)
    if message.get("clear_at") == "next_user_message":
        # Only its text is cleared. A change of tools stays.
        parts = [part if part.kind in _TOOL_KINDS else part._replace(label=UNTIL_NEXT_USER_MESSAGE) for part in parts]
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
    tool = qualified_name(item.get("namespace"), item.get("name") or kind.removesuffix("_call"))
    call_id = item.get("call_id") or item.get("id")
    arguments = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) is not None), None)
    call = Part("tool_call", "assistant", as_text(arguments), caller_label(item), tool, call_id)
    if item.get("call_id") or kind in ("function_call", "custom_tool_call", "local_shell_call"):
        return [call]
    result = next((item[key] for key in _RESULT_KEYS if item.get(key)), None)
    failed = bool(item.get("error"))
    return [call, Part("tool_result", "tool", as_text(result), call_id=call_id, failed=failed, opaque=not result)]


def _reasoning(item: Json) -> list[Part]:
    written = content_parts([*(item.get("summary") or ()), *(item.get("content") or ())], "assistant")
    return [Part("reasoning", "assistant", "\n".join(part.text for part in written), opaque=not item.get("content"))]


def _compaction(item: Json) -> list[Part]:
    return [Part("summary", "assistant", label="compaction", opaque=True)]


def _agent_message(item: Json) -> list[Part]:
    parts = content_parts(item["content"], "assistant")
    is_task = any("NEW_TASK" in part.text[:40] for part in parts)
    return one_message([part._replace(kind="task" if is_task else "report", role="user") for part in parts])


def _found_tools(item: Json) -> list[Part]:
    return [*result_parts("", item.get("call_id")), *definition_parts(item["tools"], preamble=False, deferred=True)]


def _program_output(item: Json) -> list[Part]:
    return result_parts(item.get("result"), item.get("call_id"), reminders=False)


def _notice(item: Json) -> list[Part]:
    """An item that the server puts into words of its own."""
    facts = {key: value for key, value in item.items() if key not in ("type", "id", "status") and value is not None}
    role: Role = "assistant" if item["type"] == "mcp_approval_request" else "developer"
    return [Part("notice", role, as_text(facts), item["type"], wrapped=True)]


_ITEMS: dict[str, Callable[[Json], list[Part]]] = {
    "reasoning": _reasoning,
    **dict.fromkeys(("compaction", "compaction_summary", "context_compaction"), _compaction),
    "compaction_trigger": lambda item: [],
    "agent_message": _agent_message,
    "additional_tools": lambda item: definition_parts(item["tools"]),
    "mcp_list_tools": lambda item: definition_parts(item["tools"], preamble=False),
    "tool_search_output": _found_tools,
    "configuration_update": lambda item: update_parts(item.get("tools") or {}),
    "program": lambda item: _call_item(item, "program"),
    "program_output": _program_output,
    **dict.fromkeys(("current_time_reminder", "reasoning_deadline"), _notice),
    **dict.fromkeys(("mcp_approval_request", "mcp_approval_response"), _notice),
}
