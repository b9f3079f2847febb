"""The exported tables, in CSV and Parquet: the rows of an analysis, masked, with the user's notes."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from inview.ingest.store.notes import Note
from inview.models.results import tables
from inview.models.results.analysis import Analysis
from inview.models.results.tables import Row, renamed
from inview.viewer.report.spreadsheet import as_text
from inview.viewer.wording.phrases import visible
from inview.viewer.wording.redaction import Redactor

Notes = dict[str, Note]

# The kinds of column. Only text is masked: tables are joined on ids, and a word is one of inview's own.
_ARROW_TYPES = {
    "id": pa.string(),
    "word": pa.string(),
    "text": pa.string(),
    "int": pa.int64(),
    "flag": pa.bool_(),
    "float": pa.float64(),
    "time": pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class _ExportedTable:
    columns: str
    """The columns to take from each row, as name:kind. One without a kind is a whole number."""
    rows: Callable[[Analysis, Notes, Redactor], Iterable[Row]]

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each column, by name and in order."""
        pairs = (column.partition(":") for column in f"trace_id:id {self.columns}".split())
        return {name: kind or "int" for name, _, kind in pairs}


def _steps(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for step, budget in zip(tables.step_rows(analysis), tables.budget_rows(analysis), strict=True):
        yield renamed(step, id="invocation") | budget | _note_columns(notes.get(step["id"]))


def _composition(analysis: Analysis, notes: Notes, redactor: Redactor) -> list[Row]:
    """Each step's recorded tokens, and then the gap to the provider's total."""
    recorded = sorted(tables.composition_rows(analysis), key=itemgetter("source", "tier"))
    gaps = [
        step | {"source": "unrecorded", "tier": None, "tokens": step["unrecorded_tokens"]}
        for step in tables.step_rows(analysis)
        if step["unrecorded_tokens"]
    ]
    return sorted(recorded + gaps, key=itemgetter("step"))


def _pruning(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for row, cut in zip(tables.pruning_rows(analysis), analysis.pruning, strict=True):
        yield row | {"blocks": len(cut.blocks) or None}


def _ledger(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for row in tables.ledger_rows(analysis):
        # A spreadsheet would take 1-12 for a date.
        lines = " ".join(f"L{first}-L{last}" for first, last in row["lines"])
        yield row | {"lines": lines or None}


def _findings(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for row, finding in zip(tables.finding_rows(analysis), analysis.findings, strict=True):
        place: Row = {"file": None, "line": None}
        if finding.evidence:
            block = analysis.trace.blocks[finding.evidence[0]]
            place = {"file": block.file, "line": block.line}
        yield row | {"quote": redactor.quote(finding) or None} | place | _note_columns(notes.get(finding.id))


def _claims(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    return tables.claim_rows(analysis)


def _origins(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    """A value can be a piece of a secret, so it is masked as a part of its block."""
    for origin in analysis.origins:
        blocks = () if origin.block is None else (origin.block,)
        yield tables.origin_row(analysis, origin) | {"value": redactor.within(origin.value.text, blocks)}


def _tool_calls(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    return tables.tool_call_rows(analysis)


def _tools(analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    for row in tables.tool_rows(analysis):
        yield renamed(
            row, schema="schema_tokens", arguments="argument_tokens", results="result_tokens", carried="carried_tokens"
        )


def _note_columns(note: Note | None) -> Row:
    if note is None:
        return {"decision": None, "note": None}
    return {"decision": note.status, "note": note.text}


TABLES = {
    "steps": _ExportedTable(
        "step invocation:id agent:id model:text time:time fidelity:word error:text reported_tokens estimated_tokens "
        "unrecorded_tokens cache_read_tokens cache_write_tokens output_tokens window output_reserve allocatable "
        "price_usd:float note:text unpriced:text",
        _steps,
    ),
    "composition": _ExportedTable("step agent:id source:word tier:word tokens", _composition),
    "pruning": _ExportedTable("step agent:id kind:word basis:word trigger:text tokens blocks", _pruning),
    "ledger": _ExportedTable(
        "artifact:text agent:id state:word lines:word total_lines first_step last_resident_step uncertain_from", _ledger
    ),
    "findings": _ExportedTable(
        "id:id rule:word severity:word step invocation:id agent:id artifact:text quote:text message:text file:text "
        "line decision:word note:text count",
        _findings,
    ),
    "claims": _ExportedTable("step agent:id artifact:text verdict:word sentence:text reason:text", _claims),
    "tools": _ExportedTable(
        "name:text server:text calls schema_tokens argument_tokens result_tokens carried_tokens",
        _tools,
    ),
    "origins": _ExportedTable(
        "step agent:id block_id:id argument:text value:text kind:word origin:word holder_id:id source:word tier:word "
        "began_id:id began_step made_up:flag working:text",
        _origins,
    ),
    "tool_calls": _ExportedTable("step agent:id block_id:id tool:text outcome:word result_id:id", _tool_calls),
}


def table_rows(name: str, analysis: Analysis, notes: Notes, redactor: Redactor) -> Iterator[Row]:
    """The rows of one table, with its columns in order and its text safe to show."""
    kinds = TABLES[name].kinds
    for row in TABLES[name].rows(analysis, notes, redactor):
        values = row | {"trace_id": analysis.trace.id}
        yield {column: _shown(values[column], kind, redactor) for column, kind in kinds.items()}


def _shown(value: Any, kind: str, redactor: Redactor) -> Any:
    if not isinstance(value, str):
        return value
    return visible(redactor.text(value) if kind == "text" else value)


def csv_file(name: str, rows: Iterable[Row]) -> bytes:
    """The table as CSV. It opens with a byte order mark, without which Excel does not read UTF-8."""
    kinds = TABLES[name].kinds
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(kinds)
    for row in rows:
        writer.writerow(_cell(row[column], kind) for column, kind in kinds.items())
    return stream.getvalue().encode("utf-8-sig")


def _cell(value: Any, kind: str) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    return as_text(value, figures_too=kind == "text") if isinstance(value, str) else value


def parquet_file(name: str, rows: Iterable[Row]) -> bytes:
    schema = pa.schema([(column, _ARROW_TYPES[kind]) for column, kind in TABLES[name].kinds.items()])
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(list(rows), schema), stream)
    return stream.getvalue()


TABLE_WRITERS = {"csv": csv_file, "parquet": parquet_file}
