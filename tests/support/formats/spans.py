"""Builders of spans. Each takes the chat messages of `logs` and writes them in one convention."""

import json

from logs import conversation

TRACE = "5b8aa5a2d2c872e8321cf37308d69df2"
DAWN = 1_767_600_000
NOTES = conversation(("read_file", {"path": "notes.md"}, "buy milk"), reply="It says to buy milk.")


def wrapped(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [wrapped(member) for member in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": wrapped(value)} for key, value in attributes.items() if value is not None]


def span(number, attributes, parent=None, during=None, trace=TRACE, name="chat", **more):
    """By default span N runs from second 10N for five seconds."""
    start, end = during or (10 * number, 10 * number + 5)
    times = {"startTimeUnixNano": str((DAWN + start) * 10**9), "endTimeUnixNano": str((DAWN + end) * 10**9)}
    ids = {"traceId": trace, "spanId": f"{number:016x}", "parentSpanId": f"{parent:016x}" if parent else ""}
    return {**ids, "name": name, **times, "attributes": pairs(attributes), **more}


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def log_request(number, *events):
    """Each event is a name and a body, written during span `number`."""
    ids = {"traceId": TRACE, "spanId": f"{number:016x}"}
    records = [
        {**ids, "timeUnixNano": str((DAWN + 10 * number) * 10**9 + tick), "eventName": name, "body": wrapped(body)}
        for tick, (name, body) in enumerate(events)
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def turns(messages):
    """Each call's input and reply."""
    return [(messages[:place], reply) for place, reply in enumerate(messages) if reply["role"] == "assistant"]


def in_parts(message):
    if message["role"] == "tool":
        result = {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
        return {"role": "tool", "parts": [result]}
    parts = [{"type": "text", "content": message["content"]}] if message["content"] else []
    parts += [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": parts}


def semconv(given, reply, tokens=None):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.input_tokens": tokens,
        "gen_ai.input.messages": json.dumps([in_parts(message) for message in given]) if given else None,
        "gen_ai.output.messages": json.dumps([in_parts(reply)]) if reply else None,
    }


def spread(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, member in members for name, leaf in spread(f"{prefix}.{key}", member).items()}


def indexed(given, reply, tokens=None):
    facts = {"llm.request.type": "chat", "gen_ai.request.model": "gpt-4.1", "gen_ai.usage.prompt_tokens": tokens}
    return facts | spread("gen_ai.prompt", given) | spread("gen_ai.completion", [reply])


def openinference(given, reply, tokens=None):
    def entry(message):
        return {"message": message | {"tool_calls": [{"tool_call": call} for call in message.get("tool_calls", ())]}}

    facts = {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4.1", "llm.token_count.prompt": tokens}
    return facts | spread("llm.input_messages", [*map(entry, given)]) | spread("llm.output_messages", [entry(reply)])


def spans_of(convention, messages=NOTES, **more):
    return [span(number, convention(*turn), **more) for number, turn in enumerate(turns(messages), 1)]
