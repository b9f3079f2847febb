import gzip
import json
import os
import random

import pytest

from inview.ingest import load
from inview.ingest.files.discovery import find_logs
from inview.ingest.loading.scan import LoadedTrace, Problem, read_path
from inview.models import InviewError

from formats import each_format
from logs import analysed, assistant, chat_call, chat_log, texts, user, write
from stores import add_trace

LOGS = each_format()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b'{"name": "something else"}', "JSON, but not a trace"),
        (b"just some words\n", "not JSON"),
        (bytes(range(256)) * 9, "binary"),
        (b"[" * 100_000, "nested deeper than the limit of 200"),
        (b'[{"a":' * 50_000, "nested deeper than the limit of 200"),
        (gzip.compress(b'{"a": 1}' * 50)[:14], "cannot be unpacked"),
        (b"PK\x03\x04 not really", "cannot be unpacked"),
        (json.dumps(LOGS["claude-code"][0]).encode(), "holds no model call"),
        (None, "no such file"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_refused_with_its_name_and_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InviewError, match=f"bad: .*{cause}"):
        load(tmp_path / "bad")


def test_a_folder_gives_its_traces_and_names_what_it_passed_over(tmp_path):
    for name, records in LOGS.items():
        write(tmp_path / "logs" / name / "log.jsonl", records)
    (tmp_path / "logs" / "README").write_text("These are logs.")
    (tmp_path / "logs" / "broken.gz").write_bytes(b"\x1f\x8b\x08")
    os.mkfifo(tmp_path / "logs" / "pipe")
    results = list(read_path(tmp_path / "logs"))
    assert {found.trace.format for found in results if isinstance(found, LoadedTrace)} == LOGS.keys()
    problems = {os.path.basename(found.path): found.skipped for found in results if isinstance(found, Problem)}  # noqa: PTH119
    assert problems == {"README": True, "pipe": True, "broken.gz": False}


def test_a_folder_with_no_trace_is_an_error(tmp_path):
    with pytest.raises(InviewError, match="holds no trace"):
        load(tmp_path / "home")


def test_a_gzip_that_is_cut_short_gives_what_it_has(tmp_path):
    noise = random.Random(1)
    calls = [chat_call([user(noise.randbytes(3000).hex())], "ok") for _ in range(40)]
    packed = gzip.compress(write(tmp_path / "log", calls).read_bytes())
    (tmp_path / "log").write_bytes(packed[: len(packed) // 2])
    (trace,) = load(tmp_path / "log")
    assert 10 < len(trace.invocations) < 40
    assert "cut short" in trace.warnings[0]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_that_is_cut_short_gives_its_whole_records(tmp_path, indent):
    (tmp_path / "log").write_text(json.dumps(LOGS["api-log"], indent=indent)[:-40])
    (trace,) = load(tmp_path / "log")
    assert (len(trace.invocations), len(trace.warnings)) == (1, 1)


def test_half_a_surrogate_pair_is_replaced_and_whole_ones_are_kept(tmp_path, store):
    analysis = analysed(write(tmp_path / "log", chat_log([user("\ud83d, 😀, \\ud83d, \0, \u2028"), assistant("ok")])))
    assert texts(analysis, 1) == ["\ufffd, 😀, \\ud83d, \0, \u2028"]
    add_trace(store, analysis.trace)
    assert store.open(analysis.trace.id)[0] == analysis.trace


def test_progress_rises_through_a_long_file(tmp_path):
    shares = []
    path = write(tmp_path / "log", [chat_call([user(f"{n} " * 100_000)], "ok") for n in range(20)])
    list(read_path(path, lambda share, name: shares.append(share)))
    assert shares == sorted(shares)
    assert any(0.3 < share < 0.9 for share in shares)


def test_logs_are_found_in_the_usual_folders_newest_first(made_up_home):
    older = write(made_up_home / ".claude/projects/-repo/one.jsonl", [])
    write(made_up_home / ".claude/projects/-repo/one/subagents/agent-a.jsonl", [])
    newer = write(made_up_home / ".codex/sessions/2026/01/05/rollout-two.jsonl", [])
    os.utime(older, (1, 1))
    assert [(log.path, log.producer) for log in find_logs()] == [(newer, "Codex"), (older, "Claude Code")]


def test_a_moved_log_folder_is_followed(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "elsewhere"))
    path = write(tmp_path / "elsewhere/projects/-repo/one.jsonl", [])
    assert [log.path for log in find_logs()] == [path]


@pytest.mark.parametrize(("name", "lost"), [("codex", 5), ("chat", 3), ("claude-code", 2)])
def test_a_lost_result_accuses_nobody(tmp_path, name, lost):
    lines = [json.dumps(record).replace("It says", "notes.md says") for record in LOGS[name]]
    lines[lost] = lines[lost][:30]
    (tmp_path / "log").write_text("\n".join(lines))
    analysis = analysed(tmp_path / "log")
    assert [step.call.fidelity for step in analysis.steps] == ["replayed", "partial"]
    assert [judgement.verdict for judgement in analysis.judgements] == ["unknown"]


@pytest.mark.parametrize(("figure", "tokens"), [("n/a", None), (-1, None), (float("nan"), None), ("12", 12)])
def test_a_figure_that_is_not_a_count_is_unknown_and_the_call_is_kept(analyse, figure, tokens):
    assert [step.reported_tokens for step in analyse([chat_call([user("Hi")], "ok", figure)]).steps] == [tokens]
