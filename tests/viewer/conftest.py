import pytest
from playwright.sync_api import sync_playwright

from browsing import CHROMIUM


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("no Chromium on PATH; install it, or set INVIEW_CHROMIUM")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_context(viewport={"width": 1280, "height": 1000}).new_page()
        page.set_default_timeout(60_000)
        yield page
