"""LiteLLM's standard logging payloads, and the rows of its proxy's spend logs."""

import re
from contextlib import suppress
from typing import Any

from inview.ingest.assembly.builder import read_time
from inview.ingest.decoders.responses import Response, read_response
from inview.ingest.decoders.usage import filled_from, read_usage, with_billing
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.records import Json, as_text, parse
from inview.ingest.readers.api_log.exchanges import LoggedCall, exchange_of
from inview.models.facts.taxonomy import Fidelity

PAGE_KEYS = {"data", "total", "page", "page_size", "total_pages", "total_is_capped"}

_MODEL_CALL = re.compile(r"a?(?:completion|responses|anthropic_messages)|pass_through_endpoint|")
_SHORTENED = re.compile(r"\(litellm_truncated |\.\.\. \(truncated \d{1,12} chars\)|\.\.\.truncated by litellm")
_REDACTED = "redacted-by-litellm"


def is_row(record: Json) -> bool:
    return {"call_type", "startTime"} <= _unwrapped(record).keys()


def rows(record: Json) -> list[Json]:
    """The rows of a page from the proxy's API."""
    data = record.get("data")
    return data if isinstance(data, list) and data and isinstance(data[0], dict) and is_row(data[0]) else []


def read_row(record: Json, place: Place, anomalies: Anomalies) -> LoggedCall | None:
    """The call in a row. None for an embedding or the like, and for an answer from LiteLLM's cache."""
    row = _unwrapped(record)
    if not _MODEL_CALL.fullmatch(as_text(row["call_type"])) or row.get("cache_hit") in (True, "True", "true"):
        return None
    metadata = _value(row.get("metadata")) or {}
    body = _request(row, metadata)
    response = _response(row, metadata, place, anomalies)
    fidelity = _fidelity(body, "spend" in row, response.usage.input_tokens)
    thread = None
    if fidelity == "usage_only":
        anomalies.note("call", place, "logged without its messages")
        body = {"model": row.get("model")}
        thread = as_text(row.get("session_id") or row.get("trace_id")) or None
    elif fidelity == "partial":
        anomalies.note("request", place, "shortened by the logger")
    return LoggedCall(exchange_of(body, response, read_time(row["startTime"], place, anomalies)), fidelity, thread)


def _unwrapped(record: Json) -> Json:
    """A callback that logs all of its arguments has the payload among them."""
    inner = record.get("standard_logging_object")
    return inner if isinstance(inner, dict) else record


def _value(column: Any) -> Any:
    """The database's JSON columns may come as text."""
    with suppress(ValueError):
        return parse(column) if isinstance(column, str) and column.startswith(("{", "[")) else column
    return column


def _request(row: Json, metadata: Json) -> Json:
    stored = _value(row.get("proxy_server_request") or metadata.get("proxy_server_request"))
    if isinstance(stored, dict):
        stored = stored.get("body", stored)
        if stored.keys() & {"messages", "input"}:
            return {"model": row.get("model"), **stored}
    messages = _value(row.get("messages")) or []
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    body = {**(row.get("model_parameters") or {}), "model": row.get("model"), "messages": messages}
    # The payload repeats Anthropic's system prompt as the first message.
    if messages and messages[0].get("role") == "system":
        body.pop("system", None)
    return body


def _response(row: Json, metadata: Json, place: Place, anomalies: Anomalies) -> Response:
    response = Response()
    with anomalies.guard(place):
        answer = _value(row.get("response"))
        if not _is_redacted(answer):
            response = read_response(answer.get("response", answer) if isinstance(answer, dict) else answer)
    response.id = as_text(row.get("request_id") or row.get("id")) or response.id
    columns = {key: row.get(key) for key in ("prompt_tokens", "completion_tokens") if row.get("prompt_tokens")}
    for other in map(read_usage, (metadata.get("usage_object"), columns)):
        if response.usage.input_tokens is None:
            response.usage = filled_from(other, response.usage)
        elif response.usage.input_tokens == other.input_tokens:
            response.usage = filled_from(response.usage, other)
    response.usage = with_billing(response.usage, provider=row.get("custom_llm_provider"))
    if "failure" in (row.get("status"), metadata.get("status")):
        details = row.get("error_information") or metadata.get("error_information") or {}
        reason = row.get("error_str") or details.get("error_message") or details.get("error_class")
        response.error = as_text(reason) or "failure"
    return response


def _fidelity(body: Json, is_spend_log: bool, reported: int | None) -> Fidelity:
    history = body.get("messages") or body.get("input")
    if not history or _is_redacted(history):
        return "usage_only"
    text = as_text(body)
    # The proxy can be set to keep only the latest prompt, and does not say so. No text has a token for each byte.
    latest_only = is_spend_log and len(body) == 2 and len(history) == 1 and (reported or 0) > len(text.encode())
    return "partial" if latest_only or _SHORTENED.search(text) else "exact"


def _is_redacted(content: Any) -> bool:
    return content == _REDACTED or f':"{_REDACTED}"' in as_text(content)
