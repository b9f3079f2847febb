"""An analysis as tables."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from inview.ingest.store.facts import table
from inview.models.analysis import Analysis
from inview.models.summary import summarise

DERIVED = ("summaries", "steps", "composition", "labels", "pruning", "ledger", "findings")


def derived_tables(analysis: Analysis) -> dict[str, pa.Table]:
    sizes = {number: analysis.estimator.size(number, step.profile) for number, step in analysis.homes.items()}
    summary = {
        k: v for k, v in asdict(summarise(analysis)).items() if k not in ("id", "format", "project", "constructed")
    }
    rows: dict[str, Iterable[dict[str, Any]]] = {
        "summaries": [summary],
        "steps": (
            {"step": step.number, "invocation": step.call.id}
            | _fields(step, "reported_tokens estimated_tokens")
            | _fields(step.call.usage, "cache_read_tokens cache_write_tokens output_tokens")
            | {"context_window": budget.window, "allocatable": budget.allocatable}
            for step, budget in zip(analysis.steps, analysis.budgets, strict=True)
        ),
        "composition": (
            {"step": step.number, "source": source, "tier": tier, "tokens": tokens}
            for step in analysis.steps
            for (source, tier), tokens in step.tokens.items()
        ),
        "labels": (
            {"block": number, "tokens": sizes.get(number)} | _fields(label, "source tier rule decided_by")
            for number, label in enumerate(analysis.labels)
        ),
        "pruning": (_fields(cut, "step agent kind basis trigger tokens") for cut in analysis.pruning),
        "ledger": (
            _fields(reference, "artifact agent state lines total_lines first_step last_resident_step")
            for reference in analysis.references
        ),
        "findings": (
            _fields(finding, "id rule severity step invocation agent artifact quote message")
            for finding in analysis.findings
        ),
    }
    return {name: table({"trace_id": analysis.trace.id, **row} for row in rows[name]) for name in DERIVED}


def _fields(record: object, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}
