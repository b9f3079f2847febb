import hashlib
import json
from pathlib import Path

import pytest

from inview.ingest.files.payload_folder import PayloadFolder
from inview.sample_traces import sample_paths

from logs import Session, analysed, block, conversation, invocation, native, write

CONTENT = "item,count\nlamp,4\n"
SOUND = {
    "type": "contract",
    "pointer": "artifact://stock",
    "object": "stock",
    "representation": "record",
    "version": "1",
    "locator": "data/stock.csv",
    "provenance": "the stock system",
    "sha256": hashlib.sha256(CONTENT.encode()).hexdigest(),
}


def diagnoses(outcome):
    return [(fault.diagnosis, fault.failure_class) for fault in outcome.faults]


def with_contracts(*records):
    return native(block("note", "memory", "artifact://stock"), invocation("c", ["note"]), *records)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/data").mkdir(parents=True)
    (tmp_path / "root/data/stock.csv").write_text(CONTENT)
    return tmp_path / "root"


@pytest.fixture
def verify(analyse, root):
    return lambda *contracts: PayloadFolder(root).verify(analyse(with_contracts(*contracts)))[0][1]


def test_a_sound_contract_passes_and_what_was_not_tested_is_unchecked(verify):
    outcome = verify(SOUND)
    assert (outcome.faults, outcome.endpoint) == ([], "bytes_match")
    assert [name for name, status in outcome.checks.items() if status != "passed"] == ["scope", "horizon"]
    unhashed = verify(SOUND | {"sha256": None})
    assert (unhashed.endpoint, unhashed.checks["version"]) == ("found", "unchecked")


def described(file, **meta):
    file.write_text("something else")
    file.with_name(file.name + ".meta.json").write_text(json.dumps(meta))


@pytest.mark.parametrize(
    ("damage", "terms", "diagnosis"),
    [
        (Path.unlink, {}, ("missing object", "resolution")),
        (lambda file: file.rename(file.parent.parent / "renamed.csv"), {}, ("moved locator", "resolution")),
        (
            lambda file: write(file.parent / "old/stock.csv", []),
            {"locator": "stock.csv"},
            ("ambiguous alias", "identity"),
        ),
        (lambda file: described(file, version="2"), {}, ("wrong version", "version or integrity")),
        (lambda file: file.chmod(0), {}, ("permission denied", "access or scope")),
        (lambda file: file.write_text("item,c\0unt"), {}, ("corrupted bytes", "version or integrity")),
        (lambda file: described(file, representation="summary"), {}, ("wrong representation", "representation")),
        (str, {"provenance": None}, ("missing provenance", "identity")),
        (str, {"horizon": "2020-01-01T00:00:00Z"}, ("past its horizon", "resolution")),
    ],
)
def test_each_fault_on_disk_gets_its_own_diagnosis(verify, root, damage, terms, diagnosis):
    damage(root / "data/stock.csv")
    assert diagnoses(verify(SOUND | terms)) == [diagnosis]


def test_another_contracts_hash_tells_a_wrong_version_from_corruption(verify):
    newer = SOUND | {"pointer": "artifact://stock-2", "version": "2", "sha256": "0" * 64}
    assert diagnoses(verify(newer, SOUND)) == [("wrong version", "version or integrity")]


@pytest.mark.parametrize(
    "locator", ["../secret.csv", "{outside}", "file://{outside}", "link.csv", "door/secret.csv", "*.csv"]
)
def test_nothing_outside_the_root_is_read(verify, root, tmp_path, locator):
    (root / "data/stock.csv").unlink()
    (tmp_path / "secret.csv").write_text(CONTENT)
    (root / "link.csv").symlink_to(tmp_path / "secret.csv")
    (root / "door").symlink_to(tmp_path)
    outcome = verify(SOUND | {"locator": locator.format(outside=tmp_path / "secret.csv")})
    assert (outcome.endpoint, outcome.checks["sha256"]) == (None, "unchecked")
    assert diagnoses(outcome)[0][0] == ("missing object" if "*" in locator else "outside the root")


def test_another_machines_path_is_found_by_its_end(verify):
    assert verify(SOUND | {"locator": "C:\\agent\\data\\stock.csv"}).endpoint == "bytes_match"


def test_the_drill_gives_each_fault_in_a_trace_its_own_diagnosis():
    (path,) = (path for path in sample_paths() if "drill" in path.name)
    sound, *faulty = (recovery.outcome for recovery in analysed(path).recoveries)
    assert (sound.faults, sound.endpoint) == ([], "admitted")
    assert [[fault.diagnosis for fault in outcome.faults] for outcome in faulty] == [
        ["missing object"],
        ["moved locator"],
        ["ambiguous alias"],
        ["wrong version"],
        ["permission denied"],
        ["corrupted bytes"],
        ["wrong representation"],
        ["missing provenance"],
    ]


@pytest.mark.parametrize(
    ("failure", "faults", "rule"),
    [
        ("selection", [], "recovery.wrong_choice"),
        ("interpretability", [("not interpretable", "interpretability")], "recovery.failed"),
    ],
)
def test_choosing_wrongly_is_not_the_contracts_failure(analyse, failure, faults, rule):
    event = {"type": "event", "artifact": "artifact://stock", "rung": "returned", "invocation": "c", "failure": failure}
    analysis = analyse(with_contracts(SOUND, event))
    assert (diagnoses(analysis.recoveries[0].outcome), [finding.rule for finding in analysis.findings]) == (
        faults,
        [rule],
    )


def test_a_payload_passes_through_its_states(analyse):
    records = native(
        block("full", "tool_result", CONTENT),
        block("cued", "notice", "artifact://stock (the stock counts)"),
        block("bare", "notice", "artifact://stock"),
        block("anchor", "summary", "Four lamps.", artifact="artifact://stock"),
        *(invocation(str(n), held) for n, held in enumerate([["full"], ["cued"], ["bare", "anchor"], []])),
        SOUND | {"payload": "full"},
    )
    (recovery,) = analyse(records).recoveries
    assert [(phase.state, phase.anchored) for phase in recovery.presence.phases] == [
        ("resident", False),
        ("semantic reference", False),
        ("opaque pointer", True),
        ("pruned", False),
    ]


def test_real_harnesses_externalise_too(analyse):
    session = Session()
    session.user("Go.")
    session.use(
        "Bash", {"command": "make"}, "<persisted-output>\nFull output saved to: /tmp/r/out.txt\n" + "Preview. " * 40
    )
    session.use("Write", {"file_path": "/repo/notes.md", "content": "Remember."}, "Created.")
    session.compact("A summary.")
    session.add("attachment", attachment={"type": "compact_file_reference", "filename": "/repo/big.py"})
    session.use("Read", {"file_path": "/repo/notes.md"}, "1\tRemember.")
    session.assistant("ok")
    assert {(r.payload.origin, r.payload.promise, r.outcome.endpoint) for r in analyse(session.records).recoveries} == {
        ("persisted output", "externalised", None),
        ("the agent's note", "externalised", "admitted"),
        ("named after compaction", "refetchable", None),
    }


def test_a_failed_load_of_a_pointer_is_diagnosed_from_its_error(analyse):
    log = conversation(("load", {"uri": "artifact://a"}, "Error: access denied"), ask="See artifact://a")
    assert diagnoses(analyse(log).recoveries[0].outcome) == [("permission denied", "access or scope")]


@pytest.mark.parametrize(("error", "diagnosis"), [("410 Gone", "missing object"), ("Error: timed out", "failed fetch")])
def test_any_failed_fetch_is_a_failed_recovery(analyse, error, diagnosis):
    fetch = ("resolve", {"uri": "artifact://run/log"}, error)
    (recovery,) = analyse(conversation(fetch, ask="The log is at artifact://run/log.")).recoveries
    assert [fault.diagnosis for fault in recovery.outcome.faults] == [diagnosis]
