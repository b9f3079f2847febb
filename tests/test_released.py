"""What a released version stored keeps opening. Each folder under released/ holds one version's files, unchanged."""

import gzip
from pathlib import Path

import pytest

from inview.ingest import load
from inview.ingest.store.notes import read_notes
from inview.ingest.store.tags import read_tags
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import load_policy

from stores import query

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_store_opens_whole_and_so_do_its_trace_and_policy(folder, store):
    store.path.write_bytes(gzip.decompress((folder / "store.duckdb.gz").read_bytes()))
    (trace,), policy = load(folder / "trace.jsonl"), load_policy(folder / "policy.toml")
    assert (trace.warnings, store.open(trace.id)) == ((), (trace, policy))
    assert [(stored.summary.calls, stored.reward) for stored in store.traces()] == [(2, 0.5)]
    claim = next(finding for finding in Analysis(trace, policy).findings if finding.rule == "claim.unread")
    notes = {target: (note.status, note.text) for target, note in read_notes(store.path, trace.id).items()}
    assert notes == {claim.id: ("confirmed", "It made that up."), "c1": (None, "Geprüft.")}
    assert read_tags(store.path, [trace.id]) == {trace.id: ["nightly"]}
    assert query(store.path, "SELECT count(*) FROM received WHERE contains(request, 'waiting')") == [(1,)]
