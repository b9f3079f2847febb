"""Takes the bodies out of a logged request and response. Headers, URLs and keys go no further than this."""

import re
from base64 import b64decode
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.assembly.requests.request import TOOL_CREDENTIALS
from inview.ingest.decoders.parts import as_time
from inview.ingest.decoders.responses import Response, error_text, read_response
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.records import Json, as_text, parse
from inview.models.facts.taxonomy import Fidelity

_A_CALL = re.compile(r"(?:/v1/messages|/completions|/responses|/compact|/invoke(?:-with-response-stream)?|Content)$")
_NOT_A_CALL = re.compile(r"/(?:count[_-]tokens|input_tokens|embeddings|moderations|speech|batches)\b")
_REQUEST_SETTINGS = {"max_tokens", "max_completion_tokens", "max_output_tokens", "stream"}
_MODEL_IN_PATH = re.compile(r"/(?:models?|deployments)/([^/]{1,300}?)(?:/|:\w{0,20}[pP]redict$)")
_BEDROCK_EVENT = re.compile(r'\{"bytes":"([A-Za-z0-9+/=]++)"')
# Errors quote the key that they refuse, or the request that failed.
_KEY = re.compile(
    r"\b(?:sk-|AIza)[\w.*-]{4,}|(?:\bBearer |(?i:\bkey=|api[ _-]?key[\"']? ?[:=] ?[\"']?)|\(Token\) ?= ?)[\w.*/+=-]{8,}"
)


class Logged(NamedTuple):
    exchange: Exchange
    fidelity: Fidelity = "exact"
    thread: str | None = None
    """What ties it to other calls, where it has no messages to do so."""


def is_pair(record: Json) -> bool:
    return _is_request(_body(record["request"])) if "request" in record else _is_bare_request(record)


def read_pair(entry: Json, place: Place, anomalies: Anomalies) -> Logged | None:
    """None for traffic that is no model call."""
    request = entry.get("request", entry)
    sent = request if isinstance(request, dict) else {}
    path = as_text(sent.get("url") or entry.get("url")).partition("?")[0]
    if _NOT_A_CALL.search(path) or as_text(sent.get("method")).upper() in ("GET", "HEAD", "OPTIONS", "DELETE"):
        return None
    expected, body = not path or bool(_A_CALL.search(path)), None
    with anomalies.guard(place) if expected else suppress(ValueError):
        body = _body(request)
        if expected and not _is_request(body):
            anomalies.note("record", place, "with no request that can be read" if path else "with no request")
    if not (isinstance(body, dict) and _is_request(body) and (expected or body.keys() & {"model", *_REQUEST_SETTINGS})):
        return None
    if "model" not in body and (named := _MODEL_IN_PATH.search(path)):
        body = body | {"model": unquote(named[1]).rpartition("/")[2]}
    answer, response = entry.get("response"), _response(entry, place, anomalies)
    stamps = (sent.get("timestamp"), *(entry.get(key) for key in ("startedDateTime", "timestamp", "logged_at")))
    time = next(filter(None, map(as_time, stamps)), response.time)
    compacts = path.endswith("/compact") or (isinstance(answer, dict) and answer.get("object") == "response.compaction")
    return Logged(exchange_of(body, response, time, compacts=compacts))


def exchange_of(body: Json, response: Response, time: datetime | None, *, compacts: bool = False) -> Exchange:
    """Takes out the keys that bodies can hold outside their messages."""
    if isinstance(tools := body.get("tools"), list):
        body = body | {"tools": [{key: tool[key] for key in tool if key not in TOOL_CREDENTIALS} for tool in tools]}
    response.error = response.error and _KEY.sub("[key]", response.error)
    return Exchange(body, response, time, compacts)


def _response(entry: Json, place: Place, anomalies: Anomalies) -> Response:
    response, answer, status = Response(), entry.get("response"), entry.get("status_code")
    # The request is worth keeping even when its response cannot be read.
    with anomalies.guard(place):
        if isinstance(answer, dict):
            status = answer.get("status_code", answer.get("status", status))
            answer = answer.get("body") or answer.get("body_raw") or (None if "status_code" in answer else answer)
        if isinstance(answer, str) and answer.startswith("\0"):
            answer = [parse(b64decode(event).decode()) for event in _BEDROCK_EVENT.findall(answer)] or b""
        elif isinstance(answer, str) and answer.startswith("\x1f"):
            answer = b""  # gzip that the logger decoded as text
        if isinstance(answer, bytes):
            anomalies.note("response", place, "in an encoding that cannot be read")
            answer = None
        response = read_response(answer, status)
    if (error := entry.get("error")) and not response.error:
        # A client's exception carries the request that it made.
        wordless = isinstance(error, dict) and not error.get("message")
        response.error = as_text(error.get("code") or error.get("type") or "error") if wordless else error_text(error)
    return response


def _body(request: Any) -> Any:
    if isinstance(request, dict):
        request = request["postData"].get("text") if "postData" in request else request.get("body", request)
    return parse(request) if isinstance(request, str) and request.lstrip().startswith("{") else request


def _is_request(body: Any) -> bool:
    if not isinstance(body, dict):
        return False
    if "input" in body or "previous_response_id" in body:
        return "model" in body and "embedding" not in as_text(body["model"])
    return isinstance(body.get("messages"), list)


def _is_bare_request(record: Json) -> bool:
    """A list of messages that ends with the model's reply is a saved conversation, unless it is set up as a request."""
    if not _is_request(record):
        return False
    if not record.get("messages") or "response" in record or record.keys() & _REQUEST_SETTINGS:
        return True
    return "model" in record and record["messages"][-1]["role"] != "assistant"
