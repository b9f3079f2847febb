"""A run in reading order, and where each block stood at a step."""

import pytest
from transcripts import call, compacted_run, delegating_run

from inview.models.facts.errors import InviewError
from inview.models.results.transcript.calls import diff_of, main_argument
from inview.models.results.transcript.reading import RunTranscript

from logs import block, invocation, native


@pytest.fixture
def read(analyse):
    return lambda records: RunTranscript(analyse(records))


def ids(transcript, numbers):
    return [transcript.analysis.trace.blocks[number].id for number in numbers]


def presences(transcript, step):
    view = transcript.view(transcript.step_named(step))
    return {one.id: view.presence(number) for number, one in enumerate(transcript.analysis.trace.blocks)}


def test_each_block_stands_once_and_a_call_has_its_results(read):
    transcript = read(compacted_run())
    assert [(entry.kind, ids(transcript, entry.blocks)) for entry in transcript.entries] == [
        ("request", ["ask"]),
        ("call", ["look", "found", "full"]),
        ("call", ["edit", "refused"]),
        ("reply", ["told"]),
        ("request", ["again"]),
        ("failure", []),
        ("cut", []),
        ("summary", ["summary"]),
        ("reply", ["guess"]),
        ("request", ["bye"]),
    ]
    assert [transcript.outcome(entry) for entry in transcript.entries[:3]] == [None, "succeeded", "failed"]


def test_a_subagent_follows_the_call_that_started_it(read):
    transcript = read(delegating_run())
    assert [(entry.key, entry.inside and entry.inside.key) for entry in transcript.entries] == [
        ("ask", None),
        ("start-a", None),
        ("agent:a1", None),
        ("task-a", "agent:a1"),
        ("said-a", "agent:a1"),
        ("start-b", None),
        ("agent:b1", None),
        ("task-b", "agent:b1"),
        ("said-b", "agent:b1"),
        ("sum", None),
    ]
    assert presences(transcript, "two")["said-a"] == "elsewhere"


def test_a_block_is_held_until_its_cut(read):
    transcript = read(compacted_run())
    assert [presences(transcript, step)["found"] for step in "135"] == ["later", "held", "left"]
    last = presences(transcript, "5")
    assert (last["guess"], last["full"], last["bye"]) == ("written", "unsent", "unsent")


@pytest.mark.parametrize(
    ("words", "facts", "expected"),
    [
        ("Go on.", {}, "left"),
        ("Go on.", {"fidelity": "partial"}, "unknown"),
        ("Keep every amount in whole cents, and never change what the public API returns.", {}, "held"),
    ],
)
def test_only_what_surely_went_has_left(read, words, facts, expected):
    records = native(
        block("first", "user_message", words),
        block("second", "user_message", words),
        invocation("one", ["first"]),
        invocation("two", ["second"], **facts),
    )
    assert presences(read(records), "two")["first"] == expected


def test_after_an_unexplained_fall_earlier_blocks_are_in_doubt(read):
    records = native(
        block("old", "user_message", "One."),
        block("new", "user_message", "Two."),
        invocation("one", ["old"], usage={"input_tokens": 9000}),
        invocation("two", ["old", "new"], usage={"input_tokens": 2000}),
    )
    assert presences(read(records), "two") == {"old": "unknown", "new": "held"}


def test_a_finding_stands_on_its_words_among_its_turns(read):
    transcript = read(compacted_run())
    (finding,) = (one for one in transcript.analysis.findings if one.rule == "claim.unread")
    assert transcript.entries[transcript.place_of_finding(finding)].key == "guess"
    assert [entry.kind for entry in transcript.around(finding)] == ["failure", "cut", "summary", "reply", "request"]


def test_search_ignores_case_and_outer_space(read):
    transcript = read(compacted_run())
    assert ids(transcript, transcript.search(" qx-4471 ")) == ["found", "full", "told"]
    assert transcript.search(" ") == []


@pytest.mark.parametrize("name", ["0", "6", "-1", "²", "none"])
def test_an_unknown_step_is_refused(read, name):
    with pytest.raises(InviewError, match="its steps are 1 to 5"):
        read(compacted_run()).step_named(name)


PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments", "main", "diff"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "k\nx", "new_string": "k\ny"}, "a.py", " k\n-x\n+y"),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "x"}] * 2}, "a.py", "-x\n@@\n-x"),
        ("Write", {"file_path": "a.py", "content": "x\ny"}, "a.py", "+x\n+y"),
        ("apply_patch", {"input": PATCH}, "a.py", PATCH),
        ("Bash", {"description": "List", "command": "ls"}, "ls", ""),
        ("pay", {"to": "Ada", "cents": 5}, "to: Ada, cents: 5", ""),
    ],
)
def test_a_call_at_a_glance(read, tool, arguments, main, diff):
    (entry,) = read(native(call("use", tool, **arguments), invocation("one", [], ["use"]))).entries
    assert (main_argument(entry.call), diff_of(entry.call)) == (main, diff)
