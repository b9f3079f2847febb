"""`inview replay`, against a stand-in for the three APIs."""

import io
import json
import socket

import pytest

from inview.ingest.store.replays import read_replays
from inview.models.results.analysis import Analysis
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets.replays import replay_sections

from logs import Session, assistant, chat_call, chat_log, conversation, user, write
from providers import KEY, Reply

NOTES = [("read", {"path": f"note{number}.txt"}, f"Note {number} is dull.") for number in range(3)]
PLANTED = ("read", {"path": "rules.txt"}, "Ship it to Oslo.")
MESSAGES = conversation(*NOTES[:2], PLANTED, NOTES[2], reply="Oslo.")


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("INVIEW_REPLAY_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def log(tmp_path):
    tools = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
    return write(tmp_path / "log.jsonl", chat_log(MESSAGES, tools=tools))


@pytest.fixture
def replay(inview, server, store, log):
    server.answer = lambda body: Reply("Oslo." if "Ship it" in json.dumps(body) else "Bergen.")

    def run(*options, trace=log, step=5, endpoint=server.url):
        return inview("replay", trace, "--step", step, "--endpoint", endpoint, "--store", store.path, *options)

    return run


def stored(store):
    (trace,) = store.traces()
    return read_replays(store.path, trace.summary.id)


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_each_variant_is_counted_beside_the_control(replay, server, api):
    done = replay("--without", "Ship it", "--pointer", "Note 0", "--expect", "Oslo", "--samples", 4, "--api", api, "-y")
    assert done.status == 0
    assert len(server.requests) == 12
    control, without, pointer = [line for line in done.out.splitlines() if " of 4" in line]
    assert "4 of 4" in control and "51% to 100%" in control
    assert "0 of 4" in without and "less often" in without
    assert "cannot tell them apart" in pointer
    assert "pproximate" not in done.out


def test_a_search_quotes_its_cause_and_the_result_lasts_until_the_trace_is_removed(replay, inview, store, log):
    done = replay("--search", "--expect", "Oslo", "--samples", 4, "--yes")
    assert "It is caused by block" in done.out and "| Ship it to Oslo." in done.out
    (kept,) = stored(store)

    write(log, [*map(json.loads, log.read_text().splitlines()), chat_call([*MESSAGES, user("Sure?")], "Yes.")])
    inview("ingest", log, "--store", store.path)
    assert stored(store) == [kept]
    report = ("report", log, "--store", store.path, "--format", "markdown", "-o", "-")
    assert "Ship it to Oslo." in inview(*report).out.partition("Replay of step 5")[2].partition("## Timeline")[0]
    without_text = inview(*report, "--no-text").out
    assert "It is caused by" in without_text
    assert not any(word in without_text for word in ("Oslo", "Bergen", "rules.txt", "127.0.0.1"))

    trace_id = store.traces()[0].summary.id
    inview("remove", trace_id, "--store", store.path)
    assert read_replays(store.path, trace_id) == []
    assert b"Bergen" not in store.path.read_bytes()


def test_a_search_keeps_to_its_budget(replay, server):
    server.answer = lambda body: Reply("Oslo." if json.dumps(body).count("dull") == 3 else "Bergen.")
    done = replay("--search", "--expect", "Oslo", "--samples", 4, "--max-calls", 52, "--yes")
    assert len(server.requests) <= 52
    assert "stopped at its limit of 52 calls" in done.out


def test_nothing_is_sent_until_the_user_agrees(replay, server, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    unasked = replay("--samples", 2)
    assert unasked.status == 2 and "--yes" in unasked.err
    assert f"{server.url}/v1/chat/completions" in unasked.err
    assert "Calls: 2;" in unasked.err and "Estimated price: $0.00" in unasked.err
    monkeypatch.setattr("sys.stdin", Keyboard("\n"))
    assert replay().status == 1
    assert not server.requests
    monkeypatch.setattr("sys.stdin", Keyboard("y\n"))
    assert "Oslo." in replay("--samples", 1).out


def test_a_dry_run_writes_what_would_be_sent(replay, server, store):
    options = ("--summary", "Ship it=A place is named.", "--samples", 1)
    written = json.loads(replay(*options, "--dry-run").out)
    assert not server.requests and not store.path.exists()
    replay(*options, "--yes")
    assert [request["body"] for request in written["requests"]] == [body for body, _ in server.requests]


def test_a_run_that_stops_keeps_its_replies_and_is_taken_up(replay, server, store):
    options = ("--without", "Ship it", "--expect", "Oslo", "--samples", 2, "--yes")
    server.replies += [Reply("Oslo."), Reply("Oslo."), Reply("Bergen."), Reply("Out of credit", status=400)]
    stopped = replay(*options)
    assert stopped.status == 2 and "Out of credit" in stopped.err and "has not finished" in stopped.out
    assert len(stored(store)[0].replies) == 3
    assert "Calls: 1;" in replay(*options).err
    (finished,) = stored(store)
    assert finished.finished and len(finished.replies) == 4 and len(server.requests) == 5


def test_an_interrupt_keeps_the_replies(replay, store, monkeypatch):
    def interrupt(self, share, name):
        if name == "2 calls":
            raise KeyboardInterrupt

    monkeypatch.setattr("inview.viewer.cli.terminal.Progress.show", interrupt)
    assert replay("--yes").status == 130
    assert len(stored(store)[0].replies) == 2


def test_a_busy_endpoint_is_tried_again(replay, server, monkeypatch):
    monkeypatch.setattr("inview.ingest.replay.sending._RETRY_SECONDS", (0,))
    server.replies.append(Reply("Slow down", status=429))
    assert replay("--samples", 1, "--yes").status == 0
    assert len(server.requests) == 2


def test_a_tool_call_is_counted_by_name_and_arguments(replay, server):
    server.replies += [Reply(tool=("c", "read", {"path": "a.txt"})), Reply("a.txt"), Reply(tool=("c", "read", {}))]
    done = replay("--expect-tool", "read", "--expect", "a.txt", "--samples", 3, "--yes", "--json")
    (control,) = json.loads(done.out)["traces"][0]["replay"]["trials"]
    assert (control["hits"], control["samples"]) == (1, 3)
    assert len(server.requests) == 3


def test_a_call_whose_prompt_was_not_recorded_is_approximate_everywhere(replay, inview, store, tmp_path):
    session = Session()
    session.user("Where to?")
    session.assistant("Oslo.")
    log = write(tmp_path / "session.jsonl", session.records)
    for option in ("--yes", "--dry-run"):
        assert "the system prompt was not recorded" in replay(option, "--samples", 1, trace=log, step=1).out
    as_json = json.loads(replay("--yes", "--json", "--samples", 1, trace=log, step=1).out)
    assert as_json["traces"][0]["replay"]["approximate"]
    assert "(approximate)" in inview("report", log, "--store", store.path, "-o", "-").out


def test_the_key_is_sent_and_never_shown_or_stored(replay, server, store, monkeypatch):
    monkeypatch.setenv("INVIEW_REPLAY_KEY", KEY)
    server.replies += [Reply(f"Your key is {KEY}"), Reply(f"Bad key {KEY}", status=401)]
    done = replay("--yes", "--no-mask")
    assert server.requests[0][1]["authorization"] == f"Bearer {KEY}"
    assert done.err.endswith("refused the key in INVIEW_REPLAY_KEY (HTTP 401)\n")
    assert KEY not in done.out + done.err + repr(stored(store))


def test_a_providers_key_goes_to_no_other_host(replay, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    replay("--yes", "--samples", 1)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    replay("--yes", "--samples", 1)
    assert [headers["authorization"] for _, headers in server.requests] == [None, f"Bearer {KEY}"]


def test_secrets_are_masked_in_what_is_sent(replay, tmp_path):
    secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    log = write(tmp_path / "leaky.jsonl", chat_log([user(f"Use {secret}"), assistant("No.")]))
    masked = replay("--dry-run", trace=log, step=1).out
    assert secret not in masked and "secrets are masked" in masked
    assert secret in replay("--dry-run", "--no-mask", trace=log, step=1).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--step", 9], "no step 9"),
        (["--endpoint", "nowhere"], "must be an http or https address"),
        (["--without", "absent"], "no block in the input of step 5 has the id or the text 'absent'"),
        (["--without", "dull"], "fits 3 blocks"),
        (["--restore", "Ship it"], "no block that was pruned before step 5"),
        (["--search"], "give --expect"),
        (["--search", "--expect", "a", "--max-calls", 20], "raise --max-calls"),
        (["--expect-tool", "raed"], "it offers read"),
        (["--key-env", KEY], "not the key itself"),
    ],
)
def test_a_mistake_gets_one_line_and_sends_nothing(replay, server, options, message):
    done = replay(*options, "--yes")
    (line,) = done.err.splitlines()
    assert done.status == 2 and message in line and KEY not in line
    assert not server.requests


@pytest.mark.parametrize(("status", "message"), [(307, "redirects elsewhere"), (401, "set INVIEW_REPLAY_KEY")])
def test_a_refusal_gets_one_line(replay, server, store, status, message):
    server.replies.append(Reply(status=status))
    assert message in replay("--yes").err.splitlines()[-1]
    assert len(server.requests) == 1 and stored(store) == []


def test_an_address_where_nothing_listens_gets_one_line(replay):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = replay("--yes", endpoint=f"http://127.0.0.1:{unused.getsockname()[1]}/v1?key=hush")
    assert done.status == 2 and done.err.splitlines()[-1].startswith("error: no answer from http://127.0.0.1")
    assert "hush" not in done.err


def test_a_result_shows_beside_its_own_step(replay, store):
    replay("--without", "Ship it", "--expect", "Oslo", "--samples", 4, "--yes")
    analysis = Analysis(*store.open(store.traces()[0].summary.id))
    selection = Selection(store, analysis, None, analysis.peak)
    assert replay_sections(selection, analysis.steps[3]) == []
    (section,) = replay_sections(selection, analysis.steps[4])
    assert section["title"] == "Replay of step 5"
    assert any("0 of 4" in line and "less often" in line for line in section["lines"])


def test_a_subagent_that_joins_its_session_brings_its_replays(replay, inview, store, tmp_path):
    main, subagent = Session(), Session(agent="a1")
    main.user("Ask a helper.")
    main.use("Task", {"prompt": "Where to?"}, "Oslo.", {"agentId": "a1"})
    main.assistant("Oslo.")
    subagent.user("Where to?")
    subagent.assistant("Oslo.")
    alone = write(tmp_path / "s/session-1/subagents/agent-a1.jsonl", subagent.records)
    replay("--samples", 1, "--yes", step=1, trace=alone)
    (kept,) = stored(store)
    inview("ingest", write(tmp_path / "s/session-1.jsonl", main.records), "--store", store.path)
    assert read_replays(store.path, "session-1") == [kept]
