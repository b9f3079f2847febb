"""What a step holds, less what an exporter added to it, and which steps make up one model call."""

import re
from collections.abc import Iterator
from typing import Any

from inview.ingest.decoders.content import content_parts, result_parts
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.atif.links import listed
from inview.models.facts.trace import Usage

# Claude Code's name for the author of a reply that it wrote itself.
_NO_MODEL = "<synthetic>"
_FILLER = re.compile(r"\(no (?:assistant text[^)]{0,40}|text response)\)|\[tool call\]|\(tool use\)")
_CACHE_WRITES = (
    "cache_creation_input_tokens",
    "cache_write_input_tokens",
    "cache_write_tokens",
    "cache_creation_tokens",
)
# What exporters copy from the provider's own usage.
_BILLING = ("cache_creation", "service_tier", "speed", "inference_geo", "server_tool_use", "iterations")
_REASONING = ("reasoning_tokens", "reasoning_output_tokens", "thoughts_tokens")


def content_of(content: Any) -> Any:
    """ATIF's text and image parts are Anthropic's. Its audio part has a name of its own."""
    if not isinstance(content, list):
        return content
    return [{"type": "input_audio"} if member(part, "type") == "audio" else part for part in content]


def results_of(step: Json) -> list[Any]:
    return listed(step, "observation", "results")


def usage_of(step: Json) -> Usage:
    metrics = step.get("metrics")
    if not (member(metrics, "prompt_tokens") or member(metrics, "completion_tokens")):
        return Usage()

    def extra(names: tuple[str, ...]) -> Any:
        return next((value for name in names if (value := member(metrics, "extra", name)) is not None), None)

    return read_usage(
        {
            "prompt_tokens": member(metrics, "prompt_tokens"),
            "completion_tokens": member(metrics, "completion_tokens"),
            "cache_read_input_tokens": member(metrics, "cached_tokens"),
            "cache_creation_input_tokens": extra(_CACHE_WRITES),
            **{key: member(metrics, "extra", key) for key in _BILLING},
            "reasoning_output_tokens": extra(_REASONING),
        }
    )


def is_generated(step: Json) -> bool:
    """Whether a model call of this trajectory wrote an agent's step."""
    return not step.get("is_copied_context") and step.get("llm_call_count") != 0 and step.get("model_name") != _NO_MODEL


def refusal_in(step: Json) -> str | None:
    said = as_text(step.get("message"))
    if step.get("model_name") == _NO_MODEL and said.startswith(("API Error", "Prompt is too long")):
        return said
    return None


def is_blank(step: Json) -> bool:
    """Whether a step has neither content nor usage, as at the start of a stream that broke."""
    said = _words(step) or step.get("reasoning_content") or step.get("tool_calls") or results_of(step)
    return not said and usage_of(step) == Usage()


def is_stray(step: Json, turn: list[Json]) -> bool:
    """Whether a step is a tool call that never ran. Older exporters put those at the end of the file."""
    time = as_time(step.get("timestamp"))
    before = as_time(turn[-1].get("timestamp"))
    unanswered = _is_stub(step) and not results_of(step) and usage_of(step) == Usage()
    return bool(unanswered and time and before and time < before)


def continues(turn: list[Json], step: Json) -> bool:
    """Whether an agent's step is more of the response that the steps just before it began."""
    last = turn[-1]
    if not (is_generated(last) and is_generated(step)):
        return False
    if named := member(step, "extra", "api_call_id"):
        return bool(named == member(last, "extra", "api_call_id"))
    if step.get("llm_call_count"):
        return False
    step_tokens = usage_of(step).input_tokens
    turn_tokens = _input_tokens(turn)
    if step_tokens and turn_tokens and step_tokens != turn_tokens:
        return False
    # A model is not called again until something has happened.
    if not any(one.get("tool_calls") or results_of(one) for one in turn):
        return True
    together = bool(step.get("timestamp")) and step["timestamp"] == last.get("timestamp")
    return _is_stub(step) and (together or bool(turn_tokens))


def turn_usage(turn: list[Json]) -> Usage:
    """The usage of the last step that has any."""
    for step in reversed(turn):
        usage = usage_of(step)
        if usage != Usage():
            return usage
    return Usage()


def reply_parts(turn: list[Json]) -> list[Part]:
    """A response's reasoning, text and calls. Reasoning and text that its steps repeat are given once."""
    thoughts = (Part("reasoning", "assistant", text) for step in turn if (text := text_at(step, "reasoning_content")))
    words = (part for step in turn for part in content_parts(_words(step), "assistant"))
    calls = [
        Part(
            "tool_call",
            "assistant",
            as_text(call.get("arguments")),
            tool=as_text(call["function_name"]),
            call_id=text_at(call, "tool_call_id") or f"step-{step.get('step_id')}.{number}",
        )
        for step in turn
        for number, call in enumerate(step.get("tool_calls") or ())
    ]
    return [*dict.fromkeys(thoughts), *dict.fromkeys(words), *calls]


def answers(step: Json, calls: list[Part]) -> Iterator[tuple[Json, list[Part]]]:
    """Each result of a step, as the model got it. One that names no call answers the next that has no result."""
    results = results_of(step)
    known = {call.call_id for call in calls}
    named = {text_at(result, "source_call_id") for result in results}
    waiting = [call.call_id for call in calls if call.call_id not in named] or [call.call_id for call in calls[-1:]]
    for result in results:
        call_id = text_at(result, "source_call_id")
        if call_id not in known and waiting:
            call_id = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        extra = result.get("extra")
        if not extra and len(results) == 1:
            extra = step.get("extra")
        # Harbor appends its own notes to Claude Code's results, and keeps the original here.
        sent = member(extra, "tool_result_metadata", "raw_tool_result") or result
        failed = any(member(holder, "is_error") is True for holder in (sent, extra))
        parts = result_parts(content_of(sent.get("content")), call_id, failed=failed)
        if sent.get("content") is None:
            parts = [part._replace(opaque=True) for part in parts]
        yield result, parts


def _input_tokens(turn: list[Json]) -> int | None:
    for step in turn:
        if tokens := usage_of(step).input_tokens:
            return tokens
    return None


def _is_stub(step: Json) -> bool:
    """Whether an exporter made this step for one tool call."""
    calls = listed(step, "tool_calls")
    if len(calls) != 1:
        return False
    name = f"Executed {member(calls[0], 'function_name')}"
    return as_text(step.get("message")) in (name, f"{name} {member(calls[0], 'tool_call_id')}", f"{name} (no result)")


def _words(step: Json) -> Any:
    message = step.get("message")
    return None if _is_stub(step) or (isinstance(message, str) and _FILLER.fullmatch(message)) else content_of(message)
