"""Terminus, which types into a terminal and has no tools: its trajectory's tool calls are the exporter's."""

import re
from contextlib import suppress

from inview.ingest.decoders.parts import Part, written_call
from inview.ingest.files.documents import text_at
from inview.ingest.files.records import Json, as_text, parse
from inview.ingest.readers.atif.links import listed, references
from inview.ingest.readers.atif.steps import results_of

_TOOL = "terminal"
_KEYS = re.compile(r'"keystrokes"\s{0,8}:\s{0,8}("(?:[^"\\]++|\\.)*+"?)')
_TAG = re.compile(r"<keystrokes[^<>]{0,100}>")
_HANDOVER = ("You are picking up work from a previous AI agent", "Here are the answers the other agent provided")


def is_terminus(trajectory: Json) -> bool:
    return (text_at(trajectory, "agent", "name") or "").startswith("terminus")


def is_handover(step: Json) -> bool:
    """Whether Terminus summarised its context here. Older files show it only by the subagents that did the work."""
    named = as_text([references(result) for result in results_of(step)])
    return "summarization-" in named or as_text(step.get("message")).startswith("Performed context summarization")


def as_summary(part: Part) -> Part:
    return part._replace(kind="summary") if part.role == "user" and part.text.startswith(_HANDOVER) else part


def with_one_call(reply: list[Part], step: Json) -> list[Part]:
    """The reply with all its commands as one call, since they share one screen of output."""
    said = [part for part in reply if part.kind != "tool_call"]
    call_id = f"step-{step.get('step_id')}"
    logged = (text_at(call, "arguments", "keystrokes") for call in listed(step, "tool_calls"))
    typed = [keys for keys in logged if keys]
    if typed:
        return [*said, Part("tool_call", "assistant", _script(typed), tool=_TOOL, call_id=call_id)]
    written = [keys for part in said if part.kind == "reply" for keys in _keystrokes(part.text)]
    if written and not _was_refused(step):
        return [*said, written_call(_TOOL, _script(written), call_id)]
    return reply


def _was_refused(step: Json) -> bool:
    outputs = (text_at(result, "content") or "" for result in results_of(step))
    return any(output.startswith("Previous response had parsing errors") for output in outputs)


def _keystrokes(reply: str) -> list[str]:
    """The keystrokes in a raw reply, which is JSON or XML."""
    found = []
    for literal in _KEYS.findall(reply):
        with suppress(ValueError):
            found.append(parse(literal))
    return found or [piece.partition("</keystrokes>")[0] for piece in _TAG.split(reply)[1:]]


def _script(keystrokes: list[str]) -> str:
    return "".join(keys if keys.endswith("\n") else f"{keys}\n" for keys in keystrokes)
