from functools import cache

import pytest
from playwright.sync_api import sync_playwright
from streamlit.components.v2 import manifest_scanner

from browsing import CHROMIUM


@pytest.fixture(scope="session", autouse=True)
def components_found_once():
    """Each AppTest would read every installed package's metadata again, which takes longer than drawing a page."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(manifest_scanner, "scan_component_manifests", cache(manifest_scanner.scan_component_manifests))
        yield


@pytest.fixture(scope="session")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium on PATH; install it, or set INVIEW_CHROMIUM")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 1000}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
