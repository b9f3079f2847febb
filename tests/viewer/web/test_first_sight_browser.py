import os
import re
import sys

import pytest
from playwright.sync_api import expect

from serving import eventually, viewer
from stores import folder_of_logs

pytestmark = pytest.mark.cluster

# The command, with three logs counting as many, and the rest of the load held back until a file exists.
HELD_BACK = """
import os, time
from inview.ingest.live.background import BackgroundLoad
from inview.ingest.loading import into_store
from inview.viewer.cli.app import main

def run(self, stop, run=BackgroundLoad.run):
    while not os.path.exists("go"):
        time.sleep(0.05)
    run(self, stop, jobs=1)

into_store._WORTH_WORKERS = 0
BackgroundLoad.run = run
main()
"""


def test_the_newest_trace_opens_while_the_rest_load(page, tmp_path):
    logs = folder_of_logs(tmp_path / "logs", 3)
    os.utime(logs / "0001.jsonl", (4e9, 4e9))
    command = (sys.executable, "-c", HELD_BACK)
    with (
        (tmp_path / "told").open("w") as told,
        viewer(logs, "--store", tmp_path / "store.duckdb", command=command, cwd=tmp_path, stderr=told) as root,
    ):
        address = eventually(lambda: re.search(rf"{root}\S+", (tmp_path / "told").read_text()))[0]
        page.goto(address)
        page.get_by_text("Ask 1.").first.wait_for()
        page.get_by_text("Loading… 1 trace").wait_for()
        (tmp_path / "go").touch()
        page.get_by_role("button", name="Switch trace").wait_for()
        expect(page.get_by_role("progressbar")).to_have_count(0, timeout=60_000)
        assert page.url == address
