"""The JSON that commands print. Fields are only ever added."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from inview.ingest.loading.scan import Problem
from inview.models.analyses.cost.money import Bill
from inview.models.analyses.recovery.checks import ContractOutcome
from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.budget import Budget
from inview.models.context.departures import Departure
from inview.models.context.search import TextSearch
from inview.models.context.steps import Step
from inview.models.results.analysis import Analysis
from inview.models.results.gate import Ruling
from inview.models.results.summary import title_of

if TYPE_CHECKING:
    from inview.ingest.store.library import StoredTrace

SCHEMA_VERSION = 1
Json = dict[str, Any]


def document(traces: list[Json], problems: list[Problem]) -> bytes:
    errors, skipped = ([_pick(p, "path message") for p in problems if p.skipped is flag] for flag in (False, True))
    report = {"schema_version": SCHEMA_VERSION, "traces": traces, "errors": errors, "skipped": skipped}
    return to_json(report, ensure_ascii=True)


def analysis_json(analysis: Analysis, path: str) -> Json:
    return findings_json(analysis, path) | {
        "agents": [agent.model_dump() for agent in analysis.trace.agents],
        "invocations": list(map(_invocation, analysis.steps, analysis.budgets, analysis.bills)),
        "pruning": [_departure(analysis, cut) for cut in analysis.pruning],
        "references": [
            _pick(reference, "artifact agent state lines total_lines first_step last_resident_step")
            | {"rungs": reference.rungs()}
            for reference in analysis.references
        ],
        "tools": [_pick(tool, "name server calls schema arguments results carried") for tool in analysis.tools],
        "savings": [_pick(saving, "change tokens share") for saving in analysis.savings],
        "contracts": [
            _contract(recovery.payload, recovery.outcome) | {"states": list(map(asdict, recovery.presence.phases))}
            for recovery in analysis.recoveries
        ],
    }


def findings_json(analysis: Analysis, path: str) -> Json:
    findings = [
        _pick(finding, "id rule severity step invocation agent artifact source quote message")
        | {"evidence": [_evidence(analysis, number) for number in finding.evidence]}
        for finding in analysis.findings
    ]
    return _header(analysis, path) | {"findings": findings, "claims": Counter(j.verdict for j in analysis.judgements)}


def audit_json(analysis: Analysis, path: str, rulings: list[Ruling]) -> Json:
    report = findings_json(analysis, path)
    for finding, ruling in zip(report["findings"], rulings, strict=True):
        finding |= _pick(ruling, "fingerprint suppressed")
    return report


def seen_json(analysis: Analysis, path: str, found: TextSearch) -> Json:
    return _header(analysis, path) | {
        "invocations": [
            {"id": s.step.call.id, "step": s.step.number, "agent": s.step.call.agent}
            | {
                "reported_tokens": s.step.reported_tokens,
                "resident": s.resident,
                "certain": not s.doubt,
                "doubt": s.doubt,
            }
            for s in found.sightings
        ],
        "in_log": [_evidence(analysis, match.block) for match in found.matches],
    }


def verified_json(analysis: Analysis, path: str, verified: list[tuple[Payload, ContractOutcome]]) -> Json:
    return _header(analysis, path) | {"contracts": [_contract(payload, outcome) for payload, outcome in verified]}


def _contract(payload: Payload, outcome: ContractOutcome) -> Json:
    faults = [_pick(fault, "diagnosis failure_class detail step") for fault in outcome.faults]
    promised = _pick(payload.contract, "pointer locator") | _pick(payload, "origin promise")
    return promised | _pick(outcome, "checks endpoint") | {"faults": faults}


def stored_json(stored: "StoredTrace") -> Json:
    return asdict(stored.summary) | _pick(stored, "path loaded_at outcome reward")


def _header(analysis: Analysis, path: str) -> Json:
    trace = analysis.trace
    return {"id": trace.id, "path": path, "format": trace.format, "title": title_of(trace), "warnings": trace.warnings}


def _invocation(step: Step, budget: Budget, bill: Bill) -> Json:
    return (
        {"step": step.number, "price_usd": bill.dollars}
        | _pick(step.call, "id agent parent model time fidelity error")
        | _pick(step, "reported_tokens estimated_tokens unrecorded_tokens")
        | _pick(step.call.usage, "cache_read_tokens cache_write_tokens output_tokens")
        | _pick(step, "by_source by_tier")
        | {
            "budget": _pick(
                budget, "window output_reserve tool_definitions rules objective unrecorded_overhead allocatable"
            )
        }
    )


def _departure(analysis: Analysis, cut: Departure) -> Json:
    ids = {name: [analysis.trace.blocks[n].id for n in getattr(cut, name)] for name in ("blocks", "replaced_by")}
    return _pick(cut, "step agent kind basis trigger tokens") | {"by_source": analysis.by_source(cut)} | ids


def _evidence(analysis: Analysis, number: int) -> Json:
    block = analysis.trace.blocks[number]
    return {"block": block.id, "kind": block.kind, "file": block.file, "line": block.line}


def _pick(record: object, names: str) -> Json:
    return {name: getattr(record, name) for name in names.split()}
