"""A log that is loaded in pieces, as it is written, ends as one that is loaded whole."""

import json

import pytest

from inview.ingest import load
from inview.ingest.live.following import Follower

from formats import each_format
from logs import conversation, write
from stores import folder_of_logs

LOGS = each_format()


@pytest.mark.parametrize("name", LOGS)
def test_pieces_equal_the_whole(name, store, tmp_path):
    data = "".join(json.dumps(record) + "\n" for record in LOGS[name]).encode()
    follower = Follower(store, [tmp_path / "log"], None, print)
    for share in (0.55, 0.8, 1):
        (tmp_path / "log").write_bytes(data[: round(share * len(data))])
        follower.catch_up()
    assert [store.open(stored.summary.id)[0] for stored in store.traces()] == load(tmp_path / "log")


def test_a_folder_that_is_not_there_yet_is_waited_for_and_said_so_once(store, tmp_path):
    told = []
    follower = Follower(store, [tmp_path / "logs"], None, told.append)
    counts = []
    for logs in (0, 0, 1, 1, 3):
        folder_of_logs(tmp_path / "logs", logs)
        follower.catch_up()
        counts.append(len(store.traces()))
    assert (counts, told) == ([0, 0, 1, 1, 3], [f"waiting: {tmp_path / 'logs'}: no such file or directory"])


def test_a_new_run_written_over_the_log_leaves_the_earlier_one_stored(store, tmp_path):
    follower = Follower(store, [tmp_path / "log"], None, print)
    for ask in ("First run.", "A second and longer run."):
        write(tmp_path / "log", conversation(("bash", {"command": "ls"}, "a.txt"), ask=ask))
        follower.catch_up()
    assert [stored.summary.title for stored in store.traces()] == ["A second and longer run.", "First run."]
