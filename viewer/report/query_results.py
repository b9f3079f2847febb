"""A query's result as a table for people, as JSON, and as CSV."""

import csv
import io
import json
from typing import Any

from pydantic_core import to_json

from inview.ingest.store.query import QueryResult
from inview.models.context.text.plurals import counted
from inview.viewer.report.json_output import SCHEMA_VERSION
from inview.viewer.report.spreadsheet import as_text
from inview.viewer.wording.phrases import visible


def result_json(result: QueryResult) -> bytes:
    rows = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
    report = {"schema_version": SCHEMA_VERSION, "columns": result.columns, "rows": rows, "truncated": result.truncated}
    return to_json(report, ensure_ascii=True, inf_nan_mode="strings")


def result_csv(result: QueryResult) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_csv_field(name, "VARCHAR") for name in result.columns)
    writer.writerows(map(_csv_field, row, result.types) for row in result.rows)
    return stream.getvalue()


def _csv_field(value: Any, sql_type: str) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    return as_text(visible(_text(value)), figures_too=sql_type == "VARCHAR")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def cell(value: Any, length: int = 200) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    text = _text(value)
    return text if len(text) <= length else text[: length - 1] + "…"


def figure_columns(result: QueryResult) -> list[bool]:
    return [any(type(row[place]) in (int, float) for row in result.rows) for place in range(len(result.columns))]


def result_verdict(result: QueryResult) -> str:
    rows = counted(len(result.rows), "row")
    return f"The first {rows}; there are more." if result.truncated else f"{rows}."
