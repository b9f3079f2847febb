"""Folds a server-sent event stream into the response that the same call would have returned whole."""

from contextlib import suppress
from typing import Any

from inview.ingest.decoders import gemini
from inview.ingest.files.records import Json, parse


def events_of(stream: str) -> list[Json]:
    """An event that was cut off, and the closing `[DONE]`, are left out."""
    events = []
    for line in stream.split("\n"):
        if line.startswith("data:"):
            with suppress(ValueError):
                events.append(parse(line[5:]))
    return [event for event in events if isinstance(event, dict)]


def fold(events: list[Json]) -> Json:
    kinds = {str(event.get("type")).partition(".")[0] for event in events}
    if "message_start" in kinds:
        response = _anthropic(events)
    elif "response" in kinds:
        response = _responses(events)
    elif any(map(gemini.is_response, events)):
        response = gemini.fold(events)
    else:
        response = _chat(events)
    failures = [event.get("error") or event for event in events if event.get("type") == "error" or event.get("error")]
    return {**response, "error": failures[-1]} if failures else response


def _anthropic(events: list[Json]) -> Json:
    message: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                _append(blocks[event["index"]], event["delta"], "text", "thinking", "content", "partial_json")
            case "message_delta":
                # Later figures replace earlier ones; they never add.
                final = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
                message |= event.get("delta") or {}
                message["usage"] = (message.get("usage") or {}) | final
                message["context_management"] = event.get("context_management") or message.get("context_management")
                if event.get("input_transformations") is not None:
                    message["input_transformations"] = event["input_transformations"]
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = block["partial_json"]
    return {**message, "content": list(blocks.values()) or message.get("content") or []}


def _chat(chunks: list[Json]) -> Json:
    response: Json = {}
    message: Json = {"role": "assistant"}
    calls: dict[Any, Json] = {}
    finish = None
    for chunk in chunks:
        response |= {key: chunk[key] for key in ("id", "model", "created", "usage", "service_tier") if chunk.get(key)}
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            delta = choice.get("delta") or {}
            finish = choice.get("finish_reason") or finish
            _append(message, delta, "content", "refusal", "reasoning_content", "reasoning")
            older = [{"function": delta["function_call"]}] if delta.get("function_call") else []
            for piece in delta.get("tool_calls") or older:
                call = calls.setdefault(piece.get("index", piece.get("id")), {"id": piece.get("id"), "name": ""})
                function = piece.get("function") or {}
                call["name"] = function.get("name") or call["name"]
                _append(call, function, "arguments")
    return {
        **response,
        "choices": [{"message": {**message, "tool_calls": list(calls.values())}, "finish_reason": finish}],
    }


def _responses(events: list[Json]) -> Json:
    response: Json = next((event["response"] for event in reversed(events) if "response" in event), {})
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return {**response, "output": items or response.get("output") or []}


def _append(target: Json, delta: Json, *keys: str) -> None:
    for key in keys:
        if isinstance(delta.get(key), str):
            # Taken out first, the text has one owner and grows in place, without a copy for each delta.
            text = target.pop(key, None) or ""
            text += delta[key]
            target[key] = text
