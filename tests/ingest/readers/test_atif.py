import json
import shutil

import pytest

from inview.ingest import load
from inview.models.context.search import seen

from formats.atif import STEPS, agent, calling, observed, system, trajectory, user
from logs import analysed, cuts_of, label_of, number_of, texts, write

QUESTIONS = "You are picking up work from a previous AI agent. It found milk."
ANSWERS = "Here are the answers the other agent provided. Two pints."


def calls_of(analysis):
    return [(step.call.agent, step.reported_tokens) for step in analysis.steps]


def resident(analysis, text):
    return [sighting.resident for sighting in seen(analysis, text).sightings]


def boundary(kind, how, *results):
    return system("For people.", extra={"context_management": {"type": kind, "boundary": how}}, **observed(*results))


def delegating(**reference):
    return agent("", 100, **calling("c1", "task", {}, "It is milk.", subagent_trajectory_ref=[reference]))


def typed(tokens, output, *commands):
    calls = [
        {"tool_call_id": keys, "function_name": "bash_command", "arguments": {"keystrokes": keys}} for keys in commands
    ]
    return agent("Analysis: go on.", tokens, tool_calls=calls, **observed({"content": output}))


def handover():
    names = [f"trajectory.summarization-1-{part}.json" for part in ("summary", "questions", "answers")]
    return system(
        "Handing over.", **observed({"subagent_trajectory_ref": [{"trajectory_path": name} for name in names]})
    )


def test_usage_tools_and_media_are_read(analyse):
    picture = {"type": "image", "source": {"media_type": "image/png", "path": "images/1.png"}}
    sound = {"type": "audio", "source": {"media_type": "audio/wav", "path": "a.wav"}}
    extra = {"cache_creation_input_tokens": 30, "reasoning_tokens": 4}
    metrics = {"prompt_tokens": 100, "completion_tokens": 9, "cached_tokens": 60, "extra": extra}
    log = trajectory(
        system("Be brief."), user([{"type": "text", "text": "What?"}, picture, sound]), agent("Milk.", metrics=metrics)
    )
    log["agent"]["tool_definitions"] = [{"type": "function", "function": {"name": "ls"}}]
    analysis = analyse([log])
    call = analysis.steps[0].call
    assert call.usage.model_dump(exclude_none=True) == {
        "input_tokens": 100,
        "cache_read_tokens": 60,
        "cache_write_tokens": 30,
        "output_tokens": 9,
        "reasoning_tokens": 4,
    }
    assert [block.media.type for block in analysis.trace.blocks if block.media] == ["image/png", "audio"]
    assert (call.unrecorded, analysis.trace.warnings) == ((), ())


def test_repeats_filler_and_steps_that_no_model_wrote_are_no_calls(analyse):
    opening = [system("Be brief."), user("Go.")]
    dispatch = agent("[tool call]", llm_call_count=0, **calling("c1", "ls", {}, "a.py"))
    steps = [*opening, *opening, agent("Earlier.", is_copied_context=True), dispatch, agent("(no assistant text)", 100)]
    analysis = analyse([trajectory(*steps)])
    assert (calls_of(analysis), texts(analysis, 1)) == ([("main", 100)], ["Be brief.", "Go.", "Earlier.", "{}", "a.py"])


def test_a_claude_code_response_split_over_steps_is_one_call(analyse):
    def executed(call, content, time="2026-01-05T10:05:00Z"):
        extra = {"tool_result_metadata": {"raw_tool_result": {"content": content, "is_error": content == "gone"}}}
        asked = calling(call, "Read", {"file_path": f"{call}.md"}, content and f"{content}\n\n[metadata] {{}}")
        return agent(f"Executed Read {call}", reasoning_content="Hmm.", timestamp=time, extra=extra, **asked)

    steps = [
        user("Go."),
        agent("", metrics={"prompt_tokens": 0, "completion_tokens": 0}),
        agent("Reading.", 100, reasoning_content="Hmm."),
        executed("a", "milk"),
        executed("b", "gone"),
        agent("Done.", 150, timestamp="2026-01-05T10:06:00Z"),
        executed("never", None, "2026-01-05T10:00:00Z"),
    ]
    analysis = analyse([trajectory(*steps, name="claude-code", model="claude-sonnet-4-5")])
    assert calls_of(analysis) == [("main", 100), ("main", 150)]
    assert texts(analysis, 2) == [
        "Go.",
        "Hmm.",
        "Reading.",
        '{"file_path":"a.md"}',
        '{"file_path":"b.md"}',
        "milk",
        "gone",
    ]
    assert [(r.artifact, r.state) for r in analysis.references] == [("a.md", "admitted"), ("b.md", "attempted")]


def test_tool_steps_with_no_metrics_anywhere_are_separate_calls(analyse):
    steps = [agent(f"Executed shell {call}", **calling(call, "shell", {}, "ok")) for call in "abc"]
    assert len(analyse([trajectory(user("Go."), agent("Looking."), *steps)]).steps) == 3


@pytest.mark.parametrize(("model", "sent_back"), [("claude-opus-4-1", True), ("kimi-k2", False)])
def test_reasoning_is_sent_back_only_where_that_is_known(analyse, model, sent_back):
    log = trajectory(STEPS[0], {**STEPS[1], "reasoning_content": "Hmm."}, STEPS[2], model=model)
    analysis = analyse([log])
    assert (resident(analysis, "Hmm."), len(seen(analysis, "Hmm.").matches)) == ([False, sent_back], 1)


def test_a_result_that_is_not_logged_accuses_nobody(analyse):
    claim = agent('I read notes.md, which says "buy some milk today".', 130)
    analysis = analyse(
        [trajectory(STEPS[0], agent("", 100, **calling("c1", "read_file", {"path": "notes.md"})), claim)]
    )
    assert analysis.findings == []
    assert seen(analysis, "milk").sightings[1].doubt


def test_a_step_of_several_calls_saw_its_own_results(analyse):
    merged = agent(
        "I read notes.md, which says to buy milk.",
        9000,
        llm_call_count=3,
        **calling("c1", "read_file", {"path": "notes.md"}, "buy milk"),
    )
    analysis = analyse([trajectory(STEPS[0], merged, user("Thanks."), agent("Welcome.", 3200))])
    assert (analysis.findings, analysis.pruning) == ([], [])
    assert "adding up several model calls" in analysis.trace.warnings[0]


def test_a_refused_request_is_a_failed_call(analyse):
    analysis = analyse([trajectory(*STEPS[:2], agent("Prompt is too long", model_name="<synthetic>"))])
    assert [step.call.error for step in analysis.steps] == [None, "Prompt is too long"]


@pytest.mark.parametrize(
    "compaction",
    [
        [
            boundary(
                "compaction", "replace", {"content": "This session is being continued from a previous conversation"}
            )
        ],
        [boundary("compaction", "replace"), user("This session is being continued from a previous conversation")],
        [user("This session is being continued from a previous conversation")],
    ],
)
def test_a_compaction_leaves_the_system_prompt_and_the_summary(analyse, compaction):
    analysis = analyse([trajectory(system("Be brief."), *STEPS, *compaction, agent("On.", 50), name="claude-code")])
    assert [text[:12] for text in texts(analysis, 3)] == ["Be brief.", "This session"]
    assert (cuts_of(analysis), label_of(analysis, "This session")[0]) == (
        [(3, "compacted", "declared")],
        "session_history",
    )


def test_an_injection_adds_and_a_truncation_leaves_the_history_in_doubt(analyse):
    later = [
        boundary("injection", "append", {"content": "A hint."}),
        agent("A", 150),
        boundary("pruning", "truncate"),
        agent("B", 90),
    ]
    analysis = analyse([trajectory(*STEPS, *later)])
    assert (texts(analysis, 3)[-3:], resident(analysis, "For people")) == (
        ["buy milk", "It says to buy milk.", "A hint."],
        [False] * 4,
    )
    assert (cuts_of(analysis), analysis.steps[3].call.fidelity) == ([(4, "dropped", "declared")], "partial")


def test_an_embedded_subagent_has_a_window_of_its_own(analyse):
    inner = [trajectory(*STEPS, trajectory_id=name) for name in ("idle", "reader")]
    analysis = analyse(
        [trajectory(user("Ask."), delegating(trajectory_id="reader"), agent("Milk.", 140), subagent_trajectories=inner)]
    )
    assert [name for name, _ in calls_of(analysis)] == ["main", "reader", "reader", "main", "idle", "idle"]
    assert resident(analysis, "buy milk")[:4] == [False, False, True, False]
    assert analysis.trace.blocks[number_of(analysis, "It is milk")].author == "reader"


def test_sidechain_steps_are_not_the_main_threads(analyse):
    side = [{**step, "extra": {"is_sidechain": True, "agent_id": "a1"}} for step in STEPS]
    steps = [user("Ask."), agent("", 500, **calling("t", "Task", {}, "Dairy.")), *side, agent("Done.", 540)]
    analysis = analyse(
        [trajectory(*({**step, "timestamp": f"2026-01-05T10:00:0{n}Z"} for n, step in enumerate(steps)))]
    )
    assert calls_of(analysis) == [("main", 500), ("a1", 100), ("a1", 130), ("main", 540)]
    assert resident(analysis, "buy milk") == [False, False, True, False]


@pytest.mark.parametrize("opened", ["trial/agent/trajectory.json", "trial", "trial.zip"])
def test_a_trial_is_one_trace_with_its_subagents_and_reward(tmp_path, opened):
    folder = tmp_path / "trial" / "agent"
    write(folder / "trajectory.json", [trajectory(user("Ask."), delegating(trajectory_path="/logs/agent/a.json"))])
    write(folder / "a.json", [trajectory(*STEPS, name="reader")])
    result = {"task_name": "notes", "trial_name": "notes__x1", "task_checksum": "0"}
    write(folder.parent / "result.json", [{**result, "verifier_result": {"rewards": {"reward": 0.5}}}])
    shutil.make_archive(tmp_path / "trial", "zip", folder.parent)
    (trace,) = load(tmp_path / opened)
    assert (len(trace.invocations), trace.task, trace.reward, trace.warnings) == (3, "notes", 0.5, ())


@pytest.mark.parametrize("path", ["../other.json", "{outside}", "trajectory.json\0", "missing.json"])
def test_a_reference_never_leads_out_of_the_folder(tmp_path, path):
    outside = write(tmp_path / "other.json", [trajectory(*STEPS)])
    log = trajectory(user("Ask."), delegating(trajectory_path=path.format(outside=outside)))
    (trace,) = load(write(tmp_path / "run" / "trajectory.json", [log]))
    assert len(trace.invocations) == 1
    assert trace.warnings == ("1 subagent reference leading to no trajectory, at line 1 of trajectory.json",)


def test_files_that_continue_each_other_are_read_once_and_other_runs_stay_apart(tmp_path):
    write(tmp_path / "runs" / "a.json", [trajectory(*STEPS, continued_trajectory_ref="b.json")])
    write(
        tmp_path / "runs" / "b.json", [trajectory(user("More?"), agent("No.", 150), continued_trajectory_ref="a.json")]
    )
    write(tmp_path / "runs" / "c.json", [trajectory(user("Other."), agent("Yes.", 20))])
    traces = load(tmp_path / "runs")
    assert (sorted(len(trace.invocations) for trace in traces), len({trace.id for trace in traces})) == ([1, 3], 2)


@pytest.mark.parametrize(
    "step",
    [
        typed(100, "milk\ntea", "cat a.md\n", "cat b.md\n"),
        agent(
            json.dumps({"commands": [{"keystrokes": "cat a.md\n"}, {"keystrokes": "cat b.md\n"}]}),
            100,
            **observed({"content": "milk\ntea"}),
        ),
        agent(
            '<keystrokes duration="1">cat a.md\n</keystrokes><keystrokes>cat b.md\n</keystrokes>',
            100,
            **observed({"content": "milk\ntea"}),
        ),
    ],
)
def test_all_that_terminus_typed_shares_one_result(analyse, step):
    analysis = analyse([trajectory(user("Go."), step, agent("Done.", 140), name="terminus-2")])
    assert [(r.artifact, r.state) for r in analysis.references] == [("a.md", "admitted"), ("b.md", "admitted")]


def test_after_a_handover_terminus_has_its_prompt_the_summary_the_questions_and_the_answers(tmp_path):
    start = [user("Go."), typed(100, "milk", "cat a.md\n")]
    parts = {
        "summary": [
            *({**step, "metrics": None, "is_copied_context": True} for step in start),
            user("Sum up."),
            agent("It found milk.", 120),
        ],
        "questions": [user(QUESTIONS), agent("How much?", 30)],
        "answers": [user("How much?"), agent("Two pints.", 140)],
    }
    for part, steps in parts.items():
        write(
            tmp_path / f"trajectory.summarization-1-{part}.json",
            [trajectory(*steps, name=f"terminus-2-summarization-{part}")],
        )
    log = trajectory(*start, handover(), user(ANSWERS), agent("Done.", 90), name="terminus-2")
    analysis = analysed(write(tmp_path / "trajectory.json", [log]))
    assert [tokens for _, tokens in calls_of(analysis)] == [100, 120, 30, 140, 90]
    assert texts(analysis, 5) == ["Go.", QUESTIONS, "How much?", ANSWERS]
    assert (label_of(analysis, ANSWERS)[0], cuts_of(analysis)) == ("session_history", [(5, "compacted", "declared")])
    assert analysis.steps[1].call.fidelity == "partial"

    alone = analysed(write(tmp_path / "alone" / "trajectory.json", [log]))
    assert seen(alone, "It found milk").sightings[1].doubt == "the input holds an encrypted or unlogged summary"


@pytest.mark.parametrize("mark", [{"is_copied_context": True}, {}])
def test_a_continuation_replaces_the_history_and_keeps_the_blocks_that_it_repeats(tmp_path, mark):
    copied = [{**step, **mark} for step in (user("Go."), user(QUESTIONS), agent("How much?"), user(ANSWERS))]
    write(tmp_path / "trajectory.cont-1.json", [trajectory(*copied, agent("Done.", 90), name="terminus-2")])
    log = trajectory(
        user("Go."),
        typed(100, "milk", "ls\n"),
        handover(),
        name="terminus-2",
        continued_trajectory_ref="trajectory.cont-1.json",
    )
    analysis = analysed(write(tmp_path / "trajectory.json", [log]))
    assert (calls_of(analysis), texts(analysis, 2)) == (
        [("main", 100), ("main", 90)],
        ["Go.", QUESTIONS, "How much?", ANSWERS],
    )
    assert (analysis.steps[1].left, cuts_of(analysis)) == ((), [(2, "compacted", "declared")])
