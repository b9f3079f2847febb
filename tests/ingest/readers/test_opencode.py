import json

import pytest

from inview.ingest import load
from inview.ingest.assembly.native.writer import native_lines

from formats.opencode import START, assistant, export, step, tool, user
from logs import analysed, cuts_of, label_of, number_of, text, texts, write

CLEARED = "[Old tool result content cleared]"


def test_each_step_of_a_message_is_a_call_and_the_messages_own_tokens_are_not(analyse):
    steps = step(tool("a.py", "A")), step(tool("b.py", "B"), tokens=1100), step("Done.", tokens=1200)
    analysis = analyse([export(user("Go."), assistant(*steps, tokens={"input": 1200}))])
    assert [one.reported_tokens for one in analysis.steps] == [1000, 1100, 1200]
    assert texts(analysis, 2) == ["Go.", '{"filePath":"a.py"}', "A"]
    assert [(r.artifact, r.first_step) for r in analysis.references] == [("a.py", 2), ("b.py", 3)]


@pytest.mark.parametrize(("total", "output"), [(1140, 140), (1100, 100), (None, 100)])
def test_reasoning_is_counted_in_the_output_once(analyse, total, output):
    analysis = analyse([export(user("Go."), assistant(step("ok", output=100, reasoning=40, total=total)))])
    assert analysis.steps[0].call.usage.output_tokens == output


def test_a_pruned_result_is_resident_until_the_time_it_was_pruned(analyse):
    read = tool("a.py", "x = 1", time={"compacted": START + 3500})
    claim = assistant(step("`a.py` defines `x`."))
    analysis = analyse([export(user("Go."), assistant(step(read)), assistant(step("ok")), user("And?"), claim)])
    assert (texts(analysis, 2)[2], texts(analysis, 3)[2]) == ("x = 1", CLEARED)
    assert cuts_of(analysis) == [(3, "cleared", "declared")]
    assert [judgement.verdict for judgement in analysis.judgements] == ["evicted"]


@pytest.mark.parametrize(("tail", "kept"), [(None, []), ("m3", ["Two?", "Two."])])
def test_history_restarts_at_a_compaction(analyse, tail, kept):
    turns = user("One?"), assistant(step("One.")), user("Two?"), assistant(step("Two."))
    pair = user({"type": "compaction", "auto": True, "tail_start_id": tail}), assistant(step("In short."), summary=True)
    analysis = analyse([export(*turns, *pair, assistant(step("ok")))])
    assert texts(analysis, 4) == ["What did we do so far?", "In short.", *kept]
    assert [(cut.step, cut.kind, cut.trigger) for cut in analysis.pruning] == [(4, "compacted", "auto")]
    assert analysis.steps[2].call.fidelity == ("partial" if tail else "replayed")


def test_a_compaction_that_failed_cuts_nothing_and_its_headers_are_not_kept(analyse):
    error = {"name": "APIError", "data": {"message": "Overloaded", "responseHeaders": {"set-cookie": "SECRET"}}}
    pair = user({"type": "compaction"}), assistant([text("In sh")], summary=True, error=error)
    analysis = analyse([export(user("One?"), *pair, assistant(step("ok")))])
    assert [one.call.error for one in analysis.steps] == ["APIError: Overloaded", None]
    assert (texts(analysis, 2), analysis.pruning) == (["One?", "What did we do so far?"], [])
    assert b"SECRET" not in b"".join(native_lines(analysis.trace))


def test_an_aborted_reply_is_sent_again_with_a_stand_in_for_its_result(analyse):
    aborted = {"name": "MessageAbortedError"}
    stopped = assistant(step(tool("a.py", None, status="running"))[:-1], error=aborted), assistant(error=aborted)
    analysis = analyse([export(user("Go."), *stopped, assistant(step("ok")))])
    assert [one.reported_tokens for one in analysis.steps] == [None, 1000]
    assert texts(analysis, 2)[-1] == "[Tool execution was interrupted]"


def test_a_command_that_the_user_ran_is_history_and_no_call(analyse):
    analysis = analyse([export(user("!ls"), assistant([tool("", "a.py", "bash")]), assistant(step("ok")))])
    assert (len(analysis.steps), texts(analysis, 1)[-1]) == (1, "a.py")


def test_calls_that_were_reverted_were_still_made(analyse):
    turns = user("One?"), assistant(step("One.")), user("Two?"), assistant(step("Two."))
    analysis = analyse([export(*turns, revert={"messageID": "m3"})])
    assert (texts(analysis, 2), analysis.pruning) == (["One?", "One.", "Two?"], [])


def test_an_attached_file_is_delivered_by_the_harness_for_its_lines(analyse):
    read = 'Called the Read tool with the following input: {"filePath":"/repo/a.py"}'
    body = "<content>\n1: x = 1\n2: y = 2\n\n(Showing lines 1-2 of 9. Use offset=3 to continue.)\n</content>"
    harness = [text(words) | {"synthetic": True} for words in (read, body)]
    others = {"type": "file", "mime": "text/plain", "url": "file:///repo/a.py"}, text("Hidden.") | {"ignored": True}
    analysis = analyse([export(user("See @a.py", *harness, *others), assistant(step("ok")))])
    assert texts(analysis, 1) == ["See @a.py", read, body]
    assert [label_of(analysis, words)[0] for words in ("Called", "x = 1")] == ["environment_feedback", "files"]
    assert [(r.artifact, r.lines, r.total_lines) for r in analysis.references] == [("a.py", ((1, 2),), 9)]


def test_a_fetched_page_is_the_page_and_not_a_digest(analyse):
    fetch = tool("", "The limit is 40.", "webfetch", input={"url": "https://example.com/a"})
    claim = step("https://example.com/a says that the limit is 40.")
    analysis = analyse([export(user("Go."), assistant(step(fetch), claim))])
    assert [judgement.verdict for judgement in analysis.judgements] == ["supported"]
    assert label_of(analysis, "The limit") == ("retrieved_data", "EXTERNAL_UNTRUSTED")


def test_a_child_session_joins_its_parent_and_others_stay_apart(tmp_path):
    task = tool("", "It is fine.", "task", metadata={"sessionId": "ses_2"})
    write(tmp_path / "logs/a", [export(user("Check."), assistant(step("It is fine.")), id="ses_2", parentID="ses_1")])
    write(tmp_path / "logs/b", [export(user("Go."), assistant(step(task)))])
    analysis = analysed(tmp_path / "logs")
    assert [(agent.id, agent.parent) for agent in analysis.trace.agents] == [("main", None), ("ses_2", "main")]
    assert {(b.kind, b.author) for b in analysis.trace.blocks if b.author} == {
        ("task", "main"),
        ("tool_result", "ses_2"),
    }
    write(tmp_path / "logs/c", [export(user("Hi"), assistant(step("ok")), id=name) for name in ("ses_3", "ses_4")])
    assert [trace.id for trace in load(tmp_path / "logs")] == ["ses_1", "ses_3", "ses_4"]


def test_blocks_point_at_their_own_lines(tmp_path):
    saved = json.dumps(export(user("Go."), assistant(step("Needle."))), indent=1)
    (tmp_path / "log").write_text(saved)
    analysis = analysed(tmp_path / "log")
    assert "Needle." in saved.split("\n")[analysis.trace.blocks[number_of(analysis, "Needle")].line + 1]


def test_the_summariser_gets_no_tail_and_only_the_start_of_a_long_result(analyse):
    first = user("One?"), assistant(step(tool("a.py", "x" * 2000 + "END"))), assistant(step("One."))
    pair = user({"type": "compaction", "tail_start_id": "m4"}), assistant(step("In short."), summary=True)
    analysis = analyse([export(*first, user("Two?"), assistant(step("Two.")), *pair, assistant(step("ok")))])
    assert texts(analysis, 4) == ["One?", '{"filePath":"a.py"}', "x" * 2000 + "\n[truncated]", "One."]
    assert cuts_of(analysis) == [(5, "compacted", "declared")]


def test_a_warning_stays_with_its_own_session(tmp_path):
    delegates = assistant(step(tool("", "Done.", "task", metadata={"sessionId": "ses_child"})))
    first, second = load(write(tmp_path / "log", [export(delegates), export(assistant(step("ok")), id="ses_2")]))
    assert (first.warnings, second.warnings) == (("1 subagent whose file is missing, at line 1 of log",), ())


def test_a_message_that_is_there_twice_counts_once(analyse):
    session = export(user("Go."), assistant(step("ok")))
    session["messages"] *= 2
    assert len(analyse([session]).steps) == 1
