"""Tells which HTTP requests are model calls, and gives their bodies as the provider's own API would take them."""

import re
from collections.abc import Callable, Iterable

from inview.ingest.files.records import Json, parse

_DIRECT = ("/chat/completions", "/responses", "/responses/compact", "/messages")
# The clouds name the model in the path. Bedrock also says there whether the response is streamed.
_BEDROCK = re.compile(r"/model/(?P<model>.+)/invoke(?P<streamed>-with-response-stream)?$")
_VERTEX = re.compile(r"/models/(?!count-tokens:)(?P<model>.+):(?:rawPredict|streamRawPredict)$")
_GEMINI = re.compile(r"(?:/(?:models|tunedModels)/(?P<model>[^/]+))?:(?:generate|streamGenerate)Content$")
_CREDENTIAL = re.compile(r"auth|(?<!idempotency-)key|token|secret|cookie", re.IGNORECASE)
_UNRECORDED = {
    "/completions": "a text completion",
    "/complete": "a text completion",
    "/batches": "a batch",
    "/runs": "a run on the provider's server",
    "/interactions": "an interaction",
    ":batchGenerateContent": "a batch",
}


def is_call(path: str) -> bool:
    """Whether a POST to this path can be a model call."""
    return path.endswith(_DIRECT) or _naming_model(path) is not None


def call_body(path: str, content: Callable[[], bytes]) -> Json | None:
    """The body of a POST to this path, or None if it is no call that can be recorded.

    `content` is asked for only at a call's path, since an upload has none to give.
    """
    if not is_call(path):
        return None
    body: Json = parse(content().decode(errors="replace"))
    cloud = _naming_model(path)
    if cloud and cloud["model"]:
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
    """The problem to report, if a POST to this path runs a model in a way that cannot be recorded."""
    if path.endswith(_DIRECT):
        return None
    work = next((work for ending, work in _UNRECORDED.items() if path.endswith(ending)), None)
    return work and f"{work} was not recorded (only calls with messages are)"


def credentials_in(fields: Iterable[tuple[str, str]]) -> list[str]:
    """The values of those headers or query parameters that hold a credential."""
    return [value for name, value in fields if _CREDENTIAL.search(name)]


def _naming_model(path: str) -> re.Match[str] | None:
    return _BEDROCK.search(path) or _VERTEX.search(path) or _GEMINI.search(path)
