"""Writes a conversation as the body of an OpenAI Chat, OpenAI Responses or Anthropic Messages request."""

from dataclasses import dataclass
from itertools import takewhile

from inview.ingest.files.records import Json, as_text
from inview.ingest.replay.endpoint import Endpoint
from inview.ingest.replay.tools import FunctionTool, as_object, function_tools, valid_name
from inview.models.analyses.replay.conversation import NO_CONTENT, AnsweredCall, Conversation, Turn, joined


@dataclass(frozen=True, slots=True)
class Sampling:
    model: str
    max_tokens: int
    temperature: float | None = None


def request_body(conversation: Conversation, endpoint: Endpoint, sampling: Sampling) -> Json:
    tools = function_tools(conversation)
    if endpoint.api == "messages":
        body = _messages(conversation.turns, tools) | {"max_tokens": sampling.max_tokens}
    elif endpoint.api == "responses":
        body = _responses(conversation.turns, tools) | {"max_output_tokens": sampling.max_tokens, "store": False}
    else:
        # OpenAI's reasoning models refuse the older name, and many compatible servers ignore the newer.
        limit = "max_completion_tokens" if endpoint.is_openai else "max_tokens"
        body = _chat(conversation.turns, tools) | {limit: sampling.max_tokens}
    if not tools:
        del body["tools"]
    if sampling.temperature is not None:
        body["temperature"] = sampling.temperature
    return {"model": sampling.model, **body}


def _chat(turns: list[Turn], tools: list[FunctionTool]) -> Json:
    messages = []
    for turn in turns:
        message: Json = {"role": turn.role, "content": joined(turn.texts) or None}
        if turn.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": _function_call(call)} for call in turn.calls
            ]
        messages.append(message)
        messages += [{"role": "tool", "tool_call_id": call.id, "content": call.result} for call in turn.calls]
    return {"messages": messages, "tools": [{"type": "function", "function": _function(tool)} for tool in tools]}


def _responses(turns: list[Turn], tools: list[FunctionTool]) -> Json:
    free_text_tools = {tool.name for tool in tools if tool.free_text_format}
    items: list[Json] = []
    for turn in turns:
        if turn.texts:
            items.append({"role": turn.role, "content": joined(turn.texts)})
        outputs = []
        for call in turn.calls:
            if valid_name(call.tool) in free_text_tools:
                item = {"type": "custom_tool_call", "name": valid_name(call.tool), "input": call.arguments or ""}
            else:
                item = {"type": "function_call", **_function_call(call)}
            items.append(item | {"call_id": call.id})
            outputs.append({"type": f"{item['type']}_output", "call_id": call.id, "output": call.result})
        items += outputs
    return {"input": items, "tools": list(map(_responses_tool, tools))}


def _responses_tool(tool: FunctionTool) -> Json:
    if tool.free_text_format:
        return {"type": "custom", "name": tool.name, "description": tool.description, "format": tool.free_text_format}
    return {"type": "function", **_function(tool), "strict": tool.strict}


def _messages(turns: list[Turn], tools: list[FunctionTool]) -> Json:
    """Here the user speaks first, roles take turns, and later instructions go as the user's text."""
    opening = list(takewhile(lambda turn: turn.role in ("system", "developer"), turns))
    messages: list[Json] = []

    def add(role: str, content: list[Json]) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        elif content:
            messages.append({"role": role, "content": content})

    if turns[len(opening)].role == "assistant":
        add("user", _text_parts([NO_CONTENT]))
    for turn in turns[len(opening) :]:
        role = "assistant" if turn.role == "assistant" else "user"
        add(role, _text_parts(turn.texts) + list(map(_tool_use, turn.calls)))
        add("user", list(map(_tool_result, turn.calls)))
    # Each request is sent several times, and all but the first can then be read from the cache.
    messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    body: Json = {
        "messages": messages,
        "tools": [{"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in tools],
    }
    if opening:
        body["system"] = _text_parts([text for turn in opening for text in turn.texts])
    return body


def _text_parts(texts: list[str]) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts]


def _tool_use(call: AnsweredCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": valid_name(call.tool), "input": _arguments(call)}


def _tool_result(call: AnsweredCall) -> Json:
    return {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.failed}


def _function(tool: FunctionTool) -> Json:
    function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    if tool.strict:
        function["strict"] = True
    return function


def _function_call(call: AnsweredCall) -> Json:
    is_json = call.arguments and as_object(call.arguments) is not None
    return {"name": valid_name(call.tool), "arguments": call.arguments if is_json else as_text(_arguments(call))}


def _arguments(call: AnsweredCall) -> Json:
    """The arguments as an object. Free text goes under `input`."""
    if not call.arguments:
        return {}
    parsed = as_object(call.arguments)
    return {"input": call.arguments} if parsed is None else parsed
