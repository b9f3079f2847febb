"""An analysis as tables, in CSV and Parquet."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from inview.ingest.store.notes import Note
from inview.models.results.analysis import Analysis
from inview.viewer.report.spreadsheet import as_text
from inview.viewer.wording.phrases import visible
from inview.viewer.wording.redaction import Redactor

Row = Sequence[Any]
Notes = dict[str, Note]

# An id is never masked, since tables are joined on it. A word is one of inview's own.
_TYPES = {
    "id": pa.string(),
    "word": pa.string(),
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "time": pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class _Table:
    columns: str
    """Each as name:type. Without a type it is a whole number."""
    rows: Callable[[Analysis, Notes, Redactor], Iterable[Row]]

    @property
    def kinds(self) -> dict[str, str]:
        pairs = (column.partition(":") for column in f"trace_id:id {self.columns}".split())
        return {name: kind or "int" for name, _, kind in pairs}


def _steps(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for step, budget, bill in zip(analysis.steps, analysis.budgets, analysis.bills, strict=True):
        call, usage, note = step.call, step.call.usage, notes.get(step.call.id)
        yield (
            *(step.number, call.id, call.agent, call.model, call.time, call.fidelity, call.error),
            *(step.reported_tokens, step.estimated_tokens, step.unrecorded_tokens),
            *(usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens),
            *(budget.window, budget.output_reserve, budget.allocatable, bill.dollars, note and note.text),
        )


def _composition(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for step in analysis.steps:
        for (source, tier), tokens in sorted(step.tokens.items()):
            yield step.number, step.call.agent, source, tier, tokens
        if step.unrecorded_tokens:
            yield step.number, step.call.agent, "unrecorded", None, step.unrecorded_tokens


def _pruning(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for cut in analysis.pruning:
        yield cut.step, cut.agent, cut.kind, cut.basis, cut.trigger, cut.tokens, len(cut.blocks) or None


def _ledger(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for r in analysis.references:
        # A spreadsheet would take 1-12 for a date.
        lines = " ".join(f"L{first}-L{last}" for first, last in r.lines) or None
        yield r.artifact, r.agent, r.state, lines, r.total_lines, r.first_step, r.last_resident_step


def _findings(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for f in analysis.findings:
        note, block = notes.get(f.id), analysis.trace.blocks[f.evidence[0]] if f.evidence else None
        yield (
            *(
                f.id,
                f.rule,
                f.severity,
                f.step,
                f.invocation,
                f.agent,
                f.artifact,
                redactor.quote(f) or None,
                f.message,
            ),
            *((block.file, block.line) if block else (None, None)),
            *((note.status, note.text) if note else (None, None)),
        )


def _claims(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for j in analysis.judgements:
        yield j.step.number, j.step.call.agent, j.artifact, j.verdict, j.claim.sentence, j.reason


def _tools(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for tool in analysis.tools:
        yield tool.name, tool.server, tool.calls, tool.schema, tool.arguments, tool.results, tool.carried


TABLES = {
    "steps": _Table(
        "step invocation:id agent:id model:text time:time fidelity:word error:text reported_tokens estimated_tokens "
        "unrecorded_tokens cache_read_tokens cache_write_tokens output_tokens window output_reserve allocatable "
        "price_usd:float note:text",
        _steps,
    ),
    "composition": _Table("step agent:id source:word tier:word tokens", _composition),
    "pruning": _Table("step agent:id kind:word basis:word trigger:text tokens blocks", _pruning),
    "ledger": _Table("artifact:text agent:id state:word lines:word total_lines first_step last_resident_step", _ledger),
    "findings": _Table(
        "id:id rule:word severity:word step invocation:id agent:id artifact:text quote:text message:text file:text "
        "line decision:word note:text",
        _findings,
    ),
    "claims": _Table("step agent:id artifact:text verdict:word sentence:text reason:text", _claims),
    "tools": _Table(
        "name:text server:text calls schema_tokens argument_tokens result_tokens carried_tokens",
        _tools,
    ),
}


def table_rows(name: str, analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    kinds = list(TABLES[name].kinds.values())
    for row in TABLES[name].rows(analysis, notes, redactor):
        yield [
            visible(redactor.text(value) if kind == "text" else value) if isinstance(value, str) else value
            for value, kind in zip((analysis.trace.id, *row), kinds, strict=True)
        ]


def csv_file(name: str, rows: Iterable[Row]) -> bytes:
    """It opens with a byte order mark, without which Excel does not read UTF-8."""
    stream = io.StringIO()
    stream.write(",".join(TABLES[name].kinds) + "\r\n")
    csv.writer(stream).writerows(map(_cell, row, TABLES[name].kinds.values()) for row in rows)
    return stream.getvalue().encode("utf-8-sig")


def _cell(value: Any, kind: str) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    return as_text(value, figures_too=kind == "text") if isinstance(value, str) else value


def parquet_file(name: str, rows: Iterable[Row]) -> bytes:
    kinds, stream = TABLES[name].kinds, io.BytesIO()
    schema = pa.schema([(column, _TYPES[kind]) for column, kind in kinds.items()])
    pq.write_table(pa.Table.from_pylist([dict(zip(kinds, row, strict=True)) for row in rows], schema), stream)
    return stream.getvalue()


TABLE_WRITERS = {"csv": csv_file, "parquet": parquet_file}
