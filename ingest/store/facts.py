"""A trace's facts as tables, and back."""

from collections.abc import Iterable
from itertools import chain

import pyarrow as pa
from pydantic_core import from_json

from inview.ingest.store.arrow import table
from inview.ingest.store.database import Connection
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace, TraceFacts
from inview.models.results.tables import Row, select

# The fields that have a column of their own. The rest go in `details`, so a new field needs no migration.
COLUMNS = {
    "agents": ("id", "name", "parent"),
    "blocks": ("id", "kind", "role", "tool", "call_id", "file", "line"),
    "invocations": ("id", "agent", "parent", "model", "time", "fidelity", "error", "input", "output", "file", "line"),
    "events": ("artifact", "rung", "invocation"),
    "contracts": ("pointer",),
}
HEADER = ("id", "format", *TraceFacts.model_fields)


def fact_tables(trace: Trace) -> tuple[dict[str, pa.Table], str]:
    """The tables, and a revision that is the same for the same log under any file name."""
    hashes = {text: stable_id(text, length=32) for text in {block.text for block in trace.blocks}}
    rows = {name: _rows(trace, name) for name in COLUMNS}
    for row, block in zip(rows["blocks"], trace.blocks, strict=True):
        row["text_hash"] = hashes[block.text]
    revision = _revision(trace, chain.from_iterable(rows.values()))
    rows["texts"] = [{"hash": digest, "text": text} for text, digest in hashes.items()]
    return {name: table(facts) for name, facts in rows.items()}, revision


def _rows(trace: Trace, name: str) -> list[Row]:
    rows = []
    for number, fact in enumerate(getattr(trace, name)):
        row = {"trace_id": trace.id, "number": number, **{column: getattr(fact, column) for column in COLUMNS[name]}}
        if name != "agents":
            row["details"] = fact.model_dump_json(exclude={*COLUMNS[name], "text"}, exclude_defaults=True)
        if name == "invocations":
            parent_input = trace.invocations[trace.step_numbers[fact.parent] - 1].input if fact.parent else ()
            row |= {"input": runs.as_changes(fact.input, parent_input), "output": tuple(fact.output)}
        rows.append(row)
    return rows


def _revision(trace: Trace, rows: Iterable[Row]) -> str:
    """A hash of the facts. File names are left out, and so is the text of the warnings, which names files."""
    header = [getattr(trace, name) for name in HEADER if name != "warnings"]
    content = ([value for column, value in row.items() if column != "file"] for row in rows)
    return stable_id(*header, len(trace.warnings), *content)


def fetch_facts(connection: Connection, trace_id: str) -> dict[str, pa.Table]:
    queries = {name: f"SELECT * FROM {name} WHERE trace_id = ? ORDER BY number" for name in COLUMNS}
    queries["traces"] = "SELECT * FROM traces WHERE id = ?"
    queries["texts"] = "SELECT * FROM texts WHERE hash IN (SELECT text_hash FROM blocks WHERE trace_id = ?)"
    return {name: connection.sql(query, params=[trace_id]).to_arrow_table() for name, query in queries.items()}


def trace_from(tables: dict[str, pa.Table]) -> Trace:
    texts = {row["hash"]: row["text"] for row in tables["texts"].to_pylist()}

    def fields(row: Row, name: str) -> Row:
        found: Row = select(row, COLUMNS[name]) | from_json(row.get("details", "{}"))
        if name == "blocks":
            found["text"] = texts[row["text_hash"]]
        return found

    (header,) = tables["traces"].to_pylist()
    facts = {name: [fields(row, name) for row in tables[name].to_pylist()] for name in COLUMNS}
    inputs: dict[str, runs.Runs] = {}
    for call in facts["invocations"]:
        call["input"] = inputs[call["id"]] = runs.with_changes(inputs.get(call["parent"], ()), call["input"])
    return Trace.model_validate(select(header, HEADER) | facts)
