"""Writes traces out, whole or as a table."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.cli.commands.options import (
    NoMask,
    Paths,
    PolicyPath,
    Reserve,
    StorePath,
    Window,
    finish,
)

# JSON need not escape these, and a terminal acts on them.
_CONTROL = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class ExportFormat(StrEnum):
    native = "native"
    csv = "csv"
    parquet = "parquet"


class TableName(StrEnum):
    steps = "steps"
    composition = "composition"
    pruning = "pruning"
    ledger = "ledger"
    findings = "findings"
    claims = "claims"
    tools = "tools"
    origins = "origins"
    tool_calls = "tool_calls"


def export(
    paths: Paths,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    format_: Annotated[
        ExportFormat | None,
        typer.Option(
            "--format", help="Default: as FILE ends, in .csv or .parquet; else csv with --table; else native."
        ),
    ] = None,
    table: Annotated[TableName | None, typer.Option(help="For csv and parquet. Default: steps.")] = None,
    no_mask: NoMask = False,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
) -> None:
    """Write traces in the native format, unmasked, or one of their tables as CSV or Parquet."""
    from inview.ingest.assembly.native.writer import native_lines
    from inview.models.results.tables import Row
    from inview.viewer.cli.outputs import STANDARD_OUTPUT, Outputs
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report.tables import TABLE_WRITERS, table_rows
    from inview.viewer.wording.redaction import Redactor

    output = output or STANDARD_OUTPUT
    name = table or TableName.steps
    form = format_ or _default_format(output, table)
    if form == "native" and table:
        raise typer.BadParameter("a table is written as csv or parquet", param_hint="--table")
    if form == "parquet" and output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise typer.BadParameter("Parquet is not for a terminal; name a file", param_hint="--output")
    workspace = Workspace(store, policy, with_policy=form != "native")
    outputs = Outputs(workspace, paths, policy, private=form == "native" or no_mask)
    lines: list[bytes] = []
    rows: list[Row] = []
    any_read = False
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        any_read = True
        trace = analysis.trace
        outputs.origin(path, trace)
        if form == "native":
            lines += map(_escaped, native_lines(trace))
        else:
            rows += table_rows(
                name, analysis, workspace.notes(trace), Redactor(trace, "plain" if no_mask else "masked")
            )
    if any_read:
        outputs.write(output, b"".join(lines) if form == "native" else TABLE_WRITERS[form](name, rows))
    finish(workspace)


def _default_format(output: Path, table: TableName | None) -> ExportFormat:
    suffix = output.suffix.lower()
    if suffix == ".parquet":
        return ExportFormat.parquet
    if suffix == ".csv" or table:
        return ExportFormat.csv
    return ExportFormat.native


def _escaped(line: bytes) -> bytes:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", line.decode()).encode()
