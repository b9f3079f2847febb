import pytest

from inview.models import InviewError
from inview.models.facts.taxonomy import SOURCES
from inview.models.rules.policy import default_policy, load_policy

from logs import block, conversation, invocation, label_of, native, number_of, shell


@pytest.fixture
def policy(tmp_path):
    def written(text):
        (tmp_path / "policy.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return load_policy(tmp_path / "policy.toml")

    return written


def test_the_default_policy_declares_all_of_every_source():
    sources = default_policy().sources
    assert tuple(sources) == SOURCES
    assert all(None not in source.model_dump().values() for source in sources.values())


@pytest.mark.parametrize(
    ("use", "label"),
    [
        (("read_file", {"path": "a.py"}, "OUT"), ("files", "RETRIEVED")),
        (shell("cd src && cat a.py | head", "OUT"), ("files", "RETRIEVED")),
        (shell("pytest", "OUT"), ("environment_feedback", "EXTERNAL_UNTRUSTED")),
        (shell("curl -s https://example.com/a", "OUT"), ("retrieved_data", "EXTERNAL_UNTRUSTED")),
        (("web_search", {"query": "q"}, "OUT"), ("retrieved_data", "EXTERNAL_UNTRUSTED")),
        (("kb_search", {"query": "q"}, "OUT"), ("retrieved_data", "RETRIEVED")),
        (("mcp__shop__get_order", {}, "OUT"), ("business_state", "RETRIEVED")),
        (("recall_memory", {}, "OUT"), ("memory", "RETRIEVED")),
        (("update_plan", {}, "OUT"), ("plan", "RETRIEVED")),
        (("frobnicate", {}, "OUT"), ("intermediate_results", "EXTERNAL_UNTRUSTED")),
    ],
)
def test_a_results_source_and_tier_follow_its_tool(analyse, use, label):
    assert label_of(analyse(conversation(use)), "OUT") == label


def test_the_users_policy_beats_the_trace_which_beats_the_default(analyse, policy):
    mine = policy(
        '[[rules]]\nid = "crm"\ntool = "crm_*"\nsource = "business_state"\n\n[sources.memory]\ntier = "USER"\n'
    )
    records = native(
        block("a", "tool_result", "A", tool="crm_lookup", source="files"),
        block("b", "tool_result", "B", tool="other", source="files"),
        block("c", "memory", "C", tier="SYSTEM"),
        block("d", "reply", "D"),
        invocation("call", "abcd"),
    )
    assert [(one.source, one.tier, one.rule, one.decided_by) for one in analyse(records, policy=mine).labels] == [
        ("business_state", "RETRIEVED", "crm", "your policy"),
        ("files", "RETRIEVED", "declared", "the trace"),
        ("memory", "USER", "sources.memory.tier", "your policy"),
        ("session_history", "RETRIEVED", "earlier-reply", "the default policy"),
    ]


@pytest.mark.parametrize(("went_in", "tier"), [("user_message", "RETRIEVED"), ("command_output", "EXTERNAL_UNTRUSTED")])
def test_a_summary_inherits_the_lowest_tier_and_at_most_retrieved(analyse, went_in, tier):
    analysis = analyse(
        native(block("a", went_in), invocation("1", "a"), block("s", "summary", "S"), invocation("2", "s"))
    )
    assert (label_of(analysis, "S")[1], analysis.labels[number_of(analysis, "S")].inherited) == (tier, True)


def test_a_policy_can_say_what_a_tool_does(analyse, policy):
    log = conversation(("peek", {"path": "a.py"}, "12 lines, mostly tests"), reply="`a.py` defines `main`.")
    mine = policy('[[tools]]\nname = "peek"\naction = "digest"\n')
    assert [analyse(log, **given).judgements[0].verdict for given in ({}, {"policy": mine})] == [
        "supported",
        "secondhand",
    ]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[sources.files]\ntier = "HIGH"', "sources.files.tier: Input should be"),
        ('[sources.filez]\ntier = "USER"', "sources.filez"),
        ('[[rules]]\nsource = "files"\ntools = "x"', "rules.0.tools: unknown key"),
        ('[[rules]]\nsource = "files"\npattern = "("', "rules.0.pattern"),
        ("[[rules]", "not TOML"),
    ],
)
def test_a_mistake_is_reported_with_its_key(policy, text, named):
    with pytest.raises(InviewError, match=named):
        policy(text)
