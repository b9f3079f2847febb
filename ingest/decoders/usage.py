"""Providers' usage figures, normalised once. Anthropic leaves the cache out of its input, and OpenAI counts it in."""

from contextlib import suppress

from pydantic import TypeAdapter

from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.records import Json
from inview.models.facts.trace import Count, Usage

_COUNT = TypeAdapter[int | None](Count | None)


def read_usage(usage: Json | None) -> Usage:
    """A provider's usage object as Usage. If it has the wrong shape, every figure is unknown."""
    with suppress(*MALFORMED):
        return _normalised(usage or {})
    return Usage()


def _normalised(usage: Json) -> Usage:
    # The top level adds up the passes of a call that consulted an advisor. The last pass is the one window.
    passes = [one for one in usage.get("iterations") or () if one.get("type") == "message"]
    if passes and len(usage["iterations"]) > 1 and any("advisor" in one.get("type", "") for one in usage["iterations"]):
        usage = {**passes[-1], "output_tokens": usage.get("output_tokens")}
    input_details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    output_details = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}
    read = as_count(usage.get("cache_read_input_tokens"))
    written = as_count(usage.get("cache_creation_input_tokens"))
    uncached = as_count(usage.get("input_tokens"))
    total = as_count(usage.get("prompt_tokens"))
    if total is None and uncached is not None:
        total = uncached + (read or 0) + (written or 0)
    return Usage(
        # No call has an empty input: a zero is a log's way of writing "not known".
        input_tokens=total or None,
        cache_read_tokens=as_count(input_details.get("cached_tokens", usage.get("cached_input_tokens", read))),
        cache_write_tokens=as_count(input_details.get("cache_write_tokens", written)),
        cache_write_1h_tokens=as_count((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")),
        output_tokens=as_count(usage.get("completion_tokens", usage.get("output_tokens"))),
        reasoning_tokens=as_count(output_details.get("reasoning_tokens", usage.get("reasoning_output_tokens"))),
    )


def as_count(value: object) -> int | None:
    """The value as a count of tokens, or None if it is not one."""
    with suppress(ValueError):
        return _COUNT.validate_python(value)
    return None
