"""Usage, under each provider's and instrumentation's names."""

import pytest

from inview.ingest.assembly.telemetry.usage import from_attributes, from_buckets, from_figures
from inview.ingest.decoders.usage import read_usage


def counts(usage):
    return usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.cache_write_1h_tokens


def iteration(kind, given, output, **more):
    return {"type": kind, "input_tokens": given, "output_tokens": output, **more}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"prompt_tokens": 90, "prompt_cache_hit_tokens": 64}, (90, 64, None, None)),
        ({"input_tokens": 90, "cached_input_tokens": 50, "cache_write_input_tokens": 30}, (90, 50, 30, None)),
        (
            {
                "prompt_tokens": 90,
                "prompt_tokens_details": {"cache_creation_token_details": {"ephemeral_1h_input_tokens": 70}},
            },
            (90, None, 70, 70),
        ),
    ],
)
def test_a_providers_cache_counts(given, expected):
    assert counts(read_usage(given)) == expected


@pytest.mark.parametrize("read", [read_usage, from_figures])
@pytest.mark.parametrize(("total", "output"), [(145, 45), (105, 5)])
def test_the_total_shows_whether_reasoning_is_in_the_output(read, total, output):
    given = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": total, "reasoning_tokens": 40}
    assert read(given).output_tokens == output


def test_the_window_is_the_last_answering_pass_and_the_others_are_kept():
    passes = [
        iteration("message", 500, 3),
        iteration("advisor_message", 700, 50, model="wiser"),
        iteration("message", 600, 4),
        iteration("compaction", 900, 80),
    ]
    usage = read_usage({"input_tokens": 1100, "output_tokens": 7, "iterations": passes})
    assert (usage.input_tokens, usage.output_tokens) == (600, 7)
    assert [(one.kind, one.model, one.input_tokens, one.output_tokens) for one in usage.passes] == [
        ("message", None, 500, None),
        ("advisor", "wiser", 700, 50),
        ("compaction", None, 900, 80),
    ]


def test_langchains_lifetimes_and_tiers():
    details = {"cache_creation": 0, "ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 30}
    assert counts(from_figures({"input_tokens": 90, "input_token_details": details})) == (90, None, 50, 30)
    usage = from_figures({"input_tokens": 90, "input_token_details": {"flex_cache_read": 64, "flex": 26}})
    assert (usage.cache_read_tokens, usage.service_tier) == (64, "flex")


@pytest.mark.parametrize(
    ("buckets", "expected"),
    [
        ({"input": 9, "input_cache_creation_5m": 20, "input_cache_creation_1h": 30}, (59, None, 50, 30)),
        ({"input": 9, "input_cache_creation": 30, "input_ephemeral_1h_input_tokens": 30}, (39, None, 30, 30)),
        ({"input": 9, "input_flex": 9, "input_flex_cache_read": 64}, (73, 64, None, None)),
        ({"input": 0, "input_flex": 9, "input_flex_cache_read": 64}, (73, 64, None, None)),
    ],
)
def test_langfuses_buckets_count_each_token_once(buckets, expected):
    assert counts(from_buckets(buckets)) == expected


def test_a_span_names_its_provider_and_tier():
    usage = from_attributes({"gen_ai.system": "aws.bedrock", "openai.response.service_tier": "flex"})
    assert (usage.provider, usage.service_tier) == ("aws.bedrock", "flex")
