"""Drives the viewer in Chromium. A test that takes the `page` fixture skips where there is none."""

import os
import shutil

from playwright.sync_api import expect

from serving import eventually

CHROMIUM = os.environ.get("INVIEW_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
# Chromium keeps only the last list of features to turn off, so this one repeats those of Playwright's that matter.
_UNUSED_FEATURES = (
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,"
    "LensOverlay,MediaRouter,OptimizationHints,PaintHolding,Translate,"
    # These start a process for each window, to draw an address bar and buttons that no test looks at.
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,"
    "WebUIReloadButton,SpareRendererForSitePerProcess"
)
CHROMIUM_OPTIONS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-software-rasterizer",
    f"--disable-features={_UNUSED_FEATURES}",
]
# With no graphics card, drawing Streamlit's spinners and fades takes much of a test's time.
NO_ANIMATIONS = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`*, ::before, ::after {
        animation-duration: 0s !important;
        animation-iteration-count: 1 !important;
        transition: none !important;
        caret-color: transparent !important;
    }`);
    document.adoptedStyleSheets.push(sheet);
}"""
expect.set_options(timeout=60_000)


def settle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    # A skeleton stands for a widget whose code is still loading. Those appear in any order.
    expect(page.locator("[data-stale=true], [data-testid=stSkeleton]")).to_have_count(0)


def fill(field, text):
    """Types once the page is drawn, since a run that is under way can set the field's value again."""
    expect(field).to_be_visible()
    settle(field.page)
    field.fill(text)


def click_chart(page, target):
    """Gives the label that was shown. Plotly hears a click only after a hover, and forgets that when it draws again."""

    def labels():
        target.hover(force=True)
        return page.locator(".hoverlayer .hovertext").all_text_contents()

    expect(target).to_be_attached()
    settle(page)
    (label,) = eventually(labels)
    target.click(force=True)
    return label


def open_page(page, *names):
    """Clicks a place in the menu, and then any tab of it."""
    for name in names:
        link = page.locator("nav.menu, nav.tabs").get_by_role("link", name=name, exact=True)
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        settle(page)
