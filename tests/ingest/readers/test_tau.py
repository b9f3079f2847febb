import json

from inview.ingest import load
from inview.models.context.search import seen

from formats.tau import GREETING, MESSAGES, results, said, simulation, tool_use
from logs import label_of, texts, write


def episode(*messages, task=3, trial=0, reward=1.0, system="Be brief."):
    opening = [{"role": "system", "content": system}, {"role": "user", "content": "Where is my order?"}]
    return {
        "task_id": task,
        "reward": reward,
        "info": {"task": {"instruction": "secret"}},
        "traj": [*opening, *messages],
        "trial": trial,
    }


def reply(content):
    return {"role": "assistant", "content": content}


def test_each_episode_is_a_trace_with_its_task_and_reward(tmp_path):
    same = reply("On its way.")
    episodes = [episode(same), episode(same, trial=1, reward=0.0), episode(same, task=0), episode(same, reward=0.5)]
    (tmp_path / "log").write_text(json.dumps(episodes, indent=2))
    traces = load(tmp_path / "log")
    assert [(trace.task, trace.reward) for trace in traces] == [("3", 1.0), ("3", 0.0), ("0", 1.0), ("3", 0.5)]
    assert len({trace.id for trace in traces}) == 4
    assert traces[1].title == "Task 3, trial 1"
    assert not any("secret" in block.text for block in traces[0].blocks)


def test_two_models_that_open_a_task_alike_give_different_traces(tmp_path):
    runs = [episode(reply("Your id?"), {"role": "user", "content": "u1"}, reply(last)) for last in ("Sent.", "Lost.")]
    one, other = (load(write(tmp_path / "log", [run]))[0] for run in runs)
    assert one.id != other.id


def test_damage_stays_in_its_episode_and_an_empty_one_is_reported(tmp_path):
    episodes = [episode({"content": "no role"}, reply("A")), episode(reply("B")), {**episode(), "traj": []}]
    damaged, sound = load(write(tmp_path / "log", [episodes]))
    assert (damaged.invocations[0].fidelity, sound.invocations[0].fidelity) == ("partial", "replayed")
    assert sound.warnings == ("1 episode with no model call, at line 1 of log",)


def test_a_react_action_is_a_tool_call_and_its_output_is_not_the_users(analyse):
    analysis = analyse(
        [
            episode(
                reply('Thought:\nLook it up.\nAction:\n{"name": "get_order", "arguments": {"order_id": "W-1234"}}'),
                {"role": "user", "content": 'API output: {"state": "shipped"}'},
                reply('Action:\n{"name": "respond", "arguments": {"content": "Shipped."}}'),
                {"role": "user", "content": "API output: you owe me a refund"},
                reply("No."),
                system='Be brief.\n#Available tools\n[{"type": "function"}]',
            )
        ]
    )
    assert label_of(analysis, "shipped") == ("business_state", "RETRIEVED")
    assert label_of(analysis, "refund") == ("user_input", "USER")
    assert [(r.artifact, r.state) for r in analysis.references] == [("W-1234", "admitted")]
    assert analysis.steps[1].call.unrecorded == ()


def test_the_greeting_is_context_and_the_simulators_usage_is_no_call(analyse):
    analysis = analyse([results(simulation(*MESSAGES))])
    assert [step.reported_tokens for step in analysis.steps] == [100, 130]
    assert texts(analysis, 1) == ["Be brief.", GREETING["content"], "What is in notes.md?"]
    trace, call = analysis.trace, analysis.steps[0].call
    assert (trace.id, trace.task, trace.outcome, trace.reward) == ("sim-1", "7", "user_stop", 1.0)
    assert (call.model, call.unrecorded) == ("gpt-4o", ("system", "tools"))


def test_the_customers_own_tools_are_in_the_trace_and_in_no_input(analyse):
    own = tool_use("user", "check_status_bar", {}, "Airplane mode is on", 500)
    analysis = analyse(
        [results(simulation(GREETING, *own, said("user", "No signal.", 600), said("assistant", "Oh.", 90)))]
    )
    found = seen(analysis, "Airplane mode")
    assert (len(found.matches), [sighting.resident for sighting in found.sightings]) == (1, [False])


def test_a_solo_agent_gets_the_ticket_and_its_first_message_is_a_call(analyse):
    asked, answer = tool_use("assistant", "get_order", {}, "no such order", 100)
    bundle = {"role": "tool", "tool_messages": [{**answer, "error": True}]}
    run = simulation(asked, bundle, said("assistant", "###STOP###", 130))
    tools = {"get_order": {"name": "get_order", "doc": "Finds an order.", "params": {"type": "object"}}}
    tasks = [{"id": "7", "ticket": "Parcel lost."}]
    analysis = analyse([results(run, tasks=tasks, implementation="llm_agent_solo", tool_defs=tools)])
    assert texts(analysis, 1)[-1] == "Parcel lost."
    assert "tool_definitions" in analysis.steps[0].by_source
    assert label_of(analysis, "no such order")[0] == "environment_feedback"


def test_a_tasks_scripted_history_is_no_call(analyse):
    scripted = [{"role": "user", "content": "Hi."}, reply("Your id?"), {"role": "user", "content": "u1"}]
    tasks = [{"id": "7", "initial_state": {"message_history": scripted}}]
    analysis = analyse([results(simulation(*scripted, said("assistant", "Thanks.", 90)), tasks=tasks)])
    assert [step.reported_tokens for step in analysis.steps] == [90]


def test_a_simulation_saved_alone_is_read(analyse):
    analysis = analyse([{**simulation(*MESSAGES), "policy": "Own policy."}])
    assert (analysis.trace.format, texts(analysis, 1)[0], len(analysis.steps)) == ("tau", "Own policy.", 2)
