"""A provider's response, whole or streamed."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from inview.ingest.decoders import gemini
from inview.ingest.decoders.messages import message_parts
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.decoders.streams import events_of, fold
from inview.ingest.decoders.usage import read_usage, with_billing
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json, as_text, parse
from inview.models.facts.trace import Usage

# Unless it is asked for events, Gemini streams one JSON array.
_CUT_CHUNKS = re.compile(r'\s*\[\s*\{\s*"candidates"')


@dataclass(slots=True)
class Response:
    id: str | None = None
    model: str | None = None
    time: datetime | None = None
    parts: list[Part] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    stop_reason: str | None = None
    error: str | None = None
    edits: list[Json] = field(default_factory=list)
    """What the server says that it cleared or dropped from the request."""
    reasoning_context: str | None = None
    """Which turns' reasoning the server says that it showed to the model."""
    items: dict[str, list[Part]] = field(default_factory=dict)
    """The parts of each output item that has an id, by which a later request can refer to it."""


def read_response(body: Any, status: Any = None) -> Response:
    """`body` is an object, its JSON text, an event stream, a list of a stream's events, or None."""
    failed = isinstance(status, int) and status >= 400
    if isinstance(body, str):
        body = _from_text(body, failed)
    if isinstance(body, list):
        body = fold(body)
    body = body or {}
    if gemini.is_response(body):
        body = gemini.common_response(body)
    stop = body.get("stop_reason") or (body.get("incomplete_details") or {}).get("reason")
    if body.get("choices"):
        choice = body["choices"][0]
        items = [{"role": "assistant", **choice["message"]}]
        stop = choice.get("finish_reason")
    elif "output" in body:
        items = body["output"] or []
    elif body.keys() & {"content", "tool_calls"}:
        items = [{**body, "role": "assistant", "type": "message"}]
    else:
        items = []
    error = body.get("error")
    if failed and not error:
        error = f"HTTP {status}"
    decoded = [message_parts(item) for item in items]
    return Response(
        id=as_text(body.get("id")) or None,
        model=body.get("model"),
        time=as_time(body.get("created") or body.get("created_at")),
        parts=[part for parts in decoded for part in parts],
        usage=with_stated_billing(read_usage(body.get("usage")), body),
        stop_reason=stop,
        error=error_text(error) if error else None,
        edits=edits_of(body),
        reasoning_context=text_at(body, "reasoning", "context"),
        items={as_text(item["id"]): parts for item, parts in zip(items, decoded, strict=True) if item.get("id")},
    )


def with_stated_billing(usage: Usage, body: Json) -> Usage:
    """The usage with what a response says of its bill elsewhere: its tier, and the searches that the server ran."""
    output = body.get("output")
    items = [item for item in output if isinstance(item, dict)] if isinstance(output, list) else []
    # Opening a page and searching within it cost nothing.
    actions = [member(item, "action", "type") for item in items if item.get("type") == "web_search_call"]
    return with_billing(
        usage,
        service_tier=body.get("service_tier"),
        web_searches=len([action for action in actions if action in ("search", None)]),
        file_searches=len([item for item in items if item.get("type") == "file_search_call"]),
    )


def edits_of(body: Json) -> list[Json]:
    """The changes that an Anthropic response says the server made to its request."""
    changes = body.get("input_transformations") or ()
    dropped = [change for change in changes if member(change, "type") == "thinking_dropped"]
    return dropped + (member(body, "context_management", "applied_edits") or [])


def error_text(error: Any) -> str:
    if isinstance(error, dict) and error.get("message"):
        return ": ".join(as_text(part) for part in (error.get("code") or error.get("type"), error["message"]) if part)
    return as_text(error)


def _from_text(text: str, failed: bool) -> Any:
    if events := events_of(text):
        return events
    try:
        return parse(text)
    except ValueError:
        if not failed and _CUT_CHUNKS.match(text):
            return parse(text, cut_off=True)
        return {"error": text[:500]} if failed else {"content": text}
