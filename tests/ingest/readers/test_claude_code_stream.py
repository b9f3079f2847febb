from itertools import count

import pytest

from inview.ingest import load

from logs import analysed, cuts_of, text, texts, tool_result, tool_use, write

NUMBERS = count()


def event(kind, agent=None, **fields):
    return {"type": kind, "session_id": "s", "parent_tool_use_id": agent, "uuid": f"e{next(NUMBERS)}", **fields}


def reply(part, tokens, model="claude-sonnet-4-5", **fields):
    usage = {"input_tokens": tokens, "output_tokens": 1}
    return event("assistant", message={"id": f"m{tokens}", "model": model, "content": [part], "usage": usage}, **fields)


def user(part, **fields):
    return event("user", message={"role": "user", "content": [part]}, **fields)


START = [
    event("system", subtype="init", cwd="/repo"),
    reply(text("Reading."), 1000),
    reply(tool_use("r", "Read", file_path="/repo/a.py"), 1000),
    user(tool_result("r", "1\tx = 1")),
]


def test_each_response_is_one_call_and_a_repeated_event_counts_once(analyse):
    analysis = analyse([*START, START[-1], event("rate_limit_event"), reply(text("It is 1."), 1100)])
    assert [(step.reported_tokens, step.call.fidelity) for step in analysis.steps] == [
        (1000, "replayed"),
        (1100, "replayed"),
    ]
    assert texts(analysis, 2) == ["", "Reading.", '{"file_path":"/repo/a.py"}', "1\tx = 1"]
    assert (analysis.trace.id, analysis.trace.project) == ("s", "/repo")


@pytest.mark.parametrize(("prompt", "verdict"), [([], "unknown"), ([user(text("Go."), isReplay=True)], "unread")])
def test_nobody_is_accused_of_what_an_unseen_prompt_may_have_held(analyse, prompt, verdict):
    analysis = analyse([START[0], *prompt, reply(text("I read `b.py`."), 1000)])
    assert [judgement.verdict for judgement in analysis.judgements] == [verdict]


def test_a_subagent_has_its_own_window_and_its_unstreamed_report_is_billed(analyse):
    report = {"agentId": "a1", "usage": {"input_tokens": 600, "output_tokens": 50}}
    analysis = analyse(
        [
            reply(tool_use("t", "Agent", prompt="Find x.", description="Finder"), 1000),
            reply(tool_use("g", "Bash", command="ls"), 500, agent="t"),
            user(tool_result("g", "only the child saw this"), agent="t"),
            user(tool_result("t", "Found."), tool_use_result=report),
            reply(text("ok"), 1100),
        ]
    )
    assert [(agent.id, agent.name) for agent in analysis.trace.agents] == [("main", None), ("t", "Finder")]
    assert (texts(analysis, 2), texts(analysis, 3)[2:]) == (["Find x."], ["Found."])
    assert [one.input_tokens for one in analysis.steps[1].call.usage.passes] == [600]
    assert analysis.trace.warnings == ()


@pytest.mark.parametrize("keeps", [False, True])
def test_history_restarts_at_a_compaction(analyse, keeps):
    last = reply(text("It is 1."), 1100)
    summary = user(text("In short."), isSynthetic=True)
    kept = {"preserved_messages": {"anchor_uuid": summary["uuid"], "uuids": [last["uuid"]]}} if keeps else {}
    boundary = event("system", subtype="compact_boundary", compact_metadata={"trigger": "auto", **kept})
    analysis = analyse([*START, last, boundary, summary, reply(text("ok"), 400)])
    assert texts(analysis, 3) == (["In short.", "It is 1.", ""] if keeps else ["In short.", ""])
    assert cuts_of(analysis) == [(3, "compacted", "declared")]


def test_output_that_is_counted_after_a_response_is_billed(analyse):
    opens = event("stream_event", event={"type": "message_start"})
    ends = event("stream_event", event={"type": "message_delta", "usage": {"output_tokens": 40}})
    result = event("result", subtype="error_max_turns", usage={"output_tokens": 100})
    analysis = analyse([*START, opens, reply(text("It is 1."), 1100), ends, result])
    usage = analysis.steps[1].call.usage
    assert (usage.output_tokens, usage.passes[0].output_tokens, analysis.trace.outcome) == (40, 59, "error_max_turns")


def test_a_refused_request_is_a_failed_call(analyse):
    refusal = reply(text("Prompt is too long"), 0, model="<synthetic>", error="invalid_request")
    assert [step.call.error for step in analyse([*START, refusal]).steps] == [None, "Prompt is too long"]


def test_runs_that_share_a_file_are_traces_of_their_own(tmp_path):
    second = [one | {"session_id": "other"} for one in START]
    assert [trace.id for trace in load(write(tmp_path / "log", START + second))] == ["s", "other"]


def test_calls_after_a_lost_line_are_partial(tmp_path):
    log = write(tmp_path / "log", [*START, reply(text("ok"), 1100)])
    log.write_text(log.read_text().replace('x = 1"', "x = "))
    assert [step.call.fidelity for step in analysed(log).steps] == ["replayed", "partial"]
