import json
import zipfile

import pytest
from openhands_logs import PROMPT, Legacy, Sdk, metrics

from inview.ingest import load
from inview.ingest.loading.scan import LoadedTrace, read_path

from logs import analysed, cuts_of, label_of, text, texts, write


@pytest.fixture
def sdk():
    conversation = Sdk()
    conversation.say("user", "Go.")
    return conversation


@pytest.fixture
def legacy():
    return Legacy()


def after_the_task(analysis, step):
    """A step's input from the first message on, without tool calls."""
    held = texts(analysis, step)
    return [one for one in held[held.index("Go.") + 1 :] if not one.startswith("{")]


def reported(analysis):
    return [step.reported_tokens for step in analysis.steps]


def test_actions_of_one_response_are_one_call_and_an_unanswered_one_is_not_sent(sdk, analyse):
    for command in ("date", "pwd", "never"):
        sdk.act(command, "r1")
    sdk.observe("date", content="Monday")
    sdk.add("UserRejectObservation", tool_call_id="pwd", rejection_reason="no")
    sdk.say("assistant", "Done.")
    analysis = analyse(sdk.events)
    assert [sum(stop - start for start, stop in call.output) for call in analysis.trace.invocations] == [3, 1]
    assert texts(analysis, 2)[-4:] == ['{"command": "date"}', '{"command": "pwd"}', "Monday", "Action rejected: no"]


SHELL = {"kind": "ExecuteBashObservation", "output": "out", "metadata": {"working_dir": "/w", "exit_code": 2}}


@pytest.mark.parametrize(
    ("observation", "sent", "failed"),
    [
        ({"output": "Edited.", "old_content": "before", "new_content": "after"}, "Edited.", False),
        ({"output": "", "error": "No such line."}, "No such line.", True),
        ({"content": [text("Gone.")], "is_error": True}, "[An error occurred during execution.]\nGone.", True),
        (SHELL, "out\n[Current working directory: /w]\n[Command finished with exit code 2]", False),
    ],
)
def test_an_observation_is_what_the_sdk_renders_of_it(sdk, analyse, observation, sent, failed):
    sdk.act("c")
    sdk.observe("c", **observation)
    sdk.say("assistant", "Done.")
    analysis = analyse(sdk.events)
    assert texts(analysis, 2)[-1] == sent
    assert [block.failed for block in analysis.trace.blocks if block.kind == "tool_result"] == [failed]


@pytest.mark.parametrize(("kind", "limit"), [("TerminalObservation", 30_000), ("MCPToolObservation", 50_000)])
def test_long_output_loses_its_middle_on_the_way(sdk, analyse, kind, limit):
    sdk.act("c")
    sdk.observe("c", kind=kind, content=[text("a " * 15_000 + "needle" + " z" * 15_000)])
    sdk.say("assistant", "Done.")
    analysis = analyse(sdk.events)
    sent = texts(analysis, 2)[-1]
    assert (len(sent), "needle" in sent, "<response clipped>" in sent) == (limit, False, True)
    assert [block.kind for block in analysis.trace.blocks if "needle" in block.text] == ["raw_output"]
    assert cuts_of(analysis) == [(2, "truncated", "declared")]


def test_only_signed_reasoning_is_sent_again(sdk, analyse):
    sdk.act("a", reasoning_content="Plain.")
    sdk.observe("a", content="1")
    sdk.act("b", reasoning_content="Signed.", thinking_blocks=[{"type": "thinking", "thinking": "Signed."}])
    sdk.observe("b", content="2")
    sdk.say("assistant", "Done.")
    assert after_the_task(analyse(sdk.events), 3) == ["1", "Signed.", "2"]


def test_skills_are_rules_and_a_tool_saved_without_its_schema_is_opaque(sdk, analyse):
    sdk.events[0] |= {"dynamic_context": text("Use tabs."), "tools": [{"kind": "FileEditorTool", "description": "Ed"}]}
    sdk.events[1]["extended_content"] = [text("Never push.")]
    sdk.say("assistant", "Done.")
    analysis = analyse(sdk.events)
    assert {label_of(analysis, rule) for rule in ("Use tabs.", "Never push.")} == {
        ("system_instructions", "APPLICATION")
    }
    assert [block.tool for block in analysis.trace.blocks if block.opaque] == ["file_editor"]


def test_a_condensation_replaces_what_it_forgets_and_the_summary_before_it(sdk, tmp_path):
    one, two = sdk.run("a", "one"), sdk.run("b", "two")
    sdk.condense(one, "First summary.")
    sdk.run("c", "three")
    sdk.condense([*two, "an id that no event has"], "Second summary.")
    sdk.say("assistant", "Done.")
    services = {"condenser": metrics(s1=70, s2=50), "default": metrics(a=100, b=200, c=190, last=180)}
    analysis = analysed(sdk.save(tmp_path / "run", stats={"service_to_metrics": services}))
    assert reported(analysis) == [100, 200, 70, 190, 50, 180]
    assert [step.call.fidelity for step in analysis.steps[2:4]] == ["usage_only", "replayed"]
    assert after_the_task(analysis, 4) == ["First summary.", "two"]
    assert after_the_task(analysis, 6) == ["Second summary.", "three"]
    assert cuts_of(analysis) == [(4, "compacted", "declared"), (6, "compacted", "declared")]


@pytest.mark.parametrize(
    ("usages", "totals"),
    [({"a": (900, 0, 100), "b": (105, 100, 50)}, [1000, 155]), ({"a": (900, 0, 100), "b": (155, 100, 50)}, [900, 155])],
)
def test_cache_writes_are_added_where_the_prompt_leaves_them_out(sdk, tmp_path, usages, totals):
    sdk.run("a", "one")
    sdk.run("b", "two")
    stats = {"usage_to_metrics": {"agent": metrics(**usages)}}
    assert reported(analysed(sdk.save(tmp_path / "run", stats=stats))) == totals


def test_a_branch_goes_on_from_its_parent(sdk, analyse):
    fork = sdk.say("assistant", "Which way?")
    sdk.say("user", "Left.")
    sdk.say("assistant", "A wall.")
    sdk.say("user", "Right.", parent_id=fork)
    sdk.say("assistant", "A door.")
    analysis = analyse(sdk.events)
    assert after_the_task(analysis, 3) == ["Which way?", "Right."]
    assert analysis.steps[2].parent is analysis.steps[0]
    assert cuts_of(analysis) == [(3, "rewound", "declared")]


def test_a_branch_takes_back_a_condensation_and_can_return_to_it(sdk, analyse):
    early = sdk.say("assistant", "Which way?")
    sdk.say("user", "Left.")
    fork = sdk.say("assistant", "A wall.")
    sdk.condense([early], "We set out.")
    sdk.say("user", "Climb.")
    condensed = sdk.say("assistant", "Too high.")
    sdk.say("user", "Turn.", parent_id=fork)
    sdk.say("assistant", "A door.")
    sdk.say("user", "Dig.", parent_id=condensed)
    sdk.say("assistant", "A tunnel.")
    analysis = analyse(sdk.events)
    assert after_the_task(analysis, 4) == ["Which way?", "Left.", "A wall.", "Turn."]
    assert after_the_task(analysis, 5) == ["We set out.", "Left.", "A wall.", "Climb.", "Too high.", "Dig."]


def test_a_refused_request_is_a_failed_call(sdk, analyse):
    sdk.add("ConversationErrorEvent", code="LLMContextWindowExceedError", detail="too long")
    sdk.add("ConversationErrorEvent", code="MaxIterationsReached", detail="9")
    sdk.add("NovelEvent", content="Words.")
    trace = analyse(sdk.events).trace
    assert [call.error for call in trace.invocations] == ["LLMContextWindowExceedError: too long"]
    assert trace.outcome == "MaxIterationsReached: 9"
    assert "unknown type 'NovelEvent'" in trace.warnings[0]


@pytest.mark.parametrize("opened", [".", "base_state.json", "events/event-00002-e2.json"])
def test_any_file_of_a_conversation_opens_all_of_it(sdk, tmp_path, opened):
    sdk.run("a", "one")
    sdk.say("assistant", "Done.")
    state = {"stats": {"usage_to_metrics": {"agent": metrics(a=100, b=120)}}, "execution_status": "finished"}
    analysis = analysed(sdk.save(tmp_path / "run", **state) / opened)
    assert (analysis.trace.id, analysis.trace.outcome, reported(analysis)) == ("run", "finished", [100, 120])


def test_each_folder_and_each_export_is_a_conversation(sdk, tmp_path):
    sdk.say("assistant", "Done.")
    sdk.save(tmp_path / "all" / "one")
    sdk.save(tmp_path / "all" / "two")
    with zipfile.ZipFile(tmp_path / "all" / "export.zip", "w") as archive:
        archive.writestr("meta.json", json.dumps({"id": "three", "sandbox_id": "s", "selected_repository": None}))
        for number, event in enumerate(sdk.events):
            archive.writestr(f"event_{number:06}_{event['id']}.json", json.dumps(event))
    assert sorted(found.trace.id for found in read_path(tmp_path / "all")) == ["one", "three", "two"]


def test_calls_after_a_missing_event_are_partial(sdk, tmp_path):
    sdk.run("a", "one")
    sdk.say("assistant", "Done.")
    (sdk.save(tmp_path / "run") / "events" / "event-00003-e3.json").unlink()
    (trace,) = load(tmp_path / "run")
    assert [call.fidelity for call in trace.invocations] == ["replayed", "partial"]
    assert trace.warnings == ("1 missing event, at line 1 of events/event-00004-e4.json",)


def test_pages_of_the_servers_events_are_one_conversation_with_the_state_that_they_carry(sdk, tmp_path):
    sdk.run("a", "one")
    sdk.say("assistant", "Done.", llm_response_id="b")
    sdk.add("ConversationStateUpdateEvent", key="stats", value={"usage_to_metrics": {"agent": metrics(a=10, b=20)}})
    pages = [{"items": sdk.events[:3]}, {"items": sdk.events[2:]}]
    assert reported(analysed(write(tmp_path / "pages", pages))) == [10, 20]


def test_each_line_of_an_evaluation_is_a_trace_with_its_task_and_result(sdk, legacy, tmp_path):
    legacy.respond({"a": "one"})
    sdk.run("a", "one")
    runs = [
        legacy.result(report={"resolved": True}),
        legacy.result(instance_id="task-2", error="Out of turns", test_result={"report": {"resolved": False}}),
        legacy.result(instance_id="task-3", history=sdk.events, metrics=metrics(a=77)),
        legacy.result(instance_id="task-4", history=None),
    ]
    traces = load(write(tmp_path / "output.jsonl", runs))
    assert [(t.task, t.outcome, t.reward, t.invocations[0].usage.input_tokens) for t in traces] == [
        ("task-1", None, 1, 100),
        ("task-2", "Out of turns", 0, 100),
        ("task-3", None, None, 77),
    ]
    assert len({trace.id for trace in traces}) == 3
    assert [trace.warnings for trace in traces] == [(), (), ("1 run with no events, at line 4 of output.jsonl",)]


def test_a_legacy_response_is_one_call_and_bookkeeping_is_not_sent(legacy, analyse):
    legacy.observation("agent_state_changed", "")
    legacy.observation("recall", "Added", repo_instructions="Use tabs.", microagent_knowledge=[])
    legacy.respond({"a": "one", "b": "two"})
    legacy.action("run", "user", command="secret", hidden=True)
    legacy.respond({"bye": None}, "finish", 150)
    analysis = analyse(legacy.events)
    assert (reported(analysis), analysis.trace.outcome) == ([100, 150], "finished")
    assert after_the_task(analysis, 2) == ["Use tabs.", "one", "two"]


def test_events_that_name_no_response_take_the_metrics_between_their_neighbours(legacy, analyse):
    legacy.respond({"a": "one"})
    legacy.observation("error", "Unknown tool.")
    legacy.action("message", content="Shall I?")
    legacy.respond({"b": "two"}, tokens=300)
    legacy.observation("error", "The sandbox stopped.")
    spent = metrics(a=100, plain=200, b=300)
    spent["response_latencies"] = [{"response_id": name} for name in ("a", "bad", "plain", "b")]
    calls = analyse([legacy.result(metrics=spent)]).trace.invocations
    assert [(call.id, call.usage.input_tokens, call.error) for call in calls] == [
        ("a", 100, None),
        ("bad", None, "Unknown tool."),
        ("plain", 200, None),
        ("b", 300, None),
    ]


def test_a_plain_message_has_the_growth_of_the_running_totals(legacy, analyse):
    for total in (100, 250):
        legacy.action("message", more={"llm_metrics": {"accumulated_token_usage": {"prompt_tokens": total}}})
    assert reported(analyse(legacy.events)) == [100, 150]


@pytest.mark.parametrize(
    "forgotten", [{"forgotten_event_ids": [1, 2, 3]}, {"forgotten_events_start_id": 1, "forgotten_events_end_id": 3}]
)
def test_a_legacy_condensation_keeps_the_task(legacy, analyse, forgotten):
    legacy.respond({"a": "one"})
    legacy.respond({"b": "two"})
    legacy.action("condensation", summary="So far.", summary_offset=2, **forgotten)
    legacy.respond({"c": "three"})
    analysis = analyse(legacy.events)
    assert after_the_task(analysis, 3) == ["So far.", "two"]
    assert cuts_of(analysis) == [(3, "compacted", "declared")]


@pytest.mark.parametrize(
    ("config", "held", "kind"),
    [
        ({"type": "observation_masking", "attention_window": 2}, ["<MASKED>", "two"], "cleared"),
        ({"type": "recent", "keep_first": 2, "max_events": 4}, ["two"], "dropped"),
        (
            {"type": "pipeline", "condensers": [{"type": "browser_output_masking", "attention_window": 1}]},
            ["Visited URL \nContent omitted", "two"],
            "cleared",
        ),
    ],
)
def test_a_condenser_that_leaves_no_event_is_applied_from_the_configuration(legacy, analyse, config, held, kind):
    for command, output in (("a", "one"), ("b", "two"), ("c", "three")):
        legacy.respond({command: output}, "browse")
    analysis = analyse([legacy.result(metadata={"condenser_config": config})])
    assert (after_the_task(analysis, 2), after_the_task(analysis, 3)) == (["one"], held)
    assert cuts_of(analysis) == [(3, kind, "declared")]


def test_legacy_output_is_clipped_at_the_configured_size_unless_it_is_a_read(legacy, analyse):
    legacy.respond({"a": "0123456789"})
    legacy.respond({"b": "0123456789"}, "read")
    legacy.respond({"c": ""})
    analysis = analyse([legacy.result(metadata={"llm_config": {"max_message_chars": 4}})])
    assert after_the_task(analysis, 3) == ["01\n[... Observation truncated due to length ...]\n89", "0123456789"]


def test_a_delegate_has_a_window_of_its_own(legacy, analyse):
    asked = legacy.action("delegate", agent="Browser")
    legacy.respond({"look": "A long page."})
    legacy.observation("delegate", "", {"cause": asked}, outputs={"content": "It is long."})
    legacy.respond({"a": "one"})
    analysis = analyse(legacy.events)
    assert [step.call.agent for step in analysis.steps] == ["main", "Browser-1", "main"]
    assert after_the_task(analysis, 3) == ["It is long."]
    assert [block.author for block in analysis.trace.blocks if block.author] == ["Browser-1"]


def test_an_early_history_of_pairs_has_no_responses_and_no_prompt(legacy, analyse):
    legacy.observation("null", "")
    ran = legacy.action("run", command="cat notes.md", thought="Let me look.")
    legacy.observation("run", "buy milk", {"cause": ran}, exit_code=0)
    legacy.action("finish")
    analysis = analyse([legacy.result(history=[legacy.events[start : start + 2] for start in (1, 3, 5)])])
    assert after_the_task(analysis, 2) == ["Let me look.", "buy milk\n[Command finished with exit code 0]"]
    assert analysis.steps[1].call.unrecorded == ("system", "tools")
    assert [(r.artifact, r.state) for r in analysis.references] == [("notes.md", "admitted")]


def test_a_legacy_session_folder_reads_its_cache_once_and_numbered_trajectories_stay_apart(legacy, tmp_path):
    for number in range(6):
        legacy.respond({f"c{number}": "ok"})
    for event in legacy.events:
        write(tmp_path / "all" / "session" / "events" / f"{event['id']}.json", [event])
    write(tmp_path / "all" / "session" / "event_cache" / "0-5.json", [legacy.events[:5]])
    write(tmp_path / "all" / "7.json", [legacy.events[:4]])
    write(tmp_path / "all" / "8.json", [{"trajectory": legacy.events[:6]}])
    found = list(read_path(tmp_path / "all"))
    assert all(isinstance(one, LoadedTrace) and not one.trace.warnings for one in found)
    assert sorted(len(one.trace.invocations) for one in found) == [1, 2, 6]
    assert texts(analysed(tmp_path / "all" / "session" / "events" / "3.json"), 6)[2] == PROMPT
