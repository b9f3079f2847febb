"""Gemini's generateContent: requests, responses and streams.

The API takes each field's name in camel case or with underscores, and the SDK's own dumps use the second.
"""

import re
from functools import cache
from typing import Any

from inview.ingest.decoders.content import as_list, content_parts, result_parts, unfamiliar
from inview.ingest.decoders.media import media
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Kind, Role

_MEDIA_KINDS: dict[Role, Kind] = {"assistant": "reply", "tool": "tool_result", "system": "system_prompt"}
_PATH_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
# Vertex names the tier by a type of traffic.
_TIERS = {"ON_DEMAND_PRIORITY": "priority", "ON_DEMAND_FLEX": "flex"}
# A client sends this signature with a call that came without one.
_NO_THOUGHT = (None, "", "skip_thought_signature_validator")
_RESPONSE_KEYS = ("candidates", "usageMetadata", "promptFeedback")


def field(holder: Any, name: str) -> Any:
    """The value of a field, given its name in camel case. None if it is missing, or if `holder` is no object."""
    if not isinstance(holder, dict):
        return None
    return holder.get(name, holder.get(_with_underscores(name)))


def is_request(body: Json) -> bool:
    """Whether a body has Gemini's `contents`, at its top or inside the envelope of Code Assist."""
    contents = _unwrapped(body, "request").get("contents")
    if isinstance(contents, str):
        return "model" in body
    return bool(contents) and all(isinstance(one, dict) and "parts" in one for one in as_list(contents))


def is_response(body: Json) -> bool:
    return any(field(_unwrapped(body, "response"), key) is not None for key in _RESPONSE_KEYS)


def common_request(body: Json) -> Json:
    """A request under the names that the other APIs use. Its messages keep their shape: see `turn_parts`."""
    body = _unwrapped(body, "request")
    # The SDK's arguments have under `config` what the API has at the top.
    body = (body.get("config") or {}) | body
    instruction = field(body, "systemInstruction")
    if isinstance(instruction, dict):
        instruction = [piece.get("text") for piece in as_list(instruction.get("parts") or instruction)]
    return {
        "system": instruction,
        "tools": [tool for group in as_list(body.get("tools") or []) for tool in _tools(group)],
        "input": body["contents"] if isinstance(body["contents"], str) else _whole_turns(as_list(body["contents"])),
        "max_tokens": field(field(body, "generationConfig") or body, "maxOutputTokens"),
        "cached_content": field(body, "cachedContent"),
    }


def common_response(body: Json) -> Json:
    """A response under the names that the other APIs use. The application takes the first candidate."""
    body = _unwrapped(body, "response")
    candidate = (body.get("candidates") or [{}])[0]
    pieces = _grounding(candidate) + (field(candidate.get("content"), "parts") or [])
    blocked = field(field(body, "promptFeedback"), "blockReason")
    return {
        "id": field(body, "responseId"),
        "model": field(body, "modelVersion"),
        "created": field(body, "createTime"),
        "output": [{"role": "model", "parts": pieces}],
        "usage": _usage(field(body, "usageMetadata"), candidate),
        "stop_reason": field(candidate, "finishReason"),
        "error": f"the prompt was blocked: {blocked}" if blocked else body.get("error"),
    }


def fold(chunks: list[Json]) -> Json:
    """A stream's chunks as one response. Each has the next parts, and its other fields replace the earlier ones."""
    response: Json = {}
    candidate: Json = {}
    pieces: list[Json] = []
    for chunk in chunks:
        chunk = _unwrapped(chunk, "response")
        response |= {key: value for key, value in chunk.items() if value}
        for option in chunk.get("candidates") or ():
            if not option.get("index"):
                candidate |= {key: value for key, value in option.items() if value}
                pieces += field(option.get("content"), "parts") or []
    return response | {"candidates": [candidate | {"content": {"parts": pieces}}]}


def turn_parts(turn: Json, role: Role) -> list[Part]:
    """The parts of one entry of `contents`."""
    pieces = as_list(turn["parts"] or [])
    parts: list[Part] = []
    if role == "assistant":
        pieces = _joined(pieces)
        if any(field(piece, "thoughtSignature") not in _NO_THOUGHT for piece in pieces):
            parts.append(Part("reasoning", role, label="thought signature", opaque=True))
    for piece in pieces:
        parts += _piece_parts(piece, role)
    return one_message(parts)


@cache
def _with_underscores(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def _unwrapped(body: Json, key: str) -> Json:
    inner = body.get(key)
    return inner if isinstance(inner, dict) else body


def _tools(group: Json) -> list[Json]:
    """An entry of `tools` declares several functions, and names each of the provider's own tools by a key."""
    tools = list(field(group, "functionDeclarations") or ())
    for key, settings in group.items():
        if settings is not None and _with_underscores(key) != "function_declarations":
            tools.append({"type": _with_underscores(key), "settings": settings})
    return tools


def _whole_turns(contents: list[Json]) -> list[Json]:
    """Joins the model's consecutive entries. The SDK's chats keep one for each chunk of a stream."""
    turns: list[Json] = []
    for entry in contents:
        if turns and entry.get("role") == turns[-1]["role"] == "model":
            turns[-1]["parts"] += as_list(entry["parts"] or [])
        else:
            turns.append({"role": entry.get("role") or "user", "parts": list(as_list(entry["parts"] or []))})
    return turns


def _joined(pieces: list[Json]) -> list[Json]:
    """The pieces with each run of text, and each call whose arguments were streamed, made one."""
    joined: list[Json] = []
    open_call: Json | None = None
    for piece in pieces:
        last = joined[-1] if joined else {}
        if (call := field(piece, "functionCall")) is not None:
            if open_call is None:
                open_call = call | {"args": dict(call.get("args") or {})}
                joined.append(piece | {"functionCall": open_call})
            for argument in field(call, "partialArgs") or ():
                _add_argument(open_call["args"], argument)
            if not field(call, "willContinue"):
                open_call = None
        elif _continues_text(piece, last):
            last["text"] += piece["text"]
            last["thoughtSignature"] = field(last, "thoughtSignature") or field(piece, "thoughtSignature")
        else:
            joined.append(dict(piece))
    return joined


def _continues_text(piece: Json, last: Json) -> bool:
    both_text = isinstance(piece.get("text"), str) and isinstance(last.get("text"), str)
    return both_text and bool(piece.get("thought")) == bool(last.get("thought"))


def _add_argument(arguments: Json, argument: Json) -> None:
    """Puts a streamed value at its path, such as `$.files[0].name`. A string can come in several pieces."""
    steps = [name or int(index) for name, index in _PATH_STEP.findall(field(argument, "jsonPath"))]
    holder: Any = arguments
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if isinstance(holder, dict):
            holder.setdefault(step, None)
        elif step == len(holder):
            holder.append(None)
        if following is None:
            break
        if holder[step] is None:
            holder[step] = [] if isinstance(following, int) else {}
        holder = holder[step]
    if (text := field(argument, "stringValue")) is not None:
        holder[step] = (holder[step] or "") + text
    for name in ("numberValue", "boolValue"):
        if (value := field(argument, name)) is not None:
            holder[step] = value


def _piece_parts(piece: Json, role: Role) -> list[Part]:
    if call := field(piece, "functionCall"):
        return [Part("tool_call", role, as_text(call.get("args") or {}), tool=call["name"], call_id=call.get("id"))]
    if call := field(piece, "toolCall"):
        return [Part("tool_call", role, as_text(call.get("args")), tool=_server_tool(call), call_id=call.get("id"))]
    if code := field(piece, "executableCode"):
        return [Part("tool_call", role, as_text(code.get("code")), tool="code_execution", call_id=code.get("id"))]
    if answer := field(piece, "functionResponse"):
        return _result(answer, answer.get("name"))
    if answer := field(piece, "toolResponse"):
        # The model got passages, of which the log has only a description.
        return [part._replace(opaque=True) for part in _result(answer, _server_tool(answer))]
    if run := field(piece, "codeExecutionResult"):
        failed = run.get("outcome") not in (None, "OUTCOME_OK")
        return result_parts(run.get("output"), run.get("id"), failed=failed, tool="code_execution", reminders=False)
    if attached := field(piece, "inlineData") or field(piece, "fileData"):
        return [_attachment(attached, role)]
    if piece.get("thought"):
        # The API returns only a summary of a thought.
        return [Part("reasoning", role, as_text(piece.get("text")), opaque=True)]
    if piece.get("text") is not None:
        return content_parts(piece["text"], role)
    others = [key for key, value in piece.items() if value and _with_underscores(key) != "thought_signature"]
    return [unfamiliar(piece | {"type": others[0]}, role)] if others else []


def _server_tool(call: Json) -> str:
    return as_text(field(call, "toolName") or field(call, "toolType")).lower()


def _result(answer: Json, tool: str | None) -> list[Part]:
    """A result must be an object, so a client puts a tool's text under one key. That text is the result."""
    response = answer.get("response")
    failed = bool(field(response, "error"))
    if isinstance(response, dict) and len(response) == 1:
        ((key, value),) = response.items()
        if key in ("output", "result", "content", "error") and isinstance(value, str):
            response = value
    parts = result_parts(as_text(response), answer.get("id"), failed=failed, tool=tool, reminders=False)
    for piece in answer.get("parts") or ():
        attached = _attachment(field(piece, "inlineData") or field(piece, "fileData"), "tool")
        parts.append(attached._replace(call_id=answer.get("id"), tool=tool, continues=True))
    return parts


def _attachment(attached: Json, role: Role) -> Part:
    shown = media(attached.get("data"), field(attached, "mimeType"))
    name = field(attached, "displayName") or field(attached, "fileUri")
    return Part(_MEDIA_KINDS.get(role, "user_message"), role, opaque=True, media=shown, artifact=name)


def _grounding(candidate: Json) -> list[Json]:
    """What the provider looked up before it answered, as its own tools' calls and results."""
    pieces: list[Json] = []

    def add(tool: str, arguments: Json, response: Json) -> None:
        names = {"toolName": tool, "id": f"{tool}-{len(pieces)}"}
        pieces.extend([{"toolCall": names | {"args": arguments}}, {"toolResponse": names | {"response": response}}])

    for page in field(field(candidate, "urlContextMetadata"), "urlMetadata") or ():
        status = as_text(field(page, "urlRetrievalStatus"))
        response = {"output": ""} if status.endswith("SUCCESS") else {"error": status}
        add("url_context", {"url": field(page, "retrievedUrl")}, response)
    grounding = field(candidate, "groundingMetadata")
    if sources := field(grounding, "groundingChunks"):
        queries = field(grounding, "webSearchQueries") or field(grounding, "retrievalQueries")
        add("search", {"queries": queries}, {"sources": sources})
    return pieces


def _usage(counts: Json | None, candidate: Json) -> Json | None:
    """The counts under OpenAI's names. Gemini's input includes the cache, and its output leaves out the thoughts."""
    if not counts:
        return None
    written = field(counts, "candidatesTokenCount")
    thoughts = field(counts, "thoughtsTokenCount")
    by_modality = field(counts, "promptTokensDetails") or ()
    audio = next((field(one, "tokenCount") for one in by_modality if field(one, "modality") == "AUDIO"), None)
    queries = field(field(candidate, "groundingMetadata"), "webSearchQueries") or ()
    tier = as_text(field(counts, "serviceTier")).lower() or _TIERS.get(as_text(field(counts, "trafficType")))
    return {
        "prompt_tokens": field(counts, "promptTokenCount"),
        "completion_tokens": (written or 0) + thoughts if thoughts else written,
        "cached_input_tokens": field(counts, "cachedContentTokenCount"),
        "reasoning_output_tokens": thoughts,
        "prompt_tokens_details": {"audio_tokens": audio, "web_search_requests": len(queries)},
        "service_tier": tier,
    }
