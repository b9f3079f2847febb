import gc
import sys
from functools import cache
from types import SimpleNamespace

import pytest
import typer.main

from inview.ingest.store.library import Store
from inview.sample_traces import sample_paths
from inview.viewer.cli.app import main

from logs import analysed, write
from providers import provider
from stores import add_log


def pytest_configure():
    """The collector runs as seldom as in the command."""
    gc.set_threshold(200_000, 20, 20)


def pytest_collection_finish():
    """What was imported stays to the end, so the collector need not walk it again."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Browser tests run last: while Playwright is open, its event loop keeps any other from starting."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
    items.sort(key=lambda item: "browser" in item.fixturenames)


@pytest.fixture(autouse=True)
def made_up_home(tmp_path, monkeypatch):
    """No test sees the real home folder, store or policy."""
    home = tmp_path / "home"
    home.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME", "FORCE_COLOR", "INVIEW_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "OPENCLAW_STATE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("INVIEW_STORE", str(tmp_path / "store.duckdb"))
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.chdir(tmp_path)
    return home


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store.duckdb")


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A store of the sample traces. It is shared, so a test that writes takes a copy."""
    store = Store(tmp_path_factory.mktemp("samples") / "store.duckdb")
    for path in sample_paths():
        add_log(store, path)
    return store


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with provider() as running:
        yield running


@pytest.fixture
def analyse(tmp_path):
    """Writes records as a log and analyses its one trace."""
    return lambda records, **settings: analysed(write(tmp_path / "log.jsonl", records), **settings)


@pytest.fixture(scope="session")
def commands_built_once():
    """Typer would read every command's signature again for each run, which takes longer than most commands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        yield


@pytest.fixture
def inview(monkeypatch, capfd, commands_built_once):
    """Runs the command line."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["inview", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
