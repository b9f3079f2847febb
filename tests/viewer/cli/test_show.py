"""`inview show`, and the turns around a finding in the report."""

import json

import pytest
from transcripts import compacted_run, hostile_run

from logs import write


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "run.jsonl", compacted_run())


def test_the_run_is_printed_in_order(inview, log):
    out = inview("show", log).out
    pieces = [
        "✓ get_booking  name: Ada",
        "[full] never sent to the model",
        "✕ Edit  trip.txt",
        "-Bergen",
        "The model call failed  overloaded",
        "Context compacted",
        "Described a file that it never read",
    ]
    assert sorted(pieces, key=out.index) == pieces


def test_a_step_says_what_had_gone(inview, log):
    assert "Gone by now: 6 blocks" in inview("show", log, "--step", 5).out
    (trace,) = json.loads(inview("show", log, "--step", "five", "--json").out)["traces"]
    assert trace["view"]["input"]["blocks"] == ["summary", "again"]
    assert "found" in trace["view"]["gone"]["blocks"]
    assert [entry["kind"] for entry in trace["entries"]] == ["cut", "summary", "reply", "request"]


def test_a_block_says_when_it_was_held(inview, log):
    out = inview("show", log, "--block", "found", "--step", 5).out
    assert "at steps 2–4" in out and "At step 5: left the context" in out and "QX-4471" in out
    (trace,) = json.loads(inview("show", log, "--block", "found", "--json").out)["traces"]
    assert trace["part"]["stays"] == [{"agent": "main", "first_step": 2, "last_step": 4}]


@pytest.mark.parametrize("option", ["--step", "--block"])
def test_what_the_trace_lacks_is_an_error(inview, log, option):
    result = inview("show", log, option, 99)
    assert result.status == 2
    assert f"has no {option[2:]} 99" in result.err


def test_trace_text_cannot_steer_the_terminal(inview, tmp_path):
    out = inview("show", write(tmp_path / "hostile.jsonl", hostile_run())).out
    assert "<script>" in out and "\x1b" not in out and "\u202e" not in out


def test_the_report_has_the_turns_around_a_finding(inview, log, tmp_path):
    inview("report", log, "-o", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "| 5 | Summary | `The user asked about a trip." in report
    assert "| → 5 | Assistant |" in report
