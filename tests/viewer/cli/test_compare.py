"""inview compare, and the Compare page."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from inview.ingest import load
from inview.ingest.loading.into_store import ingest_path
from inview.ingest.recorder import Recorder
from inview.sample_traces import sample_paths
from inview.sample_traces.examples import six_ways
from inview.viewer.web.state.comparison_choice import Choice, Member, of_groups, of_traces

import drawing
from formats import each_format
from logs import write
from stores import add_trace

MARKUP = "<img src=x> ![a](b) [bold]\x1b[31m"


def record(path, tokens, rules="Be brief.", reward=None, **facts):
    with Recorder(path, **{"title": Path(path).stem} | facts) as recorder:
        messages = [{"role": "system", "content": rules}]
        for question in ("Lamps?", "Desks?"):
            messages.append({"role": "user", "content": question})
            usage = {"input_tokens": tokens, "output_tokens": 0}
            recorder.record({"messages": messages}, {"content": "Four.", "usage": usage}, agent="main")
        recorder.close(facts.get("title", "done"), reward=reward)
    return load(path)[0]


def page_of(store, choice=None):
    app = drawing.opened(store, choice.url if choice else "compare")
    return app, drawing.html(app)


def test_the_verdict_comes_first_and_the_differences_last(inview):
    record("old.jsonl", 400, reward=0)
    record("new.jsonl", 100, "Be thorough.", reward=1)
    done = inview("compare", "old.jsonl", "new.jsonl")
    lines = done.out.splitlines()
    assert (done.status, lines[0]) == (
        0,
        "“new” took 200 tokens, 75% fewer than “old” (800). “new” had the best reward (1). "
        "No unsupported claim was found.",
    )
    assert re.search(r"^Peak input +400 +100$", done.out, re.MULTILINE)
    assert ("System rules changed." in lines[-3], lines[-1]) == (True, "  + system prompt: Be thorough.")


@pytest.mark.parametrize(
    ("arguments", "kind", "members"),
    [
        ("a", "traces", [[None], [None]]),
        ("a b --group", "groups", [[None, None], [None]]),
        ("a b --step 2", "steps", [[2], [2], [2]]),
        ("a --step 2 --step 1", "steps", [[2], [1]]),
        ("b --step 1 --step 2", "steps", [[1], [2]]),
    ],
)
def test_what_the_arguments_make_columns_of(inview, arguments, kind, members):
    for name in ("a/1", "a/2", "b/3"):
        record(f"{name}.jsonl", 100, task="stock")
    report = json.loads(inview("compare", *arguments.split(), "--json").out)
    columns = report["comparison"]["columns"]
    assert (report["schema_version"], report["comparison"]["kind"], report["errors"]) == (1, kind, [])
    assert [[member["step"] for member in column["members"]] for column in columns] == members
    assert inview("compare", *arguments.split()).status == 0


@pytest.mark.parametrize(
    ("arguments", "said", "compared"),
    [
        ("a.jsonl", "at least two", False),
        ("a.jsonl gone.jsonl b.jsonl", "no such file", True),
        ("a.jsonl gone.jsonl --step 1 --step 2", "no such file", False),
        ("a.jsonl b.jsonl --step 9", "has no step 9", False),
        ("a.jsonl b.jsonl --step 1 --step 1 --step 2", "2 traces and 3 steps", False),
    ],
)
def test_a_fault_gives_status_2_and_still_a_document(inview, arguments, said, compared):
    for name in "ab":
        record(f"{name}.jsonl", 100)
    done = inview("compare", *arguments.split(), "--json")
    assert (done.status, said in done.err, bool(json.loads(done.out)["comparison"])) == (2, True, compared)


def test_a_stored_id_will_do_and_nothing_is_stored(inview, store):
    add_trace(store, stored := record("a.jsonl", 100))
    record("b.jsonl", 100)
    assert inview("compare", stored.id[:6], "b.jsonl").out.startswith("Each took 200 tokens.")
    assert len(store.traces()) == 1


def test_every_format_can_be_compared_with_every_other(inview, store, tmp_path):
    paths = [write(tmp_path / f"logs/{n}.jsonl", log) for n, log in enumerate(each_format().values())]
    paths = [*(shutil.copy(sample, tmp_path / "logs") for sample in sample_paths()), *paths]
    for more in ([], ["--step", "1"], ["--group"]):
        assert inview("compare", *paths, *more).status == 0
    ids = list(
        dict.fromkeys(
            trace["id"] for trace in json.loads(inview("ingest", "--json", "--jobs", 1, "logs").out)["traces"]
        )
    )
    steps = Choice("steps", tuple((Member(identity, "1"),) for identity in ids))
    for choice in (of_traces(ids), steps, of_groups(ids[:3], ids[3:])):
        assert "What each one read" in page_of(store, choice)[1]


def test_trace_text_stays_text(inview, store):
    traces = [record(f"{n}.jsonl", 100, f"{n}{MARKUP}", title=f"{n}{MARKUP}", task=MARKUP) for n in (1, 2)]
    out = inview("compare", "1.jsonl", "2.jsonl").out
    assert ("[bold]" in out, "\x1b" in out) == (True, False)
    ids = [f"odd,id@{n}&%" for n in (1, 2)]
    for identity, trace in zip(ids, traces, strict=True):
        add_trace(store, trace.model_copy(update={"id": identity}), shown_as=MARKUP)
    for choice in (None, of_traces(ids), of_groups(ids[:1], ids[1:])):
        app, html = page_of(store, choice)
        assert ("&lt;img" in html, "<img" in html, "Not in the store" in html, list(app.markdown)) == (
            True,
            False,
            False,
            [],
        )


def test_the_page_says_what_to_do_when_it_has_nothing_to_show(store):
    _, html = page_of(store)
    assert ("No trace is loaded yet" in html, ">Load traces</a>" in html) == (True, True)
    add_trace(store, trace := record("a.jsonl", 100))
    shown = page_of(store, of_traces([trace.id[:5], "gone"]))[1]
    assert [text in shown for text in ("left out: gone", "Choose at least two", "Two steps of")] == [True] * 3
    assert "has no step 9" in page_of(store, Choice("steps", ((Member(trace.id, "9"),),) * 2))[1]


def test_the_six_ways_in_a_browser(page, scratch):
    six_ways.main([])
    list(ingest_path(scratch.store, Path("six-ways")))
    url = scratch.url
    heads = page.locator(".compared").first.locator("th a")
    page.goto(f"{url}/compare")
    page.get_by_role("link", name="The 6 traces from").click()
    expect(heads).to_have_count(6)
    assert page.locator(".compared").first.evaluate("table => table.scrollWidth <= table.clientWidth")
    deep_link = page.url
    page.get_by_text("What is compared").click()
    page.get_by_role("radio", name="Steps").click()
    expect(heads).to_have_text(["Step 7 of In full", "Step 1 of Compacted"])
    page.get_by_label("Step in trace 2").fill("3")
    page.keyboard.press("Enter")
    expect(heads.last).to_have_text("Step 3 of Compacted")
    page.reload()
    expect(heads.last).to_have_text("Step 3 of Compacted")
    assert parse_qs(urlsplit(page.url).query)["by"] == ["steps"]
    page.goto(deep_link)
    page.get_by_role("row", name="Unsupported claims").get_by_role("link").first.click()
    expect(page.get_by_text("S-1173 went to Gdansk").first).to_be_visible()
