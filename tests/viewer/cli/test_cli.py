import json
import socket
import subprocess
import sys

import pytest

from formats import each_format
from logs import block, chat_log, conversation, invocation, native, write

UNREAD = conversation(("list_files", {}, "a.py"), reply="`a.py` defines `main`.")
SECONDHAND = conversation(("summarise", {"path": "a.py"}, "It has a main."), reply="`a.py` defines `main`.")


@pytest.fixture
def log(tmp_path):
    write(tmp_path / "log.jsonl", each_format()["claude-code"])
    return "./log.jsonl"


def test_analyze_prints_the_documented_json_and_stores_nothing(inview, log, store):
    run = inview("analyze", "--json", "--window", 5000, "--output-reserve", 100, log)
    report = json.loads(run.out)
    (trace,) = report["traces"]
    assert (run.status, report["schema_version"], report["errors"], store.path.exists()) == (0, 1, [], False)
    assert (trace["id"], trace["path"], trace["format"], trace["warnings"]) == ("session-1", log, "claude-code", [])
    call = trace["invocations"][1]
    fields = "id step agent model time fidelity error cache_read_tokens cache_write_tokens output_tokens"
    assert call.keys() >= set(fields.split())
    assert sum(call["by_source"].values()) == call["estimated_tokens"] == 1100 - call["unrecorded_tokens"]
    assert (call["budget"]["window"], call["budget"]["rules"], call["budget"]["allocatable"]) == (5000, None, 3900)
    reference = {"artifact": "notes.md", "agent": "main", "state": "admitted", "lines": [[1, 1]], "total_lines": 1}
    assert trace["references"][0].items() >= (reference | {"first_step": 2, "last_resident_step": 2}).items()


def test_analyze_gives_people_a_verdict_first(inview, log):
    _, account, verdict, *_ = inview("analyze", log).out.splitlines()
    assert account == "No fault was found. Checked: the input of 2 model calls, 1 value, 1 tool result."
    assert verdict.startswith("2 calls; the input peaked at 1,100 tokens")


def test_analyze_names_sources_as_the_pages_do(inview, log):
    out = inview("analyze", log).out
    assert ("User input" in out, "Unrecorded" in out, "user_input" in out) == (True, True, False)


def test_a_bad_path_gets_one_line_and_the_others_are_still_read(inview, log, tmp_path):
    (tmp_path / "empty").touch()
    run = inview("analyze", "--json", "empty", "absent", log)
    report = json.loads(run.out)
    assert (run.status, len(report["traces"]), [error["path"] for error in report["errors"]]) == (
        2,
        1,
        ["empty", "absent"],
    )
    assert run.err.splitlines() == ["error: empty: empty", "error: absent: no such file or stored trace"]


def test_seen_answers_for_each_step(inview, log):
    (trace,) = json.loads(inview("seen", "--json", "--", "1\tbuy milk", log).out)["traces"]
    assert [(call["step"], call["resident"], call["certain"]) for call in trace["invocations"]] == [
        (1, False, False),
        (2, True, True),
    ]
    assert "In the log, but in no call's recorded input." in inview("seen", "It says to buy", log).out


@pytest.mark.parametrize(
    ("records", "options", "status"),
    [(UNREAD, [], 1), (SECONDHAND, [], 0), (SECONDHAND, ["--fail-on", "note"], 1), (UNREAD, ["absent"], 2)],
)
def test_audits_exit_status(inview, tmp_path, records, options, status):
    run = inview("audit", write(tmp_path / "log", records), *options)
    assert (run.status, "“`a.py` defines `main`.”" in run.out) == (status, True)


def test_a_finding_leads_to_its_place_in_the_log(inview, tmp_path):
    (finding,) = json.loads(inview("audit", "--json", write(tmp_path / "log", UNREAD)).out)["traces"][0]["findings"]
    assert [(place["file"], place["line"]) for place in finding["evidence"]] == [("log", 5), ("log", 4)]


def test_a_trace_is_ingested_listed_used_by_id_exported_and_removed(inview, log):
    assert "added" in inview("ingest", log).out
    assert "already stored" in inview("ingest", log).out
    assert [(t["id"], t["calls"]) for t in json.loads(inview("list", "--json").out)["traces"]] == [("session-1", 2)]
    assert "What is in notes.md?" in inview("list").out
    assert inview("export", "sess", "-o", "out.jsonl").status == 0
    by_id, exported = (json.loads(inview("analyze", "--json", name).out)["traces"][0] for name in ("sess", "out.jsonl"))
    assert by_id | {"path": ""} == exported | {"path": ""}
    assert [inview("remove", "session-1").status for _ in "ab"] == [0, 2]
    assert "The store is empty" in inview("list").out


def test_export_overwrites_neither_its_input_nor_a_file_when_it_has_nothing(inview, log, tmp_path):
    before = (tmp_path / log).read_bytes()
    assert [inview("export", name, "-o", log).status for name in (log, "absent")] == [2, 2]
    assert (tmp_path / log).read_bytes() == before


def test_the_policy_beside_the_user_is_used_and_its_mistakes_are_one_line(inview, log, tmp_path):
    (tmp_path / "inview.toml").write_text('[[rules]]\ntool = "Read"\nsource = "memory"')
    assert "memory" in json.loads(inview("analyze", "--json", log).out)["traces"][0]["invocations"][1]["by_source"]
    run = inview("analyze", "--policy", "absent.toml", log)
    assert (run.status, run.err) == (2, "error: absent.toml: No such file or directory\n")


def test_the_printed_policy_is_a_policy_that_changes_nothing(inview, log, tmp_path):
    before = inview("analyze", "--json", log).out
    (tmp_path / "inview.toml").write_text(printed := inview("policy").out)
    assert (inview("analyze", "--json", log).out, inview("policy").out) == (before, printed)


def test_analyze_names_the_changes_that_would_save_most(inview, tmp_path):
    tools = [{"name": "spare", "description": "Never needed. " * 50}]
    out = inview("analyze", write(tmp_path / "log", chat_log(conversation(), tools=tools))).out
    assert "Leave out the 1 tool that no call used" in out


def test_verify_fails_on_a_broken_contract(inview, tmp_path):
    contract = {"type": "contract", "pointer": "artifact://a", "locator": "a.txt", "provenance": "a test"}
    path = write(tmp_path / "log", native(block("b", "memory", "artifact://a"), invocation("c", "b"), contract))
    run = inview("verify", path, "--root", "home")
    assert (run.status, "missing object (resolution)" in run.out) == (1, True)
    (tmp_path / "home/a.txt").touch()
    run = inview("verify", "--json", path, "--root", "home")
    assert (run.status, json.loads(run.out)["traces"][0]["contracts"][0]["endpoint"]) == (0, "found")
    assert inview("verify", path, "--root", "absent").status == 2


def test_trace_text_is_neither_markup_nor_an_escape_in_the_terminal(inview, tmp_path):
    path = write(tmp_path / "log", conversation(ask="[red]hot[/x] \x1b]0;title\x07", reply="`a.py` says \x1b[2Jhi."))
    printed = "".join(
        inview(*command).out for command in (["ingest", path], ["list"], ["analyze", path], ["seen", "hot", path])
    )
    assert "[red]hot[/x]" in printed
    assert not {"\x1b", "\x07"} & set(printed)


def test_a_port_in_use_is_one_line(inview):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = inview("view", "--no-browser", "--port", taken.getsockname()[1])
    assert (run.status, "port is in use" in run.err) == (2, True)


@pytest.mark.cluster
def test_commands_that_read_a_log_load_no_database_without_a_store(tmp_path):
    code = """
import sys
from inview.viewer.cli.app import app
for command in ("audit", "analyze"):
    app([command, sys.argv[1], "--store", sys.argv[2]], standalone_mode=False)
print("loaded:", *{"duckdb", "pyarrow"} & set(sys.modules))
"""
    write(tmp_path / "log.json", UNREAD)
    command = [sys.executable, "-c", code, tmp_path / "log.json", tmp_path / "none"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert " at step " in printed
    assert printed.endswith("loaded:\n")


@pytest.mark.cluster
def test_help_imports_nothing_heavy():
    code = (
        "import sys, inview.viewer.cli.app; print(*{'duckdb', 'pydantic', 'streamlit', 'tiktoken'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
