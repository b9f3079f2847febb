import csv
import json

import pytest

from logs import block, conversation, invocation, native, shell, write

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0" + "k1L2m3N4o5P6q7R8"
TRIP = conversation(
    ("get_user", {}, "Booking HB4T90,  seat = window"),
    ("get_flight", {"flight": "ZX4471"}, "Error: ZX4471 not found"),
    shell(f"login --token {SECRET}", "ok"),
    reply="HB4T90 is on flight ZX4471.",
)


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "trip.jsonl", TRIP)


def answer(inview, *arguments):
    (trace,) = json.loads(inview(*arguments, "--json").out)["traces"]
    return trace


@pytest.mark.parametrize(
    ("asked", "step", "origin", "made_up", "words"),
    [
        (["hb4t90"], 4, "copied", False, "Step 4 wrote it. Copied: the input of step 4 holds it in “get_user result”"),
        (["ZX4471"], 2, "new", True, "Step 2 wrote it. New: nothing in the input of step 2 holds it."),
        (["ZX4471", "--step", 4], 4, "relayed", True, "Step 2 first wrote it, and no input had held it."),
        (["seat = window"], 2, "copied", False, "No response has it. Copied"),
        (["QQ0000"], 4, "new", False, "It is nowhere in the log"),
    ],
)
def test_origin_says_where_a_value_came_from(inview, log, asked, step, origin, made_up, words):
    found = answer(inview, "origin", asked[0], log, *asked[1:])
    assert (found["step"], found["origin"], found["made_up"]) == (step, origin, made_up)
    assert words in inview("origin", asked[0], log, *asked[1:]).out


def test_origin_refuses_a_step_that_is_not_there_and_an_empty_text(inview, log):
    run = inview("origin", "HB4T90", log, "--step", 9)
    assert (run.status, "has no step 9; its last is 4" in run.err) == (2, True)
    assert inview("origin", " ", log).status == 2


def test_secrets_are_masked_in_origins(inview, log):
    inview("ingest", log)
    commands = [
        ("origin", SECRET, log, "--json"),
        ("export", log, "--table", "origins"),
        ("sql", "FROM origins", "--json"),
    ]
    for command in commands:
        assert SECRET[4:20] not in inview(*command).out
        assert SECRET in inview(*command, "--no-mask").out


def test_origins_and_outcomes_are_tables_and_views(inview, log):
    rows = list(csv.DictReader(inview("export", log, "--table", "tool_calls").out.splitlines()))
    assert [row["outcome"] for row in rows] == ["succeeded", "failed", "succeeded"]
    inview("ingest", log)
    query = "SELECT value FROM origins JOIN tool_calls USING (trace_id, block_id) WHERE made_up AND outcome = 'failed'"
    assert "ZX4471" in inview("sql", query).out


def test_seen_tells_delivered_text_from_the_agents_own(inview, log):
    found = answer(inview, "seen", "ZX4471", log)
    last = found["invocations"][-1]
    assert (last["resident"], last["delivered"], last["words"]) == (True, False, "echo")
    assert [place["words"] for place in found["in_log"]] == ["own", "echo", "own"]
    assert "Only as the agent's own words" in inview("seen", "ZX4471", log).out
    assert "Yes: the text was in the input of 3 of 4 calls" in inview("seen", "HB4T90", log).out


@pytest.mark.parametrize(
    ("typed", "differs_in"),
    [
        ("booking hb4t90", "case"),
        ("seat = window ", "white space"),
        ("HB4T90, seat=window", "white space"),
        ("Seat=window", "case and white space"),
        ("Book ing", None),
    ],
)
def test_seen_says_when_a_text_misses_only_by_case_or_white_space(inview, log, typed, differs_in):
    assert (answer(inview, "seen", typed, log)["near_miss"] or {}).get("differs_in") == differs_in
    assert (f"differs only in {differs_in}." in inview("seen", typed, log).out) == bool(differs_in)


def test_seen_names_an_encrypted_summary_before_the_unlogged_prompt(inview, tmp_path):
    calls = invocation("1", "u", unrecorded=["system"]), invocation("2", "s", unrecorded=["system"])
    log = write(
        tmp_path / "a.jsonl", native(block("u", "user_message", "Go"), block("s", "summary", opaque=True), *calls)
    )
    assert "unrecorded: the input holds an encrypted or unlogged summary." in inview("seen", "Stop", log).out


def test_after_an_unexplained_fall_a_file_is_not_surely_resident(inview, analyse, tmp_path):
    totals = enumerate([9000, 9100, 2000, 2100])
    calls = [invocation(str(n), "f", usage={"input_tokens": tokens}) for n, tokens in totals]
    analysis = analyse(native(block("f", "file", "x = 1", artifact="a.py"), *calls))
    assert analysis.references[0].spans(4) == [(1, 2, "whole"), (3, 4, "uncertain")]
    (reference,) = answer(inview, "analyze", tmp_path / "log.jsonl")["references"]
    assert (reference["last_resident_step"], reference["uncertain_from"]) == (4, 3)
