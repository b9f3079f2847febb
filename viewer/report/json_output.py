"""The JSON that commands print. Fields are only ever added."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from inview.ingest.loading.scan import Problem
from inview.models.analyses.recovery.checks import ContractOutcome
from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.search import TextSearch
from inview.models.results import tables
from inview.models.results.account import Account, account_of
from inview.models.results.analysis import Analysis
from inview.models.results.coverage import checks_missed
from inview.models.results.gate import Ruling
from inview.models.results.provenance import Provenance
from inview.models.results.tables import attributes
from inview.models.rules.registry import RULES
from inview.viewer.wording.advice import setting_for
from inview.viewer.wording.masking import mask_json, masked_title
from inview.viewer.wording.provenance import provenance_verdict

if TYPE_CHECKING:
    from inview.ingest.store.library import StoredTrace

SCHEMA_VERSION = 1
Json = dict[str, Any]


def document(traces: list[Json], problems: list[Problem]) -> bytes:
    errors = [attributes(problem, "path message") for problem in problems if not problem.skipped]
    skipped = [attributes(problem, "path message") for problem in problems if problem.skipped]
    report = {"schema_version": SCHEMA_VERSION, "traces": traces, "errors": errors, "skipped": skipped}
    return to_json(mask_json(report), ensure_ascii=True)


def analysis_json(
    analysis: Analysis, path: str, dismissed: Callable[[Analysis], Container[str]], only: Collection[str] = ()
) -> Json:
    """The parts that `only` names, or all. Nothing is worked out for a part that is left out."""
    parts: dict[str, Callable[[], Any]] = {
        "account": lambda: account_json(analysis, account_of(analysis, dismissed(analysis))),
        "findings": lambda: _findings(analysis),
        "claims": lambda: _claims(analysis),
        "agents": lambda: [agent.model_dump() for agent in analysis.trace.agents],
        "invocations": lambda: list(_invocations(analysis)),
        "pruning": lambda: list(_pruning(analysis)),
        "references": lambda: list(_references(analysis)),
        "tools": lambda: list(tables.tool_rows(analysis)),
        "savings": lambda: list(_savings(analysis)),
        "contracts": lambda: list(_contracts(analysis)),
    }
    return _header(analysis, path) | {name: part() for name, part in parts.items() if name in only or not only}


def account_json(analysis: Analysis, account: Account) -> Json:
    parts = [
        attributes(part, "role steps words subject")
        | {
            "blocks": [analysis.trace.blocks[number].id for number in part.blocks],
            "findings": [attributes(finding, "id rule") for finding in part.findings],
        }
        for part in account.parts
    ]
    first = {"finding_id": account.first.id if account.first else None}
    return attributes(account, "sentence") | first | {"parts": parts} | attributes(account, "checked not_checked")


def findings_json(analysis: Analysis, path: str) -> Json:
    return _header(analysis, path) | {"findings": _findings(analysis), "claims": _claims(analysis)}


def audit_json(analysis: Analysis, path: str, rulings: list[Ruling]) -> Json:
    report = findings_json(analysis, path)
    for finding, ruling in zip(report["findings"], rulings, strict=True):
        finding |= attributes(ruling, "fingerprint suppressed")
    return report | {"not_checked": list(checks_missed(analysis))}


def seen_json(analysis: Analysis, path: str, found: TextSearch) -> Json:
    near_miss = None
    if found.near_miss:
        near_miss = _evidence(analysis, found.near_miss.block) | {"differs_in": found.near_miss.differs_in}
    return _header(analysis, path) | {
        "invocations": [
            {
                "id": sighting.step.call.id,
                "step": sighting.step.number,
                "agent": sighting.step.call.agent,
                "reported_tokens": sighting.step.reported_tokens,
                "resident": sighting.resident,
                "certain": not sighting.doubt,
                "doubt": sighting.doubt,
                "delivered": sighting.delivered,
                "words": sighting.words,
            }
            for sighting in found.sightings
        ],
        "in_log": [_evidence(analysis, match.block) | {"words": match.words} for match in found.matches],
        "near_miss": near_miss,
    }


def origin_json(analysis: Analysis, path: str, found: Provenance) -> Json:
    answer = {
        "sentence": provenance_verdict(analysis, found),
        "uses": [_evidence(analysis, number) for _, number in found.uses],
        "in_log": [_evidence(analysis, number) for number in found.in_log],
    }
    return _header(analysis, path) | tables.origin_row(analysis, found.origin) | answer


def verified_json(analysis: Analysis, path: str, verified: list[tuple[Payload, ContractOutcome]]) -> Json:
    return _header(analysis, path) | {"contracts": [_contract(payload, outcome) for payload, outcome in verified]}


def _contract(payload: Payload, outcome: ContractOutcome) -> Json:
    faults = [attributes(fault, "diagnosis failure_class detail step") for fault in outcome.faults]
    promised = attributes(payload.contract, "pointer locator") | attributes(payload, "origin promise")
    return promised | attributes(outcome, "checks endpoint") | {"faults": faults}


def stored_json(stored: "StoredTrace") -> Json:
    return asdict(stored.summary) | attributes(stored, "path loaded_at outcome reward outdated")


def _header(analysis: Analysis, path: str) -> Json:
    trace = analysis.trace
    return {
        "id": trace.id,
        "path": path,
        "format": trace.format,
        "title": masked_title(trace),
        "warnings": trace.warnings,
    }


def _findings(analysis: Analysis) -> list[Json]:
    return [
        row | {"title": RULES[finding.rule].title, "evidence": [_evidence(analysis, n) for n in finding.evidence]}
        for row, finding in zip(tables.finding_rows(analysis), analysis.findings, strict=True)
    ]


def _claims(analysis: Analysis) -> Counter[str]:
    return Counter(judgement.verdict for judgement in analysis.judgements)


def _savings(analysis: Analysis) -> Iterator[Json]:
    for saving in analysis.savings:
        row = attributes(saving, "change tokens share replay_error")
        yield row | {"saving_usd": saving.dollars, "setting": setting_for(saving, analysis.trace)}


def _contracts(analysis: Analysis) -> Iterator[Json]:
    for recovery in analysis.recoveries:
        yield _contract(recovery.payload, recovery.outcome) | {"states": list(map(asdict, recovery.presence.phases))}


def _invocations(analysis: Analysis) -> Iterator[Json]:
    for row, budget, step in zip(tables.step_rows(analysis), tables.budget_rows(analysis), analysis.steps, strict=True):
        row["estimate_error"] = attributes(step.profile.error, "growth request")
        yield row | {"by_source": step.by_source, "by_tier": step.by_tier, "budget": budget}


def _pruning(analysis: Analysis) -> Iterator[Json]:
    blocks = analysis.trace.blocks
    needs = defaultdict(list)
    # Finding what was needed later takes the whole audit.
    if analysis.pruning:
        for need in analysis.needs:
            needs[need.cut].append(need)
    for row, cut in zip(tables.pruning_rows(analysis), analysis.pruning, strict=True):
        yield row | {
            "by_source": analysis.by_source(cut),
            "blocks": [blocks[number].id for number in cut.blocks],
            "replaced_by": [blocks[number].id for number in cut.replaced_by],
            "needed_later": [
                attributes(need, "kind text sign step instead")
                | {"block": blocks[need.block].id, "needed_by": _evidence(analysis, need.needed_by)}
                for need in needs[cut]
            ],
        }


def _references(analysis: Analysis) -> Iterator[Json]:
    for row, reference in zip(tables.ledger_rows(analysis), analysis.references, strict=True):
        yield row | {"rungs": reference.rungs()}


def _evidence(analysis: Analysis, number: int) -> Json:
    block = analysis.trace.blocks[number]
    step = analysis.first_step_by_block.get(number)
    return {"block": block.id, **attributes(block, "kind file line"), "step": step.number if step else None}
