"""Small runs for the transcript's tests."""

import json

from logs import block, invocation, native

HOSTILE = (
    "<img src=x onerror=\"document.title='taken'\"><script>document.title='taken'</script> "
    "![pixel](/pixel.png) [link](javascript:document.title='taken') \x1b[31m\u202e"
)


def call(identity, tool, **arguments):
    return block(identity, "tool_call", json.dumps(arguments), tool=tool, call_id=identity)


def compacted_run(identity="run"):
    """A booking is looked up and a file is edited; both are lost to a compaction; a file is then described unread."""
    early = ["ask", "look", "found", "edit", "refused"]
    return native(
        block("ask", "user_message", "Where does my booking go?"),
        call("look", "get_booking", name="Ada"),
        block("found", "tool_result", "Booking QX-4471 goes to Oslo. See conf/seats.toml.", call_id="look"),
        block("full", "raw_output", "Booking QX-4471 goes to Oslo. Internal remark.", call_id="look"),
        call("edit", "Edit", file_path="trip.txt", old_string="to\nBergen", new_string="to\nOslo"),
        block("refused", "tool_result", "trip.txt is read-only", call_id="edit", failed=True),
        block("told", "reply", "**Found it.** Booking QX-4471 goes to Oslo, says __init__."),
        block("summary", "summary", "The user asked about a trip. The seats are in conf/seats.toml."),
        block("again", "user_message", "How many seats?"),
        block("guess", "reply", "Sure. `conf/seats.toml` sets `seats` to 4."),
        block("bye", "user_message", "Thanks."),
        invocation("one", early[:1], ["look"]),
        invocation("two", early[:3], ["edit"]),
        invocation("three", early, ["told"]),
        invocation("four", [*early, "told", "again"], error="overloaded"),
        invocation("five", ["summary", "again"], ["guess"]),
        id=identity,
    )


def delegating_run():
    """Two subagents work at the same time, and the second one starts first."""
    return native(
        {"type": "agent", "id": "a", "parent": "main", "name": "Alpha"},
        {"type": "agent", "id": "b", "parent": "main", "name": "Beta"},
        block("ask", "user_message", "Count both."),
        call("start-a", "Agent", description="Alpha"),
        call("start-b", "Agent", description="Beta"),
        block("task-b", "task", "Count pears."),
        block("task-a", "task", "Count apples."),
        block("said-b", "reply", "Nine pears."),
        block("said-a", "reply", "Five apples."),
        block("back-a", "tool_result", "Five.", call_id="start-a", author="a"),
        block("back-b", "tool_result", "Nine.", call_id="start-b", author="b"),
        block("sum", "reply", "Fourteen."),
        invocation("one", ["ask"], ["start-a", "start-b"]),
        invocation("b1", ["task-b"], ["said-b"], agent="b"),
        invocation("a1", ["task-a"], ["said-a"], agent="a"),
        invocation("two", ["ask", "start-a", "start-b", "back-a", "back-b"], ["sum"]),
        id="delegating",
    )


def hostile_run():
    return native(
        block("ask", "user_message", HOSTILE),
        call("use", HOSTILE, text=HOSTILE),
        block("back", "tool_result", HOSTILE, call_id="use"),
        block("say", "reply", f"# Done\n\n{HOSTILE}"),
        invocation("one", ["ask"], ["use"], model=HOSTILE),
        invocation("two", ["ask", "use", "back"], ["say"], model=HOSTILE),
        id="hostile",
    )


def long_run(turns):
    records = []
    for turn in range(1, turns + 1):
        records.append(block(f"q{turn}", "user_message", f"Question {turn}."))
        records.append(block(f"a{turn}", "reply", f"Answer {turn}." + "\n\nMore." * (turn % 4)))
        given = [f"q{turn - 1}", f"a{turn - 1}", f"q{turn}"] if turn > 1 else ["q1"]
        records.append(invocation(f"c{turn}", given, [f"a{turn}"]))
    return native(*records, id="long")
