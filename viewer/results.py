"""A query's result as a table for people, as JSON, and as CSV."""

import csv
import io
import json
from typing import Any

from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table

from inview.ingest.store.query import Result
from inview.viewer.json_report import SCHEMA_VERSION
from inview.viewer.spreadsheet import as_text
from inview.viewer.terminal import plain, say
from inview.viewer.wording import counted


def result_json(result: Result) -> bytes:
    rows = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
    report = {"schema_version": SCHEMA_VERSION, "columns": result.columns, "rows": rows, "truncated": result.truncated}
    return to_json(report, ensure_ascii=True, inf_nan_mode="strings")


def result_csv(result: Result) -> str:
    def field(value: Any, kind: str = "VARCHAR") -> Any:
        if value is None or isinstance(value, int | float):
            return value
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return as_text(text, figures_too=kind == "VARCHAR")

    stream = io.StringIO()
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(field, result.columns))
    writer.writerows(map(field, row, result.types) for row in result.rows)
    return stream.getvalue()


def cell(value: Any, length: int = 200) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= length else text[: length - 1] + "…"


def figure_columns(result: Result) -> list[bool]:
    return [any(type(row[place]) in (int, float) for row in result.rows) for place in range(len(result.columns))]


def result_verdict(result: Result) -> str:
    rows = counted(len(result.rows), "row")
    return f"The first {rows}; there are more." if result.truncated else f"{rows}."


def show_result(result: Result) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, figures in zip(result.columns, figure_columns(result), strict=True):
        table.add_column(plain(name), justify="right" if figures else "left", overflow="fold")
    for row in result.rows:
        table.add_row(*(plain(cell(value), "dim" * (value is None)) for value in row))
    Console().print(table)
    say(result_verdict(result), "dim")
