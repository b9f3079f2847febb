"""Providers' usage figures, normalised once. Anthropic leaves the cache out of its input, and OpenAI counts it in."""

from inview.ingest.records import Json
from inview.models.trace import Usage


def read_usage(usage: Json | None) -> Usage:
    if not usage:
        return Usage()
    # The top level adds up the passes of a call that consulted an advisor. The last pass is the one window.
    passes = [one for one in usage.get("iterations") or () if one.get("type") == "message"]
    if passes and len(usage["iterations"]) > 1 and any("advisor" in one.get("type", "") for one in usage["iterations"]):
        usage = {**passes[-1], "output_tokens": usage.get("output_tokens")}
    given = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    made = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    total = usage.get("prompt_tokens")
    if total is None and usage.get("input_tokens") is not None:
        total = usage["input_tokens"] + (read or 0) + (written or 0)
    return Usage(
        # No call has an empty input: a zero is a log's way of writing "not known".
        input_tokens=total or None,
        cache_read_tokens=given.get("cached_tokens", usage.get("cached_input_tokens", read)),
        cache_write_tokens=given.get("cache_write_tokens", written),
        output_tokens=usage.get("completion_tokens", usage.get("output_tokens")),
        reasoning_tokens=made.get("reasoning_tokens", usage.get("reasoning_output_tokens")),
    )
