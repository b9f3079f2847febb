"""The policy's limits and severities, what a baseline matches, and the Python API."""

import pytest

from inview.ingest import load
from inview.models import InviewError, analyse
from inview.models.results.gate import Allowance, baseline_for, rule_on
from inview.models.rules.policy import Policy, as_toml, in_force, load_policy

from logs import analysed, block, invocation, native, write
from stores import add_trace

GROWING = native(
    block("ask", "user_message", "Go.", tokens=100),
    block("a", "file", "a", tokens=700),
    block("b", "file", "b", tokens=900),
    block("plan", "plan", "p", tokens=300),
    invocation("1", ["ask"]),
    invocation("2", ["ask", "a", "plan"]),
    block("reply", "reply", "Done."),
    invocation("3", ["ask", "a", "plan", "b"], ["reply"]),
)


@pytest.fixture
def findings(tmp_path):
    def run(policy, records=GROWING):
        (tmp_path / "policy").write_text(policy)
        return analyse(load(write(tmp_path / "log", records))[0], policy=tmp_path / "policy").findings

    return run


def claims(run, *names, folder="/work", **header):
    """A run in which each call describes a file that it never read."""
    records = [block("ask", "user_message", "Go.")]
    for place, name in enumerate(names):
        records += [
            block(f"r{place}", "reply", f"`{folder}/{name}` defines `main`."),
            invocation(f"{run}-{place}", ["ask"], [f"r{place}"], cwd=folder),
        ]
    return native(*records, id=run, **header)


def test_the_peak_is_reported_where_it_is_first_passed(findings):
    (finding,) = findings("[limits]\npeak_tokens = 1000")
    assert (finding.rule, finding.severity, finding.step, finding.evidence[0]) == ("limit.peak", "error", 2, 1)
    assert "limit of 1,000 tokens" in finding.message and "at step 3" in finding.message


def test_an_input_at_the_limit_passes(findings, tmp_path):
    peak = analyse(load(write(tmp_path / "log", GROWING))[0]).peak.input_tokens
    assert [len(findings(f"[limits]\npeak_tokens = {limit}")) for limit in (peak, peak - 1)] == [0, 1]


def test_each_source_has_its_own_finding_and_the_small_first_call_has_none(findings):
    found = findings("[limits.share]\nuser_input = 0.5\nfiles = 0.5\nplan = 0.2")
    assert [(f.rule, f.source, f.step) for f in found] == [("limit.share", "files", 2), ("limit.share", "plan", 2)]
    assert found[0].id != found[1].id


@pytest.mark.parametrize(
    ("table", "severities"),
    [
        ("", ["error"]),
        ('"claim.unread" = "note"', ["note"]),
        ('claim.unread = "off"', []),
        ('"claim.unread" = "warning"\n"claim.unread*" = "off"', ["warning"]),
        ('"claim.*" = "note"\n"*" = "off"', ["note"]),
    ],
)
def test_the_policy_sets_a_rules_severity(findings, table, severities):
    assert [finding.severity for finding in findings(f"[severity]\n{table}", claims("r", "a.py"))] == severities


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        ('[severity]\n"claim.unred" = "off"', "claim.unred names no rule"),
        ('[severity]\n"claim.unread" = "fatal"', "severity.claim.unread"),
        ("severity = 3", "severity"),
        ("[limits]\npeak_tokens = 0", "limits.peak_tokens"),
        ("[limits.share]\nfiles = 50", "limits.share.files"),
        ("[limits.share]\nfile = 0.5", "limits.share.file"),
    ],
)
def test_a_mistake_in_the_policy_names_its_key(findings, policy, complaint):
    with pytest.raises(InviewError, match=complaint):
        findings(policy)


def test_limits_and_severities_survive_printing_and_the_store(tmp_path, store):
    policy = Policy.model_validate(
        {"limits": {"peak_tokens": 9, "share": {"files": 1}}, "severity": {"trust.*": "off"}}
    )
    (tmp_path / "printed").write_text(as_toml(in_force(policy)))
    printed = load_policy(tmp_path / "printed")
    assert (printed.limits, printed.severity) == (policy.limits, policy.severity)
    (trace,) = load(write(tmp_path / "log", GROWING))
    add_trace(store, trace, policy)
    assert (store.open(trace.id)[1], store.traces()[0].summary.error_findings) == (policy, 1)


@pytest.mark.parametrize(
    ("again", "suppressed"),
    [
        (claims("new", "b.py", "a.py", folder="/tmp/run-2", task="t"), ["baseline", "baseline"]),
        (claims("new", "c.py", "a.py", task="t"), [None, "baseline"]),
        (claims("new", "a.py", "a.py", task="t"), [None]),
        (claims("new", "a.py", task="another"), [None]),
    ],
    ids=["another order and folder", "another artifact", "once more", "another task"],
)
def test_a_baseline_holds_for_a_fresh_run(tmp_path, again, suppressed):
    first = analysed(write(tmp_path / "first", claims("old", "a.py", "b.py", task="t")))
    baseline = baseline_for(rule_on(first, {}, ()))
    assert [r.suppressed for r in rule_on(analysed(write(tmp_path / "again", again)), baseline, ())] == suppressed


@pytest.mark.parametrize(("count", "suppressed"), [(1, None), (2, "baseline")])
def test_a_baseline_without_repeats_bounds_a_repeated_claim_by_its_count(tmp_path, count, suppressed):
    analysis = analysed(write(tmp_path / "log", claims("run", "a.py", "a.py", task="t")))
    (ruling,) = rule_on(analysis, {}, ())
    assert rule_on(analysis, {ruling.fingerprint: Allowance(count)}, ())[0].suppressed == suppressed


def test_analyse_gives_plain_records_and_takes_a_window(tmp_path):
    (trace,) = load(write(tmp_path / "log", GROWING))
    result = analyse(trace, window=1500, output_reserve=0)
    assert [step.step for step in result.steps] == [1, 2, 3]
    assert (result.peak.invocation, result.peak.by_source["files"], result.peak.reported_tokens) == ("3", 1600, None)
    assert [(finding.rule, finding.step) for finding in result.findings] == [("budget.exceeded", 3)]
    with pytest.raises(TypeError, match="one Trace"):
        analyse([trace])
    with pytest.raises(InviewError, match="window"):
        analyse(trace, window=0)
