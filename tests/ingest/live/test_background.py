import os
from threading import Event

import pytest

from inview.ingest.live.background import BackgroundLoad
from inview.ingest.loading import into_store
from inview.ingest.loading.scan import Problem
from inview.ingest.store.library import Store

from stores import folder_of_logs


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store.duckdb")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Five logs, which count as many. The third is the newest."""
    monkeypatch.setattr(into_store, "_WORTH_WORKERS", 0)
    logs = folder_of_logs(tmp_path / "logs", 5)
    os.utime(logs / "0002.jsonl", (4e9, 4e9))
    return logs


def load_of(store, folder, taken):
    return BackgroundLoad(store, [folder], None, lambda path, results: taken.extend(results), print)


def titles(store):
    return sorted(stored.summary.title for stored in store.traces())


def test_the_newest_log_is_stored_first_and_each_trace_is_reported_once(store, folder):
    taken = []
    load = load_of(store, folder, taken)
    assert load.load_newest() == store.traces()[0].summary.id
    assert (titles(store), load.traces, load.ended) == (["Ask 2."], 1, False)
    load.run(Event(), jobs=1)
    assert (len(titles(store)), load.traces, load.ended) == (5, 5, True)
    assert [receipt.outcome for receipt in taken] == ["added"] * 5


def test_a_newest_log_with_no_call_is_passed_over_and_reported_later(store, folder):
    (folder / "0002.jsonl").write_text('{"type": "summary", "summary": "Nothing yet", "leafUuid": "a"}\n')
    os.utime(folder / "0002.jsonl", (4e9, 4e9))
    os.utime(folder / "0001.jsonl", (3e9, 3e9))
    taken = []
    load = load_of(store, folder, taken)
    assert load.load_newest()
    assert titles(store) == ["Ask 1."]
    load.run(Event(), jobs=1)
    assert [result.path for result in taken if isinstance(result, Problem)] == [str(folder / "0002.jsonl")]


def test_a_folder_that_is_stored_already_is_waited_for(store, folder):
    list(into_store.ingest_path(store, folder))
    assert load_of(store, folder, []).load_newest() is None


def test_a_small_folder_is_waited_for(store, tmp_path):
    assert load_of(store, folder_of_logs(tmp_path / "logs", 3), []).load_newest() is None
    assert titles(store) == []


def test_a_load_that_is_stopped_keeps_what_it_stored(store, folder):
    load, stop = load_of(store, folder, []), Event()
    load.load_newest()
    stop.set()
    load.run(stop, jobs=1)
    assert (titles(store), load.ended) == (["Ask 2."], True)
