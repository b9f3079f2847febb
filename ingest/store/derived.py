"""Fills the tables of derived.sql from the rows of an analysis."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain

import pyarrow as pa

from inview.ingest.store.arrow import table
from inview.models.analyses.cost.money import Bill, payment_key
from inview.models.context.memory import carried, remembered
from inview.models.context.steps import Step
from inview.models.facts.trace import Trace
from inview.models.results import tables
from inview.models.results.analysis import Analysis
from inview.models.results.saved import saved_parts
from inview.models.results.summary import summarise
from inview.models.results.tables import Row, renamed, without


def _summaries(analysis: Analysis) -> list[Row]:
    """The summary, without the columns that the `traces` table has."""
    return [without(asdict(summarise(analysis)), "id", "format", "project", "constructed")]


def _steps(analysis: Analysis) -> Iterator[Row]:
    for step, bill, budget in zip(analysis.steps, analysis.bills, analysis.budgets, strict=True):
        yield _step_row(analysis.trace, step, bill, budget.window, budget.allocatable)


@carried
def _step_row(trace: Trace, step: Step, bill: Bill, window: int | None, allocatable: int | None) -> Row:
    usage = step.call.usage
    return {
        "step": step.number,
        "invocation": step.call.id,
        "reported_tokens": step.reported_tokens,
        "estimated_tokens": step.estimated_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "context_window": window,
        "allocatable": allocatable,
        "payment_key": payment_key(trace, step.call),
        **tables.price_columns(bill),
    }


def _composition(analysis: Analysis) -> Iterator[Row]:
    return chain.from_iterable(map(_composition_of, analysis.steps))


@remembered
def _composition_of(step: Step) -> list[Row]:
    rows = list(tables.composition_of(step))
    for row in rows:
        del row["agent"]
    return rows


def _tool_costs(analysis: Analysis) -> Iterator[Row]:
    for row, tool in zip(tables.tool_rows(analysis), analysis.tools, strict=True):
        yield renamed(row, name="tool", schema="schema_tokens") | tables.link_columns(analysis, tool.blocks)


def _saved_parts(analysis: Analysis) -> list[Row]:
    return [{"part": part, "content": content} for part, content in saved_parts(analysis).items()]


DERIVED: dict[str, Callable[[Analysis], Iterable[Row]]] = {
    # First, since the findings need some of the origins, and would find those a second time.
    "value_origins": tables.origin_rows,
    "summaries": _summaries,
    "steps": _steps,
    "composition": _composition,
    "labels": tables.label_rows,
    "pruning": tables.pruning_rows,
    "ledger": tables.ledger_rows,
    "findings": lambda analysis: (without(row, "source") for row in tables.finding_rows(analysis)),
    "tool_calls": tables.tool_call_rows,
    "totals": lambda analysis: [tables.totals_row(analysis)],
    "source_totals": tables.source_total_rows,
    "tool_costs": _tool_costs,
    "artifact_costs": tables.artifact_cost_rows,
    "large_payloads": tables.large_payload_rows,
    "saved_parts": _saved_parts,
}


def derived_rows(analysis: Analysis) -> Iterator[tuple[str, list[Row]]]:
    """Each table's name and rows, without the trace's id."""
    return ((name, list(rows_of(analysis))) for name, rows_of in DERIVED.items())


def derived_tables(analysis: Analysis) -> dict[str, pa.Table]:
    return {name: table(rows) for name, rows in derived_rows(analysis)}
