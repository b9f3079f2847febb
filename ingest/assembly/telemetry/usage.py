"""Token counts, under the many names that instrumentations give them."""

import re
from typing import Any

from inview.ingest.decoders.usage import as_count, read_usage, with_billing
from inview.ingest.files.records import Json
from inview.models.facts.trace import Usage

_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "ai.usage.", "llm.usage.")
# Names in lower case, with dots and underscores left out.
_NAMES = {
    "input_tokens": "inputtokens prompttokens prompt prompttokencount input",
    "output_tokens": "outputtokens completiontokens completion candidatestokencount output",
    "cache_read_tokens": "cachereadinputtokens promptdetailscacheread cachedinputtokens cachereadtokens cachedtokens "
    "inputtokendetailscachereadtokens inputtokendetailscacheread inputtokenscached detailscachereadtokens "
    "detailscachereadinputtokens cachedcontenttokencount inputcacheread inputcachedtokens "
    "prompttokensdetailscachedtokens inputtokensdetailscachedtokens promptcachehittokens inputcachereadtokens",
    "cache_write_tokens": "cachecreationinputtokens cachewriteinputtokens promptdetailscachewrite cachewritetokens "
    "inputtokendetailscachewritetokens inputtokendetailscachecreation inputtokenscachewrite detailscachewritetokens "
    "detailscachecreationinputtokens inputcachecreation",
    "input_audio_tokens": "inputtokendetailsaudio promptdetailsaudio inputaudio inputaudiotokens",
    "output_audio_tokens": "outputtokendetailsaudio completiondetailsaudio outputaudio outputaudiotokens",
    "web_searches": "servertoolusewebsearchrequests websearchrequests detailswebsearchrequests websearches",
    "reasoning_tokens": "reasoningtokens reasoningoutputtokens completiondetailsreasoning detailsreasoningtokens "
    "outputtokendetailsreasoning outputtokendetailsreasoningtokens thoughtstokencount outputreasoning "
    "outputreasoningtokens completiontokensdetailsreasoningtokens outputtokensdetailsreasoningtokens",
    "total": "totaltokens total",
}
_WRITE_BY_LIFETIME = re.compile(r"(?:ephemeral|cachecreation|cachewrite)[a-z]*(5m|1h)")
# LangChain puts the service tier before the name of a detail, and counts the rest under the tier's name alone.
_TIER_IN_NAME = re.compile(r"^(input|output)((?:tokendetails)?)(priority|flex)")
_PROVIDERS = ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "ai.model.provider", "llm.system")


def from_attributes(attributes: Json) -> Usage:
    figures: Json = {}
    for prefix in _PREFIXES:
        figures |= {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
    provider = next((attributes[key] for key in _PROVIDERS if attributes.get(key)), None)
    tier = next((value for key, value in attributes.items() if key.endswith("response.service_tier")), None)
    usage = with_billing(from_figures(figures), speed=figures.get("speed"), service_tier=figures.get("service_tier"))
    return with_billing(usage, provider=provider, service_tier=tier)


def from_figures(given: Any) -> Usage:
    """Usage from counts under any known names. The cache is added to an input that is shown to leave it out."""
    if not isinstance(given, dict):
        return Usage()
    figures = _figures(given)
    total = figures.pop("total", None)
    reasoning = figures.get("reasoning_tokens", 0)
    counted_apart = reasoning and total == figures.get("input_tokens", 0) + figures.get("output_tokens", 0) + reasoning
    if counted_apart or "thoughtstokencount" in _squashed(given):
        figures["output_tokens"] = as_count(figures.get("output_tokens", 0) + reasoning) or 0
    cached = figures.get("cache_read_tokens", 0) + figures.get("cache_write_tokens", 0)
    input_tokens = figures.pop("input_tokens", None)
    output_tokens = figures.get("output_tokens", 0)
    if input_tokens is not None and (cached > input_tokens or total == input_tokens + cached + output_tokens):
        input_tokens += cached
    usage = Usage.model_validate({"input_tokens": input_tokens or None, **figures})
    return with_billing(usage, service_tier=_tier(given))


def from_provider(given: Any) -> Usage:
    """The `usage` of a response, where Anthropic's and OpenAI's names have their known meaning."""
    if isinstance(given, dict) and "input_token_details" not in given and (usage := read_usage(given)).input_tokens:
        return usage
    return from_figures(given)


def from_buckets(given: Json) -> Usage:
    """Langfuse puts each token in one bucket, so a side's total is the sum of those that name it."""
    counts = {key: count for key, value in given.items() if (count := as_count(value)) is not None}
    figures = _figures(counts)
    if "input" not in counts:
        return from_provider(given)
    total = figures.pop("total", None)
    if total != counts["input"] + counts.get("output", 0):
        inputs = _side(counts, "input")
        # The cache's lifetimes divide its writes again, unless no other bucket has those.
        by_lifetime_only = figures.get("cache_write_tokens", 0) - _figures(inputs).get("cache_write_tokens", 0)
        figures["input_tokens"] = sum(inputs.values()) + by_lifetime_only
        if "output" in counts:
            figures["output_tokens"] = sum(_side(counts, "output").values())
    return with_billing(from_figures(figures), service_tier=_tier(counts))


def _side(buckets: dict[str, int], side: str) -> dict[str, int]:
    """The buckets of the input or the output, less lifetimes. One named for a tier alone stands for the plain one."""
    found: dict[str, int] = {}
    for key, count in buckets.items():
        name = _squashed_name(key)
        if side in key and not _WRITE_BY_LIFETIME.search(name):
            bucket = side if _TIER_IN_NAME.fullmatch(name) else key
            found[bucket] = max(found.get(bucket, 0), count)
    return found


def _tier(given: Json) -> str | None:
    return next((found[3] for name in _squashed(given) if (found := _TIER_IN_NAME.match(name))), None)


def _figures(given: Json) -> dict[str, int]:
    """Each field's count. Where several names give one, it is the first that is not 0."""
    counts = _squashed(given)
    for name, count in list(counts.items()):
        if _TIER_IN_NAME.match(name) and not _TIER_IN_NAME.fullmatch(name):
            counts[_TIER_IN_NAME.sub(r"\1\2", name)] = count
    figures: dict[str, int] = {}
    for field, names in _NAMES.items():
        for name in names.split():
            if name in counts and not figures.get(field):
                figures[field] = counts[name]
    lifetimes = {found[1]: count for name, count in counts.items() if (found := _WRITE_BY_LIFETIME.search(name))}
    if "1h" in lifetimes:
        figures["cache_write_1h_tokens"] = lifetimes["1h"]
    if lifetimes:
        figures["cache_write_tokens"] = max(figures.get("cache_write_tokens", 0), sum(lifetimes.values()))
    return figures


def _squashed_name(key: str) -> str:
    return key.lower().replace("_", "").replace(".", "")


def _squashed(given: Json, prefix: str = "") -> dict[str, int]:
    counts = {}
    for key, value in given.items():
        name = prefix + _squashed_name(key)
        if isinstance(value, dict):
            counts.update(_squashed(value, name))
        elif (count := as_count(value)) is not None:
            counts[name] = count
    return counts
