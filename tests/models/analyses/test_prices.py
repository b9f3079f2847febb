"""What a call costs, and what is said of the parts that have no price."""

from datetime import datetime

import pytest

from inview.models.analyses.cost.prices import find_listing, price_of
from inview.models.facts.trace import Invocation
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


def test_a_total_says_what_it_leaves_out(analyse):
    usage = {"input_tokens": 100_000, "passes": [{"kind": "advisor", "model": "home-made", "input_tokens": 5}]}
    calls = [invocation("1", "q", model="claude-sonnet-4-5", usage=usage), invocation("2", "q")]
    verdict = cost_verdict(analyse(native(block("q", "user_message", "Go."), *calls)))
    assert "$0.30 at list prices, not counting 1 call and parts of 1 call (advisor passes)" in verdict
