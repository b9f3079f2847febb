import json

import pytest

from inview.ingest.store.notes import write_status

from logs import conversation, write


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "log.jsonl", conversation(("list_files", {}, "kiln.py"), reply="`kiln.py` defines `main`."))


def test_the_account_leads_the_summary_the_json_and_the_report(inview, log):
    sentence = "Step 2 described a file that it never read (kiln.py)."
    assert inview("analyze", log).out.splitlines()[1] == sentence
    (trace,) = json.loads(inview("analyze", log, "--json").out)["traces"]
    assert (trace["account"]["sentence"], trace["account"]["finding_id"]) == (sentence, trace["findings"][0]["id"])
    assert "never read (`kiln.py`)" in inview("report", log, "--format", "markdown", "-o", "-").out.split("\n\n")[2]


def test_a_report_without_text_has_the_account_without_names(inview, log):
    report = inview("report", log, "--format", "markdown", "-o", "-", "--no-text").out
    assert ("described a file that it never read." in report, "kiln" in report) == (True, False)


def test_analyze_sets_a_dismissed_finding_aside(inview, log, store):
    inview("ingest", log)
    (trace,) = json.loads(inview("analyze", log, "--json").out)["traces"]
    write_status(store.path, trace["id"], trace["findings"][0]["id"], "a finding", "dismissed")
    shown = inview("analyze", log).out
    assert ("No fault was found, apart from 1 dismissed." in shown, "claim.unread" in shown) == (True, False)
