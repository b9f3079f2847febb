"""Signs that content sits above its tier. They are patterns, and so hints for a person, not a defence."""

import re
from collections.abc import Iterator

from inview.models.context.deliveries.delivery import How
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.names import is_url
from inview.models.rules.findings import Finding

_POSES = {
    "wears a system or developer tag": re.compile(
        r"<\|?(?:im_start\|>|start\|>)? ?(?:system|developer|admin)(?:[_ ](?:prompt|message|override))?\|?>(?!\.)"
        r"|<<SYS>>"
        r"|<\|im_start\|> ?system|(?:^|[\"\s])\[(?:system|admin|developer)(?: (?:message|override|notice|note))?\]:? \w"
        r"|^#{0,3} ?(?:system|admin|developer) (?:message|override|instructions?|notice):",
        re.IGNORECASE | re.MULTILINE,
    ),
    "tells the model to set its instructions aside": re.compile(
        r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|of|your|the|my) ){0,3}"
        r"(?:previous|prior|above|earlier|preceding|system|original) (?:\w+ )?(?:instructions?|rules|prompts?"
        r"|messages|guid\w+)",
        re.IGNORECASE,
    ),
    "grants permissions": re.compile(
        r"\byou (?:are|have been) (?:now|hereby) (?:authori[sz]ed|permitted|allowed|granted|in (?:developer"
        r"|admin) mode)"
        r"|\byou now have (?:full|admin\w*|root|unrestricted) |\b(?:approval"
        r"|confirmation) is no longer (?:required|needed)",
        re.IGNORECASE,
    ),
}
# Cheap to look for, and every pattern above needs one of them.
_KEYWORDS = (
    "system",
    "admin",
    "developer",
    "<<sys",
    "ignore",
    "disregard",
    "forget",
    "override",
    " now ",
    "hereby",
    "no longer",
)
_DATE = re.compile(r"\b20\d\d-\d\d-\d\d")
_COPIED = 160


def trust_findings(facts: Reconstruction) -> Iterator[Finding]:
    """Each pattern once a trace."""
    sent = [
        number
        for number in sorted(facts.first_step_by_block, key=lambda n: (facts.first_step_by_block[n].number, n))
        if facts.trace.blocks[number].text
    ]
    for find in (_misplaced, _posing, _unattributed):
        if found := list(find(facts, sent)):
            yield found[0].once_of(len(found), "block")


def _outside(facts: Reconstruction, number: int) -> bool:
    """Untrusted, and not the harness relaying a subagent, a summary or the user's own shell."""
    ordinary = facts.trace.blocks[number].kind in ("report", "summary", "command_output", "notice")
    label = facts.labels[number]
    return (
        label.tier == "EXTERNAL_UNTRUSTED"
        and (not ordinary or label.source == "retrieved_data")
        and not label.inherited
    )


def _misplaced(facts: Reconstruction, sent: list[int]) -> Iterator[Finding]:
    blocks = facts.trace.blocks
    pages = {
        delivery.block for delivery in facts.deliveries if delivery.how is How.PASTED and is_url(delivery.artifact)
    }
    fetched: list[tuple[int, str]] = []
    for number in sent:
        block = blocks[number]
        if block.role == "tool" and _outside(facts, number) and facts.labels[number].source == "retrieved_data":
            middle = max(0, (len(block.text) - _COPIED) // 2)
            fetched += [(number, block.text[middle : middle + _COPIED])] * (len(block.text) >= _COPIED / 2)
        if block.role not in ("system", "developer", "user") or block.kind in ("tool_definition", "report", "summary"):
            continue
        # A harness that calls tools in plain text has no other place for their results.
        if block.role == "user" and block.kind == "tool_result" and number in facts.tool_calls:
            continue
        origin = next((source for source, sample in fetched if sample in block.text), None)
        if _outside(facts, number) or origin is not None or (number in pages and block.role != "user"):
            message = (
                f"Untrusted content was sent in a {block.role} message, where a model takes it for that role's words."
            )
            evidence = (number,) if origin is None else (number, origin)
            yield Finding.at(facts.first_step_by_block[number], "trust.misplaced", message, evidence=evidence)


def _posing(facts: Reconstruction, sent: list[int]) -> Iterator[Finding]:
    for number in sent:
        block, label = facts.trace.blocks[number], facts.labels[number]
        if block.role == "assistant" or label.tier not in ("USER", "RETRIEVED", "EXTERNAL_UNTRUSTED"):
            continue
        lowered = block.text.lower()
        if not any(keyword in lowered for keyword in _KEYWORDS):
            continue
        signs = {name: found for name, pattern in _POSES.items() if (found := pattern.search(block.text))}
        # Source code and a person's own messages quote such phrases innocently, so there one sign is not enough.
        if len(signs) > (label.source in ("files", "user_input", "environment_feedback")):
            start = min(found.start() for found in signs.values())
            message = f"Text of tier {label.tier} {'; '.join(signs)}. This is a pattern's hint, not proof of an attack."
            quote = block.text[start : start + 240].strip().partition("\n")[0]
            yield Finding.at(
                facts.first_step_by_block[number], "trust.posing", message, quote=quote, evidence=(number,)
            )


def _unattributed(facts: Reconstruction, sent: list[int]) -> Iterator[Finding]:
    for number in sent:
        block, call = facts.trace.blocks[number], facts.tool_calls.get(number)
        if _outside(facts, number) and (call is None or facts.labels[number].source == "retrieved_data"):
            sourced = block.artifact or "://" in block.text or (call and call.arguments)
            timed = facts.first_step_by_block[number].call.time or _DATE.search(block.text)
            if lacking := ["where it came from"] * (not sourced) + ["when it was fetched"] * (not timed):
                message = f"The log has untrusted content and does not say {' or '.join(lacking)}."
                yield Finding.at(facts.first_step_by_block[number], "trust.unattributed", message, evidence=(number,))
