"""List prices, from genai-prices. It is imported late, since that is slow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from inview.models.analyses.cost.tariffs import Tariff, tariff_of
from inview.models.facts.trace import BilledPass, Invocation, TokenCounts

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

_STANDARD_TERMS = (None, "standard", "standard_only", "default", "auto", "on_demand", "unspecified")
# Logs name a cloud together with the maker of its model, and genai-prices would take the maker.
_CLOUDS = {"bedrock": "aws", "vertex": "google", "azure": "azure"}
_BEDROCK_ID = re.compile(r"([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen|moonshot\w*)\.[a-z]")
_SELF_HOSTED = re.compile(r"ollama|vllm|lm[-_]?studio|llama[-_.]?cpp")


@dataclass(frozen=True, slots=True)
class Price:
    dollars: float | None
    unpriced: tuple[str, ...] = ()
    """What was billed and is missing from `dollars`, in words. Empty if nothing at all has a price."""


def price_of(call: Invocation) -> Price:
    """The list price of a call, with its further passes and its fees."""
    usage = call.usage
    tariff = tariff_for(call)
    parts: list[tuple[str, TokenCounts, Tariff | None]] = [("the response", usage, tariff)]
    for other in usage.passes or ():
        parts.append((f"{other.kind} passes", other, tariff_for(call, other.model)))
    amounts = []
    unpriced = []
    for name, counts, its_tariff in parts:
        amount = _token_price(counts, its_tariff)
        if amount is None:
            unpriced.append(name)
            continue
        amounts.append(amount)
        if counts.cache_write_1h_tokens and its_tariff and not its_tariff.lists("cache_write_1h_mtok"):
            unpriced.append("the surcharge for one-hour cache writes")
    if not amounts:
        return Price(None)
    fees = (
        ("web searches", "web_searches", usage.web_searches),
        ("file searches", "storage_searches", usage.file_searches),
    )
    for name, unit, count in fees:
        if count and tariff and (fee := tariff.fee(unit, count)) is not None:
            amounts.append(fee)
        elif count:
            unpriced.append(name)
    if usage.region == "us":
        unpriced.append("the surcharge for running in one region")
    return Price(sum(amounts), tuple(dict.fromkeys(unpriced)))


def tariff_for(call: Invocation, other_model: str | None = None) -> Tariff | None:
    """The prices of the call's model, or another that it used, on that day and at its speed and tier.

    None where the model is not listed, or has no rate for that speed or tier.
    """
    prices = _listed_prices(call, other_model)
    return None if prices is None else tariff_of(prices)


def _listed_prices(call: Invocation, other_model: str | None) -> "ModelPrice | None":
    usage = call.usage
    listing = find_listing(other_model or call.model or "", usage.provider)
    if listing is None:
        return None
    provider, model = listing
    time = call.time or datetime.now(UTC)
    terms = {}
    if usage.service_tier == "batch":
        terms["processing"] = "batch"
    elif usage.service_tier not in _STANDARD_TERMS:
        terms["service_tier"] = str(usage.service_tier)
    if usage.speed not in _STANDARD_TERMS and listing == find_listing(call.model or "", usage.provider):
        terms["speed"] = str(usage.speed)
    standard = model.get_prices(time)
    if not terms:
        return standard
    # A cloud's list borrows some of the maker's standard prices, but not its other rates.
    if model not in provider.models:
        return None
    # Many such rates were listed long after they began. They apply if the standard price has not changed since.
    for day in (time, datetime.now(UTC)):
        listed = all(model.get_prices(day, {name: value}) != standard for name, value in terms.items())
        if listed and model.get_prices(day) == standard:
            return model.get_prices(day, terms)
    return None


@lru_cache(maxsize=1024)
def find_listing(model: str, provider: str | None = None) -> "tuple[Provider, ModelInfo] | None":
    """The model in the list of whoever served it, else in its maker's. A model that the user hosts has no price."""
    from genai_prices.data_snapshot import get_snapshot

    model = model.lower()
    provider = (provider or "").lower()
    if not model or _SELF_HOSTED.search(f"{provider} {model.rpartition('/')[0]}"):
        return None
    for host, name in _places_to_look(model, provider):
        try:
            if host and "://" in host:
                return get_snapshot().find_provider_model(name, None, None, host)
            return get_snapshot().find_provider_model(name, None, host, None)
        except LookupError:
            continue
    return None


def _places_to_look(model: str, provider: str) -> Iterator[tuple[str | None, str]]:
    """Providers, each with a name that the model may have there. Gateways put the route before the name."""
    *route, name = model.split("/")
    if _BEDROCK_ID.match(name):
        yield "aws", name
    hosts = [provider, *route]
    for place, host in enumerate(hosts):
        if not host:
            continue
        listed_as = next((cloud for word, cloud in _CLOUDS.items() if word in host), host)
        yield listed_as, "/".join([*hosts[place + 1 :], name])
        yield listed_as, name
    if "@" in name:
        yield "google", name
    yield None, name


def _token_price(counts: TokenCounts, tariff: Tariff | None) -> float | None:
    # A call always has an input, but a further pass may add only output.
    only_output = isinstance(counts, BilledPass) and counts.output_tokens is not None
    if tariff is None or (counts.input_tokens is None and not only_output):
        return None
    return tariff.token_price(counts)
