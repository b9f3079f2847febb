import pytest

from logs import block, conversation, invocation, native, shell


def origin_of(analysis, text):
    return [origin for origin in analysis.origins if origin.value.text == text][-1]


@pytest.mark.parametrize(
    ("given", "said", "kind"),
    [
        ("ref zq-4410", "ZQ-4410", "id"),
        ("ref ZQ4410", "ZQ-4410", "id"),
        ("订单ZQ4410已发", "ZQ4410", "id"),
        ('{"note": "a\\nZQ4410"}', "ZQ4410", "id"),
        ('{"total": 1815.0}', "$1,815.00", "amount"),
        ("Summe: 1.815,50", "€1,815.50", "amount"),
        ("2031-05-04T10:00:00Z", "May 4, 2031", "date"),
        ("at 19:30:00", "7:30 PM", "time"),
        ("tel 5550104477", "(555) 010-4477", "phone"),
        ("see www.kiln.example/a/", "https://kiln.example/a", "url"),
        ("tel +15550104477", "555-010-4477", "phone"),
        ("Summe: 1815.5", "1.815,50 €", "amount"),
        ("04 May 2031", "2031-05-04", "date"),
        ("commit 9f31c0ab77d2e4", "9f31c0a", "id"),
        ('"kiln": "^4.12.0"', "v4.12.0", "id"),
        ("max_heat = 9", "maxHeat", "identifier"),
    ],
)
def test_a_value_is_copied_in_any_usual_spelling(analyse, given, said, kind):
    analysis = analyse(conversation(("get_order", {}, given), reply=f"It is {said} here."))
    origin = origin_of(analysis, said)
    assert (origin.origin, origin.value.kind, analysis.trace.blocks[origin.holder].text) == ("copied", kind, given)


@pytest.mark.parametrize(
    ("said", "origin", "working"),
    [("$335", "derived", "215 + 120"), ("$95", "derived", "215 − 120"), ("$777", "new", None), ("ZQ-441", "new", None)],
)
def test_a_value_that_no_input_holds(analyse, said, origin, working):
    found = origin_of(analyse(conversation(("get_order", {}, "ZQ-4410: 120, 215"), reply=f"So {said}.")), said)
    assert (found.origin, found.working) == (origin, working)


@pytest.mark.parametrize(
    "uses",
    [
        [("get_order", {"id": "ZQ-9999"}, "Error: ZQ-9999 not found")],
        [("write_file", {"path": "a.txt", "content": "ZQ-9999"}, "ok"), shell("cat a.txt", "ZQ-9999")],
        [("book_room", {"code": "ZQ-9999"}, '{"code": "ZQ-9999"}')],
        [("search_orders", {"query": "ZQ-9999"}, "No results for ZQ-9999")],
        [shell("echo ZQ-9999", "ZQ-9999")],
    ],
)
def test_an_echo_is_followed_back_to_the_step_that_made_it_up(analyse, uses):
    analysis = analyse(conversation(*uses, reply="It is ZQ-9999."))
    origin = origin_of(analysis, "ZQ-9999")
    assert (origin.origin, origin.made_up, analysis.first_step_by_block[origin.began].number) == ("relayed", True, 1)


@pytest.mark.parametrize(
    ("summary", "origin"), [({"text": "It was ZQ-4410."}, "relayed"), ({"opaque": True}, "unknown")]
)
def test_a_value_is_followed_back_through_a_summary(analyse, summary, origin):
    blocks = block("f", "file", "ZQ-4410"), block("s", "summary") | summary, block("r", "reply", "Use ZQ-4410.")
    found = origin_of(analyse(native(*blocks, invocation("1", "f"), invocation("2", "s", "r"))), "ZQ-4410")
    assert (found.origin, found.holder, found.began, found.made_up) == (origin, 1, 0, False)


@pytest.mark.parametrize(
    ("given", "said", "working"),
    [
        ('{"legs": [{"fare": 131}, {"fare": 208}, {"fare": 77}, {"fare": 19}]}', "$435", "131 + 208 + 77 + 19"),
        ('{"fare": 137, "guests": ["a", "b", "c"]}', "$411", "137 × 3"),
        ('{"score": 0.731862}', "0.732", "0.731862, rounded"),
        ('{"metres": 48316.2}', "48.3", "48,316.2 ÷ 1,000"),
        ('{"sales": 7342000000}', "$7.34", "7,342,000,000 ÷ 1,000,000,000"),
        ('{"jars": [' + ", ".join(["true"] * 14) + "]}", "14", "the number of entries in jars"),
        ("jar\n" * 23, "23", "the number of lines in the result"),
    ],
)
def test_the_working_of_a_derived_figure(analyse, given, said, working):
    found = origin_of(analyse(conversation(("get_data", {}, given), reply=f"So {said} it is.")), said)
    assert (found.origin, found.working) == ("derived", working)


def test_a_value_that_began_in_reasoning_is_made_up(analyse):
    blocks = block("u", "user_message", "Go"), block("t", "reasoning", "Say ZQ-9999."), block("r", "reply", "ZQ-9999")
    found = origin_of(analyse(native(*blocks, invocation("1", "u", "t"), invocation("2", "ut", "r"))), "ZQ-9999")
    assert (found.origin, found.began, found.made_up) == ("relayed", 1, True)


@pytest.mark.parametrize(
    ("given", "call", "origin"),
    [
        ({"opaque": True, "media": {"type": "image/png"}}, {}, "unknown"),
        ({}, {"fidelity": "partial"}, "unknown"),
        ({}, {"fidelity": "replayed", "usage": {"input_tokens": 9000}}, "unknown"),
        ({}, {"fidelity": "replayed", "usage": {"input_tokens": 12}}, "new"),
    ],
)
def test_what_the_log_does_not_show_could_hold_a_value(analyse, given, call, origin):
    blocks = block("u", "user_message", "Go", **given), block("r", "reply", "Your order number is ZQ-99990.")
    found = origin_of(analyse(native(*blocks, invocation("1", "u", "r", **call))), "ZQ-99990")
    assert (found.origin, found.made_up) == (origin, origin == "new")


@pytest.mark.parametrize(("said", "origin"), [("ZQ-9999", "new"), ("4be91c07", "unknown"), ("$75", "unknown")])
def test_a_coding_agents_unlogged_prompt_leaves_only_what_prompts_hold_unknown(analyse, said, origin):
    call = invocation("1", "u", "r", fidelity="replayed", cwd="/repo", usage={"input_tokens": 9000})
    records = native(block("u", "user_message", "Go."), block("r", "reply", f"It is {said}."), call)
    assert origin_of(analyse(records), said).origin == origin
