"""Figures over many traces, and search across them."""

from collections import Counter
from datetime import date

import pytest

from inview.ingest.store.fleet import scan, traces_behind
from inview.ingest.store.library import Store
from inview.ingest.store.notes import Note
from inview.ingest.store.scope import Scope, scope_values
from inview.ingest.store.search import search_store
from inview.ingest.store.tags import add_tags
from inview.models.context.search import seen
from inview.models.facts.errors import InviewError
from inview.models.results import analysis as analysis_module
from inview.sample_traces import sample_paths
from inview.viewer.wording.fleet import externalising_verdict, fleet_verdict

from logs import analysed, block, invocation, native, write
from noting import keep_note
from stores import add_log, add_trace


@pytest.fixture(scope="module")
def analyses():
    return [analysed(path) for path in sample_paths()]


@pytest.fixture
def add(store, tmp_path):
    def add(identity, *records, **header):
        add_log(store, write(tmp_path / identity, native(*records, id=identity, **header)))

    return add


def one_call(**facts):
    return block("q", "user_message", "Go.", tokens=100), invocation("c", ["q"], **facts)


def long_run(content, needed_at=None, artifact="data.txt", **facts):
    """Ten calls, a minute apart, that hold a question of 100 tokens and a payload of 5,000."""
    records = [block("q", "user_message", "Go.", tokens=100)]
    records.append(block("big", "file", content, artifact=artifact, tokens=5000, **facts))
    for n in range(1, 11):
        records.append(block(f"r{n}", "reply", "Back to data.txt now." if n == needed_at else "Working."))
        records.append(invocation(f"c{n}", ["q", "big"], [f"r{n}"], time=f"2026-03-02T10:{n:02}:00Z"))
    return records


def ids(members):
    return sorted(member.trace_id for member in members)


def test_the_sums_are_those_of_the_analyses(samples, analyses):
    fleet = scan(samples.path, Scope())
    steps = [step for sample in analyses for step in sample.steps]
    assert (fleet.totals.calls, fleet.totals.input_tokens) == (len(steps), sum(step.input_tokens for step in steps))
    assert fleet.totals.price_usd == pytest.approx(sum(b.dollars or 0 for sample in analyses for b in sample.bills))
    carried = sum((Counter({tool.name: tool.carried for tool in sample.tools}) for sample in analyses), Counter())
    assert [(group.name, group.tokens) for group in fleet.tools[:3]] == carried.most_common(3)
    assert sum(group.count for group in fleet.rules) == sum(len(sample.findings) for sample in analyses)
    idle = sum(payload.tokens * payload.idle_calls for sample in analyses for payload in sample.idle)
    assert fleet.payloads["idle"].tokens == idle > 0


def test_the_traces_behind_a_row_add_up_to_it(samples):
    fleet = scan(samples.path, Scope())
    facets = {"source": fleet.sources, "rule": fleet.rules, "tool": fleet.tools, "file": fleet.files}
    for facet, groups in facets.items():
        for group in (groups[0], groups[-1]):
            members = traces_behind(samples.path, Scope(), facet, group.name, group.within)
            sums = len(members), sum(m.count for m in members), sum(m.tokens for m in members)
            assert sums == (group.traces, group.count, group.tokens)
    for name, found in (fleet.payloads | fleet.recurrences).items():
        members = traces_behind(samples.path, Scope(), "payload", name)
        assert (sum(m.count for m in members), sum(m.tokens for m in members)) == (found.count, found.tokens)


def test_gaps_of_either_sign_are_shown_and_never_cancel(store, add):
    add("under", *one_call(usage={"input_tokens": 400}))
    add("over", *one_call(usage={"input_tokens": 80}))
    add("silent", *one_call())
    fleet = scan(store.path, Scope())
    assert {group.name: group.tokens for group in fleet.sources} == {"user_input": 300, "unrecorded": 300}
    assert (fleet.totals.input_tokens, fleet.totals.overestimated_tokens, fleet.totals.price_usd) == (580, 20, None)
    assert fleet_verdict(fleet).startswith("3 traces took ~580 input tokens. ")


def test_a_dismissed_finding_is_not_counted(store, analyses):
    sample = next(sample for sample in analyses if sample.trace.id == "sample-incident")
    add_trace(store, sample.trace)
    (error,) = (finding for finding in sample.findings if finding.severity == "error")
    keep_note(store.path, sample.trace.id, Note(error.id, "", "confirmed", ""))
    before = scan(store.path, Scope())
    assert [m.invocation for m in traces_behind(store.path, Scope(), "rule", error.rule)] == [error.invocation]
    keep_note(store.path, sample.trace.id, Note(error.id, "", "dismissed", ""))
    after = scan(store.path, Scope())
    assert {group.name for group in before.rules} - {group.name for group in after.rules} == {error.rule}
    assert (before.totals.traces_with_errors, after.totals.traces_with_errors) == (1, 0)
    assert before.trend[0].faults - after.trend[0].faults == 1
    assert traces_behind(store.path, Scope(), "rule", error.rule) == []


def test_filters(store, add):
    add("a", *one_call(model="m1", time="2026-03-01T23:59:59Z"), project="it's")
    add("b", *one_call(model="m2", time="2026-03-02T00:00:00Z"), project="other")
    add("c", *one_call(model="m2"))
    add_tags(store.path, ["a", "c"], ["x", "y"])
    add_tags(store.path, ["gone"], ["z"])
    cases = {
        Scope(): "abc",
        Scope(project=("it's",)): "a",
        Scope(model=("m1", "m2"), format=("native",)): "abc",
        Scope(tag=("x", "y")): "ac",
        Scope(tag=("x",), model=("m2",)): "c",
        Scope(since=date(2026, 3, 2)): "b",
        Scope(until=date(2026, 3, 1)): "a",
    }
    assert {scope: "".join(ids(scan(store.path, scope).members)) for scope in cases} == cases
    assert scan(store.path, Scope(format=("codex",))) is None
    assert scope_values(store.path) == {
        "project": ["it's", "other"],
        "model": ["m2", "m1"],
        "format": ["native"],
        "tag": ["x", "y"],
    }


def test_outcomes_and_trend(store, add):
    add("a", *one_call(time="2026-01-06T10:00:00Z"), outcome="solved", reward=1)
    add("b", *one_call(time="2026-01-11T10:00:00Z"), outcome="solved", reward=0.5)
    add("c", *one_call(time="2026-04-01T10:00:00Z"), reward=0)
    add("d", *one_call())
    fleet = scan(store.path, Scope())
    outcomes = [(one.name, one.traces, one.reward) for one in fleet.outcomes]
    assert outcomes == [("solved", 2, 0.75), ("reward of 0 or less", 1, 0)]
    assert ids(traces_behind(store.path, Scope(), "outcome", "solved")) == ["a", "b"]
    assert (fleet.period, fleet.totals.undated) == ("week", 1)
    assert [(one.name, one.input_tokens) for one in fleet.trend] == [("2026-01-05", 200), ("2026-03-30", 100)]
    assert externalising_verdict(fleet).startswith("Nothing here calls for it")


def test_idleness_lifetime_and_recurrence(store, add):
    add("needed", *long_run("same words", needed_at=6), project="/p")
    add("unneeded", *long_run("same words"), project="/q")
    add("edited", *long_run("other words"), project="/p")
    fleet = scan(store.path, Scope())
    assert {name: (one.count, one.tokens // 5000) for name, one in fleet.payloads.items() if name != "pays"} == {
        "large": (3, 30),
        "idle": (3, 8 + 9 + 9),
        "needed again": (1, 8),
        "never needed again": (2, 18),
    }
    large = fleet.payloads["large"]
    assert (large.median_calls, large.median_seconds, large.stayed, large.returns) == (10, 540, 3, 1)
    # Each idle call keeps a cue of 60 tokens, and the one recovery is a call of 100.
    assert fleet.payloads["pays"].tokens == 26 * (5000 - 60) - 100
    assert externalising_verdict(fleet).startswith("Worth building: in hindsight it would have saved 84% of all")
    assert ids(traces_behind(store.path, Scope(), "payload", "text across")) == ["needed", "unneeded"]
    assert ids(traces_behind(store.path, Scope(), "payload", "file across")) == ["edited", "needed"]
    assert [(group.within, group.traces, group.tokens) for group in fleet.files] == [("/p", 2, 10**5), ("/q", 1, 50000)]
    assert scan(store.path, Scope(project=("/p",))).recurrences["text across"].count == 0


def test_a_second_copy_recurs_and_unreadable_content_does_not(store, add):
    copies = [block(name, "file", "words", artifact="a.txt", tokens=2000) for name in "ab"]
    images = [block(name, "tool_result", opaque=True, tokens=2000) for name in "cd"]
    add("t", *copies, *images, invocation("c1", "ac"), invocation("c2", "bd"))
    fleet = scan(store.path, Scope())
    assert {name: (one.count, one.distinct) for name, one in fleet.recurrences.items()} == {
        "text within": (2, 1),
        "text across": (0, 0),
        "file within": (2, 1),
        "file across": (0, 0),
    }
    large = fleet.payloads["large"]
    assert (large.count, large.stayed, large.median_seconds) == (4, 2, None)


def test_no_trace_is_opened(samples, monkeypatch):
    monkeypatch.delattr(Store, "open")
    monkeypatch.delattr(analysis_module, "Analysis")
    assert scan(samples.path, Scope()).totals.traces == search_store(samples.path, "e", Scope(), most=1).in_input == 4


def test_search_tells_the_input_from_the_log(store, add):
    question, reply = block("q", "user_message", "Go."), block("r", "reply", "I saw a needle here.")
    add("sent", question, reply, invocation("c1", "q", "r"), invocation("c2", "qr"), invocation("c3", "qr"))
    add("said", question, reply, invocation("c1", "q"), invocation("c2", "q", "r"))
    unsent = [block("x", "reply", "Hm."), block("raw", "raw_output", "needle")]
    add("unsent", question, *unsent, invocation("c1", "q"), invocation("c2", "q", "x"))
    add("without", *one_call())
    found = search_store(store.path, "needle", Scope(), most=10)
    assert (found.searched, found.in_input, found.only_in_log) == (4, 1, 2)
    assert [(h.id, h.in_input, h.invocation, h.last_step, h.block, h.before, h.after) for h in found.hits] == [
        ("sent", True, "c2", 3, "r", "I saw a ", " here."),
        ("said", False, "c2", None, "r", "I saw a ", " here."),
        ("unsent", False, "c2", None, "raw", "", ""),
    ]
    add_tags(store.path, ["said", "unsent"], ["x"])
    found = search_store(store.path, "needle", Scope(tag=("x",)), most=1)
    assert (found.searched, found.only_in_log, [hit.id for hit in found.hits]) == (2, 2, ["said"])


def test_search_matches_what_seen_matches(store, add):
    held = 'a.*b [x] (?i) 100% it\'s ~#& \\d\tÉté\x00!\n     1→first\n     2→second\n{"k": "say \\"caf\\u00e9\\""}'
    add("t", block("q", "user_message", held), invocation("c", "q"))
    analysis = analysis_module.Analysis(*store.open("t"))
    present = ["a.*b [x] (?i)", "100% it's ~#& \\d\t", "\x00!", "first\nsecond", 'say "café"']
    for text in [*present, "a.b", "a_*b", "%%", "A.*B", "été", "' OR true --", "\udc80x", "é" * 10_000, "k\n" * 5000]:
        for ignore_case in (False, True):
            hits = search_store(store.path, text, Scope(), ignore_case=ignore_case, most=1).hits
            matches = seen(analysis, text, ignore_case=ignore_case).matches
            assert [hit.match for hit in hits] == [held[match.start : match.end] for match in matches]
            assert hits or text not in present


@pytest.mark.parametrize("text", ["", "x" * 10_001])
def test_search_needs_a_text_of_a_sensible_length(samples, text):
    with pytest.raises(InviewError, match="1 to 10,000 characters"):
        search_store(samples.path, text, Scope(), most=1)
