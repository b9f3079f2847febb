import pytest

from inview.ingest.loading.into_store import ingest_path
from inview.ingest.store.library import Store
from inview.models.context.tokens import estimator
from inview.models.results import analysis, tables
from inview.models.results.account import account_of
from inview.sample_traces import sample_paths

from stores import query


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("saved") / "store.duckdb")
    list(ingest_path(store, sample_paths()[0].parent))
    return store


def results_of(analysed):
    makers = (tables.step_rows, tables.label_rows, tables.ledger_rows, tables.claim_rows, tables.origin_rows)
    rows = [list(rows_of(analysed)) for rows_of in makers]
    return rows, analysed.findings, account_of(analysed), analysed.with_limits(1000, 100).findings


def test_a_stored_trace_gives_the_same_results_with_no_counting_and_no_audit(store, monkeypatch):
    ids = [stored.summary.id for stored in store.traces()]
    afresh = [results_of(analysis.Analysis(*store.open(trace_id))) for trace_id in ids]
    assert any(findings for _, findings, _, _ in afresh)
    monkeypatch.setattr(estimator.Estimator, "_from_text", None)
    for name in ("review", "trace_origins", "bills", "claim_findings"):
        monkeypatch.setattr(analysis, name, None)
    assert [results_of(store.analysis_of(trace_id)) for trace_id in ids] == afresh


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE saved_parts SET content = '[]'; UPDATE traces SET analysis_version = 0",
        "UPDATE saved_parts SET content = '[[1]]', part = part || 'other'",
    ],
    ids=["another analysis", "another layout"],
)
def test_results_that_another_version_saved_are_not_used(store, tmp_path, change):
    trace_id = next(stored.summary.id for stored in store.traces() if stored.summary.error_findings)
    other = Store(tmp_path / "store.duckdb")
    other.path.write_bytes(store.path.read_bytes())
    query(other.path, change)
    assert other.analysis_of(trace_id).findings == store.analysis_of(trace_id).findings
