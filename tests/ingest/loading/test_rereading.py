import gzip
import json
import os
from collections import defaultdict
from itertools import accumulate

import pytest
from random_logs import claude_code_records, codex_records

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.files import limits
from inview.ingest.loading.rereading import Rereader
from inview.ingest.loading.scan import PathScan

from logs import Rollout, Session, assistant, chat_log, tool_result, tool_use, user, write


@pytest.fixture
def reread():
    """Reads a path again, checks that against a fresh read, and gives the results."""
    rereaders = defaultdict(Rereader)

    def read(path):
        groups = PathScan(path, lambda share, name: None).groups
        results = [result for group in groups for result in rereaders[group.files[0].name].read(group)]
        assert results == [result for group in groups for result in group.read()]
        return results

    return read


def encoded(records):
    return [json.dumps(record).encode() + b"\n" for record in records]


def session_of(turns):
    session = Session()
    for turn in range(turns):
        session.user(f"Turn {turn}.")
        session.use("Bash", {"command": "date"}, f"Day {turn}", {"stdout": f"Raw {turn}"})
    return session


def rollout_of(turns):
    rollout = Rollout()
    for turn in range(turns):
        rollout.turn(f"Turn {turn}.", f"Day {turn}")
    return rollout


def grow(path, records, reread):
    """Writes the log line by line. Some lines are first cut in the middle, or before their end of line."""
    lines = encoded(records)
    content = b"".join(lines)
    for number, end in enumerate(accumulate(map(len, lines))):
        for lacking in (9, 1, 0) if number % 7 == 3 else (0,):
            path.write_bytes(content[: end - lacking])
            reread(path)


@pytest.mark.parametrize("seed", range(12))
def test_every_prefix_of_a_session_gives_what_a_fresh_read_gives(tmp_path, reread, seed):
    if seed % 3 == 0:
        write(tmp_path / "session-1/subagents/agent-scout.jsonl", claude_code_records(seed + 1, 8, "scout"))
    grow(tmp_path / "session-1.jsonl", claude_code_records(seed, 25), reread)


@pytest.mark.parametrize("seed", range(5))
def test_every_prefix_of_a_rollout_gives_what_a_fresh_read_gives(tmp_path, reread, seed):
    grow(tmp_path / "rollout.jsonl", codex_records(seed, 30), reread)


@pytest.mark.parametrize("late", ["line", "result", "parent", "preview", "summariser", "request"])
def test_a_late_record_changes_an_earlier_call(tmp_path, reread, late):
    session = Session()
    session.user("Go.", parent="lost")
    first = session.assistant(tool_use("a"), tool_use("b"), identity="m", requestId="q", requestRef="r")
    session.user([tool_result("a", "A")])
    session.assistant("Read.")
    session.compact("In short.")
    session.assistant("One.")
    session.assistant("Two.")
    path = write(tmp_path / "log.jsonl", session.records)
    (before,) = reread(path)
    preview = {"toolUseId": "a", "replacement": "Cut."}
    {
        "line": lambda: session.assistant("More.", identity="m", requestId="q", parent=first),
        "result": lambda: session.user([tool_result("b", "B")], parent=first),
        "parent": lambda: session.user("Before.", parent=None, uuid="lost"),
        "preview": lambda: session.records.append({"type": "content-replacement", "replacements": [preview]}),
        "summariser": lambda: session.assistant("Summary.", isSidechain=True, agentId="acompact-1"),
        "request": lambda: session.records.append({"type": "api-request", "id": "r", "params": {"max_tokens": 9}}),
    }[late]()
    (after,) = reread(write(path, session.records))
    assert (after.trace.invocations[:3], after.trace.blocks[:4]) != (
        before.trace.invocations[:3],
        before.trace.blocks[:4],
    )


@pytest.mark.parametrize("log_of", [session_of, rollout_of])
def test_only_what_is_new_is_replayed(tmp_path, monkeypatch, log_of):
    records = log_of(21).records
    path, rereader = write(tmp_path / "log.jsonl", records[:-3]), Rereader()
    (before,) = rereader.read(*PathScan(path, lambda share, name: None).groups)
    replayed = []
    record_call = TraceBuilder.call

    def call(self, identity, place, **facts):
        replayed.append(identity)
        return record_call(self, identity, place, **facts)

    monkeypatch.setattr(TraceBuilder, "call", call)
    (after,) = rereader.read(*PathScan(write(path, records), lambda share, name: None).groups)
    assert len(after.trace.invocations) == 21
    assert len(replayed) <= 2
    assert set(map(id, before.trace.invocations)) < set(map(id, after.trace.invocations))
    assert set(map(id, before.trace.blocks)) < set(map(id, after.trace.blocks))


@pytest.mark.parametrize("log_of", [session_of, rollout_of])
def test_a_log_that_is_rewritten_shortened_or_packed_is_read_afresh(tmp_path, reread, log_of):
    content = b"".join(encoded(log_of(4).records))
    path = tmp_path / "log.jsonl"
    versions = [content, content.replace(b"Turn 1", b"Tour 1"), content[: len(content) // 2], content]
    versions += [gzip.compress(content), b"Starting.\n" + content, content.decode().encode("utf-16"), content]
    for version in versions:
        path.write_bytes(version)
        os.utime(path, (0, 0))
        (loaded,) = reread(path)
        assert loaded.trace.invocations


def test_a_subagent_can_come_grow_and_go(tmp_path, reread):
    session, scout = session_of(3), Session(agent="scout")
    path = write(tmp_path / "session-1.jsonl", session.records)
    (alone,) = reread(path)
    preview = {"toolUseId": session.records[1]["message"]["content"][0]["id"], "replacement": "Cut."}
    scout.user("Look.")
    scout.records.append({"type": "content-replacement", "replacements": [preview]})
    for calls in (4, 5):
        scout.assistant("Seen.")
        subagent = write(tmp_path / "session-1/subagents/agent-scout.jsonl", scout.records)
        assert len(reread(path)[0].trace.invocations) == calls
    subagent.unlink()
    assert reread(path) == [alone]


def test_a_read_that_is_refused_halfway_leaves_nothing_behind(tmp_path, reread, monkeypatch):
    monkeypatch.setattr(limits, "DAMAGED_LINES", 2)
    records = session_of(4).records
    path = tmp_path / "log.jsonl"
    reread(write(path, records[:6]))
    (refusal,) = reread(write(path, [*records, 1, 2, 3]))
    assert "unreadable lines" in refusal.message
    assert len(reread(write(path, records[:9]))[0].trace.invocations) == 3


def test_a_format_that_is_read_afresh_keeps_its_objects_too(tmp_path, reread):
    calls = chat_log([user("One?"), assistant("One."), user("Two?"), assistant("Two.")])
    (before,) = reread(write(tmp_path / "log.jsonl", calls[:1]))
    for _ in range(2):
        (after,) = reread(write(tmp_path / "log.jsonl", calls))
        assert after.trace.invocations[0] is before.trace.invocations[0]
        assert after.trace.blocks[1] is before.trace.blocks[1]
