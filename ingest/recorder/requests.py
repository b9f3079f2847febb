"""Reads a request that the agent really sent, however odd, and leaves out the credentials in it."""

from dataclasses import replace
from typing import Any

from inview.ingest.assembly.requests.request import TOOL_CREDENTIALS, Request, read_request
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.records import Json

_CONTENT = ("tools", "functions", "system", "instructions", "messages", "input")
_LINKS = ("previous_response_id", "conversation")


def readable_request(body: Json) -> Request:
    body = body | {key: _without_credentials(body[key]) for key in ("tools", "input") if key in body}
    try:
        request = read_request(body)
    except MALFORMED:
        kept = {key: _readable(key, body[key]) for key in _CONTENT + _LINKS if key in body}
        request = replace(read_request(kept), fidelity="partial")
    if body.get("prompt"):
        # It names a prompt that the provider keeps.
        request = replace(request, unrecorded=("system",))
    reserve = request.output_reserve
    plausible = type(reserve) is int and 0 < reserve < 10**9
    return request if plausible else replace(request, output_reserve=None)


def _without_credentials(entries: Any) -> Any:
    if not isinstance(entries, list):
        return entries
    return [_bare(entry) if isinstance(entry, dict) else entry for entry in entries]


def _bare(entry: Json) -> Json:
    if entry.get("type") == "mcp":
        return {key: value for key, value in entry.items() if key not in TOOL_CREDENTIALS}
    return entry | {"tools": _without_credentials(entry["tools"])} if "tools" in entry else entry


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
