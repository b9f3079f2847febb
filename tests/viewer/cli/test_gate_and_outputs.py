"""What the gate refuses to pass, and what no command may do to a file or a stream."""

import gzip
import json
import os
import stat
import sys
from xml.etree import ElementTree

import pytest

from inview.ingest import load
from inview.ingest.decoders.usage import with_pass
from inview.ingest.store.library import OUTDATED
from inview.ingest.store.notes import write_status
from inview.models import InviewError, analyse
from inview.models.facts.trace import Agent, Usage

from logs import analysed, block, invocation, native, write

CHAT = [
    {"role": "user", "content": "Tidy up."},
    {"role": "assistant", "content": "Which folder?"},
    {"role": "user", "content": "All of them."},
    {"role": "assistant", "content": "Done."},
]
LINES = [json.dumps(message) + "\n" for message in CHAT]
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and pipes")


def run(*calls, reply="Done.", tokens=10, **header):
    """A native log with one call for each dictionary of facts."""
    records = [block("ask", "user_message", "Go.", tokens=tokens), block("reply", "reply", reply)]
    records += [invocation(f"call-{n}", ["ask"], ["reply"]) | facts for n, facts in enumerate(calls or [{}])]
    return native(*records, **header)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def priced(tokens):
    return {"model": "gpt-4o-2024-08-06", "usage": {"input_tokens": tokens, "output_tokens": 0}}


@pytest.mark.parametrize(
    ("content", "judged", "cause"),
    [
        ("".join([*LINES[:2], '{"role": "us\n', *LINES[2:]]).encode(), "1 of 2 calls", "line 3"),
        ("".join(LINES).encode()[:-9], "1 of 1 call", "line 4"),
        (lines(run({"fidelity": "usage_only"})), "0 of 1 call", "lacks the input of the call at step 1"),
        (lines(run({}, {"fidelity": "partial"})), "1 of 2 calls", "part of the input of the call at step 2"),
        (lines(run({"error": "401", "output": []})), "0 of 1 call", "no call has a reply"),
    ],
    ids=["damaged", "last reply cut off", "usage alone", "history missing", "every call failed"],
)
def test_what_could_not_be_judged_passes_only_by_policy(inview, tmp_path, content, judged, cause):
    (tmp_path / "log").write_bytes(content)
    refused = inview("audit", "log", "--junit", "junit.xml", "--write-baseline", "known.json")
    assert (refused.status, cause in refused.err, f"Judged {judged} in 1 trace." in refused.out) == (2, True, True)
    assert cause in ElementTree.parse(tmp_path / "junit.xml").find(".//error").text
    assert not (tmp_path / "known.json").exists()
    (trace,) = load(tmp_path / "log")
    result = analyse(trace)
    assert result.steps and cause in " ".join(result.not_judged)
    with pytest.raises(InviewError, match=cause):
        _ = result.findings

    (tmp_path / "inview.toml").write_text("gate.accept_partial = true")
    accepted = inview("audit", "log", "--json")
    assert (accepted.status, f"Judged {judged}" in accepted.err) == (0, True)
    assert cause in " ".join(json.loads(accepted.out)["traces"][0]["not_judged"])
    assert analyse(trace, policy="inview.toml").findings == analyse(trace, accept_partial=True).findings


def test_a_failed_call_and_a_harness_aside_leave_no_gap(inview, tmp_path):
    unseen = {"fidelity": "usage_only", "input": [], "output": []}
    write(tmp_path / "log", run({}, unseen | {"error": "529"}, unseen | {"agent": "summariser"}))
    done = inview("audit", "log")
    assert (done.status, "Judged 1 of 3 calls" in done.out) == (0, True)


def test_a_call_that_is_logged_twice_leaves_no_gap(inview, tmp_path):
    reply = {"id": "one", "object": "chat.completion", "choices": [{"message": CHAT[1]}]}
    write(tmp_path / "log", [{"request": {"model": "m", "messages": CHAT[:1]}, "response": reply}] * 2)
    assert inview("audit", "log").status == 0


@pytest.mark.parametrize("content", ["", lines(native()).decode(), LINES[0][:9]], ids=["empty", "no call", "cut off"])
def test_a_crashed_run_in_a_folder_never_passes(inview, tmp_path, content):
    write(tmp_path / "runs/good.jsonl", CHAT)
    (tmp_path / "runs/README.md").write_text("Nightly.")
    (tmp_path / "inview.toml").write_text("gate.accept_partial = true")
    assert inview("audit", "runs").status == 0
    (tmp_path / "runs/crashed.jsonl").write_text(content)
    done = inview("audit", "runs")
    assert (done.status, "error: runs/crashed.jsonl" in done.err) == (2, True)
    assert inview("analyze", "runs").status == 0


def test_output_redirected_into_the_folder_is_no_crashed_run(inview, tmp_path, monkeypatch):
    write(tmp_path / "runs/good.jsonl", CHAT)
    with (tmp_path / "runs/audit.json").open("w") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        assert inview("audit", "runs", "--json").status == 0


@pytest.mark.parametrize(
    ("limit", "better", "accepted", "worse"),
    [
        ("peak_tokens = 100", run(tokens=200), run(tokens=300), run(tokens=301)),
        ("calls = 1", run({}, {}), run({}, {}, {}), run({}, {}, {}, {})),
        ("price_usd = 0.01", run(priced(5000)), run(priced(9000)), run(priced(9000), priced(10))),
        ("", run({"window": 5}), run({"window": 5}, {"window": 5}), run({"window": 5}, {"window": 5}, {"window": 5})),
    ],
    ids=["peak", "calls", "price", "repeats"],
)
def test_a_baseline_accepts_a_finding_as_bad_as_it_was(inview, tmp_path, limit, better, accepted, worse):
    (tmp_path / "inview.toml").write_text(f"[limits]\n{limit}")
    logs = [write(tmp_path / str(n), records) for n, records in enumerate((better, accepted, worse))]
    assert inview("audit", logs[0]).status == 1
    inview("audit", logs[1], "--write-baseline", "known.json")
    runs = [inview("audit", log, "--baseline", "known.json") for log in logs]
    assert [done.status for done in runs] == [0, 0, 1]
    assert "the baseline accepts" in runs[2].out


def test_a_baseline_without_measures_loads_and_is_named_for_it(inview, tmp_path):
    (tmp_path / "inview.toml").write_text("limits.peak_tokens = 1")
    log, known = write(tmp_path / "log", run()), tmp_path / "known.json"
    inview("audit", log, "--write-baseline", known)
    entries = [{"count": 1, "fingerprint": one["fingerprint"]} for one in json.loads(known.read_text())["findings"]]
    known.write_text(json.dumps({"inview_baseline": 1, "findings": entries}))
    done = inview("audit", log, "--baseline", known)
    assert (done.status, "no measure for limit.peak" in done.err) == (0, True)


def test_limits_on_price_and_calls_are_raised_where_they_are_passed(tmp_path):
    (trace,) = load(write(tmp_path / "log", run(*[priced(40_000)] * 3)))
    policy = tmp_path / "policy"
    policy.write_text("[limits]\nprice_usd = 0.3\ncalls = 3")
    assert analyse(trace, policy=policy).findings == ()
    policy.write_text("[limits]\nprice_usd = 0.15\ncalls = 2")
    assert [(one.rule, one.step, one.measure) for one in analyse(trace, policy=policy).findings] == [
        ("limit.price", 2, pytest.approx(0.3)),
        ("limit.calls", 3, 3),
    ]


def test_a_limit_on_price_does_not_pass_an_unpriced_call(inview, tmp_path):
    (tmp_path / "inview.toml").write_text("limits.price_usd = 5")
    done = inview("audit", write(tmp_path / "log", run(priced(10), {"model": "our-own"})))
    assert (done.status, "unknown for the call at step 2" in done.err) == (2, True)


def test_compare_takes_severity_from_the_policy_and_leaves_out_what_was_dismissed(inview, store, tmp_path):
    (tmp_path / "inview.toml").write_text('severity."claim.unread" = "note"')
    logs = [write(tmp_path / name, run(reply="`a.py` defines `main`.", id=name)) for name in ("one", "two")]
    write_status(store.path, "two", analysed(logs[1]).findings[0].id, "", "dismissed")
    columns = json.loads(inview("compare", *logs, "--json").out)["comparison"]["columns"]
    assert [[finding["severity"] for finding in column["findings"]] for column in columns] == [["note"], []]
    assert [column["figures"]["unsupported_claims"]["value"] for column in columns] == [1, 0]
    assert "claim.unread (note)" in inview("compare", *logs).out


@pytest.mark.parametrize(
    "command",
    ["audit --write-baseline", "audit --junit", "audit --sarif", "report -o", "export -o", "export --table steps -o"],
)
def test_no_output_overwrites_a_trace_that_was_not_read(inview, tmp_path, command):
    log = write(tmp_path / "log", CHAT)
    whole = log.read_bytes()
    for name, content in {"plain": whole, "packed": gzip.compress(whole), "damaged.jsonl": whole[:9]}.items():
        (tmp_path / name).write_bytes(content)
        done = inview(*command.split(), name, log)
        assert (done.status, "overwrite a trace" in done.err, (tmp_path / name).read_bytes()) == (2, True, content)


@pytest.mark.parametrize(
    "command",
    [
        "audit --write-baseline out.json",
        "audit --junit out.xml",
        "audit --sarif out.json",
        "report -o out.md",
        "report -o out.html",
        "export -o out.csv",
        "export -o out.parquet",
    ],
)
def test_an_earlier_output_is_replaced(inview, tmp_path, command):
    log = write(tmp_path / "log", CHAT)
    assert [inview(*command.split(), log).status for _ in range(2)] == [0, 0]


@on_posix
def test_files_with_unmasked_text_are_private(inview, tmp_path, monkeypatch):
    log = write(tmp_path / "log", CHAT)
    files = [tmp_path / name for name in ("native", "report.md", "redirected", "masked.md")]
    for file in files:
        file.touch()
        file.chmod(0o644)
    inview("export", log, "-o", files[0])
    inview("report", log, "-o", files[1], "--no-mask")
    with files[2].open("w") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        inview("export", log)
    inview("report", log, "-o", files[3])
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600, 0o600, 0o600, 0o644]


@on_posix
@pytest.mark.parametrize("command", ["audit", "audit --json", "audit --sarif -", "export", "analyze", "--help"])
def test_a_closed_pipe_is_a_message_and_status_2(inview, tmp_path, monkeypatch, command):
    log = write(tmp_path / "log", CHAT)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        done = inview(*command.split(), log)
    assert (done.status, done.err.splitlines()[-1]) == (2, "error: standard output: Broken pipe")


def test_csv_from_sql_holds_no_control_character(inview, tmp_path):
    inview("ingest", write(tmp_path / "log", CHAT))
    done = inview(
        "sql", "--csv", "SELECT 'a' || chr(27) || chr(155) AS \"b\a\", [chr(8238)] AS c, chr(11) || '=1' AS d"
    )
    assert done.out.splitlines() == ['"b\ufffd","c","d"', '"a\ufffd\ufffd","[""\ufffd""]","\' =1"']


def test_two_runs_of_a_task_stay_apart_in_junit_and_sarif(inview, tmp_path):
    def names(build):
        runs = [run(reply="`a.py` defines `main`.", id=f"{build}{n}", task="v1.2") for n in range(2)]
        write(tmp_path / "log", runs[0] + runs[1])
        root = ElementTree.fromstring(inview("audit", "log", "--junit", "-").out)
        results = json.loads(inview("audit", "log", "--sarif", "-").out)["runs"][0]["results"]
        hashes = {result["partialFingerprints"]["primaryLocationLineHash"] for result in results}
        return [case.get("classname") for case in root.iter("testcase")], hashes

    classes, hashes = names("first")
    assert (classes, len(hashes)) == (["inview.v1_2", "inview.v1_2 (2)"], 2)
    assert names("second") == (classes, hashes)


@pytest.mark.parametrize("before", [0, 70, 200])
def test_compare_leaves_no_part_of_a_secret_where_it_cuts(inview, tmp_path, before):
    secret = "ghp_" + "k8Wq2ZxT5nRb7LcY3vHd9MfJ4sGp6AeU1oXi"
    logs = []
    for last in "ab":
        ask = f"{'so ' * (before // 3)}{secret} {'on ' * (before // 9)}{last} {'on ' * (before // 9)}{secret}"
        logs.append(write(tmp_path / last, [{"role": "user", "content": ask}, CHAT[1]]))
    shown = inview("compare", *logs).out + inview("compare", *logs, "--json").out
    assert [start for start in range(4, len(secret) - 3) if secret[start : start + 4] in shown] == []
    if not before:
        assert secret in inview("compare", *logs, "--json", "--no-mask").out


def test_a_price_that_lacks_a_part_is_a_lower_bound(inview, tmp_path):
    (tmp_path / "inview.toml").write_text("limits.price_usd = 5")
    usage = with_pass(Usage(input_tokens=10, output_tokens=1), "compaction", Usage())
    log = write(tmp_path / "log", run(priced(10) | {"usage": usage.model_dump(exclude_defaults=True)}))
    assert inview("audit", log).status == 2
    columns = json.loads(inview("compare", log, log, "--json").out)["comparison"]["columns"]
    assert columns[0]["figures"]["price_usd"]["incomplete"]


def test_a_summarisers_partial_input_and_an_older_store_leave_no_gap(tmp_path):
    (trace,) = load(write(tmp_path / "log", run({}, {"agent": "side", "fidelity": "partial"})))
    assert analyse(trace).not_judged
    agents = (Agent(id="main"), Agent(id="side", name="compaction"))
    assert analyse(trace.model_copy(update={"agents": agents, "warnings": (OUTDATED,)})).not_judged == ()
