"""HTTP archives, from browsers, proxies and test recorders."""

import zlib
from base64 import b64decode
from contextlib import suppress
from typing import Any

from inview.ingest.files.records import Json, parse

# Far more than any model writes in one response. A longer one is counted as unreadable.
_MOST_UNPACKED = 2**26


def is_archive(record: Json) -> bool:
    log = record.get("log")
    return isinstance(log, dict) and isinstance(log.get("entries"), list)


def is_entry(entry: Json) -> bool:
    request = entry.get("request")
    if not isinstance(request, dict):
        return False
    if "postData" in request:
        return True
    return "startedDateTime" in entry and "body" not in request and isinstance(entry.get("response"), dict)


def as_pair(entry: Json) -> Json:
    request = entry["request"]
    response = entry.get("response") or {}
    failure = response.get("_error")
    # A browser gives the status 0 to a request that got no response.
    if not failure and response.get("status") == 0:
        failure = "no response"
    return {
        "request": {"url": request.get("url"), "method": request.get("method"), "body": _text(request.get("postData"))},
        "response": {"status_code": response.get("status"), "body": _text(response.get("content"))},
        "timestamp": entry.get("startedDateTime"),
        "error": failure,
    }


def _text(content: Any) -> str | bytes | None:
    """A body's text, or its bytes if they cannot be made into text."""
    text: str | None = (content or {}).get("text")
    if not text or content.get("encoding") != "base64":
        return text
    try:
        # Polly keeps a list of the chunks as they came, still compressed.
        data = b"".join(map(b64decode, parse(text) if text.startswith("[") else [text]))
    except ValueError:
        return text.encode()
    with suppress(zlib.error):
        unpacked = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, _MOST_UNPACKED)
        if len(unpacked) == _MOST_UNPACKED:
            return data
        data = unpacked
    readable = data.lstrip().startswith((b"{", b"[", b"<", b":", b"data:", b"event:", b"\0"))
    return data.decode(errors="replace") if readable else data
