"""Drives the viewer in Chromium. A test that takes the `page` fixture skips where there is none."""

import os
import re
import shutil

from playwright.sync_api import expect

CHROMIUM = os.environ.get("INVIEW_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
expect.set_options(timeout=60_000)


def settle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-stale=true]")).to_have_count(0)


def open_page(page, name):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()
    expect(page).to_have_url(re.compile(f"/{name.lower()}\\?.*trace="))
    settle(page)
