import pytest

from inview.models.analyses.cost.idle import externalised
from inview.models.analyses.cost.tools import by_server
from inview.models.rules.policy import Policy
from inview.sample_traces import sample_paths

from logs import analysed, block, invocation, native


def session(replies, size=5000):
    """A tool's result enters at step 2 and stays, while the model gives each reply in turn."""
    records = [
        block("used", "tool_definition", tool="mcp__db__query", tokens=100),
        block("spare", "tool_definition", tool="mcp__db__drop", tokens=300),
        block("call", "tool_call", "{}", tool="mcp__db__query", call_id="1", tokens=10),
        invocation("first", ["used", "spare"], ["call"]),
        block("rows", "tool_result", "order_77 shipped_at 2031", call_id="1", tokens=size),
    ]
    for n, reply in enumerate(replies):
        records += [
            block(f"r{n}", "reply", reply, tokens=0),
            invocation(f"c{n}", [{"first": "used", "last": "rows"}], [f"r{n}"]),
        ]
    return native(*records)


def test_each_tool_and_server_is_charged_for_what_it_carried(analyse):
    tools = analyse(session(["a", "b", "c"])).tools
    assert [(t.name, t.calls, t.schema, t.arguments, t.results, t.carried) for t in tools] == [
        ("mcp__db__query", 1, 100, 10, 5000, 4 * 100 + 3 * 5010),
        ("mcp__db__drop", 0, 300, 0, 0, 4 * 300),
    ]
    assert [(server.name, server.schema, server.carried) for server in by_server(tools)] == [("db", 400, 16_630)]


@pytest.mark.parametrize(
    ("reply", "used", "flagged"), [("order_77 has shipped_at set", 30_001, False), ("Hello.", 1, True)]
)
def test_the_working_set_is_what_the_response_shows_signs_of_using(analyse, reply, used, flagged):
    records = session(["a", reply], size=30_000)
    records.insert(-1, block("new", "notice", tokens=1))
    records[-1]["input"].append("new")
    analysis = analyse(records)
    found = analysis.use.working_set(analysis.steps[-1])
    assert (found.tool_output, found.history, found.instructions) == (30_000, 11, 400)
    assert found.used == used
    assert analysis.findings == []
    asked = analyse(records, policy=Policy(severity={"cost.*": "note"}))
    assert [finding.rule for finding in asked.findings] == (["cost.working_set"] if flagged else [])


def test_externalising_is_netted_against_references_and_recoveries(analyse):
    (payload,) = analyse(session(["a"] * 5 + ["order_77 has shipped_at set"] + ["a"] * 2)).idle
    assert (payload.resident_calls, payload.agent_calls, payload.idle_calls, payload.needed_again) == (8, 9, 4, 1)
    nets = {option.form: option.net for option in payload.options}
    recovery = 410
    assert nets == {
        "full copy": 0,
        "compact form": 4 * (5000 - 1250) - recovery,
        "anchor": 4 * (5000 - 150) - recovery,
        "pointer with a cue": 4 * (5000 - 60) - recovery,
        "pointer": 4 * (5000 - 20) - recovery,
    }


def test_the_three_best_changes_come_largest_first(analyse):
    savings = analyse(session(["a"] * 8)).savings
    assert [(saving.change.split()[0], saving.tokens) for saving in savings] == [
        ("Cap", 8 * 3000),
        ("Externalise", 7 * 4940),
        ("Leave", 9 * 300),
    ]


def test_what_was_really_externalised_is_reported_with_its_denominators():
    analysis = analysed(next(path for path in sample_paths() if "evidence" in path.name))
    row = next(row for row in externalised(analysis, analysis.recoveries) if row.pointer.endswith("gateway-log"))
    assert (
        row.resident_calls,
        row.agent_calls,
        row.attempts,
        row.successes,
        row.write_tokens,
        row.recovery_tokens,
    ) == (6, 13, 1, 1, 60, None)


def billed(*calls):
    records = [block(name, "file", name * 900, tokens=2000) for name in "abc"]
    for n, (held, read, model) in enumerate(calls):
        usage = {"input_tokens": 1_000_000, "cache_read_tokens": read, "output_tokens": 0}
        records.append(invocation(str(n), held, model=model, usage=usage))
    return native(*records)


def test_the_cache_lowers_the_price_and_an_unknown_price_is_unknown(analyse):
    cold, warm, unknown = analyse(billed(("a", 0, "gpt-4o"), ("a", 1_000_000, "gpt-4o"), ("a", 0, "home-made"))).bills
    assert (cold.dollars > warm.dollars > 0, unknown.dollars) == (True, None)


def test_a_write_to_the_one_hour_cache_costs_twice_the_plain_input(analyse):
    def call(name, **written):
        usage = {"input_tokens": 0, "cache_creation_input_tokens": 100_000, "cache_creation": written}
        request = {"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": [{"role": "user", "content": name}]}
        reply = {"id": name, "type": "message", "role": "assistant", "content": [], "usage": usage}
        return {"request": request, "response": reply}

    log = [call("a", ephemeral_5m_input_tokens=100_000), call("b", ephemeral_1h_input_tokens=100_000)]
    assert [bill.dollars for bill in analyse(log).bills] == pytest.approx([0.375, 0.6])


def test_a_miss_names_the_first_block_that_differs(analyse):
    bills = analyse(billed(("ab", 0, None), ("ab", 990_000, None), ("ac", 100, None), ("ac", 0, None))).bills
    assert [bill.miss and (bill.miss.first_difference,) for bill in bills] == [None, None, (2,), (None,)]


def test_content_that_is_resident_twice_is_listed(analyse):
    copies = [block(name, "file", "The same.", tokens=500) for name in "abc"]
    analysis = analyse(native(*copies, invocation("1", "ab"), invocation("2", "ab"), invocation("3", "c")))
    assert [(one.block, one.copy_of, one.tokens, one.calls) for one in analysis.duplicates] == [(1, 0, 500, 2)]
