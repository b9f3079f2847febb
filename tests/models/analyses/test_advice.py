"""Advice is worked out in money, with the cache that a change breaks."""

import json

import pytest

from inview.models.analyses.cost.idle import externalised
from inview.models.analyses.cost.replay import CacheReplay, LeftOutTokens
from inview.models.analyses.cost.tools import never_called
from inview.viewer.wording.advice import setting_for

from logs import block, invocation, native

READ, WRITTEN = 0.3e-6, 3.75e-6


def growing(calls, arguments=0, result=0, cached=True, model="claude-sonnet-4-6"):
    """A run that adds one tool call and its result at each step, and reads all earlier input from the cache."""
    records = [block("rules", "system_prompt", tokens=2000)]
    last = "rules"
    before = 0
    for n in range(calls):
        size = 2000 + n * (arguments + result)
        usage = {"input_tokens": size, "output_tokens": 0, "cache_read_tokens": 0}
        if cached:
            usage |= {"cache_read_tokens": before, "cache_write_tokens": size - before}
        records += [
            block(f"a{n}", "tool_call", str(n), tool="Bash", call_id=str(n), tokens=arguments),
            invocation(f"c{n}", [{"first": "rules", "last": last}], [f"a{n}"], model=model, usage=usage),
            block(f"r{n}", "tool_result", f"Result {n}", call_id=str(n), tokens=result),
        ]
        last = f"r{n}"
        before = size
    return native(*records)


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "home-made"])
@pytest.mark.parametrize(("cached", "advised"), [(True, []), (False, ["clear_arguments"])])
def test_clearing_is_advised_only_where_it_breaks_no_cache(analyse, model, cached, advised):
    analysis = analyse(growing(40, arguments=900, result=100, cached=cached, model=model))
    assert [saving.kind for saving in analysis.savings] == advised


def test_the_unchanged_replay_is_the_bill(analyse):
    analysis = analyse(growing(6, result=3000))
    replay = CacheReplay(analysis)
    bill = sum(bill.dollars for bill in analysis.bills)
    assert (replay.cost, replay.predicted_cost) == pytest.approx((bill, bill))


def test_content_that_never_enters_saves_one_write_and_its_reads(analyse):
    (saving,) = analyse(growing(4, result=3000)).savings
    assert (saving.kind, saving.tokens) == ("cap_results", 6000)
    assert (saving.dollars, saving.replay_error) == pytest.approx((3000 * WRITTEN + 3000 * READ, 0))


def test_taking_out_sent_content_pays_again_for_what_follows(analyse):
    analysis = analyse(growing(4, result=3000))
    removal = LeftOutTokens("main", analysis.trace.block_numbers["r0"], 3000, first=4, last=4)
    assert CacheReplay(analysis).saving([removal]) == pytest.approx(3000 * READ - 3000 * (WRITTEN - READ))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("claude-code", "BASH_MAX_OUTPUT_LENGTH=8000"),
        ("codex", "tool_output_token_limit = 2000"),
        ("pi", "pi has no setting"),
        ("api-log", "No API setting"),
    ],
)
def test_advice_names_the_harnesss_setting_or_says_that_there_is_none(analyse, name, words):
    analysis = analyse(growing(4, result=3000))
    assert words in setting_for(analysis.savings[0], analysis.trace.model_copy(update={"format": name}))


def test_a_namespace_is_used_when_one_of_its_tools_is(analyse):
    records = [
        block(name, "tool_definition", json.dumps({"tools": [{"name": member}]}), tool=name)
        for name, member in (("crm", "find"), ("mail", "send"))
    ]
    records += [block("use", "tool_call", "{}", tool="find", call_id="1"), invocation("1", ["crm", "mail"], ["use"])]
    assert [tool.name for tool in never_called(analyse(native(*records)).tools)] == ["mail"]


@pytest.mark.parametrize(("met", "successes"), [("aa", 1), ("bb", 0)])
def test_corrupted_bytes_are_no_recovery(analyse, met, successes):
    pointer = "artifact://log"
    records = [
        block("q", "user_message", f"See {pointer}"),
        {"type": "contract", "pointer": pointer, "sha256": "aa"},
        invocation("1", "q"),
        {"type": "event", "artifact": pointer, "rung": "returned", "invocation": "1", "sha256": met},
        invocation("2", "q"),
        {"type": "event", "artifact": pointer, "rung": "admitted", "invocation": "2"},
    ]
    analysis = analyse(native(*records))
    assert [(row.attempts, row.successes) for row in externalised(analysis, analysis.recoveries)] == [(1, successes)]
