"""The attempts at recovery that a trace records, and the findings that follow from them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inview.models.analyses.recovery.checks import ContractOutcome, Observation, check
from inview.models.analyses.recovery.payloads import Payload
from inview.models.analyses.recovery.states import Presence, Presences
from inview.models.context.deliveries.delivery import How
from inview.models.context.ledger import Reference
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import NamedList, canonical
from inview.models.facts.trace import ReferenceEvent, Trace
from inview.models.rules.findings import Finding

_DIAGNOSIS_BY_FAILURE = {
    "identity": "wrong object",
    "resolution": "missing object",
    "integrity": "corrupted bytes",
    "access": "permission denied",
    "representation": "wrong representation",
    "interpretability": "not interpretable",
}
_DIAGNOSIS_BY_ERROR = {
    r"denied|forbidden|unauthori[sz]ed|not permitted|\b40[13]\b": "permission denied",
    r"not found|no such|does not exist|ENOENT|\b(?:404|410|gone|deleted|purged|expired)\b": "missing object",
    r"ambiguous": "ambiguous alias",
}


@dataclass(frozen=True, slots=True)
class Recovery:
    """One payload: what stood for it in the input, the attempts to get it back, and how its contract held."""

    payload: Payload
    presence: Presence
    attempts: list[Observation]
    outcome: ContractOutcome


def build_recoveries(facts: Reconstruction, payloads: list[Payload]) -> list[Recovery]:
    if not payloads:
        return []
    trace = facts.trace
    presences = Presences(facts, payloads)
    references = NamedList(facts.references, lambda reference: canonical(reference.artifact))
    placed = [event for event in trace.events if event.invocation in trace.step_numbers]
    events = NamedList(placed, lambda event: canonical(event.artifact))
    recoveries = []
    for payload in payloads:
        name = canonical(payload.contract.pointer)
        attempts = _attempts(facts, payload, references.fitting(name), events.fitting(name))
        outcome = check(payload, attempts, trace.contracts)
        recoveries.append(Recovery(payload, presences.of(payload), attempts, outcome))
    return recoveries


def _attempts(
    facts: Reconstruction, payload: Payload, references: list[Reference], events: list[ReferenceEvent]
) -> list[Observation]:
    """The attempts that the trace declares, or else those that its tool calls show."""
    trace = facts.trace
    attempts = list(_declared(payload, events, trace, facts.steps))
    if not attempts:
        attempts = list(_from_ledger(references, trace, facts.steps))
    if attempts and not any(attempt.admitted for attempt in attempts):
        first_asked = min(attempt.step or 0 for attempt in attempts)
        admissions = (entry for reference in references for entry in reference.admitted)
        if any(entry.step >= first_asked and not entry.came_as(How.OWN_WRITE, How.BEFORE_MOVE) for entry in admissions):
            attempts[-1] = replace(attempts[-1], admitted=True)
    return attempts


def _declared(payload: Payload, events: list[ReferenceEvent], trace: Trace, steps: list[Step]) -> Iterator[Observation]:
    """The events of one call are one attempt."""
    by_call: dict[str, list[ReferenceEvent]] = defaultdict(list)
    for event in events:
        if event.rung in ("attempted", "checked", "returned") or (event.failure and event.failure != "selection"):
            by_call[event.invocation].append(event)
    admitted = [trace.step_numbers[event.invocation] for event in events if event.rung == "admitted" and event.ok]
    for invocation, group in by_call.items():
        step = steps[trace.step_numbers[invocation] - 1]
        fields = {name: value for event in group for name, value in event if value and name != "ok"}
        returned = any(event.rung == "returned" and event.ok for event in group)
        declared = _DIAGNOSIS_BY_FAILURE.get(fields.get("failure", ""))
        if (
            declared == "corrupted bytes"
            and fields.get("version", payload.contract.version) != payload.contract.version
        ):
            declared = "wrong version"
        unexplained = not (declared or returned or fields.keys() & {"candidates", "locator", "sha256", "failure"})
        if unexplained and not all(event.ok for event in group):
            declared = _diagnosis_of(fields.get("detail", ""))
        yield Observation(
            found=True if returned or fields.get("sha256") else None,
            moved_to=fields.get("locator") if fields.get("locator") != payload.contract.locator else None,
            candidates=fields.get("candidates", ()),
            version=fields.get("version"),
            representation=fields.get("representation"),
            sha256=fields.get("sha256"),
            permitted=any(event.rung == "checked" and event.ok for event in group) or None,
            admitted=returned and any(number > step.number for number in admitted),
            declared=declared,
            detail=fields.get("detail"),
            agent=step.call.agent,
            time=step.call.time,
            step=step.number,
            block=trace.block_numbers.get(fields.get("block", "")),
        )


def _from_ledger(references: list[Reference], trace: Trace, steps: list[Step]) -> Iterator[Observation]:
    """A tool call shows that something came back or that nothing did. It shows no check of identity or version."""
    for reference in references:
        asked = {entry.block: entry.step for entry in reference.history if entry.rung == "attempted"}
        for entry in reference.history:
            if entry.delivery and entry.delivery.asked in asked:
                error = trace.blocks[entry.delivery.block].text if entry.delivery.failed else ""
                step = steps[asked[entry.delivery.asked] - 1]
                yield Observation(
                    found=True if entry.ok else None,
                    admitted=entry.rung == "admitted",
                    declared=_diagnosis_of(error) if entry.delivery.failed else None,
                    detail=" ".join(error.split())[:200] or None,
                    agent=step.call.agent,
                    time=step.call.time,
                    step=step.number,
                    block=entry.block,
                )


def _diagnosis_of(error: str) -> str:
    for pattern, diagnosis in _DIAGNOSIS_BY_ERROR.items():
        if re.search(pattern, error, re.IGNORECASE):
            return diagnosis
    return "failed fetch"


def recovery_findings(facts: Reconstruction, recoveries: list[Recovery]) -> Iterator[Finding]:
    for recovery in recoveries:
        yield from _contract_findings(recovery, facts.steps)
    yield from _wrong_choices(facts.trace, facts.steps)


def _contract_findings(recovery: Recovery, steps: list[Step]) -> Iterator[Finding]:
    """One finding for each step whose attempt failed, and one for the faults of the contract itself."""
    pointer = recovery.payload.contract.pointer
    first_step = min((phase.first_step for phase in recovery.presence.phases), default=1)
    by_step = defaultdict(list)
    for fault in recovery.outcome.faults:
        by_step[fault.step].append(fault)
    for number, faults in by_step.items():
        rule = "recovery.failed" if number else "recovery.unsound"
        step = steps[(number or first_step) - 1]
        details = [f"{fault.diagnosis.capitalize()} ({fault.failure_class}). {fault.detail}" for fault in faults]
        blocks = [fault.block for fault in faults if fault.block is not None] + recovery.presence.pointers[:1]
        message = f"{pointer}: {' '.join(details)}"
        yield Finding.at(step, rule, message, artifact=pointer, evidence=tuple(dict.fromkeys(blocks)))


def _wrong_choices(trace: Trace, steps: list[Step]) -> Iterator[Finding]:
    for event in trace.events:
        if event.failure == "selection" and event.invocation in trace.step_numbers:
            step = steps[trace.step_numbers[event.invocation] - 1]
            message = (
                f"{event.artifact}: The agent chose the wrong artifact; its contract is not at fault. "
                f"{event.detail or ''}"
            )
            block = trace.block_numbers.get(event.block or "")
            evidence = () if block is None else (block,)
            yield Finding.at(step, "recovery.wrong_choice", message.strip(), artifact=event.artifact, evidence=evidence)
