"""A folder's scan names all that it passes over, and tells a run's log from any other file."""

import gzip
import json
import sys

import pytest

from inview.ingest import load
from inview.ingest.files import limits
from inview.ingest.files.discovery import find_logs
from inview.ingest.loading import formats as detection
from inview.ingest.loading.scan import Problem, read_path
from inview.models import InviewError

from formats import each_format
from logs import write

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LOGS = each_format()


def lines(name, prefix=""):
    return "".join(f"{prefix}{json.dumps(record, ensure_ascii=False)}\n" for record in LOGS[name]).encode()


def problems(path):
    return [found for found in read_path(path) if isinstance(found, Problem)]


@pytest.mark.parametrize(
    ("name", "content", "lost"),
    [
        ("run.jsonl", b"", True),
        ("run.json", b"[]", True),
        ("run.json", b"{}", True),
        ("run.jsonl.gz", gzip.compress(b""), True),
        ("run.jsonl", b"\0" * 99, True),
        ("run.jsonl", b"Traceback (most recent call last):\n", True),
        ("run.txt", b'{"role": "us', True),
        ("run.txt", lines("chat", "web-1 | "), True),
        ("run.txt", json.dumps(LOGS["claude-code"][0]).encode(), True),
        ("second.out", b"", True),
        ("README.md", b'Runs.\nEach line is like {"role": "user", "content": "Hi"}\nNo more.\n', False),
        ("stderr.log", b"", False),
        ("server.log", b'INFO {"port": 80}\n', False),
        (".gitkeep", b"", False),
        ("._run.jsonl", b"\0\5\x16\7", False),
        ("config.json", b'{"retries": 3}', False),
        ("names.json", b'[\n "a",\n "b"\n]', False),
        ("scores.csv", b"task,trial,score\n1,1,0\n", False),
    ],
    ids=range(18),
)
def test_a_lost_run_is_told_from_a_foreign_file(tmp_path, name, content, lost):
    write(tmp_path / "runs" / "first.out", LOGS["chat"])
    (tmp_path / "runs" / name).write_bytes(content)
    assert [(found.skipped, found.lost_run) for found in problems(tmp_path / "runs")] == [(True, lost)]


def test_a_run_without_calls_is_named_beside_one_that_has_some(tmp_path):
    (found,) = problems(write(tmp_path / "log", [*LOGS["native"], {"type": "trace", "inview": 1}]))
    assert (found.message, found.skipped, found.lost_run) == ("no model call in 1 of its runs", True, True)


def test_load_raises_for_a_lost_run_unless_told_to_skip_it(tmp_path):
    write(tmp_path / "runs" / "a.jsonl", LOGS["chat"])
    (tmp_path / "runs" / "b.jsonl").touch()
    with pytest.raises(InviewError, match=r"b\.jsonl: empty"):
        load(tmp_path / "runs")
    assert len(load(tmp_path / "runs", skip_empty=True)) == 1


@pytest.mark.parametrize("prefix", ["2026-03-01T08:00:00Z ", "[pod/bot] ", "bot-1  | ", "INFO:root:"])
@pytest.mark.parametrize("name", ["chat", "codex", "otel-genai"])
def test_text_before_each_line_is_named_as_the_cause(tmp_path, name, prefix):
    (tmp_path / "log").write_bytes(lines(name, prefix))
    with pytest.raises(InviewError, match="text stands before the JSON"):
        load(tmp_path / "log")


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_folders_that_are_not_entered_are_named(tmp_path):
    write(tmp_path / "runs" / "a", LOGS["chat"])
    (tmp_path / "runs" / ".git").mkdir()
    (tmp_path / "runs" / "more").symlink_to(write(tmp_path / "away" / "b", LOGS["chat"]).parent)
    assert [found.path for found in problems(tmp_path / "runs")] == [
        str(tmp_path / "runs" / n) for n in (".git", "more")
    ]


def test_a_refusal_says_how_far_it_looked(tmp_path, monkeypatch):
    monkeypatch.setattr(detection, "_SNIFFED_LINES", 5)
    with pytest.raises(InviewError, match="its first 5 lines"):
        load(write(tmp_path / "log", [{"tick": 1}] * 5 + LOGS["chat"]))


@pytest.mark.parametrize("indent", [None, 1])
def test_bytes_that_are_not_utf_8_are_counted(tmp_path, indent):
    text = json.dumps(LOGS["chat"], indent=indent).replace("milk", "café", 1)
    (tmp_path / "log").write_bytes(text.encode("cp1252"))
    (trace,) = load(tmp_path / "log")
    line = text[: text.index("café")].count("\n") + 1
    assert trace.warnings == (f"1 line with bytes that are not valid UTF-8, shown as \ufffd, at line {line} of log",)
    (tmp_path / "log").write_bytes(text.replace("é", "\ufffd").encode())
    assert load(tmp_path / "log") == [trace.model_copy(update={"warnings": ()})]


@pytest.mark.parametrize("name", LOGS)
def test_zstd_reads_as_the_plain_file(tmp_path, name):
    plain = load(write(tmp_path / "log", LOGS[name]))
    (tmp_path / "log").write_bytes(zstd.compress(lines(name)[:50]) + zstd.compress(lines(name)[50:]))
    assert load(tmp_path / "log") == plain


def test_zstd_has_the_limit_of_gzip(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ANY_EXPANSION_BYTES", 2**20)
    (tmp_path / "log").write_bytes(zstd.compress(lines("chat") + b" " * 2**22))
    with pytest.raises(InviewError, match="limit of 500 times its size"):
        load(tmp_path / "log")


def test_a_packed_rollout_is_found_unless_it_is_unpacked_beside(made_up_home):
    for name in ("rollout-a.jsonl.zst", "rollout-b.jsonl.zst", "rollout-b.jsonl"):
        write(made_up_home / ".codex/sessions/2026/01/05" / name, [])
    assert {log.path.name for log in find_logs()} == {"rollout-a.jsonl.zst", "rollout-b.jsonl"}
