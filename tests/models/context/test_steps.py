import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inview.models.context.search import seen
from inview.models.facts import runs
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis

from logs import block, conversation, cuts_of, invocation, native

KINDS = ("user_message", "reply", "file", "tool_definition", "summary", "notice")
calls = st.tuples(st.lists(st.integers(0, 11), unique=True), st.integers(0, 9), st.sampled_from(["main", "other"]))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(calls, min_size=1, max_size=8))
def test_tokens_are_conserved_from_parent_to_child(calls):
    invocations = [
        {"id": f"c{n}", "input": runs.of(held), "parent": f"c{parent % n}" if n else None, "agent": agent}
        for n, (held, parent, agent) in enumerate(calls)
    ]
    blocks = [{"id": f"b{n}", "kind": KINDS[n % 6], "tokens": 2**n} for n in range(12)]
    agents = [{"id": "main"}, {"id": "other"}]
    analysis = Analysis(Trace(id="t", format="native", agents=agents, blocks=blocks, invocations=invocations))
    for step, (held, _, _) in zip(analysis.steps, calls, strict=True):
        entered, left = (sum(2**n for n in runs.members(moved)) for moved in (step.entered, step.left))
        assert (step.parent.estimated_tokens if step.parent else 0) + entered - left == sum(2**n for n in held)
        assert sum(step.by_source.values()) == sum(step.by_tier.values()) == sum(2**n for n in held)
        assert [n for n in range(12) if analysis.residency.arrival(step, n)] == sorted(held)


def falling(*totals):
    steps = [
        invocation(f"c{n}", ["old", "new"][: n + 1], usage={"input_tokens": total}) for n, total in enumerate(totals)
    ]
    return native(block("old", "file", "An old text."), block("new", "reply", "A new text."), *steps)


@pytest.mark.parametrize(("second", "logged"), [(6000, [(2, "unexplained", "usage")]), (9950, []), (12_000, [])])
def test_a_fall_with_no_marker_is_unexplained(analyse, second, logged):
    assert cuts_of(analyse(falling(10_000, second))) == logged


def test_an_unexplained_fall_makes_only_earlier_blocks_uncertain(analyse):
    analysis = analyse(falling(10_000, 6000))
    answers = [[(s.resident, not s.doubt) for s in seen(analysis, text).sightings] for text in ("old text", "new text")]
    assert answers == [[(True, True), (True, False)], [(False, True), (True, True)]]


def test_a_text_is_found_across_line_numbers_and_inside_json(analyse):
    uses = [("read_file", {"path": "a"}, "1\tif x:\n2\t    go()"), ("write_file", {"content": 'say("é")\n'}, "ok")]
    analysis = analyse(conversation(*uses))
    found = [seen(analysis, text).sightings[-1].resident for text in ("if x:\n    go()", 'say("é")\n', "IF X", "if .:")]
    assert found == [True, True, False, False]


def sized(**facts):
    blocks = [("tool", "tool_definition", 100), ("rule", "system_prompt", 20), ("skill", "project_rules", 9)]
    blocks += [("first", "user_message", 3), ("middle", "user_message", 50), ("last", "user_message", 4)]
    call = invocation("c", [{"first": "tool", "last": "last"}], **facts)
    return native(*(block(name, kind, tokens=tokens) for name, kind, tokens in blocks), call)


def test_the_preflight_subtracts_the_fixed_parts(analyse):
    (budget,) = analyse(sized(window=5000), window=1000, output_reserve=200).budgets
    assert (budget.window_from, budget.objective, budget.allocatable) == ("you", 7, 1000 - 200 - 100 - 20 - 7)


def test_what_a_log_lacks_is_overhead(analyse):
    (budget,) = analyse(sized(unrecorded=["tools"], usage={"input_tokens": 586}), window=1000).budgets
    assert (budget.unrecorded_overhead, budget.allocatable) == (400, 1000 - 100 - 20 - 7 - 400)


@pytest.mark.parametrize(
    ("model", "tokens", "window"),
    [("openai/gpt-4o", 500, 128_000), ("gpt-4o", 300_000, None), ("home-made", 500, None)],
)
def test_an_unknown_or_disproved_window_stays_unknown(analyse, model, tokens, window):
    analysis = analyse(sized(model=model, usage={"input_tokens": tokens}))
    assert (analysis.budgets[0].window, analysis.findings) == (window, [])


@pytest.mark.parametrize(("window", "raised"), [(285, True), (286, False)])
def test_a_call_that_does_not_fit_is_refused_by_name(analyse, window, raised):
    messages = [finding.message for finding in analyse(sized(), window=window, output_reserve=100).findings]
    assert ["CONTEXT_BUDGET_EXCEEDED" in message for message in messages] == [True] * raised


def test_a_source_that_has_left_is_no_part_of_a_step(analyse):
    blocks = block("u", "user_message", tokens=5), block("l", "command_output", tokens=9)
    step = analyse(native(*blocks, invocation("1", "ul"), invocation("2", "u"))).steps[1]
    assert list(step.tokens.values()) == [5]
