"""Turns rows into Arrow tables."""

import sys
from collections.abc import Iterable

import pyarrow as pa

from inview.models.results.tables import Row


def table(rows: Iterable[Row]) -> pa.Table:
    """The rows as an Arrow table. Times lose their zone, since the store keeps all of them in UTC."""
    records = list(rows)
    if not records:
        return pa.table({})
    columns = {name: pa.array([row[name] for row in records]) for name in records[0]}
    for name, column in columns.items():
        if pa.types.is_timestamp(column.type):
            columns[name] = column.view(pa.timestamp("us"))
    return pa.table(columns)


def start_without_pandas() -> None:
    """Saves a process that gives Arrow no data frames a quarter of a second. Call it before making any table.

    Arrow imports pandas when it makes its first array, only to see whether the values are in a pandas type.
    """
    finder = _PandasIsMissing()
    sys.meta_path.insert(0, finder)
    try:
        pa.array([None])
    finally:
        sys.meta_path.remove(finder)


class _PandasIsMissing:
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)
