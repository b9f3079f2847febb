"""The docs' plugin, installed as a package would be."""

import json
import os
import re
import subprocess
from pathlib import Path

from formats import each_format
from logs import write
from serving import INVIEW

PAGE = Path(__file__).parents[2] / "docs/native-format.md"
LOG = [{"who": "person", "said": "Hello", "run": "r1"}, {"who": "model", "said": "Hi.", "tokens": 9}]


def test_a_plugin_reads_its_format_and_its_faults_stop_nothing_else(tmp_path):
    metadata = tmp_path / "site/said_log-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: said-log\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[inview.readers]\nsaid-log = said_log\nbroken = not_there\n")
    (tmp_path / "site/said_log.py").write_text(re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1])
    logs = {"good": LOG, "bad": [*LOG, {"who": "cat"}], "other": each_format()["chat"]}
    run = subprocess.run(
        [*INVIEW, "analyze", "--json", *(write(tmp_path / name, records).name for name, records in logs.items())],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(["site", os.environ.get("PYTHONPATH", "")])},
        capture_output=True,
        text=True,
    )
    found = json.loads(run.stdout)
    good, other = found["traces"]
    assert (good["id"], good["format"], other["format"]) == ("r1", "said-log", "chat")
    assert [call["reported_tokens"] for call in good["invocations"]] == [9]
    assert found["errors"] == [{"path": "bad", "message": "the said-log plugin failed at line 3: KeyError('cat')"}]
    assert "the reader plugin broken cannot be loaded" in run.stderr
