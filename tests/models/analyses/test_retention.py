"""The what-if and the pruning findings obey a policy, and give no impossible figure."""

import pytest

from inview.models.rules.policy import Policy

from logs import block, invocation, native

BLOCKS = block("log", "command_output", "ok", tokens=500), block("file", "file", "x", tokens=500)


def policy(source, **settings):
    return Policy.model_validate({"sources": {source: settings}})


@pytest.mark.parametrize(
    ("mine", "going"),
    [
        (Policy(), [0]),
        (policy("environment_feedback", retention="pinned"), [1]),
        (policy("environment_feedback", retention="task"), [1]),
        (policy("environment_feedback", pruning="never", shrink="debug"), [1]),
    ],
)
def test_the_what_if_takes_what_the_policy_lets_go(analyse, mine, going):
    analysis = analyse(native(*BLOCKS, invocation("1", ["log", "file"])), policy=mine)
    assert [removal.block for removal in analysis.shrinker.what_if(analysis.steps[0], 800, 0).removals] == going


@pytest.mark.parametrize(
    ("kind", "mine", "found"),
    [
        ("file", Policy(), []),
        ("file", policy("files", retention="pinned"), ["pruning.protected"]),
        ("file", policy("files", retention="task"), ["pruning.protected"]),
        ("user_message", Policy(), ["pruning.protected"]),
        ("user_message", policy("user_input", retention="turn"), []),
    ],
)
def test_a_cut_is_a_fault_as_the_retention_says(analyse, kind, mine, found):
    blocks = block("a", kind, "Rebuild the search index tonight."), block("b", "notice", "Go on.")
    analysis = analyse(native(*blocks, invocation("1", "ab"), invocation("2", "b")), policy=mine)
    assert [finding.rule for finding in analysis.findings] == found


@pytest.mark.parametrize(("total", "overhead"), [(9200, 9000), (4000, 4000), (None, 9000)])
def test_no_plan_cuts_into_the_unrecorded_overhead(analyse, total, overhead):
    unlogged = {"unrecorded": ["system"], "fidelity": "replayed"}
    first = invocation("1", ["log"], usage={"input_tokens": 9500}, **unlogged)
    second = invocation("2", ["log", "file"], usage={"input_tokens": total}, **unlogged)
    analysis = analyse(native(*BLOCKS, first, second))
    budget = analysis.budgets[1]
    assert (budget.unrecorded_overhead, budget.fixed + budget.used) == (overhead, total or 10_000)
    assert analysis.shrinker.what_if(analysis.steps[1], overhead - 1, 0).error == "CONTEXT_BUDGET_EXCEEDED"
    assert analysis.shrinker.what_if(analysis.steps[1], total or 10_000, 0).removals == []
