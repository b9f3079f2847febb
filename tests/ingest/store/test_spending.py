"""A call that several traces hold is paid for once."""

import duckdb
import pytest

from inview.ingest.store.fleet import scan
from inview.ingest.store.scope import Scope
from inview.ingest.store.views import attachment
from inview.models.rules.policy import Policy
from inview.viewer.wording.fleet import fleet_verdict

from logs import block, invocation, native, write
from stores import add_log


def session(folder, name, calls, fidelity="replayed"):
    """Calls of 30 cents, a minute apart, under ids of the session's own."""
    facts = {"model": "claude-sonnet-4-5", "fidelity": fidelity, "usage": {"input_tokens": 100_000}}
    made = [invocation(f"{name}{n}", "q", time=f"2026-05-01T10:0{n}:00Z", **facts) for n in range(calls)]
    return write(folder / name, native(block("q", "user_message", name), *made, id=name, project=name))


def ask(store, *queries):
    with attachment(store) as script, duckdb.connect() as connection:
        connection.execute(script)
        return [connection.execute(query).fetchall() for query in queries]


@pytest.mark.parametrize("order", [("first", "fork"), ("fork", "first")])
def test_a_forks_copies_are_paid_once_in_any_order_and_scope(store, tmp_path, order):
    for name in order:
        add_log(store, session(tmp_path, name, {"first": 2, "fork": 3}[name]))
    total = "SELECT round(sum(price_usd), 2) FROM calls"
    each = "SELECT trace_id, round(price_usd, 2), round(own_price_usd, 2), repeated_calls FROM traces ORDER BY 1"
    assert ask(store, total, each) == [[(0.9,)], [("first", 0.6, 0.6, 0), ("fork", 0.3, 0.9, 2)]]
    fleet = scan(store.path, Scope())
    assert "300,000 input tokens and cost $0.90 at list prices. That leaves out 2 repeated" in fleet_verdict(fleet)
    assert [cohort.price_usd for cohort in fleet.trend] == pytest.approx([0.9])
    assert scan(store.path, Scope(project=("fork",))).totals.price_usd == pytest.approx(0.9)
    store.remove("first")
    assert ask(store, total) == [[(0.9,)]]


def test_twin_requests_with_ids_of_their_own_are_both_paid(store, tmp_path):
    for name in ("one", "other"):
        add_log(store, session(tmp_path, name, 1, "exact"))
    assert scan(store.path, Scope()).totals.price_usd == pytest.approx(0.6)


def test_the_fleet_shows_a_rule_at_the_policys_severity(store, tmp_path):
    log = native(block("q", "user_message", "Go.", tokens=500), invocation("1", "q", window=100))
    add_log(store, write(tmp_path / "log", log), Policy(severity={"budget.exceeded": "note"}))
    fleet = scan(store.path, Scope())
    assert (fleet.severities["budget.exceeded"], fleet.totals.traces_with_errors) == ("note", 0)
