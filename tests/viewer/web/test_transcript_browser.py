"""The transcript, in Chromium. It is one test a story, and they share one server."""

import re

import pytest
from playwright.sync_api import expect
from transcripts import compacted_run, delegating_run, hostile_run, long_run

from inview.ingest.store.notes import read_notes

from logs import write
from serving import eventually, viewer


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    runs = {"run": compacted_run(), "delegating": delegating_run(), "hostile": hostile_run(), "long": long_run(150)}
    for name, records in runs.items():
        write(folder / f"{name}.jsonl", records)
    return folder


@pytest.fixture(scope="module")
def store_path(tmp_path_factory):
    return tmp_path_factory.mktemp("store") / "store.duckdb"


@pytest.fixture(scope="module")
def transcript(browser, logs, store_path):
    with viewer(logs, "--follow", "--store", store_path) as root:
        yield f"{root}/transcript?trace="


def row(page, key):
    return page.locator(f'.row[data-key="{key}"]')


def top_of(page, key):
    """It is found and measured at once, since a row can be drawn anew at any time."""
    script = """(scroller, key) => scroller.querySelector(`[data-key="${key}"]`).getBoundingClientRect().top"""
    return page.locator(".scroller").evaluate(script, key)


def test_reading_greying_an_origin_back_and_reload(page, transcript, store_path):
    page.goto(f"{transcript}run")
    expect(row(page, "told").locator("strong")).to_have_text("Found it.")
    row(page, "edit").locator(".head").click()
    expect(row(page, "edit").locator(".added")).to_have_text("+Oslo")
    expect(row(page, "look")).to_contain_text("log has more than was sent")

    row(page, "told").get_by_role("button", name="QX-4471").click()
    expect(page).to_have_url(re.compile("step=three$"))
    page.get_by_role("dialog").get_by_role("button", name="get_booking result").click()
    expect(row(page, "look").locator("mark.found").first).to_have_text("QX-4471")
    expect(page).to_have_url(re.compile("block=found"))
    expect(row(page, "look")).to_have_attribute("data-presence", "held")

    page.keyboard.press("G")
    expect(row(page, "look")).to_have_attribute("data-presence", "left")
    expect(page).to_have_url(re.compile("step=five$"))
    expect(row(page, "guess").locator("mark.fault").first).to_have_text("conf/seats.toml")
    row(page, "guess").get_by_role("button", name="Confirm").first.click()
    # The page shows a decision before the server has it.
    eventually(lambda: read_notes(store_path, "run"))
    page.get_by_label("Show", exact=True).select_option("talk")
    expect(page).to_have_url(re.compile("show=talk"))

    page.reload()
    expect(row(page, "guess").get_by_role("button", name="Confirmed")).to_be_visible()
    expect(row(page, "told")).to_have_attribute("data-presence", "left")
    expect(row(page, "look")).to_have_count(0)
    page.go_back()
    expect(row(page, "look")).to_have_attribute("data-presence", "left")
    page.go_back()
    expect(page.get_by_role("heading", name="Step 3 of 5")).to_be_visible()


def test_a_link_opens_a_subagent_and_says_what_it_names_in_vain(page, transcript):
    page.goto(f"{transcript}delegating&block=said-b&step=99")
    expect(row(page, "said-b")).to_be_in_viewport()
    expect(page.get_by_text("this trace has no step 99")).to_be_visible()
    expect(row(page, "said-a")).to_have_count(0)
    row(page, "agent:a1").locator(".head").click()
    expect(row(page, "said-a")).to_have_attribute("data-presence", "elsewhere")


def test_hostile_text_stays_text(page, transcript):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{transcript}hostile&block=back")
    expect(row(page, "use").locator(".output")).to_contain_text("<script>")
    expect(row(page, "say").locator(".prose p")).to_contain_text("![pixel](/pixel.png)")
    expect(page.locator(".reader img, .reader script, .scroller a")).to_have_count(0)
    assert page.title() != "taken"
    assert not [url for url in fetched if url.endswith(("/x", "pixel.png"))]


def test_a_long_run_is_searched_and_keeps_the_place_as_it_grows(page, transcript, logs):
    page.goto(f"{transcript}long")
    page.get_by_label("Search this run").fill("answer 90.")
    page.keyboard.press("Enter")
    expect(row(page, "a90").locator("mark.found").first).to_be_in_viewport()
    expect(row(page, "a1")).to_have_count(0)
    expect(page.get_by_role("heading", name="Step 90 of 150")).to_be_visible()
    top = top_of(page, "a90")
    write(logs / "long.jsonl", long_run(151))
    expect(page.get_by_role("heading", name="Step 90 of 151")).to_be_visible()
    eventually(lambda: top_of(page, "a90") == pytest.approx(top, abs=2))
