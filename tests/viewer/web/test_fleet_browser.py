"""What only a browser shows of the pages about all traces: a click on a chart, a link, and a download."""

import re

from playwright.sync_api import expect

from browsing import click_chart, fill, open_page


def test_from_the_fleet_to_a_step_and_to_a_spreadsheet(page, demo):
    page.goto(f"{demo}/fleet?format=native")
    expect(page.locator(".barlayer .point")).to_have_count(1)
    assert "4 traces" in click_chart(page, page.locator(".nsewdrag"))
    expect(page).to_have_url(re.compile("format=native&since=2026-03-10&until=2026-03-10"))

    page.get_by_role("link", name="Described a file that had left its context").click()
    page.get_by_role("link", name="loses a file to compaction").click()
    expect(page).to_have_url(re.compile(r"/transcript\?trace=sample-compaction&step=c24"))
    expect(page.get_by_text("Described a file that had left its context").first).to_be_visible()

    open_page(page, "Fleet", "SQL")
    fill(page.get_by_role("textbox", name="Query"), "SELECT '=1' AS text, count(*) AS n FROM traces")
    page.get_by_role("button", name="Run").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_text("utf-8-sig").splitlines() == ['"text","n"', '"\'=1",4']
