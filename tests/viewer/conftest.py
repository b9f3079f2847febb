import os
import shutil
from functools import cache
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright
from streamlit import config
from streamlit.components.v2 import manifest_scanner

from inview.ingest.store.database import locked
from inview.ingest.store.library import Store

from browsing import CHROMIUM, CHROMIUM_OPTIONS, NO_ANIMATIONS
from serving import viewer


@pytest.fixture(scope="session", autouse=True)
def components_found_once():
    """Each AppTest would read every installed package's metadata again, which takes longer than drawing a page."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(manifest_scanner, "scan_component_manifests", cache(manifest_scanner.scan_component_manifests))
        yield


@pytest.fixture(scope="session", autouse=True)
def pages_run_as_in_the_viewer():
    """By default Streamlit collects all garbage after each page. The viewer turns that off."""
    config.set_option("runner.postScriptGC", False)
    config.set_option("runner.magicEnabled", False)


@pytest.fixture(scope="session")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium on PATH; install it, or set INVIEW_CHROMIUM")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_OPTIONS) as running,
    ):
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 1000}, reduced_motion="reduce") as context:
        context.add_init_script(NO_ANIMATIONS)
        context.set_default_timeout(60_000)
        yield context.new_page()


def _serve(home, *arguments):
    environment = {"HOME": str(home), "USERPROFILE": str(home), "INVIEW_STORE": str(home / "store.duckdb")}
    needed = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT", "TMPDIR") if name in os.environ}
    return viewer(*arguments, env=needed | environment, cwd=home.parent)


@pytest.fixture(scope="session")
def demo(browser, tmp_path_factory):
    """The URL of one viewer with the samples, for all tests that change nothing."""
    with _serve(tmp_path_factory.mktemp("demo"), "--demo") as url:
        yield url


@pytest.fixture(scope="session")
def _scratch_server(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("scratch")
    with _serve(home) as url:
        yield SimpleNamespace(url=url, home=home, store=Store(home / "store.duckdb"))


@pytest.fixture
def scratch(_scratch_server):
    """One viewer for the tests that load or write: its `url`, and its `home` and `store`, emptied for each test."""
    # The last test's page may still be being drawn, and reading the store.
    with locked(_scratch_server.store.path):
        for path in _scratch_server.home.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.suffix != ".lock":
                path.unlink(missing_ok=True)
    return _scratch_server
