"""Providers' usage figures, normalised once. Anthropic leaves the cache out of its input, and OpenAI counts it in."""

from contextlib import suppress

from pydantic import TypeAdapter

from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.records import Json
from inview.models.facts.trace import LARGEST_COUNT, BilledPass, Count, TokenCounts, Usage

_COUNT = TypeAdapter[int | None](Count | None)
_COUNT_NAMES = tuple(TokenCounts.model_fields)
# The entries of Anthropic's `iterations` in which the model worked on the response itself.
_ANSWERING = ("message", "fallback_message")


def read_usage(usage: Json | None) -> Usage:
    """A provider's usage object as Usage. If it has the wrong shape, every figure is unknown."""
    with suppress(*MALFORMED):
        return _normalised(usage or {})
    return Usage()


def with_billing(
    usage: Usage,
    *,
    provider: object = None,
    service_tier: object = None,
    speed: object = None,
    web_searches: object = None,
    file_searches: object = None,
) -> Usage:
    """The usage with what a log says of the bill outside its usage object. Values of the wrong type are left out."""
    stated = {
        "provider": _as_word(provider),
        "service_tier": _as_word(service_tier),
        "speed": _as_word(speed),
        "web_searches": as_count(web_searches),
        "file_searches": as_count(file_searches),
    }
    added = {name: value for name, value in stated.items() if value and getattr(usage, name) is None}
    return usage.model_copy(update=added) if added else usage


def with_pass(usage: Usage, kind: str, counts: TokenCounts, model: str | None = None) -> Usage:
    """The usage with one more billed run of a model, such as the one that wrote a summary."""
    figures = {name: as_count(getattr(counts, name)) for name in _COUNT_NAMES}
    added = BilledPass(kind=kind, model=_as_word(model), **figures)
    return usage.model_copy(update={"passes": (*(usage.passes or ()), added)})


def filled_from(usage: Usage, other: Usage) -> Usage:
    """The usage, with whatever it leaves unknown taken from another account of the same call."""
    return other.model_copy(update={name: value for name, value in usage if value is not None})


def in_range(usage: Usage) -> Usage:
    """The usage without counts that are out of range, as a reader's sum of two counts can be."""
    for name in _COUNT_NAMES:
        value = getattr(usage, name)
        if value is not None and as_count(value) is not value:
            usage = usage.model_copy(update={name: as_count(value)})
    return usage


def as_count(value: object) -> int | None:
    """The value as a count of tokens, or None if it is not one."""
    if value is None or (type(value) is int and 0 <= value <= LARGEST_COUNT):
        return value
    with suppress(ValueError):
        return _COUNT.validate_python(value)
    return None


def _as_word(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _first_count(*values: object) -> int | None:
    """The first count that is not 0, since gateways pad the names that they do not use. Else 0, if any gave that."""
    found = None
    for value in values:
        if value is not None and (count := as_count(value)) is not None:
            if count:
                return count
            found = 0
    return found


def _normalised(usage: Json) -> Usage:
    counts = _counts(usage)
    passes: list[BilledPass] = []
    if iterations := usage.get("iterations"):
        counts, passes = _split_iterations(counts, iterations)
    searches = _first_count(
        (usage.get("server_tool_use") or {}).get("web_search_requests"),
        (usage.get("prompt_tokens_details") or {}).get("web_search_requests"),
        usage.get("num_search_queries"),
    )
    return Usage(
        **counts,
        passes=tuple(passes) or None,
        service_tier=_as_word(usage.get("service_tier")),
        speed=_as_word(usage.get("speed")),
        region=_as_word(usage.get("inference_geo")),
        web_searches=searches or None,
    )


def _split_iterations(total: Json, iterations: list[Json]) -> tuple[Json, list[BilledPass]]:
    """The call's own counts, and the other passes. The top level adds up inputs, so the window is the last answer's.

    The response holds the output of all the answering model's passes, so that stays with the call.
    """
    answers = [one for one in iterations if one.get("type") in _ANSWERING]
    if len(iterations) == len(answers) == 1:
        return total, []
    last = answers[-1] if answers else {}
    passes = []
    outputs = []
    for one in iterations:
        counts = _counts(one)
        if one.get("type") in _ANSWERING and one.get("model") == last.get("model"):
            outputs.append(counts.pop("output_tokens") or 0)
        if one is not last:
            kind = (_as_word(one.get("type")) or "unknown").removesuffix("_message")
            passes.append(BilledPass(kind=kind, model=_as_word(one.get("model")), **counts))
    if len(answers) < 2:
        return total, passes
    output = {"output_tokens": as_count(sum(outputs)), "reasoning_tokens": total["reasoning_tokens"]}
    return _counts(last) | output, passes


def _counts(usage: Json) -> Json:
    """The fields of TokenCounts."""
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    lifetimes = usage.get("cache_creation") or details.get("cache_creation_token_details") or {}
    for_an_hour = as_count(lifetimes.get("ephemeral_1h_input_tokens"))
    by_lifetime = (as_count(lifetimes.get("ephemeral_5m_input_tokens")) or 0) + (for_an_hour or 0)
    read_apart = as_count(usage.get("cache_read_input_tokens"))
    written_apart = _first_count(usage.get("cache_creation_input_tokens"), by_lifetime or None)
    total = as_count(usage.get("prompt_tokens"))
    if total is None and (uncached := as_count(usage.get("input_tokens"))) is not None:
        total = uncached + (read_apart or 0) + (written_apart or 0)
    read = _first_count(
        details.get("cached_tokens"),
        usage.get("cached_input_tokens"),
        usage.get("prompt_cache_hit_tokens"),
        usage.get("cached_tokens"),
        usage.get("num_cached_tokens"),
        read_apart,
    )
    written = _first_count(
        details.get("cache_write_tokens"),
        details.get("cache_creation_tokens"),
        details.get("cache_creation_input_tokens"),
        usage.get("cache_write_input_tokens"),
        written_apart,
    )
    return {
        # No call has an empty input: a zero is a log's way of writing "not known".
        "input_tokens": total or None,
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": for_an_hour,
        "input_audio_tokens": as_count(details.get("audio_tokens")) or None,
        **_output_counts(usage, total),
    }


def _output_counts(usage: Json, input_tokens: int | None) -> Json:
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}
    output = as_count(usage.get("completion_tokens", usage.get("output_tokens")))
    reasoning = _first_count(
        details.get("reasoning_tokens"), usage.get("reasoning_output_tokens"), usage.get("reasoning_tokens")
    )
    # Some providers count reasoning beside the output, and only their total shows it.
    total = as_count(usage.get("total_tokens"))
    if input_tokens and output is not None and reasoning and total == input_tokens + output + reasoning:
        output += reasoning
    return {
        "output_tokens": output,
        "reasoning_tokens": reasoning,
        "output_audio_tokens": as_count(details.get("audio_tokens")) or None,
    }
