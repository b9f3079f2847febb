"""The numbers that a tool's result holds as data: its fields, and the sums and counts of its lists."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

_DEEPEST = 12
_LONGEST_TEXT = 200_000
_MOST_TERMS_SHOWN = 8


@dataclass(frozen=True, slots=True)
class ResultFields:
    """What a result in JSON holds. It is empty for any other text."""

    fields: list[tuple[str, float]] = field(default_factory=list)
    """Each number, in order, with the keys that lead to it."""
    sums: dict[float, str] = field(default_factory=dict)
    """The sum of one field over a list, without its sign, with the working."""
    counts: dict[float, str] = field(default_factory=dict)
    """How many entries a list has, or how many of them have a flag, with the working."""


def record_in(text: str) -> ResultFields:
    record = ResultFields()
    if len(text) <= _LONGEST_TEXT and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            data = from_json(text, allow_inf_nan=False)
            record.fields.extend((name, float(leaf)) for name, leaf in leaves(data) if _is_number(leaf))
            _add_totals(data, record, "the result", 0)
    return record


def shown(number: float) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, int | float) and not isinstance(leaf, bool) and abs(leaf) < 1e18


def leaves(data: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value in parsed JSON, with the keys that lead to it."""
    if isinstance(data, dict):
        for key, inner in data.items():
            yield from leaves(inner, f"{name}.{key}" if name else key)
    elif isinstance(data, list):
        for inner in data:
            yield from leaves(inner, name)
    else:
        yield name, data


def _add_totals(data: Any, record: ResultFields, name: str, depth: int) -> None:
    if depth > _DEEPEST or not isinstance(data, dict | list):
        return
    named = list(data.items()) if isinstance(data, dict) else [(name, entry) for entry in data]
    # A table is a list, or a map from ids to records.
    if isinstance(data, list) or all(isinstance(entry, dict) for _, entry in named):
        _add_table([entry for _, entry in named], record, name)
    for key, entry in named:
        _add_totals(entry, record, key, depth + 1)


def _add_table(entries: list[Any], record: ResultFields, name: str) -> None:
    if len(entries) < 2:
        return
    record.counts.setdefault(len(entries), f"the number of entries in {name}")
    columns = defaultdict(list)
    for entry in entries:
        for key, leaf in leaves(entry):
            columns[key].append(leaf)
    for key, column in columns.items():
        if all(isinstance(leaf, bool) for leaf in column):
            record.counts.setdefault(column.count(True), f"the number of entries in {name} where {key} is true")
        elif len(column) > 1 and all(map(_is_number, column)):
            terms = f"the sum of {key or name}"
            if len(column) <= _MOST_TERMS_SHOWN:
                terms = " + ".join(map(shown, column)).replace("+ -", "− ")
            record.sums.setdefault(round(abs(sum(column)), 6), terms)
