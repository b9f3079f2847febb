"""What a span recorded as a call's input or output: a request, a list of messages, a framework's result, or text."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import from_json

from inview.ingest.assembly.requests.request import count_leading_instructions, previous_id
from inview.ingest.assembly.telemetry import reprs
from inview.ingest.assembly.telemetry.dialects import WITHHELD, is_message, paired, parts_of, unwrapped
from inview.ingest.assembly.telemetry.gaps import Gap
from inview.ingest.assembly.telemetry.spans import as_object, first, parsed
from inview.ingest.assembly.telemetry.usage import from_figures, from_provider
from inview.ingest.decoders.harness import with_typed_messages
from inview.ingest.decoders.messages import system_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.responses import Response, edits_of, with_stated_billing
from inview.ingest.decoders.tools import definition_parts, without_credentials
from inview.ingest.decoders.usage import as_count, filled_from, with_billing
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.documents import text_at
from inview.ingest.files.records import Json, as_text
from inview.models.facts.trace import TokenCounts, Usage

_HISTORY = ("messages", "contents", "input", "input_messages", "chat_history")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_RESERVE = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
_STOPS = ("finish_reason", "stop_reason", "finishReason", "stopReason")
_SCHEMAS = ("parameters", "parameters_json_schema", "inputSchema", "input_schema")
_OPENS_JSON = re.compile(r'\[?\s{0,20}\{\s{0,20}"|\[\s{0,20}["\[]')
# A marker that an application could also have sent to the model counts only when it is the whole text.
_MASK = re.compile(r"[\[<](?:redacted|filtered|masked|elided|not captured|scrubbed)[^\]>]{0,80}[\]>]|HIDDEN:\S+", re.I)
# These stand in for a line or for a value in JSON. Anywhere else they are content, such as code that names them.
_WITHHELD = re.compile(rf'(?:^|": ?")(?:{WITHHELD}|redacted-by-litellm)(?:$|"[,}}])', re.MULTILINE)
_CUT_MARKERS = ("(litellm_truncated ", "<truncated due to size exceeding limit>")
# Under these keys a request asks the server to leave out some of its history.
_SERVER_EDITS = ("context_management", "reasoning", "thinking")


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
    request: Json = field(default_factory=dict)
    """The request itself, if it is needed to tell what the server left out."""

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
    if any(part.role == "tool" for part in prompt.history):
        prompt.history = with_typed_messages(prompt.history)
    _move_instructions_to_system(prompt)
    _note_markers(prompt)
    return prompt


def read_tools(given: Any) -> Prompt:
    """A prompt with only tools. A list that was cut is left out, or the lost tools would seem to be taken away."""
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
    system: list[Part] = []
    for part in prompt.system:
        system += system_parts(part.text) if part.text else [part]
    prompt.system = system
    if cut:
        prompt.gaps.add("length")
    return prompt


def read_reply(given: Any) -> Response:
    with suppress(*MALFORMED):
        response = _reply(_decoded(given)[0])
        parts = [part for part in paired(response.parts) if not _is_only_marker(part)]
        return replace(response, parts=parts)
    return Response()


def combined_usage(preferred: Usage, other: Usage) -> Usage:
    """Two accounts of one call's usage as one. Counts are mixed only if both have the same input."""
    if not preferred.input_tokens:
        return filled_from(other, preferred)
    if other.input_tokens not in (None, preferred.input_tokens):
        other = other.model_copy(update=dict.fromkeys(TokenCounts.model_fields))
    return filled_from(preferred, other)


def is_cut(text: str) -> bool:
    return _decoded(text)[1]


def _decoded(given: Any) -> tuple[Any, bool]:
    """The value, and whether it is only the start of some JSON."""
    value = parsed(given)
    if not isinstance(value, str):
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


def _move_instructions_to_system(prompt: Prompt) -> None:
    leading = count_leading_instructions(prompt.history)
    instructions = prompt.history[:leading]
    repeated = {part.text.strip() for part in instructions}
    prompt.system = [part for part in prompt.system if part.text.strip() not in repeated] + instructions
    del prompt.history[:leading]


def _note_markers(prompt: Prompt) -> None:
    """Notes the gap that each marker shows, and blanks a part that is little more than its marker."""
    for parts in (prompt.system, prompt.history):
        for index, part in enumerate(parts):
            if gap := _marked_gap(part.text):
                prompt.gaps.discard("shape")
                prompt.gaps.add(gap)
                if _is_only_marker(part):
                    parts[index] = part._replace(text="", opaque=True)


def _is_only_marker(part: Part) -> bool:
    return len(part.text) < 100 and _marked_gap(part.text) is not None


def _marked_gap(text: str) -> Gap | None:
    names_withholding = WITHHELD in text or "redacted-by-litellm" in text
    if _MASK.fullmatch(text) or (names_withholding and _WITHHELD.search(text)):
        return "redacted"
    return "length" if any(marker in text for marker in _CUT_MARKERS) else None


def _read_request(body: Json, prompt: Prompt) -> Any:
    """Puts a request's instructions, tools and settings into `prompt`, and returns its messages."""
    for key in ("kwargs", "request", "config", "inferenceConfig", "toolConfig"):
        body = as_object(body.get(key)) | body
    instructions = read_system(first(body, *_SYSTEM))
    offered = read_tools(first(body, "tools", "functions"))
    prompt.system = instructions.system
    prompt.tools = offered.tools
    prompt.gaps |= instructions.gaps | offered.gaps
    prompt.previous = previous_id(body)
    if any(body.get(key) for key in _SERVER_EDITS):
        prompt.request = body
    prompt.kept_by_server = bool(first(body, "conversation", "cached_content", "cachedContent"))
    prompt.output_reserve = as_count(first(body, *_RESERVE)) or None
    messages = first(body, *_HISTORY, "prompts", "prompt")
    if isinstance(messages, str) and "model" not in body and "prompt" not in body:
        return parsed(messages)
    if isinstance(messages, str) or (messages and messages is body.get("prompts")):
        return [{"role": "user", "content": messages[:1] if isinstance(messages, list) else messages}]
    if messages is None and not (prompt.system or prompt.tools or prompt.gaps or body.keys() & {"model", *_HISTORY}):
        return as_text(without_credentials(body)) if body else None
    return messages


def _read_messages(value: Any, prompt: Prompt) -> None:
    listed = value or []
    if not isinstance(listed, list):
        listed = [listed]
    # LangChain takes a batch of conversations, and makes a run for each.
    if listed and isinstance(listed[0], list) and not _pair(listed[0]):
        listed = listed[0]
    schemas = []
    for entry in listed:
        message = _as_message(entry)
        try:
            if not is_message(message):
                prompt.gaps.add("shape")
                if entry:
                    prompt.history += parts_of({"role": "user", "content": as_text(entry)})
            elif _is_schema(message):
                schemas.append(message["content"])
            else:
                prompt.history += parts_of(message)
        except MALFORMED:
            prompt.gaps.add("shape")
    prompt.tools = prompt.tools or read_tools(schemas).tools
    if "length" in prompt.gaps:
        prompt.gaps.discard("shape")


def _as_message(entry: Any) -> Any:
    if isinstance(entry, str):
        return reprs.message_in(entry) or parsed(entry)
    return _pair(entry) or entry


def _pair(entry: Any) -> Json | None:
    """The message that LangChain writes as `[role, content]`."""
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
    schema = first(tool, *_SCHEMAS)
    if schema is None:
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
    about = _about(value)
    inner = _inner(value)
    if inner is None:
        if not value.keys() & {"role", "content", "parts", "text", "tool_calls", "toolCalls"}:
            value = {"content": _structured(value, about)}
        return replace(about, parts=parts_of({"role": "assistant"} | value))
    found = _reply(inner)
    return Response(
        id=about.id or found.id,
        model=about.model or found.model,
        parts=found.parts,
        usage=combined_usage(found.usage, about.usage),
        stop_reason=about.stop_reason or found.stop_reason,
        edits=about.edits or found.edits,
        reasoning_context=about.reasoning_context,
    )


def _structured(value: Json, about: Response) -> str:
    """An object's text if it is a structured reply, and "" if it is an envelope with no reply in it."""
    is_envelope = about.model or about.usage.input_tokens or "error" in value
    return "" if is_envelope or not value else as_text(value)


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
    """What one layer of an envelope says of the response, apart from its content."""
    details = as_object(value.get("llm_output")) | as_object(value.get("response_metadata"))
    facts = as_object(value.get("generation_info")) | value | details
    counted = from_figures(first(facts, "usage_metadata", "usageMetadata"))
    usage = combined_usage(counted, from_provider(first(facts, "usage", "token_usage", "tokenUsage")))
    return Response(
        id=as_text(first(facts, "response_id", "responseId", "id")) or None,
        model=as_text(first(facts, "model", "model_name", "model_version", "modelVersion")) or None,
        usage=with_billing(with_stated_billing(usage, facts), provider=facts.get("model_provider")),
        stop_reason=as_text(first(facts, *_STOPS)) or None,
        edits=edits_of(facts),
        reasoning_context=text_at(facts, "reasoning", "context"),
    )
