"""The viewer in Chromium, as a person uses it."""

import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from inview.ingest.store.notes import read_notes
from inview.sample_traces import sample_paths
from inview.viewer.web.frame import TRACE_PLACES

from browsing import click_chart, fill, open_page, settle
from formats import each_format
from logs import Session, block, invocation, native, write
from serving import INVIEW, eventually, viewer
from stores import add_log, folder_of_logs


def chosen(page):
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}


def test_upload_a_sample_click_a_step_and_find_its_blocks(page, scratch):
    page.goto(scratch.url)
    expect(page.get_by_text("No trace yet?")).to_be_visible()
    name = f"a {'very ' * 14}long name.jsonl"
    page.locator("input[type=file]").set_input_files(shutil.copy(sample_paths()[-1], name))
    open_page(page, "Timeline")
    expect(page.get_by_text("26 calls by 2 agents")).to_be_visible()
    click_chart(page, page.locator(".barlayer .trace").first.locator(".point path").nth(18))
    expect(page).to_have_url(re.compile("/transcript.*step=c19"))
    open_page(page, "One call's input")
    expect(page.get_by_text("Step 19 of 26")).to_be_visible()
    blocks = page.locator("details.block")
    expect(blocks).to_have_count(2)
    blocks.filter(has_text="The conversation so far").locator("summary").click()
    expect(page.locator("pre", has_text="Left to do: run the tests")).to_be_visible()
    expect(page.get_by_text(f"of {name}.").first).to_be_attached()

    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("Step 20 of 26")).to_be_visible()
    open_page(page, "Observed", "Search")
    assert chosen(page) == {"trace": "sample-compaction", "step": "c20"}
    page.get_by_label("Did the model see this text?").fill("MAX_ATTEMPTS = 8")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_text("first at step 5 and last at step 18")).to_be_visible()
    open_page(page, "Transcript", "One call's input")
    page.reload()
    expect(page.get_by_text("Step 20 of 26")).to_be_visible()


def test_a_bad_upload_is_named_and_another_terminal_can_load_meanwhile(page, scratch, tmp_path):
    good = write(tmp_path / "good.jsonl", each_format()["codex"])
    (tmp_path / "notes.txt").write_text("Not a trace.")
    page.goto(scratch.url)
    page.locator("input[type=file]").set_input_files([good, tmp_path / "notes.txt"])
    expect(page.get_by_text("notes.txt: not JSON")).to_be_visible()
    expect(page.get_by_text("1 stored trace")).to_be_visible()
    subprocess.run(
        [*INVIEW, "ingest", write(tmp_path / "other", each_format()["chat"]), "--store", scratch.store.path], check=True
    )
    page.reload()
    expect(page.get_by_text("2 stored traces")).to_be_visible()
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_text("1 stored trace", exact=True)).to_be_visible()


def test_the_usual_folders_are_read_only_when_asked(page, scratch):
    write(scratch.home / ".claude/projects/-repo/one.jsonl", each_format()["claude-code"])
    page.goto(scratch.url)
    expect(page.get_by_text("No trace yet?")).to_be_visible()
    expect(page.get_by_text("1 log found")).to_have_count(0)
    page.get_by_role("button", name="Find my coding agents' logs").click()
    page.get_by_role("button", name="Load the 1 newest").click()
    expect(page.get_by_role("heading", name="What is in notes.md?")).to_be_visible()


def test_a_finding_is_dismissed_with_a_note_and_leads_to_the_artifacts_history(page, scratch):
    add_log(scratch.store, next(path for path in sample_paths() if "support" in path.name))
    page.goto(f"{scratch.url}/audit?trace=sample-support")
    expect(page.get_by_text("According to KB-221").first).to_be_visible()
    fill(page.get_by_placeholder("Leave a note…").first, "Known; see the ticket.")
    page.keyboard.press("Enter")
    eventually(lambda: read_notes(scratch.store.path, "sample-support"))
    settle(page)
    page.get_by_text("Dismissed").first.click()
    expect(page.locator(".badge", has_text="dismissed")).to_be_visible()
    page.reload()
    expect(page.get_by_placeholder("Leave a note…").first).to_have_value("Known; see the ticket.")
    settle(page)
    page.get_by_role("link", name="Its history").click()
    expect(page.get_by_role("dialog").get_by_text("admitted: not shown")).to_be_visible()
    settle(page)
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page).not_to_have_url(re.compile("artifact="))
    settle(page)
    page.locator(".span-row a").first.click()
    expect(page.get_by_role("dialog").get_by_text("admitted: passed")).to_be_visible()


def test_a_window_that_the_user_sets_holds_on_other_pages_and_the_what_if_answers(page, demo):
    page.goto(f"{demo}/budget?trace=sample-incident")
    fill(page.get_by_label("A window of"), "2100")
    page.keyboard.press("Enter")
    expect(page.get_by_text("CONTEXT_BUDGET_EXCEEDED: the protected content alone")).to_be_visible()
    fill(page.get_by_label("Window", exact=True), "5000")
    page.keyboard.press("Enter")
    expect(page.get_by_text("did not fit")).to_be_visible()
    open_page(page, "Findings")
    assert chosen(page)["window"] == "5000"
    expect(page.get_by_text("do not fit a window of 5,000").first).to_be_visible()


def test_trace_text_stays_text_and_nothing_is_fetched_from_elsewhere(page, scratch, tmp_path):
    hostile = '<img id="planted" src="/planted.png"><b>bold</b> ![x](/planted.png) :red[hot] =1+1 \x1b[31m'
    shown = hostile[:-6]
    name = "<b>x</b>.py"
    records = native(
        {"type": "agent", "id": "helper", "name": hostile},
        block("ask", "user_message", f"{hostile} artifact://a ({hostile})"),
        block("file", "file", hostile, artifact=name, label=hostile),
        block("claim", "reply", f"`b.py` says {hostile}"),
        invocation("1", ["ask", "file"], ["claim"], model=hostile, error=hostile),
        invocation("2", ["ask"], agent="helper", cuts=[{"kind": "dropped", "trigger": hostile}]),
        title=hostile,
        description=hostile,
        project=hostile,
        task=hostile,
        outcome=hostile,
    )
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    for name in ("one", "two"):
        add_log(scratch.store, write(tmp_path / name, [records[0] | {"id": name}, *records[1:]]))
    url = scratch.url
    page.goto(url)
    expect(page.get_by_text(shown).first).to_be_visible()
    tabs = [(place.title, view.title) for place in TRACE_PLACES for view in place.views]
    for place, view in tabs:
        open_page(page, view if page.locator("nav.tabs").get_by_text(view, exact=True).count() else place)
        expect(page.get_by_role("heading", name=shown)).to_be_visible()
        expect(page.locator("#planted, [data-testid=stException]")).to_have_count(0)
    for path in ("fleet", "find?text=planted", "compare?col=one&col=two", "sql"):
        page.goto(f"{url}/{path}")
        if path == "sql":
            fill(page.get_by_role("textbox", name="Query"), "FROM traces")
            page.get_by_role("button", name="Run").click()
        expect(page.get_by_text(shown[:30]).first).to_be_attached()
        settle(page)
        expect(page.locator("#planted, [data-testid=stException]")).to_have_count(0)
    assert [
        one for one in requested if "planted.png" in urlsplit(one).path or not one.startswith((url, "data:", "blob:"))
    ] == []


def test_the_token_is_asked_for_once_and_a_visitor_cannot_read_the_servers_disk(page):
    with viewer("--token", "a-made-up-token-for-tests", "--demo") as url:
        page.goto(f"{url}/step?trace=sample-compaction&step=c20")
        for token in ("a wrong guess", "a-made-up-token-for-tests"):
            page.get_by_label("Access token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text("That is not the token." if "wrong" in token else "Step 20 of 26")).to_be_visible()
        page.goto(url)
        expect(page.get_by_text("4 stored traces")).to_be_visible()
        expect(page.get_by_role("button", name=re.compile("Find my|Load a path"))).to_have_count(0)
        page.locator("input[type=file]").set_input_files(write(Path("log"), each_format()["chat"]))
        expect(page.get_by_role("heading", name="Have a look.")).to_be_visible()


def test_a_followed_log_grows_on_the_page_and_the_step_stays(page, tmp_path):
    session = Session()

    def grow(turns):
        for _ in range(turns):
            session.user("Go on.")
            session.assistant("ok", tokens=100 * len(session.records))
        write(tmp_path / "log", session.records)

    with viewer("--follow", tmp_path / "log") as url:
        page.goto(url)
        expect(page.get_by_text("No trace yet?")).to_be_visible()
        grow(3)
        expect(page.get_by_text("1 stored trace")).to_be_visible()
        page.goto(f"{url}/step?step=2&trace=session-1")
        expect(page.get_by_text("Step 2 of 3")).to_be_visible()
        grow(2)
        expect(page.get_by_text("Step 2 of 5")).to_be_visible()
        open_page(page, "Fleet")
        expect(page.locator(".listed")).to_contain_text("5 calls")
        grow(1)
        expect(page.locator(".listed")).to_contain_text("6 calls")


def test_a_large_upload_of_many_files_loads(page, scratch, tmp_path):
    page.goto(scratch.url)
    page.locator("input[type=file]").set_input_files(
        shutil.make_archive(tmp_path / "logs", "zip", folder_of_logs(tmp_path / "logs", 110))
    )
    expect(page.get_by_text("110 stored traces")).to_be_visible()
