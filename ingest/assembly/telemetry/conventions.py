"""What a span is, and what it says about a call. One span can follow several conventions, so all are tried."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from inview.ingest.assembly.telemetry.payloads import Prompt, is_cut, read_prompt, read_reply, read_system, read_tools
from inview.ingest.assembly.telemetry.spans import Event, Span, as_object, first, parsed
from inview.ingest.assembly.telemetry.usage import from_attributes, from_buckets
from inview.ingest.decoders.responses import Response
from inview.ingest.decoders.usage import as_count
from inview.ingest.files.records import Json, as_text
from inview.models.facts.trace import Usage

SpanKind = Literal["call", "agent", "tool", "other"]

_KIND_KEYS = (
    *("openinference.span.kind", "langsmith.span.kind", "gen_ai.operation.name", "llm.request.type"),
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
class Capture:
    """One span's account of a call."""

    span: Span
    prompts: list[Prompt]
    """The most direct first."""
    response: Response
    own_content: bool
    """The span itself holds the messages, so none can come later."""
    doubtful_usage: bool
    """No provider's response vouches for how its cache is counted."""


def kind_of(span: Span) -> SpanKind:
    if span.first("logfire.span_type") == "pending_span" or "embed" in as_text(span.first(*_MODELS)):
        return "other"
    operation = as_text(span.first("ai.operationId")) or span.name
    if operation.startswith(_VERCEL):
        if operation.endswith((".doGenerate", ".doStream")):
            return "call"
        return "tool" if operation == "ai.toolCall" else "other" if "embed" in operation else "agent"
    named = (_KINDS.get(as_text(span.attributes.get(key)).lower()) for key in _KIND_KEYS)
    if "openinference.span.kind" in span.attributes:
        return next(named) or "other"
    return next(filter(None, named), None) or ("call" if _looks_like_call(span) else "other")


def is_openinference(span: Span) -> bool:
    return any(key.startswith(("openinference.", "llm.input_messages.", "llm.token_count.")) for key in span.attributes)


def producer_of(span: Span) -> str:
    """Words that tell one instrumentation from another."""
    marks = {"ai.operationId": "vercel", "llm.request.type": "openllmetry", "model_request_parameters": "pydantic"}
    found = [name for key, name in marks.items() if key in span.attributes]
    return " ".join([span.scope, *found, "openinference" * is_openinference(span)]).strip()


def session_of(span: Span) -> str | None:
    """Microsoft's Agent Framework gives the latest response's id as the conversation's."""
    session = as_text(span.first(*_SESSIONS))
    return session if session and not session.startswith("resp_") else None


def agent_name(span: Span) -> str | None:
    metadata = as_object(span.first("metadata"))
    name = span.first("gen_ai.agent.name", "agent.name", "agent_name", "ai.telemetry.functionId")
    return as_text(name or first(metadata, "lc_agent_name")) or None


def head_of(agent: Span) -> list[Prompt]:
    """The instructions and tools that an agent's span records on behalf of its calls."""
    return [read_system(agent.first("gen_ai.system_instructions", "system_prompt")), read_tools(agent.first(*_TOOLS))]


def capture(span: Span) -> Capture:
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
    vouched = next((reply.usage for reply in replies if reply.usage.input_tokens), None)
    response = _response(span, attributes, replies, vouched or _usage(attributes))
    own = not span.logs and any(prompt.history for prompt in prompts)
    return Capture(span, prompts, response, own, doubtful_usage=vouched is None)


def _looks_like_call(span: Span) -> bool:
    """A span that does not say what it is. An embedding has no output tokens, and a wrapper is dropped later."""
    model = as_text(span.first(*_MODELS))
    if any(event.name in _ROLE_EVENTS or event.name.endswith((".choice", ".details")) for event in span.logs):
        return True
    if any(key.startswith(("llm.input_messages.", "gen_ai.prompt.")) and "role" in key for key in span.attributes):
        return True
    asked = span.first("gen_ai.input.messages", *_LESSER_INPUTS) or any(e.name in _ROLE_EVENTS for e in _events(span))
    return bool(model and (parsed(asked) or from_attributes(span.attributes).output_tokens))


def _events(span: Span) -> list[Event]:
    """Pydantic AI used to keep them in an attribute."""
    listed = parsed(span.first("events"))
    kept = [body for body in listed if isinstance(body, dict)] if isinstance(listed, list) else []
    return span.events + [Event(as_text(body.get("event.name")), 0, body) for body in kept]


def _prompts(span: Span, attributes: Json, events: list[Event]) -> Iterator[Prompt]:
    yield from (read_prompt(attributes[key]) for key in _INPUTS if key in attributes)
    full = span.dropped or len(span.attributes) == _DEFAULT_ATTRIBUTE_LIMIT
    for prefix in _INDEXED_INPUTS:
        messages, holes = _indexed(attributes, prefix)
        if messages:
            prompt = read_prompt([_message(message, "user") for message in messages])
            lacking = full or holes or not all("role" in message.get("message", message) for message in messages[1:])
            prompt.gaps |= {"count"} if lacking else set()
            yield prompt
    if sent := [event for event in events if event.name in _ROLE_EVENTS]:
        prompt = _from_events(sent)
        prompt.gaps |= {"count"} if span.dropped and not span.logs else set()
        yield prompt
    yield from (read_prompt(attributes[key]) for key in _LESSER_INPUTS if key in attributes)
    if isinstance(kept := attributes.get("events"), str) and is_cut(kept):
        yield Prompt(gaps={"length"})
    if full:
        yield Prompt(gaps={"count"})


def _from_events(events: list[Event]) -> Prompt:
    messages = []
    for name, _, body in events:
        answers = {"tool_call_id": body.get("id")} if name == "gen_ai.tool.message" else {}
        messages.append(answers | body | {"role": _ROLE_EVENTS[name]})
    prompt = read_prompt(messages)
    if any(message["role"] != "assistant" and "content" not in message for message in messages):
        prompt.gaps.add("off")
    # Bedrock's results come twice: as a tool's message, and inside the user's.
    turn, once = 0, {}
    for place, part in enumerate(prompt.history):
        turn += part.role == "assistant"
        once[(turn, part.call_id, part.continues and part) if part.role == "tool" and part.call_id else place] = part
    return replace(prompt, history=list(once.values()))


def _heads(attributes: Json) -> Iterator[Prompt]:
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
        if (echo := as_object(attributes.get(key))).get("object") == "response":
            yield read_prompt(
                {name: echo.get(name) for name in ("model", "instructions", "tools", "previous_response_id")}
            )
    reserve = first(attributes, "gen_ai.request.max_tokens", "ai.settings.maxOutputTokens", "ai.settings.maxTokens")
    previous = as_text(attributes.get("gen_ai.request.previous_response_id"))
    yield Prompt(output_reserve=as_count(reserve) or None, previous=previous or None)


def _outputs(attributes: Json, events: list[Event]) -> Iterator[Any]:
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


def _response(span: Span, attributes: Json, replies: list[Response], usage: Usage) -> Response:
    def stated(fact: str, *keys: str) -> str | None:
        value = parsed(first(attributes, *keys))
        value = value[0] if isinstance(value, list) and value else value
        return as_text(value) or next(filter(None, (getattr(reply, fact) for reply in replies)), None)

    model = stated("model", *_ANSWERING_MODELS) or stated("model", *_MODELS)
    return Response(
        id=stated("id", "gen_ai.response.id", "ai.response.id"),
        model=model,
        parts=fullest(replies).parts,
        usage=usage,
        stop_reason=stated("stop_reason", "gen_ai.response.finish_reasons", "ai.response.finishReason"),
        error=span.error,
    )


def fullest(replies: list[Response]) -> Response:
    """An output that was only turned into text loses to one that keeps its tool calls."""
    return max(replies, key=lambda reply: (sum(part.kind == "tool_call" for part in reply.parts), bool(reply.parts)))


def _usage(attributes: Json) -> Usage:
    usage = from_attributes(attributes)
    buckets = as_object(attributes.get("langfuse.observation.usage_details"))
    return from_buckets(buckets) if buckets and not usage.input_tokens else usage


def _indexed(attributes: Json, prefix: str) -> tuple[list[Json], bool]:
    """The list that was spread over `prefix.N.…`, and whether any N is missing."""
    tree: Json = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}.") and 1 < len(path := key[len(prefix) + 1 :].split(".")) < 12:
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
    """An SDK cuts every value at one length and leaves no mark. So the longest is round, or is broken JSON."""
    texts = [value for value in attributes.values() if isinstance(value, str)]
    longest = max(map(len, texts), default=0)
    if longest >= 128 and (longest % 500 == 0 or longest % 1024 == 0 or longest in (128, 256, 512, 4095)):
        return longest
    alike = {text for text in texts if len(text) == longest}
    return longest if len(alike) > 1 and any(map(is_cut, alike)) else None
