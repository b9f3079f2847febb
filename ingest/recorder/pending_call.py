"""One model call while it is under way, and the response that its bytes add up to."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.responses import Response, read_response
from inview.ingest.decoders.streams import events_of
from inview.ingest.files.records import Json, as_text, parse

ABANDONED = "abandoned before the response ended"
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
# Inside a JSON string these quotes would be escaped, so no text of the model's can end a call.
_LAST_LINE = re.compile(rb'^data: ?\[DONE\]|"type": ?"(?:%b)"' % "|".join(_LAST_EVENTS).encode(), re.MULTILINE)


@dataclass(eq=False)
class PendingCall:
    """A request, and the bytes of its response so far.

    `feed` and `end` run inside the caller's reads, so they do little and raise nothing.
    """

    body: Json
    on_end: Callable[[Self], None]
    agent: str | None = None
    window: int | None = None
    compacts: bool = False
    caller: object = None
    """The thread and the task that made the call."""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    provider: str | None = None
    """The host that it was sent to."""
    status: int | None = None
    decode: Callable[[bytes], bytes] | None = None
    unframe: Callable[[bytes], bytes] | None = None
    """Turns each piece of a stream that is not server-sent events into such events."""
    ended: bool = False
    collected: bool = False
    """The garbage collector is ending it, in a thread that may hold any lock."""
    _received: bytearray = field(default_factory=bytearray)
    _scanned: int = 0
    _failure: str | None = None

    def feed(self, chunk: bytes) -> None:
        """Takes more of the response. A stream ends at its last event, since many callers never close it."""
        if self.ended:
            return
        if not self.decode:
            chunk = self._unframed(chunk)
        self._received += chunk
        if self.body.get("stream") and not self.decode and b"\n" in chunk:
            start = self._scanned
            self._scanned = self._received.rfind(b"\n") + 1
            lines = bytes(self._received[start : self._scanned])
            if _LAST_LINE.search(lines) and _is_finished(lines.decode(errors="replace")):
                self.end(whole=True)

    def end(self, error: BaseException | str | None = None, *, whole: bool = False) -> None:
        """Ends the call, once. Only an exception's name is kept: its message can quote a header or a URL."""
        if self.ended:
            return
        self.ended = True
        if isinstance(error, str):
            self._failure = error
        elif not whole:
            self._failure = type(error).__name__ if error else ABANDONED
        self.on_end(self)

    def continues(self, earlier: Self) -> bool:
        """Whether the same caller has carried the earlier call's conversation on."""
        now = _messages(self.body)
        before = _messages(earlier.body)
        return self.caller == earlier.caller and 0 < len(before) < len(now) and now[: len(before)] == before

    def response(self) -> Response:
        raw = bytes(self._received)
        if self.decode:
            raw = self._unframed(self.decode(raw))
        text = raw.decode(errors="replace")
        if self.status == 401:
            # Providers quote part of the key that they refuse.
            return Response(error="HTTP 401")
        if events := events_of(text):
            return self._streamed(events, _is_finished(text))
        with suppress(ValueError):
            body = parse(text)
            if isinstance(body, dict | list):
                response = read_response(_with_error(body, self.status), self.status)
                response.error = response.error or self._failure
                return response
        if self.status and self.status >= 400:
            return Response(error=f"HTTP {self.status}: {text}".removesuffix(": "))
        return Response(error=self._failure or "the response is not JSON")

    def _unframed(self, data: bytes) -> bytes:
        # A refusal is plain JSON, whatever was asked for.
        return self.unframe(data) if self.unframe and self.status == 200 else data

    def _streamed(self, events: list[Json], finished: bool) -> Response:
        response = read_response(events, self.status)
        if not (finished or response.stop_reason):
            response.error = response.error or self._failure or "the stream stopped before the response ended"
            response.parts += _unfinished_text(events)
            # What a stream's first event says of the output is a placeholder.
            response.usage = response.usage.model_copy(update={"output_tokens": None})
        return response


def _with_error(body: Json | list[Json], status: int | None) -> Json | list[Json]:
    """The body, with a refusal's reason under `error`. Bedrock and Azure's gateway give it as a bare `message`."""
    if status and status >= 400 and isinstance(body, dict) and body.get("message"):
        return {"error": f"HTTP {status}: {as_text(body['message'])}"} | body
    return body


def _messages(body: Json) -> list[Json]:
    items = body.get("messages") or body.get("input")
    return items if isinstance(items, list) else []


def _is_finished(stream: str) -> bool:
    done = any(line.startswith(("data: [DONE]", "data:[DONE]")) for line in stream.split("\n"))
    return done or any(event.get("type") in _LAST_EVENTS for event in events_of(stream))


def _unfinished_text(events: list[Json]) -> list[Part]:
    """The text of the items that were not done. The Responses API gives an item whole only at its end."""
    done = {event.get("output_index") for event in events if event.get("type") == "response.output_item.done"}
    deltas = [event for event in events if event.get("type") == "response.output_text.delta"]
    text = "".join(as_text(event.get("delta")) for event in deltas if event.get("output_index") not in done)
    return [Part("reply", "assistant", text)] if text else []
