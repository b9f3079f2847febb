"""A drill that asks for nine stored reports. One contract is sound, and each of the others has one fault."""

from hashlib import sha256
from typing import Any

from inview.models.facts.trace import MAIN, Contract, ReferenceEvent, Trace
from inview.sample_traces.stories.stage import Stage

_OTHER_BYTES = sha256(b"something else").hexdigest()
# For each month: how its contract differs from a sound one, and what the runtime met when it was asked for.
_MONTHS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "january": ({}, {}),
    "february": ({}, {"ok": False, "failure": "resolution", "detail": "Nothing is stored under this name."}),
    "march": ({}, {"locator": "archive/march.csv"}),
    "april": ({}, {"ok": False, "failure": "identity", "candidates": ("north/april", "south/april")}),
    "may": ({}, {"version": "2", "sha256": _OTHER_BYTES}),
    "june": ({"scope": ("auditor",)}, {"ok": False, "failure": "access", "detail": "Only the auditor may read it."}),
    "july": ({}, {"sha256": _OTHER_BYTES}),
    "august": ({}, {"representation": "summary", "sha256": _OTHER_BYTES}),
    "september": ({"provenance": None}, {}),
}


def _load_report(stage: Stage, place: int, month: str) -> None:
    promised, met = _MONTHS[month]
    pointer = f"artifact://stock/{month}"
    content = "item,count\n" + "\n".join(f"{month[:3]}-{item:03},{(item * 37 + place * 11) % 90}" for item in range(40))
    sound: dict[str, Any] = {
        "version": "1",
        "representation": "record",
        "sha256": sha256(content.encode()).hexdigest(),
    }
    terms: dict[str, Any] = {
        "object": f"stock/{month}",
        "locator": f"stock/{month}.csv",
        "scope": (MAIN,),
        "provenance": "the stock system",
    }
    stage.contracts.append(
        Contract(
            pointer=pointer,
            cue=f"stock counts for {month.title()}",
            success="bytes_match",
            **sound | terms | promised,
        )
    )
    failed = met.get("ok") is False
    text = "Error: the report could not be loaded." if failed else content
    result = stage.use("", "load_artifact", {"uri": pointer}, text, failed=failed)
    event: dict[str, Any] = {"artifact": pointer, "invocation": stage.calls[-1].id}
    stage.events.append(ReferenceEvent(rung="attempted", **event))
    if failed:
        stage.events.append(ReferenceEvent(rung="checked", block=result.id, **event, **met))
    else:
        stage.events.append(ReferenceEvent(rung="checked", **event))
        stage.events.append(ReferenceEvent(rung="returned", block=result.id, **event, **sound | met))


def story() -> Trace:
    stage = Stage(model="gpt-4.1", window=8000, output_reserve=500)
    stage.define("load_artifact", "Bring a stored report back into the conversation.", uri="Its pointer.")
    stage.add("system_prompt", "You run a recovery drill. Ask for each report once.")
    stage.add(
        "memory", "\n".join(f"artifact://stock/{month} (cue: stock counts for {month.title()})" for month in _MONTHS)
    )
    stage.add("user_message", "Load every stock report, and tell me when you are done.")
    for place, month in enumerate(_MONTHS):
        _load_report(stage, place, month)
    stage.reply("Done. Six reports came back, and three did not.")
    return stage.trace(
        "sample-recovery",
        title="A recovery drill: one sound contract and eight faults",
        description=(
            "Six reports came back, and only one of their contracts holds. Recovery gives each fault its diagnosis."
        ),
    )
