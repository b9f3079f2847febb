"""What a span is, and what it says about a call. One span can follow several conventions, so all are tried."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from inview.ingest.assembly.telemetry.payloads import (
    Prompt,
    combined_usage,
    is_cut,
    read_prompt,
    read_reply,
    read_system,
    read_tools,
)
from inview.ingest.assembly.telemetry.spans import SpanEvent, TelemetrySpan, as_object, first, parsed
from inview.ingest.assembly.telemetry.usage import from_attributes, from_buckets
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.responses import Response
from inview.ingest.decoders.usage import as_count
from inview.ingest.files.records import Json, as_text
from inview.models.facts.trace import Usage

SpanKind = Literal["call", "agent", "tool", "other"]
_Value = TypeVar("_Value")

_KIND_KEYS = (
    *("langsmith.span.kind", "gen_ai.operation.name", "llm.request.type"),
    *("langfuse.observation.type", "traceloop.span.kind", "gen_ai.span.kind"),
)
_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion", "completion", "generation"), "call"),
    **dict.fromkeys(("call_llm", "acompletion", "chat.completions", "responses", "aresponses"), "call"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("chain", "workflow", "task", "span", "event", "prompt", "parser", "create_agent"), "other"),
    **dict.fromkeys(("embedding", "embeddings", "retriever", "retrieval", "rerank", "reranker"), "other"),
    **dict.fromkeys(("guardrail", "evaluator", "invoke_workflow", "image_generation"), "other"),
}
_VERCEL = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject", "ai.toolCall", "ai.embed")
_ANSWERING_MODELS = ("gen_ai.response.model", "ai.response.model", "llm.model_name")
_MODELS = (*_ANSWERING_MODELS, "gen_ai.request.model", "ai.model.id", "langfuse.observation.model.name")
_SESSIONS = (
    *("session.id", "langfuse.session.id", "gen_ai.conversation.id", "ai.telemetry.metadata.sessionId"),
    *("traceloop.association.properties.session_id", "langsmith.metadata.thread_id"),
)
_INPUTS = ("langfuse.observation.input", "gen_ai.input.messages", "ai.prompt.messages", "input.value")
_LESSER_INPUTS = ("gen_ai.prompt", "gcp.vertex.agent.llm_request", "request_data", "gen_ai.request.messages")
_OUTPUTS = ("langfuse.observation.output", "gen_ai.output.messages", "output.value")
_LESSER_OUTPUTS = ("gen_ai.completion", "gen_ai.output", "gcp.vertex.agent.llm_response", "response_data")
_INDEXED_INPUTS = ("llm.input_messages", "gen_ai.prompt", "llm.prompts")
_INDEXED_OUTPUTS = ("llm.output_messages", "gen_ai.completion", "llm.completions")
_TOOLS = ("gen_ai.tool.definitions", "ai.prompt.tools", "gen_ai.request.tools", "gen_ai.request.available_tools")
_ROLE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_DEFAULT_ATTRIBUTE_LIMIT = 128


@dataclass(eq=False, slots=True)
class SpanAccount:
    """One span's account of a call."""

    span: TelemetrySpan
    prompts: list[Prompt]
    """The most direct first."""
    response: Response
    own_content: bool
    """The span itself holds the messages, so none can come later."""
    doubtful_usage: bool
    """No provider's response vouches for how its cache is counted."""


def kind_of(span: TelemetrySpan) -> SpanKind:
    if span.first("logfire.span_type") == "pending_span" or "embed" in as_text(span.first(*_MODELS)):
        return "other"
    operation = as_text(span.first("ai.operationId")) or span.name
    if operation.startswith(_VERCEL):
        return _vercel_kind(operation)
    if "openinference.span.kind" in span.attributes:
        return _KINDS.get(as_text(span.attributes["openinference.span.kind"]).lower(), "other")
    for key in _KIND_KEYS:
        if kind := _KINDS.get(as_text(span.attributes.get(key)).lower()):
            return kind
    return "call" if _looks_like_call(span) else "other"


def _vercel_kind(operation: str) -> SpanKind:
    if operation.endswith((".doGenerate", ".doStream")):
        return "call"
    if operation == "ai.toolCall":
        return "tool"
    return "other" if "embed" in operation else "agent"


def is_openinference(span: TelemetrySpan) -> bool:
    return any(key.startswith(("openinference.", "llm.input_messages.", "llm.token_count.")) for key in span.attributes)


def producer_of(span: TelemetrySpan) -> str:
    """Words that tell one instrumentation from another."""
    marks = {"ai.operationId": "vercel", "llm.request.type": "openllmetry", "model_request_parameters": "pydantic"}
    found = [name for key, name in marks.items() if key in span.attributes]
    if is_openinference(span):
        found.append("openinference")
    return " ".join([span.scope, *found]).strip()


def session_of(span: TelemetrySpan) -> str | None:
    """The session's id. Microsoft's Agent Framework puts the latest response's id there, which does not count."""
    session = as_text(span.first(*_SESSIONS))
    return session if session and not session.startswith("resp_") else None


def agent_name(span: TelemetrySpan) -> str | None:
    metadata = as_object(span.first("metadata"))
    name = span.first("gen_ai.agent.name", "agent.name", "agent_name", "ai.telemetry.functionId")
    return as_text(name or first(metadata, "lc_agent_name")) or None


def head_of(agent: TelemetrySpan) -> list[Prompt]:
    """The instructions and tools that an agent's span records on behalf of its calls."""
    return [read_system(agent.first("gen_ai.system_instructions", "system_prompt")), read_tools(agent.first(*_TOOLS))]


def account_of(span: TelemetrySpan) -> SpanAccount:
    events = span.logs or _events(span)
    attributes = span.attributes
    for event in [*span.events, *span.logs]:
        if event.name.endswith(".details") or event.name.startswith("gen_ai.content."):
            attributes = event.body | attributes
    replies = [read_reply(value) for value in _outputs(attributes, events)]
    prompts = [*_prompts(span, attributes, events), *_heads(attributes)]
    limit = _length_limit(attributes)
    for prompt in prompts:
        if any(len(part.text) == limit for part in prompt.parts):
            prompt.gaps.add("length")
    provider_usage = next((reply.usage for reply in replies if reply.usage.input_tokens), None)
    usage = _usage(attributes)
    if provider_usage:
        usage = combined_usage(provider_usage, usage)
    for reply in replies:
        usage = combined_usage(usage, reply.usage)
    response = _response(span, attributes, replies, usage)
    own_content = not span.logs and any(prompt.history for prompt in prompts)
    return SpanAccount(span, prompts, response, own_content, doubtful_usage=provider_usage is None)


def _looks_like_call(span: TelemetrySpan) -> bool:
    """A guess, for a span that does not say. An embedding has no output tokens, and a wrapper is dropped later."""
    model = as_text(span.first(*_MODELS))
    if any(event.name in _ROLE_EVENTS or event.name.endswith((".choice", ".details")) for event in span.logs):
        return True
    if any(key.startswith(("llm.input_messages.", "gen_ai.prompt.")) and "role" in key for key in span.attributes):
        return True
    if not model:
        return False
    if messages := span.first("gen_ai.input.messages", *_LESSER_INPUTS):
        has_input = bool(parsed(messages))
    else:
        has_input = any(event.name in _ROLE_EVENTS for event in _events(span))
    return has_input or bool(from_attributes(span.attributes).output_tokens)


def _events(span: TelemetrySpan) -> list[SpanEvent]:
    """A span's events, with those that older Pydantic AI keeps in an attribute."""
    listed = parsed(span.first("events"))
    kept = [body for body in listed if isinstance(body, dict)] if isinstance(listed, list) else []
    return span.events + [SpanEvent(as_text(body.get("event.name")), 0, body) for body in kept]


def _prompts(span: TelemetrySpan, attributes: Json, events: list[SpanEvent]) -> Iterator[Prompt]:
    """Every record of the input that a span holds, the most direct first."""
    yield from (read_prompt(attributes[key]) for key in _INPUTS if key in attributes)
    at_limit = span.dropped or len(span.attributes) == _DEFAULT_ATTRIBUTE_LIMIT
    for prefix in _INDEXED_INPUTS:
        messages, has_holes = _indexed(attributes, prefix)
        if messages:
            prompt = read_prompt([_message(message, "user") for message in messages])
            if at_limit or has_holes or any("role" not in entry.get("message", entry) for entry in messages[1:]):
                prompt.gaps.add("count")
            yield prompt
    if sent := [event for event in events if event.name in _ROLE_EVENTS]:
        prompt = _from_events(sent)
        if span.dropped and not span.logs:
            prompt.gaps.add("count")
        yield prompt
    yield from (read_prompt(attributes[key]) for key in _LESSER_INPUTS if key in attributes)
    listed_events = attributes.get("events")
    if isinstance(listed_events, str) and is_cut(listed_events):
        yield Prompt(gaps={"length"})
    if at_limit:
        yield Prompt(gaps={"count"})


def _from_events(events: list[SpanEvent]) -> Prompt:
    messages = []
    for name, _, body in events:
        answers = {"tool_call_id": body.get("id")} if name == "gen_ai.tool.message" else {}
        messages.append(answers | body | {"role": _ROLE_EVENTS[name]})
    prompt = read_prompt(messages)
    if any(message["role"] != "assistant" and "content" not in message for message in messages):
        prompt.gaps.add("off")
    return replace(prompt, history=_without_repeated_results(prompt.history))


def _without_repeated_results(history: list[Part]) -> list[Part]:
    """Bedrock's results come twice: as a tool's message, and inside the user's. The later copy is kept."""
    turn = 0
    unique: dict[object, Part] = {}
    for index, part in enumerate(history):
        if part.role == "assistant":
            turn += 1
        if part.role == "tool" and part.call_id:
            continuation = part if part.continues else None
            unique[turn, part.call_id, continuation] = part
        else:
            unique[index] = part
    return list(unique.values())


def _heads(attributes: Json) -> Iterator[Prompt]:
    """The instructions, tools and settings that a span records apart from the messages."""
    yield read_system(first(attributes, "gen_ai.system_instructions", "gen_ai.request.instructions"))
    yield read_tools(first(attributes, *_TOOLS))
    for prefix in ("llm.tools", "llm.request.functions"):
        tools = [tool.get("tool", tool) for tool in _indexed(attributes, prefix)[0]]
        yield read_tools([tool.get("json_schema", tool) if isinstance(tool, dict) else tool for tool in tools])
    offered = as_object(attributes.get("model_request_parameters"))
    yield read_tools([tool for key in ("function_tools", "output_tools") for tool in offered.get(key) or ()])
    settings = as_object(attributes.get("llm.invocation_parameters"))
    yield replace(read_prompt(settings | {"model": ""}), history=[])
    # A response of OpenAI's repeats the instructions and the tools.
    for key in _OUTPUTS:
        echo = as_object(attributes.get(key))
        if echo.get("object") == "response":
            yield read_prompt(
                {name: echo.get(name) for name in ("model", "instructions", "tools", "previous_response_id")}
            )
    reserve = first(attributes, "gen_ai.request.max_tokens", "ai.settings.maxOutputTokens", "ai.settings.maxTokens")
    previous = as_text(first(attributes, "gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id"))
    yield Prompt(output_reserve=as_count(reserve) or None, previous=previous or None)


def _outputs(attributes: Json, events: list[SpanEvent]) -> Iterator[Any]:
    yield from (attributes[key] for key in _OUTPUTS if key in attributes)
    for prefix in _INDEXED_OUTPUTS:
        if messages := _indexed(attributes, prefix)[0]:
            yield [_message(message, "assistant") for message in messages]
    if choice := next((event.body for event in events if event.name == "gen_ai.choice"), None):
        message = parsed(choice.get("message"))
        message = message if isinstance(message, dict) else {"content": message}
        yield {"tool_calls": choice.get("tool_calls"), "finish_reason": choice.get("finish_reason")} | message
    yield {
        "content": first(attributes, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object"),
        "tool_calls": first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"),
        "reasoning": attributes.get("ai.response.reasoning"),
    }
    yield from (attributes[key] for key in _LESSER_OUTPUTS if key in attributes)


def _response(span: TelemetrySpan, attributes: Json, replies: list[Response], usage: Usage) -> Response:
    def stated(fact: str, *keys: str) -> str | None:
        value = parsed(first(attributes, *keys))
        if isinstance(value, list) and value:
            value = value[0]
        return as_text(value) or first_stated(getattr(reply, fact) for reply in replies)

    model = stated("model", *_ANSWERING_MODELS) or stated("model", *_MODELS)
    return Response(
        id=stated("id", "gen_ai.response.id", "ai.response.id"),
        model=model,
        parts=fullest(replies).parts,
        usage=usage,
        stop_reason=stated("stop_reason", "gen_ai.response.finish_reasons", "ai.response.finishReason"),
        error=span.error,
        edits=first_stated(reply.edits for reply in replies) or [],
        reasoning_context=first_stated(reply.reasoning_context for reply in replies),
    )


def first_stated(values: Iterable[_Value | None]) -> _Value | None:
    """The first value that is not empty."""
    return next((value for value in values if value), None)


def fullest(replies: list[Response]) -> Response:
    """The reply with the most tool calls. An output that was only turned into text has lost them."""
    return max(replies, key=lambda reply: (sum(part.kind == "tool_call" for part in reply.parts), bool(reply.parts)))


def _usage(attributes: Json) -> Usage:
    usage = from_attributes(attributes)
    buckets = as_object(attributes.get("langfuse.observation.usage_details"))
    return combined_usage(usage, from_buckets(buckets)) if buckets else usage


def _indexed(attributes: Json, prefix: str) -> tuple[list[Json], bool]:
    """The list that was spread over `prefix.N.…`, and whether any N is missing."""
    tree: Json = {}
    for key, value in attributes.items():
        if not key.startswith(f"{prefix}."):
            continue
        path = key.removeprefix(f"{prefix}.").split(".")
        if 1 < len(path) < 12:
            node = tree
            for name in path[:-1]:
                if not isinstance(node.get(name), dict):
                    node[name] = {}
                node = node[name]
            node.setdefault(path[-1], value)
    numbered = {key: value for key, value in tree.items() if key.isdecimal()}
    listed = [entry for entry in _listed(numbered) or [] if isinstance(entry, dict)]
    return listed, set(numbered) != set(map(str, range(len(numbered))))


def _listed(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_listed(node[key]) for key in sorted(node, key=int)]
    return {key: _listed(value) for key, value in node.items()}


def _message(entry: Json, usual_role: str) -> Json:
    message = {"role": usual_role, **as_object(entry.get("message", entry))}
    if isinstance(contents := message.get("contents"), list):
        message["contents"] = [as_object(content).get("message_content", content) for content in contents]
    if "function_call_name" in message:
        arguments = message.get("function_call_arguments_json")
        message["function_call"] = {"name": message["function_call_name"], "arguments": arguments}
    return message


def _length_limit(attributes: Json) -> int | None:
    """The length at which the SDK cut values, if it did. It leaves no mark, but the longest is round or broken JSON."""
    texts = [value for value in attributes.values() if isinstance(value, str)]
    longest = max(map(len, texts), default=0)
    if longest >= 128 and (longest % 500 == 0 or longest % 1024 == 0 or longest in (128, 256, 512, 4095)):
        return longest
    alike = {text for text in texts if len(text) == longest}
    return longest if len(alike) > 1 and any(map(is_cut, alike)) else None
