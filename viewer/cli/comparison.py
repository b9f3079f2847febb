"""A comparison for the terminal, and as JSON."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from pydantic_core import from_json, to_json
from rich import box
from rich.console import Console
from rich.table import Table

from inview.ingest.loading.scan import Problem
from inview.models.facts.taxonomy import SOURCES, TIERS
from inview.models.results.analysis import Analysis
from inview.models.results.comparison.columns import Column, Comparison
from inview.models.results.comparison.divergence import Divergence, DivergingSide
from inview.models.results.comparison.rules import RulesDifference
from inview.models.results.summary import title_of
from inview.viewer.cli.terminal import plain, say
from inview.viewer.report.json_output import Json, document
from inview.viewer.wording import comparison as words
from inview.viewer.wording.phrases import counted, estimate, snippet

_Line = tuple[str, list[str]]

_LABEL_WIDTH, _LEAST_WIDTH, _MOST_WIDTH = 22, 9, 30
_MOST_ARTIFACTS, _MOST_PAIRS = 8, 3


def show_comparison(comparison: Comparison) -> None:
    say(words.verdict(comparison))
    if caveats := words.caveats(comparison):
        say(" ".join(caveats), "dim")
    sections, console = [lines for lines in _sections(comparison) if lines], Console()
    # Columns that do not fit the terminal go into a further table.
    fitting = max(1, (console.width - _LABEL_WIDTH) // _LEAST_WIDTH)
    for start in range(0, len(comparison.columns), fitting):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
        table.add_column(width=_LABEL_WIDTH, overflow="fold")
        for column in comparison.columns[start : start + fitting]:
            table.add_column(
                plain(words.brief(column.label, 60)), justify="right", overflow="fold", max_width=_MOST_WIDTH
            )
        for place, lines in enumerate(sections):
            for label, cells in [("", [])] * bool(place) + lines:
                table.add_row(plain(label), *map(plain, cells[start : start + fitting]))
        say()
        console.print(table)
    if (hidden := sum(comparison.artifacts.values()) - _MOST_ARTIFACTS) > 0:
        say(f"They differ in {counted(hidden, 'more artifact')}; --json lists them.", "dim")
    say()
    say(f"Against “{comparison.columns[0].label}”:", "bold")
    for column in comparison.columns[1:]:
        _show_differences(column, comparison)


def _sections(comparison: Comparison) -> Iterator[list[_Line]]:
    columns = comparison.columns

    def line(label: str, cell: Callable[..., str], *more: str) -> _Line:
        return label, [cell(column, *more) for column in columns]

    def figures(rows: tuple[words.Row, ...]) -> list[_Line]:
        return [line(row.label, words.cell, row.measure) for row in words.shown(comparison, rows)]

    def shares(names: tuple[str, ...], parts: list[dict[str, int]]) -> list[_Line]:
        held = [name for name in names if any(name in one for one in parts)]
        return [(name, [estimate(one[name]) if name in one else "–" for one in parts]) for name in held]

    sizes = [line("Traces", lambda column: f"{len(column.subjects):,}")] * (comparison.kind == "groups")
    outcomes = [line("Outcome", words.outcome)] * any(column.outcomes for column in columns)
    yield sizes + outcomes + figures(words.RESULT) + figures(words.SIZE)
    yield figures(words.KEEPING)
    gaps = [line("unrecorded", words.cell, "unrecorded_tokens")] * bool(comparison.ranked("unrecorded_tokens"))
    yield shares(SOURCES, [column.by_source for column in columns]) + gaps
    yield shares(TIERS, [column.by_tier for column in columns])
    yield [
        line(rule, lambda column, rule: f"{len(column.findings.get(rule, ())):,}", rule) for rule in comparison.rules
    ]
    differing = [name for name, differs in comparison.artifacts.items() if differs][:_MOST_ARTIFACTS]
    yield [line(f"Read {name if len(name) < 18 else '…' + name[-16:]}", words.read, name) for name in differing]


def _show_differences(column: Column, comparison: Comparison) -> None:
    grouped = comparison.kind == "groups"
    said = "" if grouped else words.divergence(column.divergences[0]) + " "
    say(f"“{column.label}”: {said}{words.changes(column)}")
    for found in column.divergences[:_MOST_PAIRS]:
        if grouped:
            say(f"  {found.other.subject.analysis.trace.task or 'Its trace'}: {words.divergence(found)}")
        elif found.kind == "differs" and len(comparison.columns) == 2:
            for sign, spot in (("-", found.first), ("+", found.other)):
                say(f"  {sign} {words.spot_name(spot)}" + f": {snippet(spot.excerpt or '', 100)}" * bool(spot.excerpt))
    if not column.divergences:
        say("  The groups share no task, so no inputs are lined up.", "dim")
    elif (hidden := len(column.divergences) - _MOST_PAIRS) > 0:
        say(f"  And {counted(hidden, 'more task')}; --json lists them.", "dim")


def comparison_json(comparison: Comparison | None, read: list[tuple[str, Analysis]], problems: list[Problem]) -> str:
    facts = {"id", "format", "warnings", "task", "outcome", "reward", "constructed"}
    traces = [
        {"path": path, "title": title_of(analysis.trace), **analysis.trace.model_dump(include=facts)}
        for path, analysis in read
    ]
    compared = comparison and {
        "kind": comparison.kind,
        "verdict": words.verdict(comparison),
        "same_tasks": comparison.same_tasks,
        "columns": list(map(_column, comparison.columns)),
    }
    return to_json(from_json(document(traces, problems)) | {"comparison": compared}, ensure_ascii=True).decode()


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
    return counts | {"first": _spot(found.first), "other": _spot(found.other)}


def _spot(spot: DivergingSide) -> dict[str, Any]:
    trace = spot.subject.analysis.trace
    block = None if spot.block is None else trace.blocks[spot.block]
    return {
        "trace": trace.id,
        "step": spot.step and spot.step.number,
        "invocation": spot.step and spot.step.call.id,
        "block": block and block.id,
        "file": block and block.file,
        "line": block and block.line,
        "excerpt": spot.excerpt,
    }


def _change(found: RulesDifference) -> Json:
    change = found.change
    return {"part": found.part, "tool": change.tool, "change": found.verb, "lost": change.lost, "diff": change.diff}
