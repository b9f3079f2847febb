"""An action does what the user saw, whatever has changed meanwhile."""

from leaky import leaky_log
from playwright.sync_api import expect

from inview.ingest.store.notes import read_notes
from inview.ingest.store.received import unused_spans

from browsing import settle
from logs import write
from serving import eventually, viewer
from stores import add_log


def test_remove_takes_what_it_named_and_only_once(page, store, tmp_path):
    def add(name):
        add_log(store, write(tmp_path / name, leaky_log(name)))

    def send_span(url, number):
        span = {"traceId": f"{number:032x}", "spanId": f"{number:016x}", "name": "query"}
        page.request.post(f"{url}/v1/traces", data={"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
        eventually(lambda: len(unused_spans(store.path)) == number)

    add("older")
    add("meant")
    with viewer("--otlp") as url:
        page.goto(url)
        expect(page.get_by_role("button", name="Remove")).to_have_count(2)
        page.get_by_role("button", name="Remove").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("(meant)")
        add("newcomer")
        expect(page.get_by_text("3 stored traces")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Remove it").click()
        expect(page.locator(".callout")).to_contain_text(["Removed “Please connect."])
        expect(page.get_by_role("button", name="Remove it")).to_have_count(0)

        send_span(url, 1)
        page.reload()
        page.get_by_role("button", name="Remove these spans").click()
        expect(page.get_by_role("dialog")).to_contain_text("led to no model call")
        send_span(url, 2)
        later = unused_spans(store.path)[1:]
        page.get_by_role("button", name="Remove them").click()
        expect(page.locator(".callout")).to_contain_text(["of spans that led to no model call"])
    assert unused_spans(store.path) == later
    assert {stored.summary.id for stored in store.traces()} == {"older", "newcomer"}


def test_a_decision_in_one_tab_keeps_the_note_from_another(page, scratch, tmp_path):
    store, url = scratch.store, scratch.url

    def saved():
        return [(note.status, note.text) for note in read_notes(store.path, "leaky").values()]

    add_log(store, write(tmp_path / "log", leaky_log()))
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(f"{url}/audit")
        expect(tab.get_by_label("Note", exact=True).first).to_be_visible()
        settle(tab)
    other.get_by_label("Note", exact=True).first.fill("Seen twice.")
    other.keyboard.press("Enter")
    eventually(saved)
    page.get_by_text("Confirmed", exact=True).first.click()
    expect(page.get_by_label("Note", exact=True).first).to_have_value("Seen twice.")
    assert saved() == [("confirmed", "Seen twice.")]
