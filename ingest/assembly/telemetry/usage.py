"""Token counts, under the many names that instrumentations give them."""

from typing import Any

from inview.ingest.decoders.usage import as_count, read_usage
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
    "prompttokensdetailscachedtokens inputtokensdetailscachedtokens",
    "cache_write_tokens": "cachecreationinputtokens cachewriteinputtokens promptdetailscachewrite cachewritetokens "
    "inputtokendetailscachewritetokens inputtokendetailscachecreation inputtokenscachewrite detailscachewritetokens "
    "detailscachecreationinputtokens inputcachecreation",
    "cache_write_1h_tokens": "inputtokendetailsephemeral1hinputtokens",
    "reasoning_tokens": "reasoningtokens reasoningoutputtokens completiondetailsreasoning detailsreasoningtokens "
    "outputtokendetailsreasoning outputtokendetailsreasoningtokens thoughtstokencount outputreasoning "
    "outputreasoningtokens completiontokensdetailsreasoningtokens outputtokensdetailsreasoningtokens",
    "total": "totaltokens total",
}


def from_attributes(attributes: Json) -> Usage:
    figures: Json = {}
    for prefix in _PREFIXES:
        figures |= {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
    return from_figures(figures)


def from_figures(given: Any) -> Usage:
    """Usage from counts under any known names. The cache is added to an input that is shown to leave it out."""
    if not isinstance(given, dict):
        return Usage()
    figures = _figures(given)
    total = figures.pop("total", None)
    if "thoughtstokencount" in _squashed(given):
        figures["output_tokens"] = figures.get("output_tokens", 0) + figures.get("reasoning_tokens", 0)
    cached = figures.get("cache_read_tokens", 0) + figures.get("cache_write_tokens", 0)
    input_tokens = figures.pop("input_tokens", None)
    output_tokens = figures.get("output_tokens", 0)
    if input_tokens is not None and (cached > input_tokens or total == input_tokens + cached + output_tokens):
        input_tokens += cached
    return Usage(input_tokens=input_tokens or None, **figures)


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
        # The cache's lifetimes divide its writes again.
        apart = [key for key in counts if not ("ephemeral" in key and figures.get("cache_write_tokens"))]
        figures["input_tokens"] = sum(counts[key] for key in apart if "input" in key)
        if "output" in counts:
            figures["output_tokens"] = sum(counts[key] for key in apart if "output" in key)
    return from_figures(figures)


def _figures(given: Json) -> dict[str, int]:
    """Each field's count. Where several names give one, it is the first that is not 0."""
    counts = _squashed(given)
    figures: dict[str, int] = {}
    for field, names in _NAMES.items():
        for name in names.split():
            if name in counts and not figures.get(field):
                figures[field] = counts[name]
    return figures


def _squashed(given: Json, prefix: str = "") -> dict[str, int]:
    counts = {}
    for key, value in given.items():
        name = prefix + key.lower().replace("_", "").replace(".", "")
        if isinstance(value, dict):
            counts.update(_squashed(value, name))
        elif (count := as_count(value)) is not None:
            counts[name] = count
    return counts
