import base64
import gzip
import hashlib
import json
from importlib.resources import files

import pytest

from inview.models.context.tokens.claude_forms import function_entry, parameters
from inview.models.context.tokens.counting import count, encoding, weighted_count
from inview.models.context.tokens.declarations import declaration
from inview.models.context.tokens.images import image_tokens
from inview.models.context.tokens.profiles import (
    CLAUDE_4,
    CLAUDE_5,
    DEEPSEEK,
    GEMINI,
    GPT,
    GPT_4,
    GPT_5,
    GPT_5_0,
    KIMI,
    LLAMA_4,
    OTHER,
    profile_for,
)
from inview.models.facts.trace import Media

from logs import block, invocation, native


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
def test_a_vocabulary_is_the_one_that_its_notice_credits(name):
    folder = files("inview.models.context.tokens") / "vocabularies"
    table = gzip.decompress((folder / f"{name}.tiktoken.gz").read_bytes())
    assert hashlib.sha256(table).hexdigest() in (folder / "NOTICE").read_text()
    token, rank = table.rsplit(maxsplit=2)[1:]
    assert encoding(name).encode_single_token(base64.b64decode(token)) == int(rank)
    assert count("hello world", name) == 2


def test_special_tokens_and_long_runs_are_ordinary_text():
    assert count("<|endoftext|>") > 1
    assert 1000 < count(" " * 1_100_000) < 20_000


@pytest.mark.parametrize(
    ("model", "profile"),
    [
        ("claude-sonnet-4-5-20250929", CLAUDE_4),
        ("us.anthropic.claude-opus-4-6-v1", CLAUDE_4),
        ("claude-opus-4-8", CLAUDE_5),
        ("claude-sonnet-5-5", CLAUDE_5),
        ("openai/gpt-5.4-mini", GPT_5),
        ("gpt-5-mini-2025-08-07", GPT_5_0),
        ("gemini/gemini-2.5-pro", GEMINI),
        ("gpt-4-turbo", GPT_4),
        ("gpt-4o", GPT),
        ("openai/o3-mini", GPT),
        ("deepseek/deepseek-chat", DEEPSEEK),
        ("moonshotai/Kimi-K2", KIMI),
        ("meta-llama/Llama-4-Scout", LLAMA_4),
        ("llama-3.1-405b", OTHER),
        (None, OTHER),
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
        analyse(two_calls({}, model)).steps[1].by_source["user_input"] for model in ("gpt-5", "claude-opus-4-5")
    )
    assert (same, other) == (7, 6)


@pytest.mark.parametrize(
    ("model", "family", "preamble"),
    [
        ("claude-3-5-haiku", CLAUDE_4, 264),
        ("claude-sonnet-4-20250514", CLAUDE_4, 313),
        ("claude-4-sonnet", CLAUDE_4, 313),
        ("claude-opus-4-1", CLAUDE_4, 313),
        ("anthropic/claude-4.5-sonnet", CLAUDE_4, 497),
        ("claude-opus-4.7", CLAUDE_5, 675),
        ("claude-sonnet-5", CLAUDE_5, 354),
        ("claude-opus-5", CLAUDE_5, 286),
    ],
)
def test_a_claude_model_has_its_family_and_its_published_preamble(model, family, preamble):
    profile = profile_for(model)
    assert (profile.name, profile.weights, profile.preamble) == (family.name, family.weights, preamble)


@pytest.mark.parametrize(
    ("text", "older", "newer"),
    [
        ("The harbour office opens at nine, and the ferry leaves when the tide allows it.\n" * 5, 89, 139),
        ("func (s *Server) HandleRequest(w http.ResponseWriter) error {\n\treturn s.nextHandler(w)\n}\n" * 5, 149, 214),
    ],
    ids=["prose", "code"],
)
def test_weights_follow_claude_on_unlike_texts(text, older, newer):
    """The counts are ctok's."""
    assert weighted_count(text, "claude_3") == pytest.approx(older, rel=0.1)
    assert weighted_count(text, "claude_4_7") == pytest.approx(newer, rel=0.1)


def test_the_last_token_of_the_vocabulary_has_a_weight():
    assert weighted_count(" cocos", "claude_3") > 0
    assert weighted_count(" cocos", "claude_4_7") > 0
    assert weighted_count("", "claude_3") == 0


@pytest.mark.parametrize(
    "tool",
    [
        {"name": "tide", "input_schema": {"type": "object"}},
        {"type": "function", "function": {"name": "tide", "parameters": {"type": "object"}}},
        {"toolSpec": {"name": "tide", "inputSchema": {"json": {"type": "object"}}}},
    ],
)
def test_claude_is_shown_one_form_of_a_tool_whatever_the_api(tool):
    shown = '<function>{"description": "", "name": "tide", "parameters": {"type": "object"}}</function>\n'
    assert function_entry(json.dumps(tool)) == shown


def test_claude_is_shown_arguments_without_escapes():
    assert parameters(json.dumps({"text": 'a\n"b"', "lines": [1, 2]})) == ['text\na\n"b"', "lines\n[1, 2]"]


@pytest.mark.parametrize("text", ["ls -l", "[1]", '{"name": "web_search"'])
def test_what_is_no_object_is_counted_as_it_stands(text):
    assert (function_entry(text), parameters(text)) == (text, [text])


@pytest.mark.parametrize(("calls", "extra"), [(1, 0), (2, CLAUDE_5.parallel), (3, CLAUDE_5.parallel)])
def test_parallel_calls_cost_claude_extra_once(analyse, calls, extra):
    names = [f"call{number}" for number in range(calls)]
    first, second = analyse(
        native(
            block("ask", "user_message", "Hello there."),
            *(block(name, "tool_call", '{"port": "Oslo"}', tool="tide", call_id=name) for name in names),
            invocation("a", ["ask"], names, model="claude-opus-5", usage={"output_tokens": 70 * calls}),
            invocation("b", ["ask", *names], model="claude-opus-5"),
        )
    ).steps
    assert second.estimated_tokens - first.estimated_tokens == 70 * calls + CLAUDE_5.turn + extra
