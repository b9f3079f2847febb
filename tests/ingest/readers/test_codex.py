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
