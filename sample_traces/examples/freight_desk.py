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

_PORTS = ("Gdansk", "Bilbao", "Tallinn", "Genoa", "Cork")
_CARRIERS = ("Nordline", "Astra", "Meridian")


class _Shipment(NamedTuple):
    id: str
    port: str
    carrier: str
    days_late: int


def _shipment(number: int) -> _Shipment:
    """Made up by arithmetic, so that every run has the same ledger."""
    days_late = number * 7 % 11 if number % 4 == 1 else 0
    return _Shipment(f"S-{1000 + number}", _PORTS[number * 3 % 5], _CARRIERS[number * number % 7 % 3], days_late)


_ROWS = [_shipment(number) for number in range(240)]
_LATE = [row for row in _ROWS if row.days_late]
_DAYS_LOST = {name: sum(row.days_late for row in _LATE if row.carrier == name) for name in _CARRIERS}
_ASKED = _ROWS[173]

ANCHOR = f"March freight ledger: {len(_LATE)} of {len(_ROWS)} shipments were late."
LEDGER = "\n".join([ANCHOR, "shipment,port,carrier,days late", *(",".join(map(str, row)) for row in _ROWS)])
_SUMMARY = " ".join(
    [
        ANCHOR,
        *(f"{port} had {sum(row.port == port for row in _LATE)} late arrivals." for port in _PORTS),
        *(f"{carrier} lost {days} days in all." for carrier, days in _DAYS_LOST.items()),
    ]
)
SUMMARISE = "Summarise this ledger in at most 80 words, for a colleague who will not see it."


class DeskTurn(NamedTuple):
    question: str
    reply: str
    """The script's answer. For a question about the ledger, {} takes the value."""
    evidence: str | None = None
    """A pattern that finds the value in the input."""
    expected: str | None = None


TURNS = (
    DeskTurn(
        "Which port did shipment S-1041 go to?",
        f"{POINTER} shows that S-1041 went to {{}}.",
        r"S-1041,(\w+)",
        _ROWS[41].port,
    ),
    DeskTurn("Draft a greeting for the weekly note.", "Good morning, all: here is this week's freight news."),
    DeskTurn("Suggest a subject line for it.", "Freight desk: the week in brief."),
    DeskTurn("Now a polite closing line.", "Thank you for your patience, and safe travels."),
    DeskTurn(
        "How many shipments were late in March?",
        "In March {} shipments were late.",
        r"ledger: (\d+) of",
        str(len(_LATE)),
    ),
    DeskTurn("Remind me to send the note on Friday.", "Reminder: send the note on Friday."),
    DeskTurn(
        f"Which port did shipment {_ASKED.id} go to?",
        f"{POINTER} shows that {_ASKED.id} went to {{}}.",
        rf"{_ASKED.id},(\w+)",
        _ASKED.port,
    ),
)


def scripted(request: dict[str, Any]) -> dict[str, Any]:
    """The scripted agent's response. It uses the evidence in its input, or follows a pointer, or else guesses."""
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
