"""A trace's facts as tables, and back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
from pydantic_core import from_json

from inview.ingest.store.arrow import table
from inview.ingest.store.database import Connection
from inview.ingest.store.run_digests import RunDigests
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.run_trees import RunTree
from inview.models.facts.trace import Fact, Invocation, Trace, TraceFacts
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
# A longer input counts towards the revision by its digest.
_MOST_RUNS_SPELLED_OUT = 32


class _MadeRow(NamedTuple):
    fact: Fact
    row: Row
    content: str
    """What it adds to the revision."""


@dataclass(frozen=True, slots=True)
class FactRows:
    by_table: dict[str, list[Row]]
    revision: str
    """A hash of the facts. It is the same for the same log under any file name."""
    made: dict[str, list[_MadeRow]]
    text_hashes: dict[str, str]


def fact_tables(trace: Trace) -> tuple[dict[str, pa.Table], str]:
    """The tables and the revision."""
    facts = fact_rows(trace)
    return {name: table(rows) for name, rows in facts.by_table.items()}, facts.revision


def fact_rows(trace: Trace, earlier: FactRows | None = None) -> FactRows:
    """The rows, without the trace's id. Those of an earlier version of the trace are used where they still hold."""
    known = earlier.text_hashes if earlier else {}
    texts = dict.fromkeys(block.text for block in trace.blocks)
    hashes = {text: known.get(text) or stable_id(text, length=32) for text in texts}
    made = {name: list(_made_rows(trace, name, hashes, earlier.made[name] if earlier else [])) for name in COLUMNS}
    by_table = {name: [one.row for one in rows] for name, rows in made.items()}
    by_table["texts"] = [{"hash": digest, "text": text} for text, digest in hashes.items()]
    # The text of the warnings names files.
    header = [getattr(trace, name) for name in HEADER if name != "warnings"]
    revision = stable_id(*header, len(trace.warnings), *(one.content for rows in made.values() for one in rows))
    return FactRows(by_table, revision, made, hashes)


def _made_rows(trace: Trace, name: str, hashes: dict[str, str], earlier: list[_MadeRow]) -> Iterator[_MadeRow]:
    columns = COLUMNS[name]
    not_details = {*columns, "text"}
    digests = RunDigests()
    for number, fact in enumerate(getattr(trace, name)):
        # A tree is written as its changes from the parent's input, so its row depends on more than the fact.
        if number < len(earlier) and earlier[number].fact is fact and not _has_tree(fact):
            yield earlier[number]
            continue
        row: Row = {"number": number}
        for column in columns:
            row[column] = getattr(fact, column)
        if name != "agents":
            row["details"] = fact.model_dump_json(exclude=not_details, exclude_defaults=True)
        if name == "blocks":
            row["text_hash"] = hashes[fact.text]
        if name == "invocations":
            parent_input = trace.invocations[trace.step_numbers[fact.parent] - 1].input if fact.parent else ()
            row |= {"input": runs.as_changes(fact.input, parent_input), "output": tuple(fact.output)}
        content = {"trace_id": trace.id, **row}
        content.pop("file", None)
        if name == "invocations":
            # How a tree is written depends on its shape, which the same log need not give twice.
            is_short = len(fact.input) <= _MOST_RUNS_SPELLED_OUT
            content["input"] = tuple(fact.input) if is_short else digests.of(fact.input)
        yield _MadeRow(fact, row, str(list(content.values())))


def _has_tree(fact: Fact) -> bool:
    return isinstance(fact, Invocation) and isinstance(fact.input, RunTree)


def fetch_facts(connection: Connection, trace_id: str) -> dict[str, pa.Table]:
    queries = {name: f"SELECT * FROM {name} WHERE trace_id = ?" for name in COLUMNS}
    queries["traces"] = "SELECT * FROM traces WHERE id = ?"
    queries["texts"] = "SELECT * FROM texts WHERE hash IN (SELECT text_hash FROM blocks WHERE trace_id = ?)"
    return {name: connection.sql(query, params=[trace_id]).to_arrow_table() for name, query in queries.items()}


def trace_from(tables: dict[str, pa.Table]) -> Trace:
    texts = {row["hash"]: row["text"] for row in tables["texts"].to_pylist()}
    (header,) = tables["traces"].to_pylist()
    facts = {name: _fields(tables[name], COLUMNS[name], texts) for name in COLUMNS}
    inputs: dict[str, runs.Runs] = {}
    for call in facts["invocations"]:
        call["input"] = inputs[call["id"]] = runs.with_changes(inputs.get(call["parent"], ()), call["input"])
    return Trace.model_validate(select(header, HEADER) | facts)


def _fields(rows: pa.Table, columns: tuple[str, ...], texts: dict[str, str]) -> list[Row]:
    """The fields of each fact in a table, in order."""
    if not rows:
        return []
    facts: list[Row] = rows.select(columns).to_pylist()
    if "details" in rows.column_names:
        for fact, details in zip(facts, from_json(f"[{','.join(rows['details'].to_pylist())}]"), strict=True):
            fact.update(details)
    if "text_hash" in rows.column_names:
        for fact, digest in zip(facts, rows["text_hash"].to_pylist(), strict=True):
            fact["text"] = texts[digest]
    by_number = dict(zip(rows["number"].to_pylist(), facts, strict=True))
    return [by_number[number] for number in range(len(facts))]
