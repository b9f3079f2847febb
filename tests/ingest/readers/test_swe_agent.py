import json

import pytest

from inview.ingest import load

from formats.swe_agent import HISTORY, OPENING, run, step, turn
from logs import analysed, cuts_of, label_of, texts, write

WINDOW = (
    "[File: /repo/a.py (300 lines total)]\n(99 more lines above)\n100:    x = 1\n101:    y = 2\n(199 more lines below)"
)


def configured(*processors):
    agent = {"history_processors": list(processors), "model": {"name": "gpt-4o", "max_input_tokens": 9000}}
    return json.dumps({"agent": agent, "problem_statement": {"id": "repo-12"}})


def reads(count):
    return [*OPENING, *(message for n in range(count) for message in turn(f"cat f{n}.py", f"text {n}\n" * 20))]


def admitted(analysis):
    return [reference for reference in analysis.references if reference.state == "admitted"]


def held(analysis, step_number):
    return [text[5] for text in texts(analysis, step_number) if text.startswith("text ")]


@pytest.mark.parametrize(("snapshots", "fidelity"), [("query", "exact"), ("messages", "exact"), (None, "replayed")])
def test_every_version_gives_the_same_inputs(analyse, snapshots, fidelity):
    analysis = analyse([run(HISTORY, snapshots, replay_config=configured())])
    assert texts(analysis, 1) == ["You fix bugs.", "What is in notes.md?"]
    assert texts(analysis, 2)[-1] == "buy milk"
    assert label_of(analysis, "buy milk") == ("files", "RETRIEVED")
    trace, call = analysis.trace, analysis.steps[1].call
    assert (trace.task, trace.outcome, trace.project) == ("repo-12", "submitted", "/repo")
    assert (call.model, call.window, call.fidelity, call.usage.input_tokens) == ("gpt-4o", 9000, fidelity, None)


@pytest.mark.parametrize(
    ("placeholder", "rule"),
    [
        ("Old environment output: (5 lines omitted)", "last_n_observations"),
        ("[File: /repo/a.py (300 lines total)]\nOutdated window with 2 lines omitted...\n", "closed_window"),
    ],
)
def test_a_placeholder_in_a_snapshot_is_a_declared_cut(analyse, placeholder, rule):
    log = run([*OPENING, *turn("open a.py 100", WINDOW), *turn("ls", "a.py"), *turn("submit", "")])
    log["trajectory"][2]["query"][3] = {**log["history"][3], "content": placeholder}
    analysis = analyse([log])
    assert [(cut.step, cut.kind, cut.trigger) for cut in analysis.pruning] == [(3, "cleared", rule)]
    assert [(r.artifact, r.total_lines, r.last_resident_step) for r in admitted(analysis)] == [("a.py", 300, 2)]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({"n": 2}, ["01", "12", "23", "34"]), ({"n": 2, "polling": 2}, ["01", "12", "123", "34"])],
)
def test_a_file_with_no_snapshots_is_pruned_as_configured(analyse, settings, kept):
    analysis = analyse([run(reads(6), None, replay_config=configured({"type": "last_n_observations", **settings}))])
    assert ["".join(held(analysis, number)) for number in (3, 4, 5, 6)] == kept
    assert texts(analysis, 4)[4] == "Old environment output: (20 lines omitted)"
    assert {(kind, basis) for _, kind, basis in cuts_of(analysis)} == {("cleared", "declared")}


def test_tags_overrule_the_count(analyse):
    history = reads(5)
    history[3]["tags"], history[9]["tags"] = ["keep_output"], ["remove_output"]
    analysis = analyse([run(history, None, replay_config=configured({"type": "last_n_observations", "n": 2}))])
    assert held(analysis, 5) == ["0", "2"]


def test_where_the_pruning_rule_is_not_known_the_calls_are_partial(analyse, tmp_path):
    bare = analysed(write(tmp_path / "repo-7.traj", [run(reads(8), None)]))
    assert [step.call.fidelity for step in bare.steps] == ["replayed"] * 6 + ["partial"] * 2
    assert bare.trace.task == "repo-7"
    other = analyse([run(reads(2), None, replay_config=configured({"type": "remove_regex"}))])
    assert other.steps[1].call.fidelity == "partial"


def test_a_retry_is_a_call_and_an_automatic_submission_is_not(analyse):
    bad = {"role": "assistant", "content": "No command.", "agent": "main", "message_type": "assistant"}
    again = {"role": "user", "content": "Give one command.", "agent": "main", "message_type": "user"}
    ending = {"role": "assistant", "content": "Exit due to cost limit", "action": "", "agent": "main"}
    steps = [
        step(bad, query=OPENING),
        step(HISTORY[2], query=[*OPENING, bad, again]),
        step(HISTORY[4], query=HISTORY[:4]),
        step(ending, query=[{}]),
    ]
    analysis = analyse([{"trajectory": steps, "history": [*HISTORY, ending], "info": {}}])
    assert [len(texts(analysis, number)) for number in (1, 2, 3)] == [2, 4, 5]
    assert (len(analysis.steps), cuts_of(analysis)) == (3, [(3, "rewound", "declared")])
    assert label_of(analysis, "Give one command")[0] == "environment_feedback"


@pytest.mark.parametrize("snapshots", ["messages", None])
def test_older_versions_also_end_with_a_step_that_is_no_call(analyse, snapshots):
    ending = {"role": "assistant", "content": "exit due to runtime error: gone", "action": "exit_error"}
    assert len(analyse([run([*HISTORY, ending], snapshots)]).steps) == 2


def test_a_demonstration_is_no_call_and_no_read(analyse):
    demonstration = [{**message, "is_demo": True} for message in turn("open a.py 100", WINDOW)]
    analysis = analyse([run([OPENING[0], *demonstration, *HISTORY[1:]], None)])
    assert [r.artifact for r in admitted(analysis)] == ["notes.md"]
    assert (len(analysis.steps), label_of(analysis, "x = 1")) == (2, ("system_instructions", "APPLICATION"))


@pytest.mark.parametrize(
    ("action", "output", "lines"),
    [
        ("scroll_down", WINDOW, ((100, 101),)),
        (
            "search_file x",
            'Found 2 matches for "x" in /repo/a.py:\nLine 4:x = 0\nLine 100:x = 1\n',
            ((4, 4), (100, 100)),
        ),
    ],
)
def test_its_own_commands_deliver_the_lines_that_they_show(analyse, action, output, lines):
    analysis = analyse([run([*OPENING, *turn(action, output), *turn("submit", "")])])
    assert [(block.artifact, block.lines) for block in analysis.trace.blocks if block.artifact] == [
        ("/repo/a.py", lines)
    ]
    assert [r.artifact for r in admitted(analysis)] == ["a.py"]


def test_the_editor_is_the_same_tool_when_it_is_called_in_text(analyse):
    viewed = turn("str_replace_editor view /repo/a.py --view_range 7 8", "     7\tx\n     8\ty\n")
    made = turn("str_replace_editor create b.py --file_text 'x = 1'", "Created.")
    analysis = analyse([run([*OPENING, *viewed, *made, *turn("submit", "")])])
    assert [(r.artifact, r.lines) for r in admitted(analysis)] == [("a.py", ((7, 8),)), ("b.py", ())]


def test_function_calls_that_repeat_an_id_keep_their_own_results(analyse):
    history = reads(3)
    for asked, answer in zip(history[2::2], history[3::2], strict=True):
        function = {"name": "bash", "arguments": json.dumps({"command": asked["action"]})}
        asked["tool_calls"] = [{"id": "same", "function": function}]
        answer |= {"role": "tool", "tool_call_ids": ["same"]}
    analysis = analyse([run(history, None, replay_config=configured({"type": "last_n_observations", "n": 1}))])
    assert [(r.artifact, r.last_resident_step) for r in admitted(analysis)] == [
        ("f0.py", 2),
        ("f1.py", 3),
    ]
    assert analysis.steps[0].call.unrecorded == ("tools",)


def test_each_attempt_is_a_trace_and_the_best_is_not_counted_twice(tmp_path):
    attempts = [run(HISTORY), run(reads(3))]
    traces = load(write(tmp_path / "log", [{"attempts": attempts, **attempts[1]}]))
    assert [len(trace.invocations) for trace in traces] == [2, 3]


def test_calls_that_the_file_counts_and_lacks_are_reported(analyse):
    analysis = analyse([run(HISTORY, None, info={"model_stats": {"api_calls": 3}})])
    assert analysis.trace.warnings == ("1 total of 3 model calls, where the file records 2, at line 1 of log.jsonl",)
