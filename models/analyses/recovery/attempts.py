"""The attempts at recovery that a trace records, and the findings that follow from them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inview.models.analyses.recovery.checks import ContractOutcome, Observation, check
from inview.models.analyses.recovery.payloads import Payload
from inview.models.analyses.recovery.states import Presence, presence_of
from inview.models.context.deliveries.delivery import How
from inview.models.context.ledger import Reference
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import canonical, fits
from inview.models.facts.trace import ReferenceEvent, Trace
from inview.models.rules.findings import Finding

_DECLARED = {
    "identity": "wrong object",
    "resolution": "missing object",
    "integrity": "corrupted bytes",
    "access": "permission denied",
    "representation": "wrong representation",
    "interpretability": "not interpretable",
}
_FROM_ERROR = {
    r"denied|forbidden|unauthori[sz]ed|not permitted|\b40[13]\b": "permission denied",
    r"not found|no such|does not exist|ENOENT|\b404\b": "missing object",
    r"ambiguous": "ambiguous alias",
}


@dataclass(frozen=True, slots=True)
class Recovery:
    payload: Payload
    presence: Presence
    attempts: list[Observation]
    outcome: ContractOutcome


def build_recoveries(facts: Reconstruction, payloads: list[Payload]) -> list[Recovery]:
    trace, steps, recoveries = facts.trace, facts.steps, []
    for payload in payloads:
        name = canonical(payload.contract.pointer)
        references = [reference for reference in facts.references if fits(canonical(reference.artifact), name)]
        events = [e for e in trace.events if fits(canonical(e.artifact), name) and e.invocation in trace.step_numbers]
        attempts = list(_declared(payload, events, trace, steps)) or list(_from_ledger(references, trace, steps))
        asked = min((attempt.step or 0 for attempt in attempts), default=None)
        came = [
            e
            for r in references
            for e in r.admitted
            if asked is not None and e.step >= asked and not e.came_as(How.OWN_WRITE, How.BEFORE_MOVE)
        ]
        if came and not any(attempt.admitted for attempt in attempts):
            attempts[-1] = replace(attempts[-1], admitted=True)
        presence = presence_of(payload, trace, steps, facts.deliveries, facts.tool_calls)
        recoveries.append(Recovery(payload, presence, attempts, check(payload, attempts, trace.contracts)))
    return recoveries


def _declared(payload: Payload, events: list[ReferenceEvent], trace: Trace, steps: list[Step]) -> Iterator[Observation]:
    """The events of one call are one attempt."""
    by_call: dict[str, list[ReferenceEvent]] = defaultdict(list)
    for event in events:
        if event.rung in ("attempted", "checked", "returned") or (event.failure and event.failure != "selection"):
            by_call[event.invocation].append(event)
    admitted = [trace.step_numbers[event.invocation] for event in events if event.rung == "admitted" and event.ok]
    for invocation, group in by_call.items():
        step = steps[trace.step_numbers[invocation] - 1]
        told = {name: value for event in group for name, value in event if value and name != "ok"}
        returned = any(event.rung == "returned" and event.ok for event in group)
        declared = _DECLARED.get(told.get("failure", ""))
        if declared == "corrupted bytes" and told.get("version", payload.contract.version) != payload.contract.version:
            declared = "wrong version"
        yield Observation(
            found=True if returned or told.get("sha256") else None,
            moved_to=told.get("locator") if told.get("locator") != payload.contract.locator else None,
            candidates=told.get("candidates", ()),
            version=told.get("version"),
            representation=told.get("representation"),
            sha256=told.get("sha256"),
            permitted=any(event.rung == "checked" and event.ok for event in group) or None,
            admitted=returned and any(number > step.number for number in admitted),
            declared=declared,
            detail=told.get("detail"),
            agent=step.call.agent,
            time=step.call.time,
            step=step.number,
            block=trace.block_numbers.get(told.get("block", "")),
        )


def _from_ledger(references: list[Reference], trace: Trace, steps: list[Step]) -> Iterator[Observation]:
    """A tool call shows that something came back or that nothing did. It shows no check of identity or version."""
    for reference in references:
        asked = {entry.block: entry.step for entry in reference.history if entry.rung == "attempted"}
        for entry in reference.history:
            if entry.delivery and entry.delivery.asked in asked:
                error = trace.blocks[entry.delivery.block].text[:600] if entry.delivery.failed else ""
                call = steps[asked[entry.delivery.asked] - 1].call
                yield Observation(
                    found=True if entry.ok else None,
                    admitted=entry.rung == "admitted",
                    declared=next(
                        (name for words, name in _FROM_ERROR.items() if re.search(words, error, re.IGNORECASE)), None
                    ),
                    detail=" ".join(error.split())[:200] or None,
                    agent=call.agent,
                    time=call.time,
                    step=asked[entry.delivery.asked],
                    block=entry.block,
                )


def recovery_findings(trace: Trace, steps: list[Step], recoveries: list[Recovery]) -> Iterator[Finding]:
    for recovery in recoveries:
        pointer, shown = recovery.payload.contract.pointer, recovery.presence.pointers[:1]
        by_step = defaultdict(list)
        for fault in recovery.outcome.faults:
            by_step[fault.step].append(fault)
        for number, faults in by_step.items():
            rule = "recovery.failed" if number else "recovery.unsound"
            step = steps[(number or min((phase.first_step for phase in recovery.presence.phases), default=1)) - 1]
            said = " ".join(
                f"{fault.diagnosis.capitalize()} ({fault.failure_class}). {fault.detail}" for fault in faults
            )
            evidence = (*(fault.block for fault in faults if fault.block is not None), *shown)
            yield Finding.at(
                step, rule, f"{pointer}: {said}", artifact=pointer, evidence=tuple(dict.fromkeys(evidence))
            )
    for event in trace.events:
        if event.failure == "selection" and event.invocation in trace.step_numbers:
            message = (
                f"{event.artifact}: The agent chose the wrong artifact; its contract is not at fault. "
                f"{event.detail or ''}"
            )
            block = trace.block_numbers.get(event.block or "")
            step = steps[trace.step_numbers[event.invocation] - 1]
            yield Finding.at(
                step,
                "recovery.wrong_choice",
                message.strip(),
                artifact=event.artifact,
                evidence=() if block is None else (block,),
            )
