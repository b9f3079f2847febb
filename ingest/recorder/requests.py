"""Reads a request that the agent really sent, however odd."""

from dataclasses import replace
from typing import Any

from inview.ingest.assembly.requests.request import Request, read_request
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.records import Json

_CONTENT = ("tools", "functions", "system", "instructions", "messages", "input", "systemInstruction", "contents")
_LINKS = ("previous_response_id", "conversation", "thread")


def readable_request(body: Json) -> Request:
    try:
        request = read_request(body)
    except MALFORMED:
        kept = {key: _readable(key, body[key]) for key in _CONTENT + _LINKS if key in body}
        request = replace(read_request(kept), fidelity="partial")
    reserve = request.output_reserve
    plausible = type(reserve) is int and 0 < reserve < 10**9
    return request if plausible else replace(request, output_reserve=None)


def _readable(key: str, value: Any) -> Any:
    """As much of one field of a request as can be read."""
    if isinstance(value, list):
        return [entry for entry in value if _can_read({key: [entry]})]
    return value if _can_read({key: value}) else None


def _can_read(body: Json) -> bool:
    try:
        read_request(body)
    except MALFORMED:
        return False
    return True
