from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from inview.ingest.loading import workers as module
from inview.ingest.loading.workers import Workers, workers
from inview.models import InviewError

HERE = {"python": "3.12.1.final.0", "dask": "2026.1", "distributed": "2026.1", "inview": "0.2"}


def cluster_with(monkeypatch, **on_worker):
    client = MagicMock()
    client.nthreads.return_value = {"w": 1}
    client.get_executor.return_value = ThreadPoolExecutor(1)
    own = {"packages": HERE}
    client.get_versions.return_value = {
        "client": own,
        "scheduler": own,
        "workers": {"w": {"packages": HERE | on_worker}},
    }
    client.__exit__.return_value = False
    monkeypatch.setattr("distributed.Client", lambda *args, **options: client)
    return workers(scheduler="mock")


def test_a_fault_on_a_cluster_of_another_version_names_the_versions(monkeypatch):
    with cluster_with(monkeypatch, distributed="2025.1", python="3.12.9.final.0") as pool:
        assert list(pool.map(int, ["1"])) == [1]
        with pytest.raises(InviewError, match=r"match: distributed is 2026.1 here and 2025.1 on a worker$"):
            list(pool.map(int, ["x"]))


def test_workers_with_another_inview_are_refused(monkeypatch):
    with pytest.raises(InviewError, match=r"inview is 0.2 here and 0.1"), cluster_with(monkeypatch, inview="0.1"):
        pass


@pytest.mark.parametrize("jobs", [None, 100])
def test_windows_gets_no_more_workers_than_it_allows(monkeypatch, jobs):
    monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(module, "_usable_cores", lambda: 128)
    with workers(jobs) as pool:
        assert pool.count == 61


def test_the_largest_tasks_start_first_and_results_keep_their_order():
    started = []
    tasks = [1, 2, 50, 3, 90, 4]
    with ThreadPoolExecutor(1) as executor:
        results = list(Workers(executor, 1).map(lambda task: started.append(task) or task, tasks, int))
    assert (started, results) == ([90, 50, 1, 2, 3, 4], tasks)


def test_workers_are_not_forked_beside_another_thread():
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(module._start_method).result() == "spawn"
