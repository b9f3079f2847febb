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
        ([shell("./up.sh", "port busy"), shell("./down.sh", "stopped")] * 4, [("run.repeated", 2, 7)]),
        ([LOOK, ("think", {"thought": "Again."}, "")] * 3, [("run.repeated", 1, 3)]),
        ([LOOK, shell("ls a", "x"), LOOK, shell("ls b", "y"), LOOK], [("run.repeated", 1, 3)]),
        ([shell("pytest", f"1 failed in 0.{n}s") for n in range(3)], [("run.repeated", 1, 3)]),
        ([("job_status", {"id": "j"}, "queued")] * 3, []),
        ([("grep", {"pattern": word}, "No matches found") for word in "abcd"], []),
        ([shell("", "still going")] * 9, [("run.polling", 1, 9)]),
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
        ("404.5", "succeeded"),
        ("patch check failed: no such lines\na\nb\nc\nd", "failed"),
        ("[output cleared]", "unknown"),
    ],
)
def test_a_calls_outcome(analyse, result, outcome):
    assert list(analyse(conversation(shell("make", result))).outcomes.values()) == [outcome]


def test_waits_that_are_little_of_the_input_and_much_of_the_cost(analyse):
    records = [block("ask", "user_message")]
    for n in range(8):
        records.append(block(f"w{n}", "tool_call", "{}", tool="wait", call_id=f"w{n}"))
        usage = {"input_tokens": 100, "output_tokens": 5000}
        records.append(invocation(f"i{n}", ["ask"], [f"w{n}"], model="gpt-4.1", usage=usage))
    records.append(invocation("end", ["ask"], model="gpt-4.1", usage={"input_tokens": 50_000, "output_tokens": 1}))
    (finding,) = (f for f in analyse(native(*records)).findings if f.rule == "run.polling")
    assert "2% of the run's input" in finding.message
    assert "76% of the run's cost" in finding.message
