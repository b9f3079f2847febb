import pytest

from inview.ingest import load

from formats.gemini_cli import LOG, answer, header, read, reply, said
from logs import analysed, cuts_of, label_of, texts, write

ARGUMENTS = '{"file_path":"a.py"}'
MASKED = "<tool_output_masked>\nx\n\nOutput too large. Full output available at: /tmp/out.txt\n</tool_output_masked>"
TURNS = [said("u1", "One?"), reply("g1", "One."), said("u2", "Two?"), reply("g2", "Two.")]


def document(*messages, **more):
    return [header(**more) | {"messages": list(messages)}]


def test_a_document_and_a_journal_give_the_same_calls_with_each_result_once(analyse):
    for records in (LOG, document(LOG[1], LOG[3], LOG[5])):
        analysis = analyse(records)
        assert [step.reported_tokens for step in analysis.steps] == [1000, 1100]
        assert texts(analysis, 2) == ["What is in notes.md?", '{"file_path":"notes.md"}', "buy milk"]


@pytest.mark.parametrize("tokens", [None, {"input": 0, "output": 0}])
def test_tool_calls_split_off_by_a_notice_belong_to_the_reply_before(analyse, tokens):
    notice = {"id": "i", "type": "info", "content": "Update available."}
    split = reply("g2", "", read("c", "a.py", "x = 1")) | {"tokens": tokens}
    analysis = analyse(document(TURNS[0], reply("g1", "Reading."), notice, split, reply("g3", "ok")))
    assert (len(analysis.steps), texts(analysis, 2)) == (2, ["One?", "Reading.", ARGUMENTS, "x = 1"])


@pytest.mark.parametrize(("model", "sent_again"), [("gemini-2.5-pro", False), ("gemini-3.5-flash", True)])
def test_reasoning_is_output_and_only_some_models_get_it_back(analyse, model, sent_again):
    thoughts = [{"subject": "Plan", "description": "Read it."}]
    first = reply("g1", "", read("c", "a.py", "x"), model=model, thoughts=thoughts)
    first["tokens"]["thoughts"] = 200
    analysis = analyse([header(), TURNS[0], first, reply("g2", "ok", tokens=1300)])
    assert (analysis.steps[0].call.usage.output_tokens, "Plan\nRead it." in texts(analysis, 2)) == (205, sent_again)


@pytest.mark.parametrize(("to", "kept", "parent"), [("u2", ["One?", "One."], "g1"), ("unknown", [], None)])
def test_a_rewind_keeps_the_undone_calls_and_branches_before_them(analyse, to, kept, parent):
    analysis = analyse([header(), *TURNS, {"$rewindTo": to}, said("u3", "Three?"), reply("g3", "Three.")])
    assert (texts(analysis, 3), analysis.steps[2].call.parent) == ([*kept, "Three?"], parent)
    assert cuts_of(analysis) == [(3, "rewound", "declared")]


def test_compression_keeps_its_tail_under_new_ids_and_its_canned_reply_is_no_call(analyse):
    snapshot = "<scratchpad></scratchpad><state_snapshot>In short.</state_snapshot>"
    kept = [
        said("n1", snapshot),
        said("n2", "Got it.", kind="gemini"),
        said("n3", "Two?"),
        said("n4", "Two.", kind="gemini"),
    ]
    analysis = analyse([header(), *TURNS, {"$set": {"messages": kept}}, reply("g3", "ok")])
    assert (texts(analysis, 3), cuts_of(analysis)) == (
        [snapshot, "Got it.", "Two?", "Two."],
        [(3, "compacted", "declared")],
    )
    assert [analysis.trace.blocks[number].text for number in analysis.pruning[0].blocks] == ["One?", "One."]
    assert label_of(analysis, "In short")[0] == "session_history"


@pytest.mark.parametrize("call_id", [{"id": "c"}, {}])
def test_a_journal_shows_when_a_result_was_masked(analyse, call_id):
    call = {"functionCall": {"name": "read_file", "args": {"file_path": "a.py"}, **call_id}}
    copies = [said("n1", "One?"), said("n2", call, kind="gemini"), said("n3", answer("c", MASKED))]
    copies.append(said("n4", "Read.", kind="gemini"))
    before = [TURNS[0], reply("g1", "", read("c", "a.py", "x = 1\n" * 99)), reply("g2", "Read.")]
    analysis = analyse([header(), *before, *copies, {"$set": {"messages": copies}}, reply("g3", "ok")])
    assert (texts(analysis, 2)[-1], texts(analysis, 3)) == ("x = 1\n" * 99, ["One?", ARGUMENTS, MASKED, "Read."])
    assert (cuts_of(analysis), len(analysis.trace.blocks)) == ([(3, "externalised", "declared")], 6)


def test_a_document_has_lost_what_was_masked_and_accuses_nobody(analyse):
    batch = {"result": [answer("c", MASKED), answer("d", "y = 2")]}
    calls = read("c", "a.py", "") | batch, read("d", "b.py", "") | batch
    analysis = analyse(document(TURNS[0], reply("g1", "", *calls), reply("g2", "`a.py` has no tests at all.")))
    assert [step.call.fidelity for step in analysis.steps] == ["replayed", "partial"]
    assert (texts(analysis, 2)[3:], analysis.findings) == ([MASKED, "y = 2"], [])


def test_a_message_that_is_written_again_late_replaces_itself(analyse):
    again = reply("g1", "One.", read("c", "a.py", "x = 1"))
    analysis = analyse([header(), *TURNS[:2], {"$set": {"messages": TURNS[:2]}}, again, reply("g2", "ok")])
    assert (len(analysis.steps), texts(analysis, 2)) == (2, ["One?", "One.", ARGUMENTS, "x = 1"])


@pytest.mark.parametrize("joined", [False, True])
def test_the_harnesss_context_and_attached_files_are_not_the_users_words(analyse, joined):
    context = said("c", "<session_context>\n- **Workspace Directories:**\n  - /repo\n</session_context>")
    pieces = ["See @a.py", "\n--- Content from referenced files ---", "\nContent from @a.py:\n", "x = 1"]
    asked = said("u", *pieces) | ({"content": "".join(pieces)} if joined else {})
    analysis = analyse([header(), {"$set": {"messages": [context], "summary": "A look"}}, asked, reply("g", "ok")])
    sources = [label_of(analysis, words)[0] for words in ("Workspace", "See", "x = 1")]
    assert sources == ["environment_feedback", "user_input", "files"]
    assert (analysis.trace.project, analysis.trace.title) == ("/repo", "A look")
    assert [(r.artifact, r.state) for r in analysis.references] == [("a.py", "admitted")]


def test_an_image_is_not_counted_as_text_and_a_cancelled_read_delivers_nothing(analyse):
    image = read("c", "a.png", "Binary content.")
    image["result"].append({"inlineData": {"mimeType": "image/png", "data": "QUJD" * 999}})
    cancelled = read("d", "b.py", "Stopped by the user") | {"status": "cancelled"}
    analysis = analyse(document(TURNS[0], reply("g1", "", image, cancelled), reply("g2", "ok")))
    assert "QUJD" not in "".join(texts(analysis, 2))
    assert [(r.artifact, r.state) for r in analysis.references] == [("a.png", "admitted"), ("b.py", "attempted")]


def test_an_api_error_is_a_failed_call(analyse):
    errors = [{"id": words, "type": "error", "content": words} for words in ("Unknown command", "[API Error: 400]")]
    analysis = analyse(document(TURNS[0], *errors, TURNS[1]))
    assert ([step.call.error for step in analysis.steps], texts(analysis, 2)) == (["[API Error: 400]", None], ["One?"])


def test_opening_a_session_opens_its_subagents_and_theirs(tmp_path):
    delegated = read("c", "", "Fine.") | {"name": "invoke_agent", "agentId": "kid"}
    path = write(tmp_path / "session.jsonl", [header(), TURNS[0], reply("g1", "", delegated)])
    for folder, name in (("s-1", "kid"), ("kid", "grandkid")):
        write(
            tmp_path / folder / f"{name}.jsonl", [header(name, kind="subagent"), said("u", "Check."), reply(name, "ok")]
        )
    trace = analysed(path).trace
    assert [(agent.id, agent.parent) for agent in trace.agents] == [
        ("main", None),
        ("kid", "main"),
        ("grandkid", "kid"),
    ]
    assert {(b.kind, b.author) for b in trace.blocks if b.author} == {
        ("tool_result", "kid"),
        ("task", "main"),
        ("task", "kid"),
    }


def test_a_session_id_names_no_folder_outside_the_logs_own(tmp_path):
    write(tmp_path / "other.jsonl", LOG)
    assert len(load(write(tmp_path / "chats/session.jsonl", [header(".."), *TURNS]))) == 1


def test_recordings_of_one_session_are_apart_unless_one_is_a_copy(tmp_path):
    write(tmp_path / "chats/a.json", document(*TURNS[:2]))
    write(tmp_path / "chats/a.jsonl", [header(), *TURNS])
    write(tmp_path / "chats/b.json", document(*TURNS[2:], startTime="2026-01-05T11:00:00Z"))
    write(
        tmp_path / "chats/c.json",
        document(said("u", "Check."), reply("g", "ok"), kind="subagent", startTime="2026-01-05T10:30:00Z"),
    )
    first, second = load(tmp_path / "chats")
    assert (len(first.invocations), len(first.agents), len(second.invocations), first.id == second.id) == (
        3,
        2,
        1,
        False,
    )


def test_a_patch_that_removes_and_reorders_messages_is_a_compression(analyse):
    summary = "<state_snapshot>In short.</state_snapshot>"
    patch = {"$patch": {"removeIds": ["u1", "g1"], "orderIds": ["s", "u2", "g2"]}}
    analysis = analyse([header(), *TURNS, said("s", summary), patch, reply("g3", "ok")])
    assert (texts(analysis, 2), texts(analysis, 3)) == (["One?", "One.", "Two?"], [summary, "Two?", "Two."])
    assert (cuts_of(analysis), analysis.trace.warnings) == ([(3, "compacted", "declared")], ())


@pytest.mark.parametrize("listed", [True, False])
def test_a_patched_result_changes_only_for_later_calls(analyse, listed):
    update = {"id": "g1", "toolCalls": [{"id": "c", "result": [answer("c", MASKED)]}]}
    patch = {"$patch": {"updates": [update]} if listed else update}
    turns = TURNS[0], reply("g1", "", read("c", "a.py", "x = 1")), reply("g2", "Two.")
    analysis = analyse([header(), *turns, patch, reply("g3", "ok")])
    assert (texts(analysis, 2)[2], texts(analysis, 3)[2]) == ("x = 1", MASKED)
    assert cuts_of(analysis) == [(3, "externalised", "declared")]


def test_a_rewind_that_is_there_twice_counts_once(analyse):
    analysis = analyse([header(), *TURNS, {"$rewindTo": "u2"}, {"$rewindTo": "u2"}, reply("g3", "ok")])
    assert texts(analysis, 3) == ["One?", "One."]


def test_a_snapshot_that_the_user_pastes_is_their_message(analyse):
    pasted = said("u3", "Explain <state_snapshot>x</state_snapshot>")
    assert label_of(analyse([header(), *TURNS, pasted, reply("g3", "ok")]), "Explain") == ("user_input", "USER")


def test_a_subagent_whose_file_is_missing_is_counted(analyse):
    delegated = reply("g1", "", read("c", "a.py", "Done.") | {"agentId": "child"})
    assert analyse([header(), delegated]).trace.warnings[0].startswith("1 subagent whose file is missing")


def test_a_journal_that_has_lost_its_start_is_partial(analyse):
    assert [step.call.fidelity for step in analyse(TURNS[1:]).steps] == ["partial", "partial"]
