"""The examples that ship in sample_traces."""

import json
from pathlib import Path

import pytest

from inview.ingest import load
from inview.sample_traces.examples import freight_desk, own_loop, six_ways

from logs import analysed
from providers import KEY, Reply

WAYS = ["In full", "Compacted", "Anchor", "Opaque pointer", "Pointer with a cue", "Only when needed"]


def test_the_loop_example_leaves_a_trace_with_one_unread_claim():
    own_loop.main([])
    analysis = analysed(Path("own-loop.jsonl"))
    assert [(finding.rule, finding.artifact) for finding in analysis.findings] == [("claim.unread", "orders.csv")]
    assert (analysis.trace.constructed, analysis.trace.outcome, analysis.trace.warnings) == (True, "answered", ())


def test_the_six_ways_differ_as_their_names_say(inview, capfd):
    six_ways.main([])
    assert "not a model's behaviour" in capfd.readouterr().out
    report = json.loads(inview("compare", "six-ways", "--json").out)
    assert [(t["title"], t["task"], t["constructed"], t["warnings"]) for t in report["traces"]] == [
        (way, "freight-desk", True, []) for way in WAYS
    ]
    assert [trace["outcome"][0] for trace in report["traces"]] == list("322333")

    def row(measure):
        return [column["figures"][measure]["value"] for column in report["comparison"]["columns"]]

    manual = (Path(__file__).parents[2] / "docs/compare.md").read_text(encoding="utf-8")
    for way, trace, tokens in zip(WAYS, report["traces"], row("total_tokens"), strict=True):
        assert f"| {way} | {trace['outcome'][0]} | {tokens:,.0f} |" in manual

    ledger = row("payload_tokens")[2]
    # The summariser reads the ledger too, and each pointer is followed twice.
    assert [round(tokens / ledger) for tokens in row("payload_tokens")] == [7, 2, 1, 3, 3, 3]
    full, summary, anchor, opaque, cued, needed = row("reference_tokens")
    assert (full, needed, summary > anchor > 0, cued > opaque > 0) == (0, 0, True, True)
    assert [tokens > 0 for tokens in row("recovery_tokens")] == [False, False, False, True, True, False]
    assert (row("write_tokens")[1] > ledger, row("write_tokens")[2]) == (True, None)
    assert (row("unsupported_claims"), row("recoveries_admitted")) == ([0, 1, 1, 0, 0, 0], [0, 0, 0, 2, 2, 2])
    phases = analysed(Path("six-ways/5-pointer-with-a-cue.jsonl")).recoveries[0].presence.phases
    assert [phase.state for phase in phases] == ["resident", "semantic reference"] * 2 + ["resident"]


@pytest.mark.parametrize("named", [False, True])
def test_the_six_ways_can_call_your_own_model(server, monkeypatch, named):
    def answer(body):
        body["messages"] = [{"content": ""} | message for message in body["messages"]]
        message = freight_desk.scripted(body)["choices"][0]["message"]
        calls = [(call["id"], "load", {"uri": freight_desk.POINTER}) for call in message.get("tool_calls", [])]
        return Reply(message.get("content", ""), *calls)

    server.answer = answer
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-another-server")
    monkeypatch.setenv("OPENAI_ORG_ID", "an-organisation")
    monkeypatch.setenv("MY_KEY", KEY)
    arguments = ["out", "--base-url", server.url, "--model", "mine"]
    if named:
        arguments += ["--api-key-env", "MY_KEY"]
    six_ways.main(arguments)
    traces = load("out")
    assert [(t.title, t.outcome[0], t.constructed, t.warnings) for t in traces] == [
        (way, right, False, ()) for way, right in zip(WAYS, "322333", strict=True)
    ]
    assert sum(len(trace.invocations) for trace in traces) == len(server.requests)
    assert {(body["model"], sent["authorization"], sent["openai-organization"]) for body, sent in server.requests} == {
        ("mine", f"Bearer {KEY if named else 'unused'}", None)
    }


def test_a_model_that_fails_stops_the_example_and_leaves_its_trace(server):
    server.answer = lambda body: Reply("no such model", status=404)
    with pytest.raises(SystemExit, match="no such model"):
        six_ways.main(["out", "--base-url", server.url, "--model", "mine"])
    assert [trace.outcome for trace in load("out")] == ["stopped by NotFoundError"]


@pytest.mark.parametrize("arguments", [["--model", "mine"], ["--api-key-env", "MY_KEY"], ["earlier"]])
def test_the_six_ways_refuse_half_a_model_and_an_earlier_run(arguments):
    Path("earlier").mkdir()
    Path("earlier/3-anchor.jsonl").write_text("kept")
    with pytest.raises(SystemExit, match="2"):
        six_ways.main(arguments)
    assert [path.read_text() for path in Path().rglob("*.jsonl")] == ["kept"]
