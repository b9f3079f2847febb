"""An analysis as tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from inview.ingest.store.facts import table
from inview.models.analyses.cost.carried import artifact_costs, large_payloads
from inview.models.results.analysis import Analysis
from inview.models.results.summary import summarise

DERIVED = (
    *("summaries", "steps", "composition", "labels", "pruning", "ledger", "findings"),
    *("totals", "source_totals", "tool_costs", "artifact_costs", "large_payloads"),
)


def derived_tables(analysis: Analysis) -> dict[str, pa.Table]:
    summary = {
        k: v for k, v in asdict(summarise(analysis)).items() if k not in ("id", "format", "project", "constructed")
    }
    rows: dict[str, Iterable[dict[str, Any]]] = {
        "summaries": [summary],
        "steps": (
            {"step": step.number, "invocation": step.call.id}
            | _fields(step, "reported_tokens estimated_tokens")
            | _fields(step.call.usage, "cache_read_tokens cache_write_tokens output_tokens")
            | {"context_window": budget.window, "allocatable": budget.allocatable, "price_usd": bill.dollars}
            for step, budget, bill in zip(analysis.steps, analysis.budgets, analysis.bills, strict=True)
        ),
        "composition": (
            {"step": step.number, "source": source, "tier": tier, "tokens": tokens}
            for step in analysis.steps
            for (source, tier), tokens in step.tokens.items()
        ),
        "labels": _labels(analysis),
        "pruning": (_fields(cut, "step agent kind basis trigger tokens") for cut in analysis.pruning),
        "ledger": (
            _fields(reference, "artifact agent state lines total_lines first_step last_resident_step")
            for reference in analysis.references
        ),
        "findings": (
            _fields(finding, "id rule severity step invocation agent artifact quote message")
            for finding in analysis.findings
        ),
        "totals": [_totals(analysis)],
        "source_totals": _source_totals(analysis),
        "tool_costs": (
            {"tool": tool.name, "schema_tokens": tool.schema}
            | _fields(tool, "server calls arguments results carried")
            | _place(analysis, tool.blocks)
            for tool in analysis.tools
        ),
        "artifact_costs": (
            _fields(cost, "artifact carried") | {"deliveries": len(cost.blocks)} | _place(analysis, cost.blocks)
            for cost in artifact_costs(analysis)
        ),
        "large_payloads": (
            asdict(payload) | _place(analysis, [payload.block]) for payload in large_payloads(analysis, analysis.idle)
        ),
    }
    return {name: table({"trace_id": analysis.trace.id, **row} for row in rows[name]) for name in DERIVED}


def _labels(analysis: Analysis) -> Iterator[dict[str, Any]]:
    held: dict[int, list[int]] = {}
    for agent in analysis.trace.agents:
        for number in analysis.residency.blocks(agent.id):
            stays = analysis.residency.stays(agent.id, number)
            held.setdefault(number, []).extend((stays[0][0], stays[-1][1]))
    near = 1
    for number, label in enumerate(analysis.labels):
        home, steps = analysis.first_step_by_block.get(number), held.get(number, ())
        near = home.number if home else near
        yield _fields(label, "source tier rule decided_by") | {
            "block": number,
            "tokens": analysis.estimator.size(number, home.profile) if home else None,
            "first_step": min(steps, default=None),
            "last_step": max(steps, default=None),
            "near_step": near,
        }


def _totals(analysis: Analysis) -> dict[str, Any]:
    gaps = [step.unrecorded_tokens for step in analysis.steps if step.unrecorded_tokens is not None]
    prices = [bill.dollars for bill in analysis.bills if bill.dollars is not None]
    return {
        "input_tokens": sum(step.input_tokens for step in analysis.steps),
        "reported_calls": len(gaps),
        "unrecorded_tokens": sum(gap for gap in gaps if gap > 0) if gaps else None,
        "overestimated_tokens": -sum(gap for gap in gaps if gap < 0) if gaps else None,
        "priced_calls": len(prices),
        "price_usd": sum(prices) if prices else None,
    }


def _source_totals(analysis: Analysis) -> Iterator[dict[str, Any]]:
    totals = Counter[str]()
    for step in analysis.steps:
        for (source, _), tokens in step.tokens.items():
            totals[source] += tokens
    return ({"source": source, "tokens": tokens} for source, tokens in totals.items() if tokens)


def _place(analysis: Analysis, blocks: list[int]) -> dict[str, Any]:
    """Where a link to the largest of the blocks leads."""
    number = max(blocks, key=analysis.size)
    home = analysis.first_step_by_block[number]
    return {"step": home.number, "invocation": home.call.id, "block_id": analysis.trace.blocks[number].id}


def _fields(record: object, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}
