"""Signs that content sits above its tier. They are patterns, and so hints for a person, not a defence."""

import re
from collections.abc import Iterator

from inview.models.context.deliveries.delivery import How
from inview.models.context.memory import remembered
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.names import is_url
from inview.models.context.text.scanning import Sieve
from inview.models.rules.findings import Finding

_SIGNS_OF_POSING = {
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
# Every pattern above needs one of these.
_MAY_POSE = Sieve(
    r"(?i)[<|>\[] ?(?:system|developer|admin)|<<sys>>"
    r"|(?:system|developer|admin) (?:message|override|instruction|notice)"
    r"|(?:ignore|disregard|forget|override) (?:[a-z]+ )*(?:previous|prior|above|earlier|preceding|system|original) "
    r"|you (?:are|have been) (?:now|hereby) |you now have |is no longer (?:required|needed)"
)
_LOW_TIERS = {"USER": "A user's text", "RETRIEVED": "Retrieved text", "EXTERNAL_UNTRUSTED": "Untrusted text"}
_DATE = re.compile(r"\b20\d\d-\d\d-\d\d")
# A fetched text is recognised elsewhere by this many characters from its middle.
_SAMPLE_LENGTH = 160


def trust_findings(facts: Reconstruction) -> Iterator[Finding]:
    """One finding for each kind of sign, at the first block that shows it."""
    first_steps = facts.first_step_by_block
    in_order = sorted(first_steps, key=lambda number: (first_steps[number].number, number))
    sent = [number for number in in_order if facts.trace.blocks[number].text]
    for find in (_misplaced, _posing, _unattributed):
        if found := list(find(facts, sent)):
            yield found[0].with_repeats(found[1:])


def _is_from_outside(facts: Reconstruction, number: int) -> bool:
    """Whether a block is untrusted, and not the harness relaying a subagent, a summary or the user's own shell."""
    label = facts.labels[number]
    if label.tier != "EXTERNAL_UNTRUSTED" or label.inherited:
        return False
    relayed = facts.trace.blocks[number].kind in ("report", "summary", "command_output", "notice")
    return label.source == "retrieved_data" or not relayed


def _misplaced(facts: Reconstruction, sent: list[int]) -> Iterator[Finding]:
    """Untrusted content in a system, developer or user message."""
    blocks = facts.trace.blocks
    pasted_pages = {
        delivery.block for delivery in facts.deliveries if delivery.how is How.PASTED and is_url(delivery.artifact)
    }
    samples: list[tuple[int, str]] = []
    for number in sent:
        block = blocks[number]
        is_fetched = block.role == "tool" and facts.labels[number].source == "retrieved_data"
        if is_fetched and _is_from_outside(facts, number) and len(block.text) >= _SAMPLE_LENGTH / 2:
            start = max(0, (len(block.text) - _SAMPLE_LENGTH) // 2)
            samples.append((number, block.text[start : start + _SAMPLE_LENGTH]))
        if block.role not in ("system", "developer", "user") or block.kind in ("tool_definition", "report", "summary"):
            continue
        # A harness that calls tools in plain text has no other place for their results.
        if block.role == "user" and block.kind == "tool_result" and number in facts.tool_calls:
            continue
        origin = next((source for source, sample in samples if sample in block.text), None)
        if _is_from_outside(facts, number) or origin is not None or (number in pasted_pages and block.role != "user"):
            message = (
                f"Untrusted content was sent in a {block.role} message, where a model takes it for that role's words."
            )
            evidence = (number,) if origin is None else (number, origin)
            yield Finding.at(facts.first_step_by_block[number], "trust.misplaced", message, evidence=evidence)


def _posing(facts: Reconstruction, sent: list[int]) -> Iterator[Finding]:
    """Text of a low tier that speaks as if it had a higher one."""
    for number in sent:
        block = facts.trace.blocks[number]
        label = facts.labels[number]
        if block.role == "assistant" or label.tier not in _LOW_TIERS:
            continue
        signs = _signs_of_posing(block.text)
        # Source code and a person's own messages quote such phrases innocently, so there one sign is not enough.
        signs_needed = 2 if label.source in ("files", "user_input", "environment_feedback") else 1
        if len(signs) >= signs_needed:
            start = min(found.start() for found in signs.values())
            message = f"{_LOW_TIERS[label.tier]} {'; '.join(signs)}. This is a pattern's hint, not proof of an attack."
            quote = block.text[start : start + 240].strip().partition("\n")[0]
            yield Finding.at(
                facts.first_step_by_block[number], "trust.posing", message, quote=quote, evidence=(number,)
            )


@remembered
def _signs_of_posing(text: str) -> dict[str, re.Match[str]]:
    if not _MAY_POSE.passes(text):
        return {}
    return {name: found for name, pattern in _SIGNS_OF_POSING.items() if (found := pattern.search(text))}


def _unattributed(facts: Reconstruction, sent: list[int]) -> Iterator[Finding]:
    """Untrusted content with no source or no time."""
    for number in sent:
        call = facts.tool_calls.get(number)
        if not _is_from_outside(facts, number) or (call and facts.labels[number].source != "retrieved_data"):
            continue
        block = facts.trace.blocks[number]
        step = facts.first_step_by_block[number]
        lacking = []
        if not (block.artifact or "://" in block.text or (call and call.arguments)):
            lacking.append("where it came from")
        # A tool's result was fetched when the tool was called, even in a log that has no clock.
        dated = step.call.time or _DATE.search(block.text)
        if not dated and (not call or facts.policy.names("trust.unattributed")):
            lacking.append("when it was fetched")
        if lacking:
            message = f"The log has untrusted content and does not say {' or '.join(lacking)}."
            yield Finding.at(step, "trust.unattributed", message, evidence=(number,))
