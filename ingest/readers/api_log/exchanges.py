"""Takes the request and response bodies out of a log's records. Headers and URLs go no further than this."""

import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from inview.ingest.anomalies import Anomalies, Place
from inview.ingest.decoders.parts import as_text, as_time
from inview.ingest.decoders.responses import Response, error_text, read_response
from inview.ingest.records import Json, parse
from inview.ingest.requests.exchange import Exchange

_NOT_A_CALL = re.compile(r"/(?:count_tokens|input_tokens|embeddings|moderations|speech|batches)\b")
_REQUEST_SETTINGS = {"max_tokens", "max_completion_tokens", "max_output_tokens", "stream"}


def is_log_record(record: Json) -> bool:
    if "request" in record:
        return _is_request(_body(record["request"]))
    return "entries" in (record.get("log") or ()) or _is_bare_request(record)


def exchanges(record: Json, place: Place, anomalies: Anomalies) -> Iterator[Exchange]:
    """A record holds one exchange, or a whole HAR file's. Traffic that is no model call is passed over."""
    for entry in record["log"]["entries"] if isinstance(record.get("log"), dict) else [record]:
        with anomalies.guard(place):
            request = entry.get("request", entry)
            url = as_text(request.get("url") or entry.get("url")) if isinstance(request, dict) else ""
            if _NOT_A_CALL.search(url):
                continue
            if _is_request(body := _body(request)):
                yield _exchange(entry, body, url, place, anomalies)
            elif not url:
                anomalies.note("record", place, "with no request")


def _exchange(entry: Json, body: Json, url: str, place: Place, anomalies: Anomalies) -> Exchange:
    response, answer, status = Response(), entry.get("response"), entry.get("status_code")
    # The request is worth keeping even when its response cannot be read.
    with anomalies.guard(place):
        if isinstance(answer, dict):
            status = answer.get("status_code", answer.get("status", status))
        response = read_response(_response_body(answer), status)
    if entry.get("error") and not response.error:
        response.error = error_text(entry["error"])
    request = entry["request"] if isinstance(entry.get("request"), dict) else {}
    stamps = (request.get("timestamp"), *(entry.get(key) for key in ("startedDateTime", "timestamp", "logged_at")))
    time = next(filter(None, map(as_time, stamps)), response.time)
    compacts = url.partition("?")[0].endswith("/compact") or (
        isinstance(answer, dict) and answer.get("object") == "response.compaction"
    )
    return Exchange(body, response, time, compacts)


def _body(request: Any) -> Any:
    if isinstance(request, dict):
        request = request["postData"].get("text") if "postData" in request else request.get("body", request)
    return parse(request) if isinstance(request, str) and request.lstrip().startswith("{") else request


def _response_body(response: Any) -> Any:
    if not isinstance(response, dict):
        return response
    if isinstance(content := response.get("content"), dict) and "mimeType" in content:
        text = content.get("text")
        return b64decode(text).decode(errors="replace") if text and content.get("encoding") == "base64" else text
    return response.get("body") or response.get("body_raw") or (None if "status_code" in response else response)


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
