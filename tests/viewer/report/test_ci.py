"""inview audit as a gate: baselines, dismissals, JUnit and SARIF."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from inview.ingest.store.notes import Note

from logs import analysed, block, invocation, native, write
from noting import keep_note


@pytest.fixture
def run_of(tmp_path):
    """Writes a run in which each call describes a file that it never read."""

    def make(name, *files):
        records = [block("ask", "user_message", "Fix the build.")]
        for n, file in enumerate(files):
            records += [
                block(f"r{n}", "reply", f"`{file}` defines `step_{n}`."),
                invocation(f"{name}{n}", ["ask"], [f"r{n}"]),
            ]
        records += [block("end", "reply", "Done."), invocation(f"{name}-end", ["ask"], ["end"])]
        write(tmp_path / "runs" / name, native(*records, id=name))
        return f"runs/{name}"

    return make


@pytest.fixture
def mixed(inview, run_of, store, tmp_path):
    """The options for a run with a known finding, a dismissed one and a new one."""
    inview("audit", run_of("old", "a.py"), "--write-baseline", "known.json")
    log = run_of("new run", "a.py", "b.py", "c.py")
    keep_note(store.path, "new run", Note(analysed(tmp_path / log).findings[1].id, "", "dismissed", "Pasted."))
    return log, "--baseline", "known.json"


def test_a_baseline_passes_a_fresh_run_until_it_has_something_new(inview, run_of, tmp_path):
    assert inview("audit", run_of("one", "a.py", "b.py"), "--write-baseline", "known.json").status == 0
    written = (tmp_path / "known.json").read_bytes()
    assert [(k["rule"], k["subject"], k["count"]) for k in json.loads(written)["findings"]] == [
        ("claim.unread", "a.py", 1),
        ("claim.unread", "b.py", 1),
    ]
    same = inview("audit", run_of("two", "b.py", "a.py"), "--baseline", "known.json")
    assert (same.status, "No open findings (2 in the baseline)." in same.out, "a.py" in same.out) == (0, True, False)
    inview("audit", "runs", "--baseline", "known.json", "--write-baseline", "known.json")
    assert (tmp_path / "known.json").read_bytes() == written
    worse = inview("audit", run_of("three", "a.py", "c.py"), "--baseline", "known.json")
    assert (worse.status, "c.py" in worse.out) == (1, True)
    assert worse.err == "note: 1 of the baseline's 2 entries matched no finding\n"
    assert not list(tmp_path.glob("store*"))


def test_a_baseline_is_read_as_windows_saves_it(inview, run_of, tmp_path):
    log, known = run_of("one", "a.py"), tmp_path / "known.json"
    inview("audit", log, "--write-baseline", known)
    written = known.read_text().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        known.write_bytes(written.encode(encoding))
        assert inview("audit", log, "--baseline", known).status == 0


def test_a_baseline_that_is_missing_wrong_or_would_be_partial_is_an_error(inview, run_of, tmp_path):
    log = run_of("one", "a.py")
    for options, complaint in (
        (["--baseline", "absent"], "No such file"),
        (["--baseline", log], "not a baseline"),
        (["absent", "--write-baseline", "known.json"], "not written"),
        (["--junit", "same", "--sarif", "./same"], "two purposes"),
        (["--json", "--sarif", "-"], "only one document"),
    ):
        run = inview("audit", log, *options)
        assert (run.status, complaint in run.err) == (2, True)
    assert not (tmp_path / "known.json").exists() and not (tmp_path / "same").exists()


def test_a_dismissal_in_the_store_passes_and_a_confirmation_does_not(inview, run_of, store, tmp_path):
    log = run_of("one", "a.py")
    (finding,) = analysed(tmp_path / log).findings
    for status, exit_status in (("confirmed", 1), ("dismissed", 0)):
        keep_note(store.path, "one", Note(finding.id, "", status, ""))
        assert inview("audit", log).status == exit_status


def test_a_store_at_fault_does_not_stop_the_audit_of_a_file(inview, run_of, store):
    store.path.write_text("Not a store at all.")
    run = inview("audit", run_of("one", "a.py"))
    assert (run.status, "no notes or dismissals were read" in run.err) == (1, True)


def test_the_policy_can_fail_a_clean_run_and_pass_a_faulty_one(inview, run_of, tmp_path):
    (tmp_path / "inview.toml").write_text('severity."claim.*" = "off"')
    (tmp_path / "tight.toml").write_text("limits.peak_tokens = 1")
    assert inview("audit", run_of("one", "a.py")).status == 0
    assert inview("audit", run_of("clean"), "--policy", "tight.toml").status == 1


def test_json_keeps_every_finding_and_says_which_are_set_aside(inview, mixed):
    run = inview("audit", "--json", *mixed)
    findings = json.loads(run.out)["traces"][0]["findings"]
    assert (run.status, [finding["suppressed"] for finding in findings]) == (1, ["baseline", "dismissed", None])


def test_junit_has_a_case_for_each_finding_clean_trace_and_unread_path(inview, mixed, run_of, tmp_path):
    assert inview("audit", *mixed, run_of("clean"), "absent", "--junit", "out/junit.xml").status == 2
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "2"]
    assert [(case.get("name"), [child.tag for child in case]) for case in root.iter("testcase")] == [
        ("claim.unread a.py", ["skipped"]),
        ("claim.unread b.py", ["skipped"]),
        ("claim.unread c.py", ["failure"]),
        ("no findings", []),
        ("read absent", ["error"]),
    ]
    assert root.find(".//failure").text.endswith("runs/new run:7")


def test_junit_passes_what_is_below_the_threshold(inview, run_of, tmp_path):
    (tmp_path / "inview.toml").write_text('severity."claim.*" = "warning"')
    run = inview("audit", run_of("one", "a.py", "a.py"), "--junit", "-")
    root = ElementTree.fromstring(run.out)
    assert (run.status, root.get("failures")) == (0, "0")
    assert [case.get("name") for case in root.iter("testcase")] == ["claim.unread a.py", "claim.unread a.py (2)"]


def sarif(inview, *options):
    log = json.loads(inview("audit", "--sarif", "-", *options).out)
    assert log["version"] == "2.1.0"
    return log["runs"][0]


def test_sarif_has_places_suppressions_and_fingerprints_that_outlast_a_run(inview, mixed):
    assert [result["suppressions"] for result in sarif(inview, *mixed)["results"]] == [[]]
    run = sarif(inview, *mixed, "--sarif-suppressed")
    results = run["results"]
    assert {run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] for result in results} == {"claim.unread"}
    assert [(r["baselineState"], [s["justification"] for s in r["suppressions"]]) for r in results] == [
        ("unchanged", ["In the baseline."]),
        ("new", ["Dismissed in inview. Pasted."]),
        ("new", []),
    ]
    place = {"artifactLocation": {"uri": "runs/new%20run"}, "region": {"startLine": 7}}
    assert results[2]["locations"] == [{"physicalLocation": place}]
    (old,) = sarif(inview, "runs/old")["results"]
    assert [result["partialFingerprints"] == old["partialFingerprints"] for result in results] == [True, False, False]


def test_sarif_finds_the_log_behind_a_folder_an_id_and_an_archive(inview, run_of, tmp_path):
    inview("ingest", run_of("first", "a.py"))
    shutil.make_archive(tmp_path / "runs", "zip", tmp_path / "runs")
    places = [sarif(inview, name)["results"][0]["locations"][0] for name in ("runs", "first", "runs.zip")]
    in_log = {"artifactLocation": {"uri": "runs/first"}, "region": {"startLine": 3}}
    assert [place["physicalLocation"] for place in places] == [
        in_log,
        in_log,
        {"artifactLocation": {"uri": "runs.zip"}, "region": {"startLine": 1}},
    ]
    assert sarif(inview, "absent")["invocations"][0]["executionSuccessful"] is False
