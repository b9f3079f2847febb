"""Variants of a step, as the requests that they become."""

import json
from itertools import combinations

import pytest

from inview.ingest.replay.encoding import Sampling
from inview.ingest.replay.endpoint import endpoint_at
from inview.ingest.replay.requests import StepRequests
from inview.models.analyses.replay.records import Variant
from inview.models.analyses.replay.variants import make_variant
from inview.models.facts import runs
from inview.models.facts.errors import InviewError

from logs import Session, assistant, block, chat_call, chat_log, invocation, native, result, texts, user

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "description": "Reads a file.", "parameters": SCHEMA}}]
SYSTEM = {"role": "system", "content": "Be exact."}
READS = assistant("Looking.", ("c1", "read", {"path": "a.txt"}), ("c2", "read", {"path": "b.txt"}))
HISTORY = [SYSTEM, user("Compare them."), READS, result("c1", "apples"), result("c2", "pears")]
APIS = ("chat", "responses", "messages")


def requests_of(analysis, api="chat"):
    return StepRequests(analysis, analysis.steps[-1], endpoint_at("http://localhost", api), Sampling("gpt-4.1", 50))


def sent(analysis, *change, api="chat"):
    variant = make_variant(analysis, analysis.steps[-1], *change) if change else Variant()
    return requests_of(analysis, api).body(variant)


def contents(body):
    return [message["content"] for message in body["messages"]]


def asked_and_answered(body):
    """The ids of a request's calls, and of its results, in any of the three forms."""
    items = body.get("input") or body["messages"]
    parts = [part for item in items if isinstance(item.get("content"), list) for part in item["content"]]
    asked = [call["id"] for item in items for call in item.get("tool_calls", ())]
    asked += [item["call_id"] for item in items if item.get("type") == "function_call"]
    asked += [part["id"] for part in parts if part["type"] == "tool_use"]
    answered = [item["tool_call_id"] for item in items if item.get("role") == "tool"]
    answered += [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    answered += [part["tool_use_id"] for part in parts if part["type"] == "tool_result"]
    return asked, answered


@pytest.fixture
def reading(analyse):
    return analyse([chat_call(HISTORY, "They differ.", tools=TOOLS)])


@pytest.mark.parametrize("api", APIS)
def test_the_control_reads_back_as_the_same_input(reading, analyse, api):
    again = analyse([{"request": sent(reading, api=api), "response": None}])

    def spoken(analysis):
        return [text.replace(" ", "") for text in texts(analysis, 1)[2:]]

    assert spoken(again) == spoken(reading)
    assert "Reads a file." in texts(again, 1)[1]


@pytest.mark.parametrize("api", APIS)
def test_whatever_is_removed_calls_keep_their_results(reading, api):
    blocks = [block for n in runs.members(reading.steps[0].call.input) if (block := reading.trace.blocks[n]).text]
    for size in range(len(blocks) + 1):
        for removed in combinations(blocks, size):
            body = requests_of(reading, api).body(Variant(condition="without", blocks=[one.id for one in removed]))
            asked, answered = asked_and_answered(body)
            assert asked == answered
            for word in ("Be exact", "Compare", "a.txt", "apples", "Reads a file"):
                assert (word in json.dumps(body)) == all(word not in one.text for one in removed)
            if api == "messages":
                roles = [message["role"] for message in body["messages"]]
                assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]


@pytest.mark.parametrize(
    ("change", "stands"),
    [
        (("without", "apples"), "[no content]"),
        (("summary", "apples", "Some fruit."), "Some fruit."),
        (("pointer with a cue", "apples", "fruit"), "[a.txt: fruit]"),
        (("bare pointer", "apples"), "[a.txt]"),
    ],
)
def test_what_stands_for_a_result(reading, change, stands):
    assert contents(sent(reading, *change))[-2:] == [stands, "pears"]


def test_a_cleared_result_comes_back_in_place_of_its_placeholder(analyse):
    later = [*HISTORY[:3], result("c1", "[cleared]"), HISTORY[4], assistant("Seen."), user("So?")]
    analysis = analyse([chat_call(HISTORY, "Seen."), chat_call(later, "No idea.")])
    assert contents(sent(analysis))[3] == "[cleared]"
    assert contents(sent(analysis, "put back", "apples"))[3:] == ["apples", "pears", "Seen.", "So?"]


def test_a_compacted_result_comes_back_with_its_call_where_it_stood(analyse):
    session = Session()
    session.user("Read it.")
    session.use("Read", {"file_path": "/repo/a.txt"}, "apples")
    session.assistant("Seen.")
    session.compact("A file was read.")
    session.assistant("No idea.")
    body = sent(analyse(session.records), "put back", "apples")
    assert [message["role"] for message in body["messages"]] == ["assistant", "tool", "user"]
    assert contents(body)[1:] == ["apples", "A file was read."]
    assert body["tools"][0]["function"]["parameters"]["properties"] == {"file_path": {}}


def test_the_steps_own_reply_cannot_be_put_back(reading):
    with pytest.raises(InviewError, match="no block that was pruned"):
        sent(reading, "put back", "They differ.")


def test_ids_that_a_server_repeats_are_made_unique(analyse):
    turns = [one for name in "ab" for one in (assistant(None, ("0", "read", {"path": name})), result("0", name * 3))]
    body = sent(analyse(chat_log([user("Go."), *turns, assistant("Done.")])))
    asked, answered = asked_and_answered(body)
    assert asked == answered and len(set(asked)) == 2
    assert contents(body) == ["Go.", None, "aaa", None, "bbb"]


@pytest.mark.parametrize("api", APIS)
def test_no_tool_that_a_provider_runs_is_switched_on(analyse, api):
    tools = [{"type": "web_search"}, {"type": "mcp", "server_label": "wiki", "connector_id": "connector_wiki"}]
    analysis = analyse([chat_call([user("Look it up.")], "No.", tools=tools)])
    body = sent(analysis, api=api)
    assert {tool.get("type", "function") for tool in body["tools"]} == {"function"}
    assert "wiki" not in json.dumps(body)
    assert "none can run" in requests_of(analysis, api).plan([], None, 1, 1, search=False).approximations[0]


def test_a_tool_that_takes_free_text_keeps_its_form_where_the_api_has_one(analyse):
    analysis = analyse(
        native(
            block("d", "tool_definition", '{"type": "custom", "name": "patch"}', tool="patch"),
            block("u", "user_message", "Fix it."),
            block("t", "reasoning", "Hm."),
            block("c", "tool_call", "*** Begin", tool="patch", call_id="1"),
            invocation("i", "dutc"),
        )
    )
    _, call, output = sent(analysis, api="responses")["input"]
    assert (call["input"], output["type"], output["output"]) == ("*** Begin", "custom_tool_call_output", "[no content]")
    assert sent(analysis, api="messages")["messages"][1]["content"][0]["input"] == {"input": "*** Begin"}


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ("https://api.anthropic.com", "https://api.anthropic.com/v1/messages"),
        ("http://localhost:8080/v1/", "http://localhost:8080/v1/chat/completions"),
        ("https://example.test/openai/responses?api-version=1", "https://example.test/openai/responses"),
    ],
)
def test_a_base_url_gets_its_route(given, address):
    assert endpoint_at(given).address == address
