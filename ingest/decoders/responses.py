"""A provider's response, whole or streamed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from inview.ingest.decoders.messages import message_parts
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.decoders.streams import events_of, fold
from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.documents import member
from inview.ingest.files.records import Json, as_text, parse
from inview.models.facts.trace import Usage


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
    """What the server says that it cleared from the request."""


def read_response(body: Any, status: Any = None) -> Response:
    """`body` is an object, its JSON text, an event stream, a list of a stream's events, or None."""
    failed = isinstance(status, int) and status >= 400
    if isinstance(body, str):
        body = _from_text(body, failed)
    if isinstance(body, list):
        body = fold(body)
    body = body or {}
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
    return Response(
        id=as_text(body.get("id")) or None,
        model=body.get("model"),
        time=as_time(body.get("created") or body.get("created_at")),
        parts=[part for item in items for part in message_parts(item)],
        usage=read_usage(body.get("usage")),
        stop_reason=stop,
        error=error_text(error) if error else None,
        edits=member(body, "context_management", "applied_edits") or [],
    )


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
        return {"error": text[:500]} if failed else {"content": text}
