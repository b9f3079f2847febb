import gzip
import hashlib
import json
from importlib.resources import files

import pytest

from inview.models.context.tokens.counting import count
from inview.models.context.tokens.declarations import declaration
from inview.models.context.tokens.images import image_tokens
from inview.models.context.tokens.profiles import CLAUDE_4, CLAUDE_5, GEMINI, GPT, GPT_4, GPT_5, GPT_5_0, profile_for
from inview.models.facts.trace import Media

from logs import block, invocation, native


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
def test_a_vocabulary_is_the_one_that_its_notice_credits(name):
    folder = files("inview.models.context.tokens") / "vocabularies"
    digest = hashlib.sha256(gzip.decompress((folder / f"{name}.tiktoken.gz").read_bytes())).hexdigest()
    assert digest in (folder / "NOTICE").read_text()
    assert count("hello world", name) == 2


def test_special_tokens_and_long_runs_are_ordinary_text():
    assert count("<|endoftext|>") > 1
    assert 1000 < count(" " * 1_100_000) < 20_000


@pytest.mark.parametrize(
    ("model", "profile"),
    [
        ("claude-sonnet-4-20250514", CLAUDE_4),
        ("us.anthropic.claude-opus-4-6-v1", CLAUDE_4),
        ("claude-3-5-haiku", CLAUDE_4),
        ("claude-opus-4-8", CLAUDE_5),
        ("claude-sonnet-5", CLAUDE_5),
        ("openai/gpt-5.4-mini", GPT_5),
        ("gpt-5-mini-2025-08-07", GPT_5_0),
        ("gemini/gemini-2.5-pro", GEMINI),
        ("gpt-4-turbo", GPT_4),
        ("gpt-4o", GPT),
        (None, GPT),
    ],
)
def test_each_model_has_its_profile(model, profile):
    assert profile_for(model) is profile


def test_a_schema_is_written_as_a_declaration():
    fields = {
        "city": {"type": "string", "description": "Where."},
        "days": {"type": "array", "items": {"type": "integer"}},
    }
    tool = {"name": "weather", "description": "Forecast.", "parameters": {"properties": fields, "required": ["city"]}}
    assert declaration(json.dumps({"function": tool})) == (
        "// Forecast.\ntype weather = (_: {\n// Where.\ncity: string,\ndays?: number[],\n}) => any;\n\n"
    )


@pytest.mark.parametrize(
    ("size", "profile", "tokens"), [(1024, GPT, 765), (750, CLAUDE_4, 750), (9000, CLAUDE_4, 1600), (None, GPT, None)]
)
def test_an_image_costs_what_its_provider_says(size, profile, tokens):
    assert image_tokens(Media(type="image/png", width=size, height=size), profile) == tokens


def two_calls(usage, second_model="gpt-5"):
    return native(
        block("ask", "user_message", "Hello there."),
        block("thought", "reasoning", opaque=True),
        block("call", "tool_call", '{"city": "Oslo", "days": 3}', tool="weather", call_id="1"),
        invocation("a", ["ask"], ["thought", "call"], model="gpt-5", usage=usage),
        invocation("b", ["ask", "thought", "call"], model=second_model),
    )


def test_reported_output_sizes_hidden_reasoning_and_a_placeholder_does_not(analyse):
    first, second = analyse(two_calls({"output_tokens": 500})).steps
    assert second.estimated_tokens - first.estimated_tokens == 502
    analysis = analyse(two_calls({"output_tokens": 1}))
    assert analysis.estimator.size(1, GPT_5) is None
    assert 10 < analysis.estimator.size(2, GPT_5) < 30


def test_the_estimate_ignores_reported_input_and_the_gap_is_signed(analyse):
    low, high = (analyse(two_calls({"input_tokens": tokens})).steps for tokens in (1, 9000))
    assert low[0].estimated_tokens == high[0].estimated_tokens == 7
    assert [low[0].unrecorded_tokens, high[0].unrecorded_tokens, low[1].unrecorded_tokens] == [-6, 8993, None]


def test_a_change_of_model_counts_the_whole_input_again(analyse):
    same, other = (
        analyse(two_calls({}, model)).steps[1].by_source["user_input"] for model in ("gpt-5", "claude-opus-5")
    )
    assert (same, other) == (7, 8)
