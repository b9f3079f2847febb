"""Turns Bedrock's binary event stream into the server-sent events that Anthropic's own API gives."""

from base64 import b64decode
from importlib import import_module
from typing import Any

from pydantic_core import to_json

from inview.ingest.files.records import parse


class BedrockStream:
    def __init__(self) -> None:
        # The SDK needs botocore to read such a stream, so whoever asks for one has it.
        self._frames = import_module("botocore.eventstream").EventStreamBuffer()
        self._damaged = False

    def events(self, chunk: bytes) -> bytes:
        """The events that this chunk completes. It raises nothing: damage ends the stream with an error event."""
        if self._damaged:
            return b""
        events = []
        try:
            self._frames.add_data(chunk)
            for frame in self._frames:
                events.append(_event(frame))
        except Exception as error:
            self._damaged = True
            events.append(_failure(type(error).__name__, "the stream could not be read"))
        return b"".join(b"data: %b\n\n" % to_json(event) for event in events)


def _event(frame: Any) -> Any:
    headers = frame.headers
    if headers.get(":message-type") == "error":
        return _failure(headers.get(":error-code"), headers.get(":error-message"))
    payload = parse(frame.payload.decode(errors="replace"))
    if headers.get(":message-type") == "exception":
        return _failure(headers.get(":exception-type"), payload.get("message"))
    return parse(b64decode(payload["bytes"]).decode(errors="replace")) if "bytes" in payload else {}


def _failure(kind: Any, message: Any) -> dict[str, Any]:
    return {"type": "error", "error": {"type": kind, "message": message}}
