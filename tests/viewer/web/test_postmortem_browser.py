"""From the overview to a report, in Chromium."""

import re

import pyarrow.parquet as pq
from playwright.sync_api import expect

from inview.ingest.store.notes import read_notes
from inview.sample_traces import sample_paths

from browsing import fill, open_page, settle
from formats import each_format
from logs import block, invocation, native, write
from serving import eventually
from stores import add_log


def leave_note(page, store, field, text):
    fill(field, text)
    field.press("Enter")
    expect(page.get_by_text("Saved.").last).to_be_visible()
    # That may be the toast of an earlier note.
    eventually(lambda: text in [note.text for note in read_notes(store.path, "sample-compaction").values()])
    settle(page)


def download(page, button, folder):
    settle(page)
    with page.expect_download() as started:
        page.get_by_role("button", name=button, exact=True).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_from_a_finding_to_its_evidence_a_note_and_the_report(page, scratch, tmp_path):
    add_log(scratch.store, sample_paths()[-1])
    page.goto(f"{scratch.url}/overview")
    page.get_by_role("link", name="Described a file that had left its context").click()
    expect(page).to_have_url(re.compile("/transcript.*finding="))
    page.goto(page.url.replace("/transcript", "/audit"))
    evidence = page.locator("details.block", has_text="Read result: billing/retry.py").first
    evidence.locator("summary").click()
    expect(evidence.get_by_text("MAX_ATTEMPTS = 8").last).to_be_visible()
    cards = page.locator("[class*=st-key-finding-]")
    leave_note(page, scratch.store, cards.first.get_by_placeholder("Leave a note…"), "The summary lost the limit.")
    cards.first.get_by_text("Confirmed", exact=True).click()
    expect(page.locator(".badge", has_text="confirmed")).to_be_visible()
    settle(page)
    cards.nth(1).get_by_text("Dismissed", exact=True).click()
    expect(page.get_by_text("(1 dismissed)")).to_be_visible()
    settle(page)

    evidence.get_by_role("link", name="step 5").click()
    expect(page).to_have_url(re.compile("/transcript.*block="))
    open_page(page, "One call's input")
    expect(page.get_by_text("Step 5 of 26")).to_be_visible()
    leave_note(page, scratch.store, page.get_by_label("Note on this step"), "Read here, with API_KEY=abc123 set.")
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("Step 6 of 26")).to_be_visible()
    settle(page)
    expect(page.get_by_label("Note on this step")).to_have_value("")
    open_page(page, "Findings")
    expect(page.get_by_text("Supported claims")).to_be_visible()
    expect(page.get_by_text("that are gone")).to_have_count(0)

    open_page(page, "Overview")
    expect(page.locator(".finding-line").first).to_contain_text("had left its context")
    expect(page.locator(".finding-line", has_text="never read")).to_have_count(0)
    page.get_by_role("button", name="Tables").click()
    assert pq.read_table(download(page, "Parquet", tmp_path))["note"][4].as_py().startswith("Read here")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Report").click()
    report = download(page, "HTML", tmp_path)
    page.get_by_text("Left out", exact=True).click()
    expect(page.get_by_text("The notes are the engineer's own.")).to_be_visible()
    bare = download(page, "Markdown", tmp_path).read_text("utf-8")
    assert "The summary lost the limit." in bare and "retry.py" not in bare

    page.goto(report.as_uri())
    page.get_by_role("link", name="claim.evicted").first.click()
    expect(page.locator(":target")).to_contain_text("Note: The summary lost the limit.")
    expect(page.locator(":target")).to_contain_text("MAX_ATTEMPTS = 8")
    expect(page.get_by_text("Note: Read here, with API_KEY=[masked] set.")).to_be_visible()


def test_the_overview_and_the_report_show_markup_as_text_and_fetch_nothing(page, inview, scratch, tmp_path):
    hostile = '<img id="planted" src="planted.png"> ![x](planted.png) step 99'
    records = block("ask", "user_message", hostile), invocation("1", ["ask"], model=hostile, error=hostile)
    log = write(tmp_path / "log", native(*records, task=hostile, warnings=[hostile]))
    inview("report", log, "-o", "report.html")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_text(f"Task: {hostile}")).to_be_visible()
    assert requested == [page.url]
    for media, scheme, paper in (("screen", "dark", "rgb(14, 17, 23)"), ("print", "dark", "rgb(255, 255, 255)")):
        page.emulate_media(media=media, color_scheme=scheme)
        expect(page.locator("html")).to_have_css("background-color", paper)
    page.emulate_media(media="screen")
    add_log(scratch.store, log)
    page.goto(f"{scratch.url}/overview")
    expect(page.get_by_text(f"Task: {hostile}")).to_be_visible()
    settle(page)
    expect(page.locator("#planted, [data-testid=stException]")).to_have_count(0)
    assert [one for one in requested if "planted" in one] == []


def test_a_dataframe_offers_no_csv_of_its_own(page, scratch):
    write(scratch.home / ".claude/projects/=1+1/one.jsonl", each_format()["claude-code"])
    page.goto(scratch.url)
    page.get_by_role("button", name="Find my").click()
    frame = page.get_by_test_id("stDataFrame")
    frame.hover()
    expect(frame.get_by_role("button", name="Search")).to_be_visible()
    expect(frame.get_by_role("button", name="Download")).to_have_count(0)
