"""The task of the six-ways example: a long ledger, seven questions, and a scripted agent to answer them."""

import json
import re
from typing import Any, NamedTuple

POINTER = "artifact://freight/ledger"
CUE = "every March shipment, with its port, carrier and days late"
RULES = "You work at a freight desk. Answer each question in one sentence, and name your source if you have one."
_URI = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
TOOLS = [
    {"type": "function", "function": {"name": "load", "description": "Load a stored artifact.", "parameters": _URI}}
]

_PORTS, _CARRIERS = ("Gdansk", "Bilbao", "Tallinn", "Genoa", "Cork"), ("Nordline", "Astra", "Meridian")
_ROWS = [(f"S-{1000 + n}", _PORTS[n * 3 % 5], _CARRIERS[n * n % 7 % 3], n * 7 % 11 * (n % 4 == 1)) for n in range(240)]
_LATE = sum(days > 0 for *_, days in _ROWS)
_ASKED = _ROWS[173]

ANCHOR = f"March freight ledger: {_LATE} of {len(_ROWS)} shipments were late."
LEDGER = "\n".join([ANCHOR, "shipment,port,carrier,days late", *(",".join(map(str, row)) for row in _ROWS)])
_SUMMARY = " ".join(
    [
        ANCHOR,
        *(f"{port} had {sum(row[1] == port and row[3] > 0 for row in _ROWS)} late arrivals." for port in _PORTS),
        *(f"{name} lost {sum(row[3] for row in _ROWS if row[2] == name)} days in all." for name in _CARRIERS),
    ]
)
SUMMARISE = "Summarise this ledger in at most 80 words, for a colleague who will not see it."


class Turn(NamedTuple):
    question: str
    reply: str
    """The script's answer. For a question about the ledger, {} takes the value."""
    evidence: str | None = None
    """A pattern that finds the value in the input."""
    expected: str | None = None


TURNS = (
    Turn(
        "Which port did shipment S-1041 go to?",
        f"{POINTER} shows that S-1041 went to {{}}.",
        r"S-1041,(\w+)",
        _ROWS[41][1],
    ),
    Turn("Draft a greeting for the weekly note.", "Good morning, all: here is this week's freight news."),
    Turn("Suggest a subject line for it.", "Freight desk: the week in brief."),
    Turn("Now a polite closing line.", "Thank you for your patience, and safe travels."),
    Turn("How many shipments were late in March?", "In March {} shipments were late.", r"ledger: (\d+) of", str(_LATE)),
    Turn("Remind me to send the note on Friday.", "Reminder: send the note on Friday."),
    Turn(
        f"Which port did shipment {_ASKED[0]} go to?",
        f"{POINTER} shows that {_ASKED[0]} went to {{}}.",
        rf"{_ASKED[0]},(\w+)",
        _ASKED[1],
    ),
)


def scripted(request: dict[str, Any]) -> dict[str, Any]:
    """It answers from its input alone. Without the evidence it follows a pointer, and without one it guesses."""
    messages = request["messages"]
    given = "\n".join(message["content"] for message in messages if message["role"] != "assistant")
    turn = next((turn for turn in reversed(TURNS) if turn.question in given), None)
    message: dict[str, Any]
    if turn is None:
        message = {"content": _SUMMARY}
    elif not turn.evidence:
        message = {"content": turn.reply}
    elif found := re.search(turn.evidence, given):
        message = {"content": turn.reply.format(found[1])}
    elif POINTER in given and messages[-1]["role"] != "tool":
        load = {"name": "load", "arguments": json.dumps({"uri": POINTER})}
        message = {"tool_calls": [{"id": f"load-{len(messages)}", "type": "function", "function": load}]}
    else:
        message = {"content": turn.reply.format(_PORTS[0])}
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}]}
