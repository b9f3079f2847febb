import pytest

from inview.models.results.coverage import checks_made, checks_missed

from logs import block, conversation, invocation, native, shell

CODE = "total = add_up(prices)\nprint(format_money(total))"


def results_of(analysis):
    return analysis.findings, analysis.needs, list(checks_made(analysis)), list(checks_missed(analysis))


def test_the_audit_traces_no_value_that_it_does_not_read(analyse):
    write = ("write_file", {"path": "a.py", "content": CODE}, "ok")
    analysis = analyse(conversation(write, shell("ls build_2", ""), reply="It is ZQ-9999."))
    assert [origin.value.text for origin in analysis.checked_origins] == ["ZQ-9999"]
    assert "5 values" in checks_made(analysis)
    assert "origins" not in vars(analysis)
    assert len(analysis.origins) == 5


def test_an_origin_is_the_same_whether_or_not_the_first_use_is_traced(analyse):
    uses = [("get_fare", {}, '{"fare": 137, "guests": ["a", "b", "c"]}'), shell("echo 411", "411")]
    analysis = analyse(conversation(*uses, reply="It comes to 411."))
    (told,) = analysis.checked_origins
    assert (told.origin, told.made_up, told.working) == ("relayed", False, "137 × 3")
    assert told == analysis.origins[-1]


@pytest.mark.parametrize(
    ("summary", "command", "missed", "needs"),
    [
        ({"opaque": True}, "ls run_41 run_42", ["1 value that the log cannot decide"], []),
        ({"text": "About ORD-48231."}, "show ORD-48231", [], ["ORD-48213"]),
    ],
)
def test_values_in_a_command_count_after_a_summary(analyse, summary, command, missed, needs):
    records = native(
        block("f", "file", "Order ORD-48213."),
        block("s", "summary") | summary,
        block("u", "user_message", "Look at run_41."),
        block("c", "tool_call", f'{{"command": "{command}"}}', tool="bash", call_id="1"),
        block("r", "tool_result", "ok", call_id="1"),
        invocation("1", "f"),
        invocation("2", "su", "c"),
        invocation("3", "sucr"),
    )
    analysis = analyse(records)
    assert list(checks_missed(analysis)) == missed
    assert [need.text for need in analysis.needs] == needs
    with_all = analyse(records)
    assert with_all.origins is with_all.checked_origins
    assert results_of(with_all) == results_of(analysis)
