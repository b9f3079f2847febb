import json

import pytest

from inview.ingest import load
from inview.models.context.search import seen

from logs import Rollout, analysed, cuts_of, item, label_of, texts, write

PROMPT = "You are a test agent."


@pytest.fixture
def rollout():
    return Rollout()


@pytest.mark.parametrize("order", ["call usage output", "call output usage", "usage call output"])
def test_a_result_is_input_to_the_next_call_wherever_the_usage_is_written(rollout, analyse, order):
    rollout.say("user", "Go.")
    writes = {
        "call": lambda: rollout.call("c", "date"),
        "usage": lambda: rollout.usage(500),
        "output": lambda: rollout.output("c", "Monday"),
    }
    for name in order.split():
        writes[name]()
    for name in order.split():
        {"call": lambda: rollout.say("assistant", "Done."), "usage": lambda: rollout.usage(600)}.get(name, list)()
    analysis = analyse(rollout.records)
    assert [step.reported_tokens for step in analysis.steps] == [500, 600]
    assert (texts(analysis, 1), texts(analysis, 2)[-1]) == ([PROMPT, "Go."], "Monday")
    assert (analysis.budgets[0].window, analysis.budgets[0].window_from) == (9000, "the trace")


def test_a_repeated_usage_event_is_no_call_and_an_interrupted_response_is_one(rollout, analyse):
    rollout.turn("One?", "One.")
    rollout.usage(1000, moved=False)
    rollout.say("user", "Two?")
    rollout.say("assistant", "Tw")
    rollout.turn("Three?", "Three.", 1200)
    assert [step.reported_tokens for step in analyse(rollout.records).steps] == [1000, None, 1200]


def test_an_encrypted_compaction_leaves_absence_uncertain(rollout, analyse):
    rollout.turn("Keep me.", "Lose me.")
    rollout.add("compacted", message="", replacement_history=[item("user", "Keep me."), {"type": "compaction"}])
    rollout.turn("Next.", "ok", 300)
    analysis = analyse(rollout.records)
    assert texts(analysis, 2) == [PROMPT, "Keep me.", "", "Next."]
    assert cuts_of(analysis) == [(2, "compacted", "declared")]
    assert seen(analysis, "Lose me").sightings[1].doubt


def test_an_old_compaction_keeps_the_users_messages_and_its_summary(rollout, analyse):
    rollout.turn("Keep me.", "Lose me.")
    rollout.add("compacted", message="In short.")
    rollout.turn("Next.", "ok")
    assert texts(analyse(rollout.records), 2) == [PROMPT, "Keep me.", "In short.", "Next."]


def test_a_rollback_removes_the_latest_turns(rollout, analyse):
    rollout.turn("One?", "One.")
    rollout.say("developer", "A context update.")
    rollout.turn("Two?", "Two.")
    rollout.add("event_msg", type="thread_rolled_back", num_turns=1)
    rollout.turn("Three?", "Three.")
    analysis = analyse(rollout.records)
    assert texts(analysis, 3) == [PROMPT, "One?", "One.", "Three?"]
    assert cuts_of(analysis) == [(3, "rewound", "declared")]


@pytest.mark.parametrize(("model", "shed"), [("gpt-5.4", True), ("gpt-5.6", False)])
def test_earlier_reasoning_is_shed_at_a_new_turn_by_the_models_that_do(analyse, model, shed):
    rollout = Rollout(model=model)
    rollout.say("user", "One?")
    rollout.add("response_item", type="reasoning", summary=[{"type": "summary_text", "text": "Hmm."}])
    rollout.usage(1000)
    rollout.say("assistant", "One.")
    rollout.usage(1020)
    rollout.turn("Two?", "Two.", 1030)
    analysis = analyse(rollout.records)
    assert ("Hmm." not in texts(analysis, 3), len(analysis.pruning), analysis.cuts) == (shed, shed, [])


def forked(parent):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent.records[0]["payload"]["id"]}}}
    child = Rollout("01900000-5000-7000-8000-000000000002", forked_from_id="p", source=source, agent_nickname="Scout")
    child.records, child.total = child.records[:1] + parent.records, parent.total
    child.add("event_msg", type="task_started", turn_id="01900000-6000-7000-8000-000000000000")
    child.turn("Your task.", "My report.", 1300)
    return child


def test_a_forks_copy_of_its_parent_is_context_and_not_calls(rollout, tmp_path):
    rollout.add("event_msg", type="task_started", turn_id="01900000-1000-7000-8000-000000000000")
    rollout.turn("One?", "One.")
    write(tmp_path / "logs/parent", rollout.records)
    alone = analysed(write(tmp_path / "logs/child", forked(rollout).records))
    assert [step.reported_tokens for step in alone.steps] == [1300]
    assert texts(alone, 1) == [PROMPT, "One?", "One.", "Your task."]
    (family,) = load(tmp_path / "logs")
    assert [(agent.name, agent.parent) for agent in family.agents] == [(None, None), ("Scout", "main")]


def test_the_middle_of_an_overlong_result_is_not_delivered(rollout, analyse):
    rollout.call("c", "cat big.txt")
    rollout.usage(1000)
    rollout.output("c", "head " * 100 + "MIDDLE" + " tail" * 100)
    rollout.turn("So?", "ok", 1200)
    found = seen(analyse(rollout.records), "MIDDLE")
    assert (len(found.matches), found.sightings[1].resident) == (1, False)


def test_harness_text_is_not_the_user_unless_the_user_typed_it(rollout, analyse):
    rollout.say("user", "# AGENTS.md instructions for /repo")
    rollout.say("user", "<environment_context>typed</environment_context>")
    rollout.add("event_msg", type="user_message", message="<environment_context>typed</environment_context>")
    rollout.say("assistant", "ok")
    analysis = analyse(rollout.records)
    assert label_of(analysis, "AGENTS.md") == ("system_instructions", "APPLICATION")
    assert label_of(analysis, "typed") == ("user_input", "USER")


def test_code_mode_reads_through_its_script(rollout, analyse):
    script = f"const r = await tools.exec_command({{cmd: {json.dumps('cat a.py')}, workdir: '/repo/src'}}); text(r)"
    rollout.add("response_item", type="custom_tool_call", name="exec", call_id="c", input=script)
    parts = [
        {"type": "input_text", "text": words} for words in ("Script completed\nWall time 0 seconds\nOutput:\n", "x = 1")
    ]
    rollout.add("response_item", type="custom_tool_call_output", call_id="c", output=parts)
    rollout.usage(1000)
    rollout.turn("So?", "ok", 1100)
    assert [(r.artifact, r.lines) for r in analyse(rollout.records).references] == [("src/a.py", ((1, 1),))]


def test_an_error_is_a_failed_call(rollout, analyse):
    rollout.say("user", "Go.")
    rollout.add("event_msg", type="error", message="context window exceeded")
    assert [step.call.error for step in analyse(rollout.records).steps] == ["context window exceeded"]


@pytest.mark.parametrize("twice", [False, True])
def test_a_failed_turn_is_one_failed_call(rollout, analyse, twice):
    rollout.turn("One?", "One.")
    rollout.say("user", "Two?")
    if twice:
        rollout.add("event_msg", type="error", message="No room in the context window.")
    error = {"message": "No room.", "codex_error_info": "context_window_exceeded"}
    rollout.add("event_msg", type="task_complete", error=error)
    analysis = analyse(rollout.records)
    assert [bool(step.call.error) for step in analysis.steps] == [False, True]
    assert "budget.refused" in [finding.rule for finding in analysis.findings]


def with_metadata(rollout, **metadata):
    rollout.records[-1]["metadata"] = metadata


def test_a_reply_that_broke_off_is_input_to_the_retry(rollout, analyse):
    rollout.say("user", "Go.")
    for reply, sampled in (("Lost.", 1), ("Again.", 2), ("And more.", 2)):
        rollout.say("assistant", reply)
        with_metadata(rollout, sampled_through_sequence=sampled)
    rollout.usage(700)
    analysis = analyse(rollout.records)
    assert [(step.reported_tokens, bool(step.call.error)) for step in analysis.steps] == [(None, True), (700, False)]
    assert texts(analysis, 2) == [PROMPT, "Go.", "Lost."]


def usage_record(identity, tokens, **more):
    return {
        "response_id": identity,
        "usage": {"input_tokens": tokens, "cached_input_tokens": 0, "output_tokens": 9} | more,
    }


@pytest.mark.parametrize("order", ["record event", "event record", "record", "record record event"])
def test_usage_that_is_logged_twice_counts_once(rollout, analyse, order):
    for tokens in (500, 600):
        rollout.say("user", f"{tokens}?")
        rollout.say("assistant", "ok")
        for source in order.split():
            if source == "record":
                rollout.add("token_usage_record", **usage_record(f"r{tokens}", tokens))
            else:
                rollout.usage(tokens)
    assert [step.reported_tokens for step in analyse(rollout.records).steps] == [500, 600]


def compacted_twice(where):
    rollout = Rollout()
    for number in (1, 2):
        rollout.turn(f"{number}?", f"{number}.", 1000 * number)
        record = usage_record(f"r{number}", 1000 * number + 50)
        if where == "its own record":
            rollout.add("token_usage_record", **record)
        named = {"compaction_response_id": f"r{number}", "latest_token_usage_record": record} if where else {}
        rollout.add("compacted", message="", replacement_history=[{"type": "compaction"}], **named)
    rollout.turn("3?", "3.", 300)
    return rollout.records


@pytest.mark.parametrize("where", ["its own record", "the compaction"])
def test_a_compaction_with_usage_is_a_call_that_writes_the_summary(tmp_path, where):
    analysis = analysed(write(tmp_path / "log", compacted_twice(where)))
    calls = analysis.trace.invocations
    assert [call.usage.input_tokens for call in calls] == [1000, 1050, 2000, 2050, 300]
    assert analysis.trace.blocks[calls[1].output[0][0]].kind == "summary"
    assert cuts_of(analysis) == [(3, "compacted", "declared"), (5, "compacted", "declared")]
    (unbilled,) = load(write(tmp_path / "log", compacted_twice(None)))
    assert [call.id for call in calls[::2]] == [call.id for call in unbilled.invocations]
    assert [len(call.usage.passes or ()) for call in (*calls, *unbilled.invocations)] == [0, 0, 0, 0, 0, 0, 1, 1]


def test_all_that_bears_on_the_bill_is_kept(analyse):
    rollout = Rollout(model_provider="openai")
    for tier in ({"service_tier": "priority"}, {}):
        rollout.add("event_msg", type="thread_settings_applied", thread_settings=tier)
        for action in ("search", "open_page"):
            rollout.add("response_item", type="web_search_call", action={"type": action})
        rollout.add("token_usage_record", **usage_record(f"r{tier}", 900, cache_write_input_tokens=800))
    usages = [step.call.usage for step in analyse(rollout.records).steps]
    assert [usage.service_tier for usage in usages] == ["priority", None]
    assert {(u.input_tokens, u.cache_write_tokens, u.web_searches, u.provider) for u in usages} == {
        (900, 800, 1, "openai")
    }


def pieces(*words):
    return [{"type": "input_text", "text": text} for text in words]


@pytest.mark.parametrize(
    ("output", "sent"),
    [
        ("12345678", "12345678"),
        ("123456789", "1234…1 tokens truncated…6789"),
        ("あいうえお", "あ…2 tokens truncated…お"),
        (pieces("1", "abcdefgh", "x", "y"), "1\nab…1 tokens truncated…gh\n[omitted 2 text items ...]"),
    ],
)
def test_a_result_is_cut_to_its_own_limit_as_codex_cuts_it(rollout, analyse, output, sent):
    rollout.call("c", "date")
    rollout.output("c", output)
    with_metadata(rollout, fallback_token_limit_override=2)
    rollout.say("assistant", "ok")
    assert texts(analyse(rollout.records), 2)[-1] == sent


def test_a_policy_in_bytes_counts_the_characters_that_it_cuts(rollout, analyse):
    rollout.add("turn_context", truncation_policy={"mode": "bytes", "limit": 5})
    rollout.call("c", "date")
    rollout.output("c", "abcéédef")
    rollout.say("assistant", "ok")
    assert texts(analyse(rollout.records), 2)[-1] == "abc…2 chars truncated…def"


@pytest.mark.parametrize("command_id", ["c", "exec-1"])
def test_a_commands_whole_output_is_in_the_log_and_in_no_input(rollout, analyse, command_id):
    rollout.call("c", "cat big.txt")
    command = {"type": "CommandExecution", "id": command_id, "aggregated_output": "head MIDDLE tail"}
    rollout.add("event_msg", type="item_completed", item=command)
    rollout.output("c", "head … tail")
    rollout.say("assistant", "ok")
    found = seen(analyse(rollout.records), "MIDDLE")
    assert (len(found.matches), found.sightings[1].resident) == (1, False)


@pytest.mark.parametrize("prompt", [PROMPT, "A newer prompt."])
def test_a_prompt_and_tools_that_are_items_are_sent_once_and_leave_no_doubt(analyse, prompt):
    tool = {"type": "function", "name": "look"}
    rollout = Rollout(dynamic_tools=[tool])
    rollout.add("response_item", type="additional_tools", role="developer", tools=[tool])
    marked = {"content_item_kinds": ["model.base_instructions"]}
    rollout.add("response_item", **item("developer", prompt), internal_chat_message_metadata_passthrough=marked)
    rollout.turn("Go.", "ok")
    analysis = analyse(rollout.records)
    assert sorted(texts(analysis, 1)) == sorted(["", '{"type":"function","name":"look"}', prompt, "Go."])
    assert analysis.steps[0].call.unrecorded == ()


def test_text_that_only_looks_like_a_marker_is_content(rollout, analyse):
    marked = {"content_item_kinds": ["user.text"]}
    rollout.add("response_item", **item("user", "<skill>mine"), internal_chat_message_metadata_passthrough=marked)
    typed = "Observation: odd\n<system-reminder>x</system-reminder>"
    rollout.say("user", typed)
    rollout.add("event_msg", type="item_completed", item={"type": "UserMessage", "content": pieces(typed)})
    rollout.call("c", "cat status.json")
    printed = '{"status": {"job": {"completed": 1}}}\n<system-reminder>x</system-reminder>'
    rollout.output("c", printed)
    blocks = analyse(rollout.records).trace.blocks
    assert {block.kind for block in blocks if block.role == "user"} == {"user_message"}
    assert (blocks[-1].text, blocks[-1].author) == (printed, None)


def test_mail_between_agents_is_input_and_bookkeeping_is_not(rollout, analyse):
    rollout.add("inter_agent_communication_metadata", trigger_turn=False)
    rollout.add("inter_agent_communication", author="/root/scout", recipient="/root", content="All dry.")
    rollout.add("new_bookkeeping", id=7)
    rollout.add("hologram", text="Hello.")
    rollout.time = "at noon"
    rollout.say("assistant", "ok")
    analysis = analyse(rollout.records)
    assert texts(analysis, 1) == [PROMPT, "All dry."]
    warnings = [warning.partition(",")[0] for warning in analysis.trace.warnings]
    assert warnings == ["1 record of unknown type 'hologram'", "1 unreadable time"]


@pytest.mark.parametrize("repeated", ["each line", "the whole log"])
def test_records_that_are_there_twice_count_once(rollout, tmp_path, repeated):
    for minute in range(3):
        rollout.time = f"2026-01-05T10:0{minute}:00Z"
        rollout.turn("Again?", "Yes.", 1000 + minute)
    rollout.time = "2026-01-05T10:09:00Z"
    rollout.add("event_msg", type="task_complete")
    doubled = [record for record in rollout.records for _ in range(2)]
    analysis = analysed(write(tmp_path / "log", doubled if repeated == "each line" else rollout.records * 2))
    assert [step.reported_tokens for step in analysis.steps] == [1000, 1001, 1002]
    assert texts(analysis, 3) == [PROMPT, "Again?", "Yes.", "Again?", "Yes.", "Again?"]
