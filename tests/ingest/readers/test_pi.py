import pytest

from formats.pi import Session, call
from logs import cuts_of, label_of, text, texts


@pytest.fixture
def session():
    session = Session()
    session.user("One?")
    session.assistant("One.")
    return session


def flat(records):
    return [{k: v for k, v in record.items() if k not in ("version", "parentId")} for record in records]


def test_the_cache_is_added_and_the_session_is_named(analyse, session):
    session.add("session_info", name="Counting")
    analysis = analyse(session.records)
    assert (analysis.steps[0].reported_tokens, analysis.steps[0].call.usage.cache_read_tokens) == (1000, 20)
    assert (analysis.trace.title, analysis.trace.project) == ("Counting", "/repo")


def test_a_second_child_is_a_rewind_and_the_first_branch_can_be_taken_up_again(analyse, session):
    fork = session.last
    session.user("Two?")
    left = session.assistant("Two.")
    session.add("branch_summary", fork, summary="Asked about two.")
    session.user("Three?")
    session.assistant("Three.")
    session.user("Four?", left)
    session.assistant("Four.")
    analysis = analyse(session.records)
    assert [step.parent and step.parent.number for step in analysis.steps] == [None, 1, 1, 2]
    assert "Two." not in texts(analysis, 3)
    assert "Asked about two." in texts(analysis, 3)[2]
    assert texts(analysis, 4) == ["One?", "One.", "Two?", "Two.", "Four?"]
    assert cuts_of(analysis) == [(3, "rewound", "declared"), (4, "rewound", "diff")]


@pytest.mark.parametrize(
    ("first", "kept"),
    [
        ({"firstKeptEntryId": "e3"}, ["Two?", "Two."]),
        ({"firstKeptEntryId": "e5"}, ["Two."]),
        ({"firstKeptEntryId": "e6"}, []),
        ({"firstKeptEntryId": "gone"}, []),
        ({"firstKeptEntryIndex": 5}, ["Two."]),
    ],
)
def test_a_compaction_keeps_its_summary_and_then_its_tail(analyse, session, first, kept):
    session.add("model_change", modelId="other")
    session.user("Two?")
    session.assistant("Two.")
    session.add("compaction", summary="In short.", **first)
    session.assistant("Three.")
    analysis = analyse(flat(session.records) if "firstKeptEntryIndex" in first else session.records)
    summary, *tail = texts(analysis, 3)
    assert ("In short." in summary, tail, cuts_of(analysis)) == (True, kept, [(3, "compacted", "declared")])


def test_a_tail_that_reaches_past_an_earlier_compaction_does_not_keep_its_summary(analyse, session):
    for summary in ("First summary.", "Second summary."):
        session.add("compaction", summary=summary, firstKeptEntryId="e2")
        session.assistant("ok")
    summary, *tail = texts(analyse(session.records), 3)
    assert ("Second summary." in summary, tail) == (True, ["One.", "ok"])


def test_a_failed_reply_is_a_call_that_later_ones_are_not_given(analyse, session):
    session.assistant("Half a", stopReason="aborted")
    session.assistant(tokens=0, stopReason="aborted")
    session.assistant(tokens=0, stopReason="error", errorMessage="prompt is too long")
    session.assistant("Whole.")
    analysis = analyse(session.records)
    ends = [(step.reported_tokens, step.call.error) for step in analysis.steps[1:]]
    assert ends == [(1000, "aborted"), (None, "prompt is too long"), (1000, None)]
    assert (texts(analysis, 4), analysis.steps[2].call.usage.output_tokens) == (["One?", "One."], None)


def test_a_call_without_a_result_gets_a_stand_in(analyse, session):
    session.assistant(call("c", "a.py"))
    session.user("Stop.")
    session.assistant("ok")
    analysis = analyse(session.records)
    assert texts(analysis, 3)[-2:] == ["No result provided", "Stop."]
    assert [reference.state for reference in analysis.references] == ["attempted"]


def test_what_the_user_did_not_type_is_not_theirs_and_what_is_excluded_is_not_sent(analyse, session):
    session.say("bashExecution", command="make", output="broke", exitCode=2)
    session.say("bashExecution", command="env", output="private", excludeFromContext=True)
    session.add("custom", data="state")
    session.add("custom_message", customType="lint", content="Lint is on.")
    session.user('<skill name="ship" location="/s/SKILL.md">\nTag first.\n</skill>\n\nShip it.')
    session.say("assistant", provider="openclaw", model="delivery-mirror", content=[text("Echo.")])
    session.assistant("ok")
    analysis = analyse(session.records)
    assert texts(analysis, 2)[2:4] == ["Ran `make`\n```\nbroke\n```\n\nCommand exited with code 2", "Lint is on."]
    sources = [label_of(analysis, words)[0] for words in ("broke", "Lint", "Tag first", "Ship it")]
    assert sources == ["environment_feedback", "environment_feedback", "system_instructions", "user_input"]
    assert (len(analysis.steps), len(texts(analysis, 2)), analysis.trace.warnings) == (2, 6, ())


def test_a_context_edit_holds_through_a_compaction_and_only_on_its_branch(analyse, session):
    result = session.read("a.py", "x = 1")
    fork = session.assistant("Read.")
    session.add("context_edit", targetId=result, replacement={"content": "[removed]"})
    session.add("context_edit", targetId="e1", replacement=None)
    session.assistant("Edited.")
    session.add("compaction", summary="In short.", firstKeptEntryId="e3")
    session.assistant("Compacted.")
    session.user("Back.", fork)
    session.assistant("ok")
    analysis = analyse(session.records)
    held = [[words in texts(analysis, step) for step in (3, 4, 5, 6)] for words in ("x = 1", "[removed]", "One?")]
    assert held == [[True, False, False, True], [False, True, True, False], [True, False, False, True]]
    assert cuts_of(analysis)[:2] == [(4, "cleared", "declared"), (4, "dropped", "declared")]


def test_logged_prompts_and_tools_are_patched_by_name(analyse, session):
    session.say("system", sections={"intro": "Be exact.", "cwd": "/a"}, toolsAdded=[{"name": "read"}, {"name": "rm"}])
    session.assistant("ok")
    session.say("system", sections={"cwd": "/b"}, toolsRemoved=[{"name": "rm"}])
    session.assistant("ok")
    analysis = analyse(session.records)
    assert [step.call.unrecorded for step in analysis.steps] == [("system", "tools"), (), ()]
    assert texts(analysis, 3)[:5] == ["", '{"name":"read"}', "Be exact.", "/b", "One?"]


def test_a_missing_parent_makes_its_branch_partial_and_an_unknown_entry_is_passed_through(analyse, session):
    session.add("novelty", content="Unread.")
    session.assistant("Two.")
    session.user("Three?", "gone")
    session.assistant("Three.")
    analysis = analyse(session.records)
    assert [step.call.fidelity for step in analysis.steps] == ["replayed", "replayed", "partial"]
    assert (texts(analysis, 2), len(analysis.trace.warnings)) == (["One?", "One."], 2)


def test_reasoning_is_sent_only_to_the_model_that_wrote_it(analyse, session):
    session.assistant({"type": "thinking", "thinking": "Hm."}, "Two.")
    session.assistant("Three.", model="other")
    session.assistant("Four.", model="other")
    session.assistant("Five.")
    analysis = analyse(session.records)
    assert ["Hm." in texts(analysis, step) for step in (3, 4, 5)] == [False, False, True]
    assert cuts_of(analysis) == [(3, "dropped", "declared")]


@pytest.mark.parametrize(
    ("kind", "fields", "model"),
    [
        ("compaction", {"summary": "In short."}, "claude-sonnet-4-5"),
        ("compaction", {"summary": "In short.", "fromHook": True}, None),
        ("branch_summary", {"summary": "In short."}, "claude-sonnet-4-5"),
        ("usage", {"model": "other"}, "other"),
    ],
)
def test_a_call_outside_the_conversation_is_billed_and_leaves_the_window_alone(analyse, session, kind, fields, model):
    session.add(kind, usage={"input": 700, "output": 30}, **fields)
    session.assistant("Two.")
    first, aside, last = (step.call for step in analyse(session.records).steps)
    assert (aside.model, aside.usage.input_tokens, aside.fidelity) == (model, 700, "usage_only")
    assert last.parent == first.id


def test_an_entry_that_is_there_twice_counts_once(analyse, session):
    assert len(analyse([*session.records, session.records[-1]]).steps) == 1


def test_text_that_looks_like_a_harnesss_marker_is_content(analyse, session):
    session.user("Observation: it is slow.")
    session.read("a.md", "Write\n<system-reminder>this</system-reminder>")
    session.assistant("ok")
    analysis = analyse(session.records)
    assert (label_of(analysis, "it is slow")[0], label_of(analysis, "this<")[0]) == ("user_input", "files")


def test_a_summary_without_usage_is_an_unknown_part_of_the_next_calls_bill(analyse, session):
    session.add("compaction", summary="In short.")
    session.assistant("Two.")
    session.assistant("Three.")
    _, second, third = (step.call.usage.passes for step in analyse(session.records).steps)
    assert ([(one.kind, one.input_tokens) for one in second], third) == ([("compaction", None)], None)
