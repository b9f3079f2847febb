"""Tells which HTTP requests are model calls, and gives their bodies as the provider's own API would take them."""

import re
from collections.abc import Callable

from inview.ingest.files.records import Json, parse

_DIRECT = ("/chat/completions", "/responses", "/responses/compact", "/messages")
# The clouds name the model in the path. Bedrock also says there whether the response is streamed.
_BEDROCK = re.compile(r"/model/(?P<model>.+)/invoke(?P<streamed>-with-response-stream)?$")
_VERTEX = re.compile(r"/models/(?!count-tokens:)(?P<model>.+):(?:rawPredict|streamRawPredict)$")
_UNRECORDED = {
    "/completions": "a text completion",
    "/complete": "a text completion",
    "/batches": "a batch",
    "/runs": "a run on the provider's server",
}


def call_body(path: str, content: Callable[[], bytes]) -> Json | None:
    """The body of a POST to this path, or None if it is no call that can be recorded.

    `content` is asked for only at a call's path, since an upload has none to give.
    """
    cloud = _BEDROCK.search(path) or _VERTEX.search(path)
    if not (cloud or path.endswith(_DIRECT)):
        return None
    body: Json = parse(content().decode(errors="replace"))
    if cloud:
        body["model"] = cloud["model"]
    if is_bedrock_stream(path):
        body["stream"] = True
    # A message posted to an assistant's thread has the same path.
    if path.endswith("/messages") and "messages" not in body:
        return None
    return body


def is_bedrock_stream(path: str) -> bool:
    found = _BEDROCK.search(path)
    return bool(found and found["streamed"])


def unrecorded_work(path: str) -> str | None:
    """What a POST to this path starts, if that runs a model in a way that cannot be recorded."""
    if path.endswith(_DIRECT):
        return None
    return next((work for ending, work in _UNRECORDED.items() if path.endswith(ending)), None)
