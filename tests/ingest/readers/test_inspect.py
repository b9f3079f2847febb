import json

import pytest
from inspect_logs import calling, evaluation, model, said, sample, span

from inview.ingest import load
from inview.ingest.files.log_files import zipfile
from inview.ingest.loading.scan import read_path

from logs import cuts_of, label_of, result, texts, user, write

GO, READ = user("Go."), calling("c1", "read_file", path="notes.md")
HISTORY = [GO, READ, result("c1", "buy milk " * 20)]
KEY = "a" * 32


@pytest.fixture
def run(analyse):
    return lambda events, **more: analyse([evaluation(sample(events, **more))])


def agents(analysis):
    return [step.call.agent for step in analysis.steps]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_archive_gives_its_samples_in_order_and_names_a_replaced_member(tmp_path, method):
    def scored(identity, epoch, value):
        return sample([model([GO], "Done.")], identity, epoch, scores={"match": {"value": value}})

    summary = {"id": "set/2", "epoch": 1, "input": "Go.", "target": ""}
    members = [
        ("_journal/start.json", evaluation()),
        ("samples/set/10_epoch_1.json", scored("set/10", 1, "P")),
        ("samples/set/2_epoch_2.json", scored("set/2", 2, "N")),
        ("samples/set/2_epoch_1.json", scored("set/2", 1, "C")),
        ("samples/set/2_epoch_2.json", scored("set/2", 2, "I")),
        ("_journal/summaries/1.json", [summary]),
        ("_journal/config_updates/1.json", {"changes": [], "scope": "task", "provenance": {}}),
        ("summaries.json", [summary]),
        ("reductions.json", [{"scorer": "match", "samples": []}]),
        ("header.json", evaluation()),
    ]
    (tmp_path / "logs" / "samples").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "logs" / "samples" / "run.eval", "w", method) as archive:
        for name, value in members:
            archive.writestr(name, json.dumps(value))
    *loaded, replaced = read_path(tmp_path / "logs")
    assert (replaced.path.endswith("set/2_epoch_2.json"), replaced.skipped, replaced.lost_run) == (True, True, False)
    traces = [found.trace for found in loaded]
    assert [(trace.task, trace.outcome, trace.reward) for trace in traces] == [
        ("chores/set/2", "match: C", 1),
        ("chores/set/2", "match: I", 0),
        ("chores/set/10", "match: P", 0.5),
    ]
    assert len({trace.id for trace in traces}) == 3


@pytest.mark.parametrize(
    ("value", "reward"), [(True, 1), (0.25, 0.25), ("0.5", 0.5), ({"f1": 1}, 1), ({"a": 1, "b": 0}, None), ("B", None)]
)
def test_the_reward_is_the_first_score_if_that_is_one_figure(run, value, reward):
    assert run([model([GO], "Done.")], scores={"one": {"value": value}, "two": {"value": 9}}).trace.reward == reward


def test_a_sample_without_a_call_is_counted(tmp_path):
    stopped = sample([model([GO], "Done.")], limit={"type": "token"}, error={"message": "Boom\nat line 3"})
    (trace,) = load(write(tmp_path / "log", [evaluation(stopped, sample([], 2))]))
    assert (trace.outcome, trace.warnings) == ("Boom; token limit", ("1 sample with no model call, at line 1 of log",))


@pytest.mark.parametrize("home", ["events_data", "message_pool"])
def test_pooled_messages_and_attachments_are_resolved(run, home):
    pool = [GO, user("Not sent."), READ, result("c1", f"attachment://{KEY}")]
    events = [model([], READ, input_refs=[[0, 1]]), model([], "Done.", input_refs=[[0, 1], [2, 4]])]
    analysis = run(
        events, attachments={KEY: "buy milk"}, **{home: pool if home == "message_pool" else {"messages": pool}}
    )
    assert texts(analysis, 2) == ["Go.", '{"path":"notes.md"}', "buy milk"]
    assert len(analysis.trace.blocks) == 4


def test_the_earliest_transcripts_have_a_scheme_of_their_own(run):
    transcript = {"events": [model([user(f"tc://{KEY}")], "Done.")], "content": {KEY: "Go."}}
    assert texts(run([], transcript=transcript), 1) == ["Go."]


@pytest.mark.parametrize("event", [model([user(f"attachment://{KEY}")], "Hi."), model([], "Hi.", input_refs=[[0, 2]])])
def test_input_that_is_gone_makes_the_call_partial(run, event):
    trace = run([event], message_pool=[GO]).trace
    assert (trace.invocations[0].fidelity, len(trace.warnings)) == ("partial", 1)


def test_a_log_without_events_is_replayed_from_its_messages(run):
    analysis = run([], messages=[*HISTORY, said("Done.")], output={"usage": {"input_tokens": 90}})
    assert [(s.call.fidelity, s.reported_tokens) for s in analysis.steps] == [("replayed", None), ("replayed", 90)]


@pytest.mark.parametrize(
    ("given", "total", "reasoning", "whole", "output"),
    [
        (100, 110, None, 100, 10),
        (100, 190, None, 180, 10),
        (0, 90, None, 80, 10),
        (100, 410, 300, 100, 310),
        (100, 490, 300, 180, 310),
        (100, 110, 4, 100, 10),
    ],
)
def test_the_cache_and_the_reasoning_are_added_where_the_total_has_room(run, given, total, reasoning, whole, output):
    usage = {"input_tokens": given, "output_tokens": 10, "total_tokens": total, "reasoning_tokens": reasoning}
    usage |= {"input_tokens_cache_read": 60, "input_tokens_cache_write": 20}
    found = run([model([GO], "Done.", usage)]).steps[0].call.usage
    assert (found.input_tokens, found.output_tokens) == (whole, output)


def test_failed_calls_have_their_error_and_no_reply(run):
    overflow = model([GO], "The prompt is too long.")
    overflow["output"]["choices"][0]["stop_reason"] = "model_length"
    analysis = run([model([GO], "", error="Overloaded"), overflow])
    assert [(s.call.agent, s.call.error, s.call.output) for s in analysis.steps] == [
        ("main", "Overloaded", ()),
        ("main", "The prompt is too long.", ()),
    ]


def test_a_tools_error_is_sent_in_place_of_its_content(run):
    analysis = run([model([GO, READ, {**HISTORY[2], "error": {"type": "timeout", "message": "Too slow."}}], "Oh.")])
    assert texts(analysis, 1)[-1] == "Error: Too slow."
    assert [reference.state for reference in analysis.references] == ["attempted"]


def test_content_that_is_not_plain_text(run):
    content = [
        {"type": "reasoning", "reasoning": "ciphertext", "summary": "I wonder.", "redacted": True},
        {"type": "tool_use", "tool_type": "mcp_call", "id": "s", "name": "ask", "arguments": "{}", "result": "42"},
        {"type": "data", "data": {"compaction_metadata": {"type": "openai_compact"}}},
    ]
    picture = user([{"type": "image", "image": "data:image/png;base64,AAAA"}])
    assert [(b.kind, b.text, b.opaque) for b in run([model([picture], said(content))]).trace.blocks] == [
        ("user_message", "", True),
        ("reasoning", "I wonder.", True),
        ("tool_call", "{}", False),
        ("tool_result", "42", False),
        ("summary", "", True),
    ]


@pytest.mark.parametrize(
    ("strategy", "kept", "kind"),
    [
        ("summary", [{**user("We read it."), "metadata": {"summary": True}}], "compacted"),
        ("edit", [GO, READ, result("c1", "(Tool result removed)")], "cleared"),
        ("trim", [GO], "dropped"),
    ],
)
def test_a_compaction_explains_what_left(run, strategy, kept, kind):
    events = [model([GO], READ), model(HISTORY, "Hm."), {"event": "compaction", "type": strategy}, model(kept, "Done.")]
    analysis = run(events)
    assert (agents(analysis), cuts_of(analysis)) == (["main"] * 3, [(3, kind, "declared")])
    assert label_of(analysis, texts(analysis, 3)[0])[0] == (
        "session_history" if strategy == "summary" else "user_input"
    )


def test_a_cut_output_is_reported_once_and_a_failed_compaction_never(run):
    events = [
        model([GO], READ),
        {"event": "tool", "id": "c1", "truncated": [90_000, 16_384]},
        model(HISTORY, "Hm."),
        {"event": "compaction", "metadata": {"error": "Refused"}},
        model([GO, READ, result("c1", "-"), said("Hm.")], "Done."),
    ]
    assert cuts_of(run(events)) == [(2, "truncated", "declared"), (3, "cleared", "diff")]


SPANS = [
    span("t", "tool", "helper"),
    {"event": "tool", "id": "c1"},
    span("a", "agent", "helper", "t"),
    model([GO], "Found.", span_id="a"),
    model(HISTORY, "Done."),
    span("s", "scorer", "judge"),
    model([*HISTORY, said("Done.")], "GRADE: C", span_id="s"),
]
STEPS = [
    {"event": "tool", "id": "c1", "function": "ask", "agent": "helper", "events": [model([GO], "Found.")]},
    model(HISTORY, "Done."),
    {"event": "step", "action": "begin", "type": "scorer", "name": "judge"},
    model([*HISTORY, said("Done.")], "GRADE: C"),
]


@pytest.mark.parametrize("events", [SPANS, STEPS])
def test_subagents_and_graders_have_windows_of_their_own(run, events):
    analysis = run([model([GO], READ), *events])
    assert (agents(analysis), cuts_of(analysis)) == (["main", "helper", "main", "judge"], [])
    assert analysis.trace.agents[1].parent == "main"
    assert next(block.author for block in analysis.trace.blocks if block.kind == "tool_result") == "helper"


def test_conversations_in_one_span_are_told_apart(run):
    tools = [{"name": "read_file", "description": "Reads.", "parameters": {}}]
    events = [
        model([user("Name this chat.")], "Chores"),
        model([GO], READ, tools=tools),
        model([*HISTORY, user("Sum up.")], "We read it.", origin="compaction"),
        model([GO], "Do go on.", role="customer"),
        model(HISTORY, "Done.", tools=tools),
    ]
    analysis = run(events)
    assert (agents(analysis), cuts_of(analysis)) == (["solver", "main", "summariser", "customer", "main"], [])
