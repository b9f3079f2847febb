"""A log and a capture of the same run are one trace, however and in whatever order they are opened."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from inview.ingest.capture.messages import CallEnded, CallStarted, ReplyChunk
from inview.ingest.capture.writer import write_capture
from inview.ingest.live.following import Follower
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.loading.scan import load
from inview.ingest.store.database import connect, first_column
from inview.models.facts import runs
from inview.models.results.analysis import Analysis

from logs import Session, text, tool_result, tool_use, write

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
RULES = "You are Claude Code. Keep the harbour's books."
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("Read", "Bash")]


class Run:
    """An agent that writes its own log, and whose calls are captured."""

    def __init__(self, name="harbour", start=START):
        self.name, self.time = name, start
        self.log, self.history, self.calls = Session(name), [], []

    def say(self, content, **details):
        self.log.user(content, timestamp=self.time.isoformat(), **details)
        self.history.append({"role": "user", "content": content})

    def answer(self, *content, captured=True, same_id=True):
        number = len(self.history)
        identity, tokens = f"msg-{self.name}-{number}", 1000 + 100 * number
        if captured:
            usage = {"input_tokens": tokens, "output_tokens": 30}
            self.send({"id": identity if same_id else f"other-{identity}", "content": content, "usage": usage})
        self.time += timedelta(seconds=20)
        self.log.assistant(*content, tokens=tokens, identity=identity, timestamp=self.time.isoformat())
        self.history.append({"role": "assistant", "content": content})

    def send(self, response, status=200, **request):
        body = {"model": "claude-sonnet-4-5", "system": RULES, "tools": TOOLS, "messages": list(self.history)}
        self.calls.append((self.time, "/v1/messages", body | request, status, response))

    def work(self, **options):
        self.say(f"What is owed at {self.name}?")
        self.answer(tool_use(f"toolu-{self.name}", "Read", file_path="/repo/dues.txt"), **options)
        file = {"filePath": "/repo/dues.txt", "content": "40 crowns", "startLine": 1, "numLines": 1, "totalLines": 1}
        self.say([tool_result(f"toolu-{self.name}", "1\t40 crowns")], toolUseResult={"type": "text", "file": file})
        self.answer(text(f"Forty crowns are owed at {self.name}."), **options)
        return self

    def ask_for_title(self):
        question = [{"role": "user", "content": "Name this chat."}]
        self.send({"id": "msg-title", "content": [text("Dues")]}, system="Be brief.", tools=[], messages=question)

    def write_log(self, folder):
        return write(folder / f"{self.name}.jsonl", self.log.records)


def captured(folder, calls):
    """Writes a capture. One that is written again has grown, and keeps its id."""
    path = folder / "capture.jsonl"
    header = path.read_text().splitlines(keepends=True)[:1] if path.exists() else []
    path.unlink(missing_ok=True)
    messages = []
    for number, (time, route, request, status, response) in enumerate(calls):
        body = [json.dumps(request).encode()]
        messages.append(CallStarted(number, time, "api.anthropic.com", route, [], body, "", status, ""))
        messages += [ReplyChunk(number, json.dumps(response).encode()), CallEnded(number, None)]
    write_capture(path, None, messages, lambda answer: None)
    path.write_text("".join(header + path.read_text().splitlines(keepends=True)[len(header) :]))
    return path


def stored(store):
    with connect(store.path) as connection:
        ids = first_column(connection, "SELECT id FROM traces ORDER BY id")
    return [store.open(trace_id)[0] for trace_id in ids]


def ingest(store, *paths):
    return [receipt for path in paths for receipt in ingest_path(store, path)]


def check_call(trace, call):
    held = [trace.blocks[number] for number in runs.members(call.input)]
    assert call.unrecorded == ()
    assert [block.text for block in held if block.kind == "system_prompt"] == [RULES]
    assert [block.tool for block in held if block.kind == "tool_definition"] == ["Read", "Bash"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.mark.parametrize("same_id", [True, False])
def test_the_trace_has_the_logs_facts_and_the_captures_prompts(folder, same_id):
    run = Run().work(same_id=same_id)
    (alone,) = load(run.write_log(folder))
    captured(folder, run.calls)
    (trace,) = load(folder)
    assert (trace.id, trace.format, list(trace.step_numbers)) == (alone.id, alone.format, list(alone.step_numbers))
    for call in trace.invocations:
        check_call(trace, call)
        assert (call.fidelity, call.cwd, call.usage.output_tokens) == ("exact", "/repo", 30)
    (result,) = [block for block in trace.blocks if block.kind == "tool_result"]
    assert result in alone.blocks and result.artifact == "/repo/dues.txt"
    assert len(trace.invocations[-1].input) == 1 and not Analysis(trace).pruning


def test_calls_that_the_log_leaves_out_are_added_once(folder):
    run = Run()
    run.ask_for_title()
    run.work()
    run.say("And next year?")
    run.send({"error": {"message": "Overloaded"}}, 529)
    run.answer(text("Fifty."))
    (capture,) = load(captured(folder, run.calls))
    assert [call.agent for call in capture.invocations] == ["agent-2", "main", "main", "main", "main"]
    run.write_log(folder)
    (trace,) = load(folder)
    assert [call.agent == "main" for call in trace.invocations] == [False, True, True, True, True]
    assert [call.error for call in trace.invocations] == [None, None, None, "Overloaded", None]


def test_a_call_that_was_not_captured_is_not_exact_and_loses_nothing(folder):
    run = Run().work()
    run.say("And next year?")
    run.answer(text("Fifty."), captured=False)
    run.write_log(folder)
    captured(folder, run.calls)
    (trace,) = load(folder)
    assert [call.fidelity for call in trace.invocations] == ["exact", "exact", "replayed"]
    assert not Analysis(trace).pruning


def test_what_was_sent_counts_where_the_log_has_other_words(folder):
    run = Run().work()
    run.calls[1][2]["messages"][-1] = {"role": "user", "content": [tool_result("toolu-harbour", "[cleared]")]}
    run.write_log(folder)
    captured(folder, run.calls)
    (trace,) = load(folder)
    (number,) = trace.of_kind(trace.invocations[1].input, "tool_result")
    assert (trace.blocks[number].text, trace.blocks[number].artifact) == ("[cleared]", None)


def test_the_same_words_on_another_day_are_another_run(folder):
    Run().work().write_log(folder)
    captured(folder, Run(start=START + timedelta(days=1)).work(same_id=False).calls)
    assert sorted(trace.format for trace in load(folder)) == ["capture", "claude-code"]


def test_paths_that_are_named_together_give_one_trace(folder, inview):
    run = Run().work()
    result = inview("analyze", "--json", captured(folder, run.calls), run.write_log(folder))
    (trace,) = json.loads(result.out)["traces"]
    assert [call["fidelity"] for call in trace["invocations"]] == ["exact", "exact"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_two_sessions_of_one_capture_keep_their_own_calls_in_any_order(folder, store, order):
    first, second = Run("harbour").work(), Run("quay").work()
    paths = [captured(folder, first.calls + second.calls), first.write_log(folder), second.write_log(folder)]
    ingest(store, *(paths[place] for place in order))
    for traces in (stored(store), load(folder)):
        assert [list(trace.step_numbers) for trace in traces] == [
            ["msg-harbour-1", "msg-harbour-3"],
            ["msg-quay-1", "msg-quay-3"],
        ]
        assert {call.fidelity for trace in traces for call in trace.invocations} == {"exact"}
        assert not any("quay" in block.text for block in traces[0].blocks)


def test_both_files_can_be_followed_as_they_grow(folder, store):
    run = Run()
    run.ask_for_title()
    run.work()
    messages = []
    paths = [captured(folder, run.calls), run.write_log(folder)]
    follower = Follower(store, paths, None, messages.append)
    assert follower.catch_up() == ["harbour"]
    run.say("And next year?")
    run.answer(text("Fifty."), same_id=False)
    # The capture has the call before the log does.
    for grow in (lambda: captured(folder, run.calls), lambda: run.write_log(folder)):
        grow()
        follower.catch_up()
        (trace,) = stored(store)
        assert [call.fidelity for call in trace.invocations] == ["exact"] * 4
    check_call(trace, trace.invocations[-1])
    assert trace.invocations[-1].id == "msg-harbour-5" and not messages
    follower.catch_up()
    assert {receipt.outcome for receipt in ingest(store, *paths)} == {"unchanged"}


def test_a_shorter_copy_of_the_log_does_not_replace_the_merged_trace(folder, store):
    run = Run().work()
    captured(folder, run.calls)
    run.write_log(folder)
    assert {receipt.id for receipt in ingest(store, folder)} == {"harbour"}
    (receipt,) = ingest(store, write(folder / "harbour.jsonl", run.log.records[:2]))
    assert receipt.outcome == "kept"
    assert [call.fidelity for call in stored(store)[0].invocations] == ["exact", "exact"]


def test_a_gemini_call_that_comes_back_with_a_made_up_id_is_one_block(folder):
    call = {"name": "read", "args": {"path": "dues.txt"}}
    history = [{"role": "user", "parts": [{"text": "What is owed?"}]}]
    resent = {"functionCall": call | {"id": "read-1"}, "thoughtSignature": "skip_thought_signature_validator"}
    result = {"functionResponse": {"id": "read-1", "name": "read", "response": {"output": "40 crowns"}}}
    longer = [*history, {"role": "model", "parts": [resent]}, {"role": "user", "parts": [result]}]
    calls = [
        (START, "/models/g:generateContent", {"contents": sent}, 200, {"candidates": [{"content": {"parts": [part]}}]})
        for sent, part in ((history, {"functionCall": call}), (longer, {"text": "Forty."}))
    ]
    (trace,) = load(captured(folder, calls))
    assert [block.kind for block in trace.blocks] == ["user_message", "tool_call", "tool_result", "reply"]
