import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inview.ingest import preflight
from inview.models import InviewError
from inview.models.analyses.pruning.survival import Survival
from inview.models.facts.taxonomy import SHRINK_ORDER
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy

from logs import block, conversation, invocation, lines, native, shell, user

CLASS_OF = {"command_output": "debug", "file": "refetchable", "report": "unused_summary", "reasoning": "indirect"}
CLASS_OF |= {"reply": "history", "memory": "working_memory", "system_prompt": "protected"}


def rules(analysis):
    return [finding.rule for finding in analysis.findings]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from(list(CLASS_OF)), st.integers(1, 900)), min_size=1, max_size=12),
    st.integers(0, 5000),
)
def test_the_what_if_spares_protected_content_and_keeps_to_the_shrink_order(held, room):
    blocks = [{"id": str(n), "kind": kind, "tokens": tokens} for n, (kind, tokens) in enumerate(held)]
    call = {"id": "c", "input": [(0, len(held))]}
    analysis = Analysis(Trace(id="t", format="native", agents=[{"id": "main"}], blocks=blocks, invocations=[call]))
    plan = analysis.shrinker.what_if(analysis.steps[0], room + 100, 100)
    protected = sum(tokens for kind, tokens in held if kind == "system_prompt")
    if protected > room:
        assert (plan.error, plan.removals) == ("CONTEXT_BUDGET_EXCEEDED", [])
        return
    ranks = [SHRINK_ORDER.index(CLASS_OF[kind]) for kind, _ in held]
    cut = {removal.block for removal in plan.removals}
    assert (plan.error, plan.after <= room, bool(cut)) == (None, True, plan.before > room)
    assert all(held[n][0] != "system_prompt" for n in cut)
    assert all(ranks[gone] <= ranks[kept] for gone in cut for kept in set(range(len(held))) - cut)


def test_the_objective_approvals_and_the_current_result_are_protected(analyse):
    history = conversation(shell("make", "old log"), shell("make", "new log"), ask="Fix the build.")
    history[4:4] = [user("Do not touch the lock file."), user("Thanks."), user("Go on.")]
    analysis = analyse(history)
    classes = {analysis.trace.blocks[n].text: name for n, name in analysis.shrinker.classes(analysis.steps[-1]).items()}
    wanted = dict.fromkeys(["Fix the build.", "Do not touch the lock file.", "Go on.", "new log"], "protected")
    assert classes.items() >= (wanted | {"old log": "debug", "Thanks.": "history"}).items()


def test_a_policy_can_assign_the_classes(analyse):
    mine = Policy.model_validate({"rules": [{"tool": "bash", "source": "environment_feedback", "shrink": "protected"}]})
    analysis = analyse(conversation(shell("make", "log"), shell("make", "log 2")), policy=mine)
    assert analysis.shrinker.usual_class(3) == "protected"


REQUEST = {
    "model": "gpt-4o",
    "max_tokens": 100,
    "messages": conversation(shell("make", lines(1, 400)), shell("ls", "a"))[:-1],
}


def test_an_agent_can_preflight_its_request():
    roomy, tight, hopeless = (preflight(REQUEST, window=window) for window in (None, 600, 110))
    assert (roomy.fits, roomy.cuts, roomy.error, 127_000 < roomy.allocatable < 127_900) == (True, (), None, True)
    assert (tight.fits, tight.error) == (False, None)
    assert [(cut.message, cut.shrink_class, cut.rule) for cut in tight.cuts] == [(3, "debug", "truncate")]
    assert (hopeless.error, hopeless.cuts) == ("CONTEXT_BUDGET_EXCEEDED", ())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "home-made"}, "pass window="),
        ({"messages": [3]}, "not a request"),
        ({"previous_response_id": "r"}, "server holds"),
    ],
)
def test_a_preflight_that_cannot_be_made_says_why(change, cause):
    with pytest.raises(InviewError, match=cause):
        preflight(REQUEST | change)


@pytest.mark.parametrize(
    ("facts", "found"),
    [
        ({"error": "prompt is too long: 210000 tokens"}, ["budget.refused"]),
        ({"error": "overloaded"}, ["run.failing"]),
        ({"stop_reason": "max_tokens", "output_reserve": 50}, ["budget.starved"]),
        ({"stop_reason": "length", "output_reserve": 1}, []),
    ],
)
def test_a_refused_call_and_a_starved_reply_are_reported_once_a_series(analyse, facts, found):
    assert (
        rules(analyse(native(block("a", "user_message"), *(invocation(name, "a", **facts) for name in "12")))) == found
    )


def compaction(summary, **facts):
    return native(
        block("goal", "user_message", "Migrate the billing tables to Postgres. Never drop the audit schema."),
        block("a", "file", "x", artifact="db/billing.sql"),
        block("b", "file", "y", artifact="db/audit.sql"),
        invocation("1", ["goal", "a", "b"]),
        block("s", "summary", summary, **facts),
        invocation("2", "s"),
    )


@pytest.mark.parametrize(
    ("summary", "facts", "mentioned", "found"),
    [
        (
            "Migrating the billing tables to Postgres, in db/billing.sql.",
            {},
            [True, False, True, False],
            ["pruning.protected"],
        ),
        ("Migrate billing tables to Postgres, but never drop the audit schema.", {}, [True, True, False, False], []),
        ("", {"opaque": True}, [None] * 4, []),
    ],
)
def test_what_a_summary_still_mentions(analyse, summary, facts, mentioned, found):
    analysis = analyse(compaction(summary, **facts))
    items = Survival(analysis, analysis.cuts[0]).items()
    assert [item.kind for item in items] == ["instruction", "constraint", "artifact", "artifact"]
    assert ([item.mentioned for item in items], rules(analysis)) == (mentioned, found)
    assert list(analysis.by_source(analysis.cuts[0])) == ["user_input", "files"]


def test_a_system_rule_that_is_cut_is_reported_once(analyse):
    records = native(
        block("a", "system_prompt", "Rule one."),
        block("b", "managed_policy", "Rule two."),
        *(invocation(str(n), held) for n, held in enumerate(["ab", "b", ""])),
    )
    (finding,) = analyse(records).findings
    assert (finding.rule, finding.step, finding.message.endswith("2 times, at steps 2 and 3.")) == (
        "pruning.protected",
        2,
        True,
    )


@pytest.mark.parametrize(("kept", "found"), [("log", ["pruning.order"]), ("turn", [])])
def test_history_that_goes_while_debug_output_stays(analyse, kept, found):
    blocks = block("turn", "reply", tokens=400), block("log", "command_output", tokens=900)
    assert rules(analyse(native(*blocks, invocation("1", ["turn", "log"]), invocation("2", [kept])))) == found


def test_each_cut_of_history_is_weighed_against_the_logs_that_are_then_held(analyse):
    turns = [block(name, "reply", tokens=400) for name in "abc"]
    logs = block("x", "command_output", tokens=900), block("y", "command_output", tokens=700)
    calls = [invocation(str(n), held) for n, held in enumerate(["abcxy", "bcxy", "cy", ""])]
    analysis = analyse(native(*turns, *logs, *calls))
    (finding,) = analysis.findings
    assert "while 1,600 of older logs" in finding.message
    assert finding.message.endswith("2 times, at steps 2 and 3.")
    assert [analysis.trace.blocks[number].id for number in finding.evidence] == ["a", "x", "y", "b"]


@pytest.mark.parametrize(("between", "refetched"), [("ls", [("a.py", 4)]), ("sed -i s/a/b/ a.py", [])])
def test_fetching_again_what_was_cut_and_had_not_changed(analyse, between, refetched):
    records = []
    for n, command in enumerate(["cat a.py", between, "cat a.py"]):
        records += [
            block(f"c{n}", "tool_call", f'{{"command": "{command}"}}', tool="bash", call_id=str(n)),
            block(f"r{n}", "tool_result", "x = 1", call_id=str(n), tokens=700),
        ]
    inputs = [[], ["c0", "r0"], ["c1", "r1"], ["c2", "r2"]]
    analysis = analyse(
        native(*records, *(invocation(str(n), held, [f"c{n}"] if n < 3 else []) for n, held in enumerate(inputs)))
    )
    assert [(refetch.artifact, refetch.step) for refetch in analysis.refetches] == refetched
    assert "pruning.refetched" not in rules(analysis)
    asked = Analysis(analysis.trace, Policy(severity={"pruning.refetched": "note"}))
    assert ["700 tokens" in f.message for f in asked.findings if f.rule == "pruning.refetched"] == [True] * len(
        refetched
    )


def test_a_series_of_calls_that_overflow_says_how_long_it_is(analyse):
    calls = (invocation(name, "a", window=10) for name in "123")
    (finding,) = analyse(native(block("a", "user_message", tokens=50), *calls)).findings
    assert (finding.count, finding.message.endswith("This holds for 3 calls in a row.")) == (3, True)
