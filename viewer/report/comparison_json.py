"""A comparison as JSON. Fields are only ever added."""

from dataclasses import asdict

from pydantic_core import from_json, to_json

from inview.ingest.loading.scan import Problem
from inview.models.results.analysis import Analysis
from inview.models.results.comparison.columns import Column, Comparison
from inview.models.results.comparison.divergence import Divergence, DivergingSide
from inview.models.results.comparison.rules import RulesDifference
from inview.viewer.report.json_output import Json, document
from inview.viewer.wording import comparison as words
from inview.viewer.wording.masking import mask_json, masked_title


def comparison_json(comparison: Comparison | None, read: list[tuple[str, Analysis]], problems: list[Problem]) -> str:
    facts = {"id", "format", "warnings", "task", "outcome", "reward", "constructed"}
    traces = [
        {"path": path, "title": masked_title(analysis.trace), **analysis.trace.model_dump(include=facts)}
        for path, analysis in read
    ]
    compared = comparison and {
        "kind": comparison.kind,
        "verdict": words.verdict(comparison),
        "same_tasks": comparison.same_tasks,
        "columns": list(map(_column, comparison.columns)),
    }
    return to_json(
        from_json(document(traces, problems)) | {"comparison": mask_json(compared)}, ensure_ascii=True
    ).decode()


def _column(column: Column) -> Json:
    return {
        "label": column.label,
        "members": [
            {
                "trace": subject.analysis.trace.id,
                "step": subject.step and subject.step.number,
                "invocation": subject.step and subject.step.call.id,
            }
            for subject in column.subjects
        ],
        "models": column.models,
        "outcomes": column.outcomes,
        "figures": {name: asdict(figure) for name, figure in column.figures.items()},
        "by_source": column.by_source,
        "by_tier": column.by_tier,
        "findings": [
            {"trace": subject.analysis.trace.id}
            | {name: getattr(finding, name) for name in ("id", "rule", "severity", "step", "artifact", "message")}
            for found in column.findings.values()
            for subject, finding in found
        ],
        "read": column.read,
        "divergences": list(map(_divergence, column.divergences)),
        "changes": list(map(_change, column.changes)),
        "not_compared": column.not_compared,
    }


def _divergence(found: Divergence) -> Json:
    counts = {"kind": found.kind, "shared_calls": found.shared_calls, "shared_blocks": found.shared_blocks}
    return counts | {"first": _side(found.first), "other": _side(found.other)}


def _side(side: DivergingSide) -> Json:
    trace = side.subject.analysis.trace
    block = None if side.block is None else trace.blocks[side.block]
    return {
        "trace": trace.id,
        "step": side.step and side.step.number,
        "invocation": side.step and side.step.call.id,
        "block": block and block.id,
        "file": block and block.file,
        "line": block and block.line,
        "excerpt": words.excerpt(side),
    }


def _change(found: RulesDifference) -> Json:
    change = found.change
    return {"part": found.part, "tool": change.tool, "change": found.verb, "lost": change.lost, "diff": change.diff}
