"""What a call costs, and what is said of the parts that have no price."""

from datetime import datetime

import pytest
from genai_prices import Usage
from genai_prices.data import providers

from inview.models.analyses.cost.prices import find_listing, price_of
from inview.models.analyses.cost.tariffs import tariff_of
from inview.models.facts.trace import Invocation, TokenCounts
from inview.viewer.wording.phrases import cost_verdict

from logs import block, invocation, native


def price(model, **usage):
    usage = {"input_tokens": 100_000, "output_tokens": 0, **usage}
    return price_of(Invocation(id="c", model=model, time=datetime(2026, 9, 1), usage=usage))


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        ("claude-sonnet-4-5", {}, 0.3),
        ("claude-sonnet-4-5", {"input_tokens": 300_000}, 1.8),
        ("claude-sonnet-4-5", {"service_tier": "batch"}, 0.15),
        ("claude-sonnet-4-5", {"web_searches": 2}, 0.32),
        (
            "claude-sonnet-4-5",
            {"passes": [{"kind": "advisor", "model": "claude-opus-4-5", "input_tokens": 2000}]},
            0.31,
        ),
        ("claude-sonnet-4-5", {"passes": [{"kind": "message", "output_tokens": 2000}]}, 0.33),
        ("claude-opus-4-8", {"speed": "fast"}, 1),
        ("gpt-5", {"service_tier": "flex"}, 0.0625),
        ("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, 0.33),
        ("claude-sonnet-4-5", {"speed": "warp"}, None),
        ("ollama/deepseek-r1", {}, None),
    ],
)
def test_a_call_is_priced_on_its_own_terms(model, usage, dollars):
    assert price(model, **usage).dollars == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("model", "provider", "listed_by"),
    [
        ("bedrock/converse/us.anthropic.claude-sonnet-4-6", None, "aws"),
        ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-4-6", "anthropic", "aws"),
        ("claude-sonnet-4-5@20250929", None, "google"),
        ("gpt-4o", "azure.ai.openai", "azure"),
        ("openrouter/anthropic/claude-sonnet-4.5", None, "openrouter"),
        ("anthropic/claude-sonnet-4.5", "https://openrouter.ai/api/v1", "openrouter"),
        ("deepseek-chat", "openai", "deepseek"),
        ("gpt-4o", "our-gateway", "openai"),
    ],
)
def test_a_model_is_looked_up_with_whoever_served_it(model, provider, listed_by):
    assert find_listing(model, provider)[0].id == listed_by


def test_a_call_is_priced_at_its_hour_of_the_day():
    def at(hour):
        time = datetime(2025, 6, 1, hour)
        return price_of(Invocation(id="c", model="deepseek-chat", time=time, usage={"input_tokens": 1000})).dollars

    assert at(20) < at(10)


def one_price_list_of_each_make():
    """Those with the same kinds of rate, and tiers at the same sizes, are priced in the same way."""
    found = {}
    for provider in providers:
        for model in provider.models:
            prices = model.get_prices(datetime(2026, 9, 1))
            starts = {tier.start for rate in vars(prices).values() for tier in getattr(rate, "tiers", ())}
            found[frozenset({*vars(prices), *starts})] = prices, starts
    return found.values()


def test_a_tariff_gives_what_the_library_gives_on_both_sides_of_every_tier():
    cached = {"cache_read_tokens": 300, "cache_write_tokens": 70, "cache_write_1h_tokens": 20, "output_tokens": 9}
    for prices, starts in one_price_list_of_each_make():
        cases = [{"input_tokens": start + more, **cached} for start in {1000, *starts} for more in (0, 1)]
        cases += [{"output_tokens": 5}, {"input_tokens": 90, "input_audio_tokens": 40}]
        for counts in cases:
            listed = float(prices.calc_price(Usage(**counts))["total_price"])
            assert tariff_of(prices).token_price(TokenCounts(**counts)) == listed


def test_counts_that_contradict_each_other_have_no_price():
    assert price("claude-sonnet-4-5", cache_read_tokens=100_001).dollars is None


def test_a_total_says_what_it_leaves_out(analyse):
    usage = {"input_tokens": 100_000, "passes": [{"kind": "advisor", "model": "home-made", "input_tokens": 5}]}
    calls = [invocation("1", "q", model="claude-sonnet-4-5", usage=usage), invocation("2", "q")]
    verdict = cost_verdict(analyse(native(block("q", "user_message", "Go."), *calls)))
    assert "$0.30 at list prices, not counting 1 call and parts of 1 call (advisor passes)" in verdict
