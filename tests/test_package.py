"""The wheel, and the samples in it."""

import os
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest

from inview.sample_traces import sample_paths
from inview.sample_traces.make import write_samples

from logs import analysed
from serving import viewer

ROOT = Path(__file__).parent.parent
PACKAGES = ("ingest", "models", "sample_traces", "viewer")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    return next((source / "dist").glob("*.whl"))


@pytest.mark.cluster
def test_the_wheel_holds_every_file_under_one_namespace(wheel):
    source = wheel.parent.parent
    wanted = {
        f"inview/{path.relative_to(source).as_posix()}"
        for name in PACKAGES
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    names = zipfile.ZipFile(wheel).namelist()
    assert {name for name in names if ".dist-info/" not in name} == wanted
    assert {".css", ".js", ".json", ".sql"} <= {Path(name).suffix for name in wanted}
    notices = {name.removeprefix("inview/") for name in wanted if name.endswith("/NOTICE")}
    assert {name.partition("/licenses/")[2] for name in names if "/licenses/" in name} == {"LICENSE", *notices}


@pytest.mark.cluster
def test_the_demo_runs_from_the_wheel_with_no_network(wheel, tmp_path, store):
    """-S keeps the editable install out, and the hook refuses any connection that leaves the machine."""
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    code = (
        "import sys\n"
        "def offline(event, arguments):\n"
        "    if event == 'socket.getaddrinfo' and arguments[0] not in ('127.0.0.1', 'localhost'):\n"
        "        raise SystemExit('a network look-up')\n"
        "sys.addaudithook(offline)\n"
        "from inview.viewer.cli.app import main\n"
        "main()"
    )
    dependencies = [path for path in sys.path if any(Path(path).glob("*.dist-info"))]
    paths = os.pathsep.join([str(tmp_path / "site"), *dependencies])
    with viewer("--demo", command=(sys.executable, "-S", "-c", code), env=os.environ | {"PYTHONPATH": paths}) as url:
        assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status == 200
    assert [Path(stored.path).is_relative_to(tmp_path / "site") for stored in store.traces()] == [True] * 4


def test_the_samples_are_what_their_stories_give(tmp_path):
    write_samples(tmp_path)
    assert [path.name for path in sample_paths() if path.read_bytes() != (tmp_path / path.name).read_bytes()] == [], (
        "run make samples"
    )


def test_each_sample_is_labelled_and_shows_its_story():
    stories = {analysis.trace.id: analysis for analysis in map(analysed, sample_paths())}
    assert all(analysis.trace.constructed and not analysis.trace.warnings for analysis in stories.values())
    found = {name: {(f.rule, f.artifact) for f in analysis.findings} for name, analysis in stories.items()}
    assert ("claim.evicted", "billing/retry.py") in found["sample-compaction"]
    assert {("budget.exceeded", None), ("trust.posing", None), ("pruning.protected", None)} <= found["sample-support"]
    assert ("claim.unread", "artifact://inc-207/deploy-diff") in found["sample-incident"]
