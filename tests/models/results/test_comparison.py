"""Traces, steps and groups side by side."""

import json
from itertools import count

import pytest

from inview.models.facts.errors import InviewError
from inview.models.results.comparison.columns import compare
from inview.models.results.comparison.subjects import Side, Subject
from inview.viewer.wording.comparison import excerpt

from logs import block, invocation, native

REPORT = "\n".join(f"row {number}: all is well" for number in range(60))
SUMMARY = "The report has sixty rows, and all of them say that all is well."


def call(name, given, output="", **facts):
    return invocation(name, given.split(), output.split(), **facts)


def tool(name, description, indent=None):
    return block(
        name, "tool_definition", json.dumps({"name": name, "description": description}, indent=indent), tool=name
    )


@pytest.fixture
def run(analyse):
    numbers = count(1)

    def subject(*records, **header):
        return Subject(analyse(native(*records, id=f"run-{next(numbers)}", **header)))

    return subject


def columns(*subjects):
    return compare([Side((subject,)) for subject in subjects]).columns


def values(column, *measures):
    return [column.figures[measure].value for measure in measures]


def loop(result, call_id="1", more=()):
    return [
        block("ask", "user_message", "Check it."),
        block("use", "tool_call", '{"path": "a.txt"}', tool="read_file", call_id=call_id),
        block("got", "tool_result", result, call_id=call_id),
        *more,
        call("a", "ask", "use"),
        call("b", "ask use got"),
    ]


def test_inputs_diverge_at_the_first_text_that_differs_and_not_at_ids_or_retries(run):
    first, retry = run(*loop("x" * 100 + "old")), call("refused", "ask", error="HTTP 429")
    _, same, other = columns(first, run(*loop("x" * 100 + "old", "other-id", [retry])), run(*loop("x" * 100 + "new")))
    assert (same.divergences[0].kind, same.divergences[0].shared_calls) == ("same", 2)
    (found,) = other.divergences
    assert (found.kind, found.other.step.number, found.shared_blocks) == ("differs", 2, 2)
    assert (excerpt(found.first), excerpt(found.other)) == ("…" + "x" * 40 + "old", "…" + "x" * 40 + "new")


@pytest.mark.parametrize(
    ("last", "kind", "shared_blocks"),
    [
        (None, "ends", 0),
        (call("b", "ask use got", fidelity="partial"), "unknown", 0),
        (call("b", "use got"), "differs", 0),
        (call("b", "ask got use"), "differs", 1),
        (call("b", "ask use"), "differs", 2),
    ],
)
def test_each_kind_of_divergence(run, last, kind, shared_blocks):
    (found,) = columns(run(*loop("x")), run(*loop("x")[:-1], *filter(None, [last])))[1].divergences
    assert (found.kind, found.shared_calls, found.shared_blocks) == (kind, 1, shared_blocks)


def test_rules_and_tools_are_compared_where_both_logs_hold_them(run):
    def setup(rules, *tools, **facts):
        names = " ".join(one["id"] for one in tools)
        return run(block("rules", "system_prompt", rules), *tools, call("a", f"rules {names}", **facts))

    first = setup("Be brief.", tool("read", "Reads."), tool("list", "Lists."), tool("drop", "Drops."))
    second = setup("Be thorough.", tool("read", ""), tool("list", "Lists.", indent=2), tool("grep", "Greps."))
    _, changed, silent = columns(first, second, setup("Be brief.", unrecorded=["tools"]))
    assert [(one.change.tool, one.verb) for one in changed.changes] == [
        (None, "changed"),
        ("read", "changed"),
        ("drop", "removed"),
        ("grep", "added"),
    ]
    assert changed.changes[0].change.diff[1:] == ["-Be brief.", "+Be thorough."]
    assert changed.changes[1].change.lost == ["the description of read"]
    assert (silent.changes, silent.not_compared) == ([], ["tools"])


def test_the_accounting_of_a_pointer(run):
    subject = run(
        block("doc", "file", REPORT, artifact="artifact://report", tokens=1000),
        block("note", "notice", "artifact://report\n" + "x" * 54, tokens=40),
        block("use", "tool_call", '{"uri": "artifact://report"}', tool="load", call_id="1"),
        block("back", "tool_result", REPORT, call_id="1", tokens=1000),
        call("a", "doc"),
        call("b", "note", "use", usage={"input_tokens": 70, "output_tokens": 9}),
        call("c", "note use back"),
        {"type": "contract", "pointer": "artifact://report", "payload": "doc", "provenance": "us", "write_tokens": 25},
    )
    whole, second, third = columns(subject, *(Subject.at(subject.analysis, step) for step in ("b", "3")))
    measures = "payload_tokens", "reference_tokens", "write_tokens", "recovery_tokens", "recoveries_admitted"
    assert values(whole, *measures) == [2000, 20, 25, 79, 1]
    assert (values(second, *measures), values(third, *measures)) == ([0, 10, 25, 79, 1], [1000, 10, 0, 0, 0])
    assert [list(column.read["artifact://report"]) for column in (second, third)] == [["evicted"], ["whole"]]


@pytest.mark.parametrize(("written", "cost"), [(SUMMARY, 1030), ("Something else.", None)])
def test_a_summary_costs_the_call_that_wrote_it(run, written, cost):
    subject = run(
        block("doc", "file", REPORT, artifact="report.txt"),
        block("reply", "reply", written),
        block("recap", "summary", SUMMARY, tokens=30),
        call("a", "doc", "reply", usage={"input_tokens": 1000, "output_tokens": 30}),
        call("b", "recap"),
        call("c", "recap"),
    )
    assert values(columns(subject, subject)[0], "write_tokens", "reference_tokens") == [cost, 60]


def test_only_a_read_after_the_file_left_is_a_recovery(run):
    def read(name):
        return [
            block(f"use{name}", "tool_call", '{"path": "src/a.py"}', tool="read_file", call_id=name),
            block(f"got{name}", "tool_result", REPORT, call_id=name),
        ]

    subject = run(
        block("ask", "user_message", "Fix src/a.py"),
        *read("1"),
        block("recap", "summary", opaque=True),
        block("name", "notice", "src/a.py was read before.", label="compact_file_reference"),
        *read("2"),
        call("a", "ask", "use1"),
        call("b", "ask use1 got1"),
        call("c", "recap name", "use2", usage={"input_tokens": 50, "output_tokens": 5}),
        call("d", "recap name use2 got2"),
    )
    column = columns(subject, subject)[0]
    assert values(column, "recovery_attempts", "recovery_tokens") == [1, 55]
    assert column.figures["reference_tokens"].incomplete


def test_what_is_unknown_is_not_zero(run):
    priced = call("a", "", model="gpt-4.1", usage={"input_tokens": 1000}, fidelity="usage_only")
    blank = call("b", "", fidelity="usage_only")
    partly, nothing = columns(run(priced, blank), run(blank))
    assert [
        (partly.figures[name].value > 0, partly.figures[name].incomplete) for name in ("price_usd", "input_tokens")
    ] == [(True, True)] * 2
    assert (
        values(nothing, "peak_tokens", "total_tokens", "price_usd", "payload_tokens", "claims", "reward") == [None] * 6
    )


def test_groups_give_means_and_pair_their_traces_by_task(run):
    def trial(task, tokens, text="x", **header):
        return run(
            block("ask", "user_message", task + text),
            call("a", "ask", usage={"input_tokens": tokens}),
            task=task,
            **header,
        )

    old = Side((trial("t1", 100, reward=1, outcome="pass"), trial("t2", 300, outcome="fail")), "old")
    new = Side((trial("t3", 10), trial("t2", 20, "y"), trial("t1", 30)), "new")
    comparison = compare([old, new])
    before, after = comparison.columns
    tokens, reward = before.figures["input_tokens"], before.figures["reward"]
    assert (tokens.value, tokens.low, tokens.high, reward.value, reward.traces) == (200, 100, 300, 1, 1)
    assert (comparison.kind, comparison.same_tasks, before.outcomes) == ("groups", False, {"pass": 1, "fail": 1})
    assert {one.other.subject.analysis.trace.task: one.kind for one in after.divergences} == {
        "t1": "same",
        "t2": "differs",
    }


def test_artifacts_that_differ_come_first(run):
    shared = block("both", "file", "text", artifact="shared.txt")
    extra = block("one", "file", "text", artifact="extra.txt", lines=[[1, 1]], total_lines=9)
    comparison = compare([Side((run(shared, extra, call("a", given)),)) for given in ("both", "both one")])
    assert list(comparison.artifacts.items()) == [("extra.txt", True), ("shared.txt", False)]
    assert comparison.columns[1].read["extra.txt"] == {"part": 1}


def test_columns_with_one_title_are_told_apart(run):
    first, second = run(*loop("x")), run(*loop("x"))
    assert [column.label for column in columns(first, second)] == ["run-1: Check it.", "run-2: Check it."]
    assert [column.label for column in columns(first, first)] == ["1: Check it.", "2: Check it."]
    with pytest.raises(InviewError, match="has no step 3; its last is 2"):
        Subject.at(first.analysis, "3")
