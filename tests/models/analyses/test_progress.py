import pytest

from logs import assistant, block, conversation, invocation, native, shell, user

BOOK = ("book_room", {"room": "Lilac"}, "Error: the room is taken")
LOOK = ("get_room", {"room": "Lilac"}, "Free from Monday.")
EDIT = ("edit", {"path": "a.py", "new": "x"}, "Done.")


def found(analysis):
    return [(f.rule, f.step, f.count) for f in analysis.findings if f.rule.startswith("run.")]


def failing(number, error):
    return shell(f"python try{number}.py", f"Exit code 1\n{error}")


@pytest.mark.parametrize(
    ("uses", "wanted"),
    [
        ([BOOK, LOOK, BOOK, EDIT, BOOK], [("run.repeated", 1, 3)]),
        ([BOOK, BOOK], []),
        ([LOOK] * 25, [("run.repeated", 1, 25)]),
        ([LOOK, EDIT, LOOK, EDIT, LOOK], []),
        ([failing(0, "KeyError"), EDIT] * 2 + [failing(0, "KeyError"), LOOK], []),
        ([("get_job", {"id": "j"}, f"{share}% done") for share in (10, 50, 90)], []),
        ([("book_room", {"room": name}, "Error: taken") for name in "ABCD"], [("run.failing", 1, 4)]),
        ([failing(number, "ImportError: no kiln") for number in range(4)], [("run.failing", 1, 4)]),
        ([failing(number, f"Error number {number}") for number in range(5)], []),
        ([("write_stdin", {"session_id": 3, "chars": ""}, "")] * 9, [("run.polling", 1, 9)]),
        ([("write_stdin", {"session_id": 3, "chars": f"{n}\n"}, "") for n in range(9)], []),
    ],
)
def test_what_counts_as_no_progress(analyse, uses, wanted):
    assert found(analyse(conversation(*uses))) == wanted


def test_badly_formed_replies_that_end_a_run(analyse):
    written_out = assistant('<tool_call>{"name": "ls"}</tool_call>')
    (finding,) = analyse([user("List it."), written_out, user("Go on."), written_out]).findings
    assert (finding.rule, finding.message) == ("run.failing", "The run ends in 2 badly formed replies.")


@pytest.mark.parametrize(("error", "wanted"), [("overloaded", [("run.failing", 1, 1)]), ("Request was aborted", [])])
def test_a_failed_model_call_that_ends_a_run(analyse, error, wanted):
    assert found(analyse(native(block("a", "user_message"), invocation("1", "a", error=error)))) == wanted


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ("Exit code 2\nno", "failed"),
        ("<returncode>0</returncode>\nError: shown on purpose", "succeeded"),
        ("Traceback (most recent call last):\n  a\n  b\n  c\nKeyError", "failed"),
        ("The user doesn't want to proceed with this tool use.", "refused"),
        ("[output cleared]", "unknown"),
    ],
)
def test_a_calls_outcome(analyse, result, outcome):
    assert list(analyse(conversation(shell("make", result))).outcomes.values()) == [outcome]
