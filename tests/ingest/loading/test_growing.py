"""A followed log has only its changes written, and leaves the store as a fresh load would."""

import json
import weakref

import pytest

from inview.ingest.live.following import Follower
from inview.ingest.loading import growing
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.store import writing
from inview.ingest.store.library import NoSuchTrace, Store
from inview.models.results import saved
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy

from logs import Session, write
from stores import add_log, content, folder_of_logs, query

ID = "session-1"
MINE = Policy(rules=[{"kind": "user_message", "source": "plan"}])


def records(turns=6):
    session = Session(ID)
    session.user("Review the project.")
    for number in range(turns):
        session.use("Read", {"file_path": f"/repo/m{number}.py"}, f"1\tdef part_{number}(): pass", tokens=900 + number)
        session.assistant(f"`m{number + 1}.py` defines `part_{number}`.", tokens=950 + number)
        session.compact("A summary.") if number == 2 else session.user("Go on.")
    return session.records


RECORDS = records()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / f"{ID}.jsonl"


@pytest.fixture
def grow(store, log):
    """Gives the log that many records, and lets the follower catch up."""
    follower = Follower(store, [log], None, pytest.fail)

    def to(count):
        write(log, RECORDS[:count])
        follower.catch_up()

    return to


@pytest.fixture
def inserted(monkeypatch):
    """How many rows each table was last given."""
    counts, insert = {}, writing.insert

    def counting(connection, name, rows):
        counts[name] = len(rows)
        insert(connection, name, rows)

    monkeypatch.setattr(writing, "insert", counting)
    return counts


def afresh(path, policy=None):
    store = Store(path.parents[1] / "afresh.duckdb")
    store.path.unlink(missing_ok=True)
    list(ingest_path(store, path, policy))
    return content(store.path)


def test_each_growth_leaves_the_store_of_a_fresh_load(store, log, grow, monkeypatch):
    monkeypatch.setattr(saved, "_PIECE_ROWS", 4)
    grow(2)
    for count in (3, 14, 15, len(RECORDS)):
        grow(count)
        assert content(store.path) == afresh(log)
    opened = Store(store.path).analysis_of(ID)
    expected = Analysis(opened.trace)
    assert (opened.labels, opened.budgets, opened.findings) == (expected.labels, expected.budgets, expected.findings)


def test_a_subagent_that_grows_beside_its_session(store, log, grow):
    child = Session(ID, agent="a1")
    for count in (5, 9, 13):
        child.user(f"Look at part {count}.")
        child.assistant("ok")
        write(log.with_suffix("") / "subagents/agent-a1.jsonl", child.records)
        grow(count)
    assert len(store.open(ID)[0].agents) == 2
    assert content(store.path) == afresh(log)


def test_a_text_that_was_written_over_leaves_the_store(store, log):
    follower = Follower(store, [log], None, pytest.fail)
    for lines in (RECORDS[:9], json.loads(json.dumps(RECORDS).replace("Review the", "Read this"))):
        write(log, lines)
        follower.catch_up()
    assert content(store.path) == afresh(log)


def test_only_new_rows_are_written(grow, inserted):
    grow(len(RECORDS) - 2)
    assert inserted["invocations"] == 11
    grow(len(RECORDS) - 1)
    assert [inserted[name] for name in ("invocations", "steps", "texts")] == [1, 1, 1]


@pytest.mark.parametrize("meanwhile", ["removed", "replaced", "named otherwise", "other policy", "other version"])
def test_another_process_may_change_the_trace_meanwhile(store, log, grow, meanwhile):
    grow(9)
    other = Store(store.path)
    if meanwhile == "removed":
        other.remove(ID)
    elif meanwhile == "replaced":
        add_log(other, write(log, RECORDS[:14]), shown_as=None)
    elif meanwhile == "named otherwise":
        other.remove(ID)
        add_log(other, write(log.with_name("copy.jsonl"), RECORDS[:9]))
    elif meanwhile == "other policy":
        add_log(other, log, MINE, shown_as=None)
    else:
        query(store.path, "UPDATE traces SET analysis_version = 0; UPDATE steps SET estimated_tokens = 1")
    grow(17)
    grow(len(RECORDS))
    policy = MINE if meanwhile == "other policy" else None
    assert content(store.path) == afresh(log, policy)
    assert store.analysis_of(ID).policy == (policy or Policy())


def test_a_write_that_fails_changes_nothing_and_the_next_is_whole(store, log, monkeypatch):
    told = []
    follower = Follower(store, [log], None, told.append)
    write(log, RECORDS[:9])
    follower.catch_up()
    before = content(store.path)
    write(log, RECORDS[:14])
    with monkeypatch.context() as patch:
        patch.setattr(writing, "insert", None)
        follower.catch_up()
    assert (len(told), content(store.path)) == (1, before)
    write(log, RECORDS)
    follower.catch_up()
    assert content(store.path) == afresh(log)


def test_the_viewer_takes_the_followers_analysis_while_that_is_what_is_stored(store, log, grow):
    grow(9)
    assert store.analysis_of(ID) is store.analysis_of(ID)
    grow(14)
    assert store.analysis_of(ID) is store.analysis_of(ID)
    assert store.analysis_of(ID).trace == store.open(ID)[0]
    add_log(Store(store.path), write(log, RECORDS))
    assert len(store.analysis_of(ID).steps) == 12
    Store(store.path).remove(ID)
    with pytest.raises(NoSuchTrace):
        store.analysis_of(ID)


def test_a_log_that_goes_quiet_is_freed(store, log, monkeypatch):
    follower = Follower(store, [write(log, RECORDS)], None, pytest.fail)
    follower.catch_up()
    held = weakref.ref(store.analysis_of(ID))
    monkeypatch.setattr(growing, "_QUIET_SECONDS", 0)
    follower.catch_up()
    assert held() is None


@pytest.mark.parametrize(("limit", "value", "kept"), [("_MOST_LOGS", 2, 2), ("_MOST_BYTES", 10, 0)])
def test_what_is_kept_is_bounded(store, tmp_path, monkeypatch, limit, value, kept):
    monkeypatch.setattr(growing, limit, value)
    Follower(store, [folder_of_logs(tmp_path / "logs", 3)], None, pytest.fail).catch_up()
    assert (len(store.traces()), len(store.analyses_in_memory)) == (3, kept)
