"""Compares a contract with what an attempt at recovery met. What nothing tested stays unchecked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from inview.models.analyses.recovery.payloads import Payload
from inview.models.facts.trace import Contract

Field = Literal["object", "representation", "version", "locator", "scope", "provenance", "horizon", "sha256"]
Endpoint = Literal["found", "bytes_match", "admitted"]
Status = Literal["passed", "failed", "unchecked"]
FIELDS: tuple[Field, ...] = get_args(Field)
ENDPOINTS: tuple[Endpoint, ...] = get_args(Endpoint)

# Each diagnosis, with its class of failure and the field that it fails.
DIAGNOSES: dict[str, tuple[str, Field | None]] = {
    "missing object": ("resolution", "locator"),
    "failed fetch": ("resolution", "locator"),
    "moved locator": ("resolution", "locator"),
    "past its horizon": ("resolution", "horizon"),
    "ambiguous alias": ("identity", "object"),
    "wrong object": ("identity", "object"),
    "missing provenance": ("identity", "provenance"),
    "wrong version": ("version or integrity", "version"),
    "corrupted bytes": ("version or integrity", "sha256"),
    "permission denied": ("access or scope", "scope"),
    "outside the root": ("access or scope", "scope"),
    "wrong representation": ("representation", "representation"),
    "not interpretable": ("interpretability", None),
}


@dataclass(frozen=True, slots=True)
class Observation:
    """What one attempt met, in the trace or on disk. None means that it did not tell."""

    found: bool | None = None
    moved_to: str | None = None
    candidates: tuple[str, ...] = ()
    object: str | None = None
    version: str | None = None
    representation: str | None = None
    sha256: str | None = None
    permitted: bool | None = None
    admitted: bool = False
    declared: str | None = None
    """A diagnosis that the observer made itself."""
    detail: str | None = None
    agent: str | None = None
    time: datetime | None = None
    step: int | None = None
    block: int | None = None


@dataclass(frozen=True, slots=True)
class Fault:
    """One way in which a contract failed. It has no step if it needed no attempt to show."""

    diagnosis: str
    detail: str
    step: int | None = None
    block: int | None = None

    @property
    def failure_class(self) -> str:
        return DIAGNOSES[self.diagnosis][0]


@dataclass(frozen=True, slots=True)
class ContractOutcome:
    checks: dict[Field, Status]
    faults: list[Fault]
    endpoint: Endpoint | None
    """The furthest that any attempt came."""


def check(payload: Payload, observations: Sequence[Observation], others: Sequence[Contract]) -> ContractOutcome:
    """How a contract held. `others` are the trace's contracts, whose hashes tell which version some bytes are."""
    contract = payload.contract
    faults = list(_faults_of_contract(payload, others))
    passed: set[Field] = {"provenance"} if contract.provenance else set()
    reached = set[Endpoint]()
    for seen in observations:
        diagnoses = list(_diagnose(contract, seen, others))
        # A diagnosis that is made twice counts once: with its first detail, in its last place.
        details = dict(reversed(diagnoses))
        faults += [Fault(name, detail, seen.step, seen.block) for name, detail in reversed(details.items())]
        agreed = set(_agreed(contract, seen))
        passed |= agreed
        if seen.found:
            reached.add("found")
        if "sha256" in agreed:
            reached.add("bytes_match")
        if seen.admitted:
            reached.add("admitted")

    checks: dict[Field, Status] = {field: "passed" if field in passed else "unchecked" for field in FIELDS}
    for fault in faults:
        _, field = DIAGNOSES[fault.diagnosis]
        if field:
            checks[field] = "failed"
    return ContractOutcome(checks, faults, max(reached, key=ENDPOINTS.index, default=None))


def _faults_of_contract(payload: Payload, others: Sequence[Contract]) -> Iterator[Fault]:
    contract = payload.contract
    targets = {other.object or other.locator for other in others if other.pointer == contract.pointer}
    targets.discard(contract.object or contract.locator)
    if targets:
        yield Fault("ambiguous alias", f"The pointer also stands for {', '.join(sorted(map(str, targets)))}.")
    if not contract.provenance and payload.origin == "declared":
        yield Fault("missing provenance", "The contract does not say where the content came from.")


def _diagnose(contract: Contract, seen: Observation, others: Sequence[Contract]) -> Iterator[tuple[str, str]]:
    """Each diagnosis of one attempt, with its detail."""
    if len(seen.candidates) > 1:
        yield "ambiguous alias", f"The name fits {', '.join(seen.candidates)}."
    elif seen.moved_to:
        yield "moved locator", f"It is not at {contract.locator}, but at {seen.moved_to}."
    elif seen.declared:
        yield seen.declared, seen.detail or "The trace says so."
    elif seen.found is False:
        yield "missing object", seen.detail or f"Nothing is at {contract.locator or contract.pointer}."
    if contract.scope and seen.agent and seen.agent not in contract.scope:
        yield "permission denied", f"{seen.agent} is not in its scope ({', '.join(contract.scope)})."
    if contract.horizon and seen.time and seen.time > contract.horizon:
        yield "past its horizon", f"It was promised only until {contract.horizon:%Y-%m-%d %H:%M} UTC."
    same_bytes = None
    if _differ(contract.sha256, seen.sha256):
        same_bytes = next((other for other in others if other.sha256 and not _differ(other.sha256, seen.sha256)), None)
    # Other bytes are expected of another object, form or version, so only unexplained ones are called corrupted.
    for field in ("object", "representation", "version"):
        promised = getattr(contract, field)
        met = getattr(seen, field) or getattr(same_bytes, field, None)
        if _differ(promised, met):
            yield f"wrong {field}", f"The contract promises {promised}, and what resolves is {met}."
            return
    if _differ(contract.sha256, seen.sha256):
        yield "corrupted bytes", f"Its hash is {str(seen.sha256)[:12]}…, not {str(contract.sha256)[:12]}…."


def _agreed(contract: Contract, seen: Observation) -> Iterator[Field]:
    """The fields that an attempt bears out. Matching bytes prove the object, its form and its version at once."""
    same_bytes = bool(contract.sha256 and seen.sha256) and not _differ(contract.sha256, seen.sha256)
    described: tuple[Field, ...] = ("object", "representation", "version", "sha256")
    for field in described:
        if getattr(contract, field) and (same_bytes or getattr(contract, field) == getattr(seen, field)):
            yield field
    if seen.found and contract.locator:
        yield "locator"
    if seen.permitted and seen.agent in contract.scope:
        yield "scope"
    if contract.horizon and seen.time:
        yield "horizon"


def _differ(promised: str | None, met: str | None) -> bool:
    return bool(promised and met and promised.lower() != met.lower())
