"""What a span recorded as a call's input or output: a request, a list of messages, a framework's result, or text."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import from_json

from inview.ingest.assembly.telemetry import reprs
from inview.ingest.assembly.telemetry.dialects import WITHHELD, is_message, paired, parts_of, unwrapped
from inview.ingest.assembly.telemetry.gaps import Gap
from inview.ingest.assembly.telemetry.spans import as_object, first, parsed
from inview.ingest.assembly.telemetry.usage import from_figures, from_provider
from inview.ingest.decoders.messages import definition_parts, system_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.responses import Response
from inview.ingest.decoders.usage import as_count
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.records import Json, as_text

_HISTORY = ("messages", "contents", "input", "input_messages", "chat_history")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_RESERVE = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
_STOPS = ("finish_reason", "stop_reason", "finishReason", "stopReason")
_SCHEMAS = ("parameters", "parameters_json_schema", "inputSchema", "input_schema")
_OPENS_JSON = re.compile(r'\[?\s{0,20}\{\s{0,20}"|\[\s{0,20}["\[]')
# A marker that an application could also have sent to the model counts only when it is the whole text.
_MASK = re.compile(r"[\[<](?:redacted|filtered|masked|elided|not captured|scrubbed)[^\]>]{0,80}[\]>]|HIDDEN:\S+", re.I)
_MARKERS: dict[str, Gap] = {
    WITHHELD: "redacted",
    "redacted-by-litellm": "redacted",
    "litellm_truncated": "length",
    "<truncated due to size exceeding limit>": "length",
}


@dataclass(slots=True)
class Prompt:
    """One account of a call's input. A span can have several, each with its own gaps."""

    history: list[Part] = field(default_factory=list)
    system: list[Part] = field(default_factory=list)
    tools: list[Part] = field(default_factory=list)
    gaps: set[Gap] = field(default_factory=set)
    previous: str | None = None
    kept_by_server: bool = False
    output_reserve: int | None = None

    @property
    def parts(self) -> list[Part]:
        return self.tools + self.system + self.history


def read_prompt(given: Any) -> Prompt:
    value, cut = _decoded(given)
    prompt = Prompt(gaps={"length"} if cut else set())
    try:
        if isinstance(value, dict) and not is_message(value):
            value = _read_request(value, prompt)
        _read_messages(value, prompt)
    except MALFORMED:
        prompt.gaps.add("shape")
    prompt.history = paired(prompt.history)
    leading = next((n for n, part in enumerate(prompt.history) if part.role not in ("system", "developer")), None)
    opening = prompt.history[:leading]
    stated = {part.text.strip() for part in opening}
    prompt.system = [part for part in prompt.system if part.text.strip() not in stated] + opening
    del prompt.history[:leading]
    for parts in (prompt.system, prompt.history):
        for place, part in enumerate(parts):
            if gap := _marked(part.text):
                prompt.gaps = prompt.gaps - {"shape"} | {gap}
                parts[place] = part._replace(text="", opaque=True) if len(part.text) < 100 else part
    return prompt


def read_tools(given: Any) -> Prompt:
    """A list that was cut is left out, since the tools that it lacks would seem to have been taken away."""
    value, cut = _decoded(given)
    listed = [parsed(tool) for tool in value] if isinstance(value, list) else []
    if cut or any(isinstance(tool, str) and tool.startswith("{") for tool in listed):
        return Prompt(gaps={"length"})
    tools = [inner for tool in listed if isinstance(tool, dict) for inner in _declared(tool)]
    with suppress(*MALFORMED):
        return Prompt(tools=definition_parts(tools))
    return Prompt()


def read_system(given: Any) -> Prompt:
    value, cut = _decoded(given)
    if isinstance(value, dict):
        value = first(value, "parts", "content") or value
    if isinstance(value, list) and value and is_message(value[0]):
        return read_prompt(value)
    prompt = read_prompt([{"role": "system", "content": value}] if value else None)
    prompt.system = [kept for part in prompt.system for kept in (system_parts(part.text) if part.text else [part])]
    prompt.gaps |= {"length"} if cut else set()
    return prompt


def read_reply(given: Any) -> Response:
    with suppress(*MALFORMED):
        response = _reply(_decoded(given)[0])
        parts = [part for part in paired(response.parts) if not (len(part.text) < 100 and _marked(part.text))]
        return replace(response, parts=parts)
    return Response()


def is_cut(text: str) -> bool:
    return _decoded(text)[1]


def _decoded(given: Any) -> tuple[Any, bool]:
    """The value, and whether it is only the start of some JSON."""
    if not isinstance(value := parsed(given), str):
        return value, False
    if _OPENS_JSON.match(value) and _ends_early(value):
        with suppress(ValueError):
            return from_json(value, allow_partial="trailing-strings"), True
        return None, True
    if value.startswith(("[{'", "{'")):
        return reprs.literal(value) or value, False
    return value, False


def _ends_early(text: str) -> bool:
    try:
        from_json(text)
    except ValueError as error:
        return str(error).startswith("EOF")
    return False


def _marked(text: str) -> Gap | None:
    return "redacted" if _MASK.fullmatch(text) else next((gap for mark, gap in _MARKERS.items() if mark in text), None)


def _read_request(body: Json, prompt: Prompt) -> Any:
    """Takes the settings, and gives the messages."""
    for key in ("kwargs", "request", "config", "inferenceConfig", "toolConfig"):
        body = as_object(body.get(key)) | body
    head = read_system(first(body, *_SYSTEM)), read_tools(first(body, "tools", "functions"))
    prompt.system, prompt.tools = head[0].system, head[1].tools
    prompt.gaps |= head[0].gaps | head[1].gaps
    prompt.previous = as_text(body.get("previous_response_id")) or None
    prompt.kept_by_server = bool(first(body, "conversation", "cached_content"))
    prompt.output_reserve = as_count(first(body, *_RESERVE)) or None
    messages = first(body, *_HISTORY, "prompts", "prompt")
    if isinstance(messages, str) and "model" not in body and "prompt" not in body:
        return parsed(messages)
    if isinstance(messages, str) or (messages and messages is body.get("prompts")):
        return [{"role": "user", "content": messages[:1] if isinstance(messages, list) else messages}]
    if messages is None and not (prompt.system or prompt.tools or prompt.gaps or body.keys() & {"model", *_HISTORY}):
        return as_text(body) if body else None
    return messages


def _read_messages(value: Any, prompt: Prompt) -> None:
    listed = value if isinstance(value, list) else [value] if value else []
    # LangChain takes a batch of conversations, and makes a run for each.
    if listed and isinstance(listed[0], list) and not _pair(listed[0]):
        listed = listed[0]
    schemas = []
    for entry in listed:
        message = _pair(entry) or (reprs.message_in(entry) if isinstance(entry, str) else None) or parsed(entry)
        try:
            if not is_message(message):
                prompt.gaps.add("shape")
                prompt.history += parts_of({"role": "user", "content": as_text(entry)}) if entry else []
            elif _is_schema(message):
                schemas.append(message["content"])
            else:
                prompt.history += parts_of(message)
        except MALFORMED:
            prompt.gaps.add("shape")
    prompt.tools = prompt.tools or read_tools(schemas).tools
    if "length" in prompt.gaps:
        prompt.gaps.discard("shape")


def _pair(entry: Any) -> Json | None:
    match entry:
        case ["system" | "user" | "human" | "assistant" | "ai" as role, content]:
            return {"role": role, "content": content}
    return None


def _is_schema(message: Json) -> bool:
    """Langfuse's LangChain handler appends each tool's definition to the messages."""
    content = message.get("content")
    if message.get("role") != "tool" or "tool_call_id" in message or not isinstance(content, dict):
        return False
    return "function" in content or ("name" in content and any(key in content for key in (*_SCHEMAS, "type")))


def _declared(tool: Json) -> list[Json]:
    if grouped := first(tool, "function_declarations", "functionDeclarations"):
        return [inner for inner in grouped if isinstance(inner, dict)]
    tool = as_object(tool.get("toolSpec")) or tool
    if "name" not in tool or "input_schema" in tool:
        return [] if "cachePoint" in tool else [tool]
    if (schema := first(tool, *_SCHEMAS)) is None:
        return [tool]
    # What a framework keeps beside the schema is not sent.
    sent = {key: tool[key] for key in ("name", "description", "defer_loading") if tool.get(key)}
    return [{"type": "function", **sent, "parameters": as_object(schema).get("json", parsed(schema))}]


def _reply(value: Any) -> Response:
    if isinstance(value, list):
        if value and all(map(is_message, value)):
            # Several messages that each ended are alternatives, of which the application takes the first.
            chosen = value[:1] if all(first(message, *_STOPS) for message in value) else value
            parts = [part for message in chosen for part in parts_of(message, "assistant")]
            return replace(_about(unwrapped(value[0])), id=None, parts=parts)
        value = {"content": value}
    if not isinstance(value, dict):
        value = {"content": None if value == "None" else as_text(value)}
    value = unwrapped(value)
    about, inner = _about(value), _inner(value)
    if inner is None:
        spoken = value.keys() & {"role", "content", "parts", "text", "tool_calls", "toolCalls"}
        message = {"role": "assistant"} | (value if spoken else {"content": _structured(value, about)})
        return replace(about, parts=parts_of(message))
    found = _reply(inner)
    return Response(
        id=about.id or found.id,
        model=about.model or found.model,
        parts=found.parts,
        usage=found.usage if found.usage.input_tokens else about.usage,
        stop_reason=about.stop_reason or found.stop_reason,
    )


def _structured(value: Json, about: Response) -> str:
    """An object that is no envelope is the reply itself."""
    return "" if not value or about.model or about.usage.input_tokens or "error" in value else as_text(value)


def _inner(value: Json) -> Any:
    """The next layer of a response's envelope."""
    if options := first(value, "choices", "candidates", "generations"):
        return options[0][0] if isinstance(options[0], list) else options[0]
    if isinstance(value.get("content"), dict) and is_message(value["content"]):
        return value["content"]
    if "role" in value or "content" in value:
        return None
    inner = first(value, "message", "output", "outputs", "messages", "completion", "delta")
    return inner if isinstance(inner, dict | list) or len(value) == 1 else None


def _about(value: Json) -> Response:
    details = as_object(value.get("llm_output")) | as_object(value.get("response_metadata"))
    facts = as_object(value.get("generation_info")) | value | details
    usage = from_figures(first(facts, "usage_metadata", "usageMetadata"))
    return Response(
        id=as_text(first(facts, "response_id", "responseId", "id")) or None,
        model=as_text(first(facts, "model", "model_name", "model_version", "modelVersion")) or None,
        usage=usage if usage.input_tokens else from_provider(first(facts, "usage", "token_usage", "tokenUsage")),
        stop_reason=as_text(first(facts, *_STOPS)) or None,
    )
