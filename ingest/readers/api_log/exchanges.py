"""Takes the bodies out of a logged request and response. Of its headers and URL, only the host goes further."""

import re
from base64 import b64decode
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from inview.ingest.assembly.builder import read_time
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.decoders import gemini
from inview.ingest.decoders.responses import Response, error_text, read_response
from inview.ingest.decoders.usage import with_billing
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.records import Json, as_text, parse
from inview.models.facts.taxonomy import Fidelity

_A_CALL = re.compile(r"(?:/v1/messages|/completions|/responses|/compact|/invoke(?:-with-response-stream)?|Content)$")
_NOT_A_CALL = re.compile(
    r"/(?:count[_-]tokens|input_tokens|embeddings|moderations|speech|batches|cachedContents)\b"
    r"|:(?:countTokens|computeTokens|embedContent|batch\w+|asyncBatch\w+)$"
)
_REQUEST_SETTINGS = {"max_tokens", "max_completion_tokens", "max_output_tokens", "stream"}
_MODEL_IN_PATH = re.compile(r"/(?:models?|deployments)/([^/]{1,300}?)(?:/|:\w{0,20}(?:[pP]redict|Content)$)")
_BEDROCK_EVENT = re.compile(r'\{"bytes":"([A-Za-z0-9+/=]++)"')
# Errors quote the key that they refuse, or the request that failed.
_KEY = re.compile(
    r"\b(?:sk-|AIza)[\w.*-]{4,}|(?:\bBearer |(?i:\bkey=|api[ _-]?key[\"']? ?[:=] ?[\"']?)|\(Token\) ?= ?)[\w.*/+=-]{8,}"
)


class LoggedCall(NamedTuple):
    exchange: Exchange
    fidelity: Fidelity = "exact"
    thread: str | None = None
    """What ties it to other calls, where it has no messages to do so."""


def is_pair(record: Json) -> bool:
    return _is_request(_body(record["request"])) if "request" in record else _is_bare_request(record)


def read_pair(entry: Json, place: Place, anomalies: Anomalies) -> LoggedCall | None:
    """The call in a logged request and response, or None for other traffic."""
    request = entry.get("request", entry)
    sent = request if isinstance(request, dict) else {}
    path = as_text(sent.get("url") or entry.get("url")).partition("?")[0].replace("%3A", ":")
    if _NOT_A_CALL.search(path) or as_text(sent.get("method")).upper() in ("GET", "HEAD", "OPTIONS", "DELETE"):
        return None
    if not path or _A_CALL.search(path):
        body = _expected_request(request, path, place, anomalies)
    else:
        body = _request_to_unknown_path(request)
    if body is None:
        return None
    if "model" not in body and (named := _MODEL_IN_PATH.search(path)):
        body = body | {"model": unquote(named[1]).rpartition("/")[2]}
    response = _response(entry, place, anomalies)
    tier = "batch" if as_text(entry.get("id")).startswith("batch_req") else None
    response.usage = with_billing(response.usage, provider=_host(path), service_tier=tier)
    stamps = [sent.get("timestamp"), entry.get("startedDateTime"), entry.get("timestamp"), entry.get("logged_at")]
    times = (read_time(stamp, place, anomalies) for stamp in stamps)
    time = next((time for time in times if time), response.time)
    answer = entry.get("response")
    compacts = path.endswith("/compact") or (isinstance(answer, dict) and answer.get("object") == "response.compaction")
    return LoggedCall(exchange_of(body, response, time, compacts=compacts))


def exchange_of(body: Json, response: Response, time: datetime | None, *, compacts: bool = False) -> Exchange:
    """An exchange without any key that its error quotes."""
    response.error = response.error and _KEY.sub("[key]", response.error)
    return Exchange(body, response, time, compacts)


def _host(url: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(url).hostname
    return None


def _expected_request(request: Any, path: str, place: Place, anomalies: Anomalies) -> Json | None:
    """The body of what should be a model call. Anything else is counted in a warning."""
    with anomalies.guard(place):
        body: Json = _body(request)
        if _is_request(body):
            return body
        anomalies.note("record", place, "with no request that can be read" if path else "with no request")
    return None


def _request_to_unknown_path(request: Any) -> Json | None:
    """The body, only if it is plainly a model call."""
    with suppress(ValueError):
        body: Json = _body(request)
        if _is_request(body) and body.keys() & {"model", *_REQUEST_SETTINGS}:
            return body
    return None


def _response(entry: Json, place: Place, anomalies: Anomalies) -> Response:
    response = Response()
    # The request is worth keeping even when its response cannot be read.
    with anomalies.guard(place):
        answer, status = _body_and_status(entry)
        if isinstance(answer, str) and answer.startswith("\0"):
            answer = [parse(b64decode(event).decode()) for event in _BEDROCK_EVENT.findall(answer)] or b""
        elif isinstance(answer, str) and answer.startswith("\x1f"):
            answer = b""  # gzip that the logger decoded as text
        if isinstance(answer, bytes):
            anomalies.note("response", place, "in an encoding that cannot be read")
            answer = None
        response = read_response(answer, status)
    if entry.get("error") and not response.error:
        response.error = _client_error(entry["error"])
    return response


def _body_and_status(entry: Json) -> tuple[Any, Any]:
    answer = entry.get("response")
    status = entry.get("status_code")
    if not isinstance(answer, dict):
        return answer, status
    status = answer.get("status_code", answer.get("status", status))
    if body := answer.get("body") or answer.get("body_raw"):
        return body, status
    if "status_code" in answer:
        return None, status
    return answer, status


def _client_error(error: Any) -> str:
    if isinstance(error, dict) and not error.get("message"):
        # The rest is left out, since a client's exception carries the request that it made.
        return as_text(error.get("code") or error.get("type") or "error")
    return error_text(error)


def _body(request: Any) -> Any:
    if isinstance(request, dict):
        request = request["postData"].get("text") if "postData" in request else request.get("body", request)
    return parse(request) if isinstance(request, str) and request.lstrip().startswith("{") else request


def _is_request(body: Any) -> bool:
    if not isinstance(body, dict):
        return False
    if gemini.is_request(body):
        return True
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
