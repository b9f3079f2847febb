"""The cut that Codex makes in a tool's output after it has logged it whole. Sizes are bytes of UTF-8."""

from math import ceil
from typing import Any, NamedTuple

from inview.ingest.files.records import Json

_BYTES_PER_TOKEN = 4
_DEFAULT_POLICY: Json = {"mode": "tokens", "limit": 10_000}
_ALLOWANCE = 1.2


class Limit(NamedTuple):
    size: int
    in_tokens: bool

    def cost(self, text: str) -> int:
        size = len(text.encode())
        return ceil(size / _BYTES_PER_TOKEN) if self.in_tokens else size


def limit_of(metadata: Json, settings: Json) -> Limit:
    """The limit that the result's own record gives, or else the turn's policy with its allowance."""
    own = metadata.get("fallback_token_limit_override")
    if isinstance(own, int) and own >= 0:
        return Limit(own, in_tokens=True)
    policy = settings.get("truncation_policy") or _DEFAULT_POLICY
    return Limit(max(0, ceil(policy["limit"] * _ALLOWANCE)), policy["mode"] == "tokens")


def truncated(output: Any, limit: Limit) -> Any:
    """A result's `output` as it was sent.

    Of a list, texts stay whole while they fit, the next loses its middle, and later ones are left out. Images stay.
    """
    if isinstance(output, str):
        return _without_middle(output, limit)
    if not isinstance(output, list):
        return output
    kept = []
    omitted = 0
    for item in output:
        text = item.get("text") if isinstance(item, dict) else None
        if not text or not isinstance(text, str):
            kept.append(item)
        elif limit.size == 0:
            omitted += 1
        else:
            kept.append(item | {"text": _without_middle(text, limit)})
            limit = limit._replace(size=max(0, limit.size - limit.cost(text)))
    if omitted:
        kept.append({"type": "input_text", "text": f"[omitted {omitted} text items ...]"})
    return kept


def _without_middle(text: str, limit: Limit) -> str:
    if limit.cost(text) <= limit.size:
        return text
    data = text.encode()
    kept = limit.size * _BYTES_PER_TOKEN if limit.in_tokens else limit.size
    head = data[: kept // 2].decode(errors="ignore")
    tail = data[len(data) - (kept - kept // 2) :].decode(errors="ignore")
    if limit.in_tokens:
        return f"{head}…{ceil((len(data) - kept) / _BYTES_PER_TOKEN)} tokens truncated…{tail}"
    return f"{head}…{len(text) - len(head) - len(tail)} chars truncated…{tail}"
