"""Drives the viewer in Chromium. A test that takes the `page` fixture skips where there is none."""

import os
import shutil

from playwright.sync_api import expect

CHROMIUM = os.environ.get("INVIEW_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
expect.set_options(timeout=60_000)


def settle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-stale=true]")).to_have_count(0)


def open_page(page, *names):
    """Clicks a place in the menu, and then any tab of it."""
    for name in names:
        link = page.locator("nav.menu, nav.tabs").get_by_role("link", name=name, exact=True)
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        settle(page)
