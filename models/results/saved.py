"""The slow parts of an analysis as JSON, so that a stored trace opens without being counted and audited again.

They hold block and step numbers, so they fit only the same facts under the same policy and `analysis.VERSION`.
"""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from itertools import starmap
from operator import attrgetter
from types import GenericAlias
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from inview.models.analyses.audit.verdicts import Judgement
from inview.models.analyses.cost.money import Bill
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.budget import Budget
from inview.models.context.classification import Label
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.memory import hand_over
from inview.models.context.tokens.profiles import profile_for
from inview.models.facts.ids import stable_id
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding

# The saved properties of Analysis, each a list of one kind of record. Labels come early: steps need them.
_RECORDS: dict[str, type] = {
    "deliveries": Delivery,
    "labels": Label,
    "budgets": Budget,
    "origins": ValueOrigin,
    "judgements": Judgement,
    "bills": Bill,
    "_findings_under_any_limits": Finding,
}
# Only the checks behind the findings read it, and written out it would grow with values times blocks.
# It is its record's last field.
_LEFT_OUT = "all_holders"
_WITH_STEP = (ValueOrigin, Judgement, Bill)
"""These hold a whole step, which is saved as its number."""
# A long part is saved in pieces, so that a log that grows changes only a few of them.
_PIECE_ROWS = 2000


def saved_parts(analysis: Analysis) -> dict[str, str]:
    """Each part's JSON, by its key. A key also stands for the part's layout, so no other layout is ever read."""
    parts: dict[str, str] = {}
    for name, kind in _RECORDS.items():
        parts |= _pieces(_key(name, _columns(kind)), getattr(analysis, name), _row_getter(kind), _rows_adapter(kind))
    for profile, sizes in analysis.estimator.sizes_by_profile.items():
        parts |= _pieces(_key("sizes", profile), sorted(sizes.items()), tuple, _sizes_adapter())
    return parts


def restore(analysis: Analysis, parts: dict[str, str]) -> None:
    """Gives a new analysis its saved parts. One that is missing is worked out when it is asked for, as usual."""
    # A call that names no model has the profile of the call before it, or the default.
    for profile in map(profile_for, {None, *(call.model for call in analysis.trace.invocations)}):
        if (key := _key("sizes", profile)) in parts:
            analysis.estimator.sizes_by_profile[profile] = dict(_joined(key, parts, _sizes_adapter()))
    for name, kind in _RECORDS.items():
        if (key := _key(name, _columns(kind))) in parts:
            # A cached property keeps its value in the instance's dictionary.
            vars(analysis)[name] = _records(_joined(key, parts, _rows_adapter(kind)), kind, analysis)


def _pieces(
    key: str, records: list[Any], row_of: Callable[[Any], Any], adapter: TypeAdapter[list[Any]]
) -> dict[str, str]:
    pieces: dict[int, tuple[list[Any], str]] = {}
    earlier = hand_over((_pieces, key), pieces) or {}
    for start in range(0, max(1, len(records)), _PIECE_ROWS):
        piece = records[start : start + _PIECE_ROWS]
        if start in earlier and earlier[start][0] == piece:
            pieces[start] = earlier[start]
        else:
            pieces[start] = piece, adapter.dump_json(list(map(row_of, piece)), exclude_defaults=True).decode()
    return {_piece_key(key, start): text for start, (_, text) in pieces.items()}


def _joined(key: str, parts: dict[str, str], adapter: TypeAdapter[list[Any]]) -> list[Any]:
    rows = adapter.validate_json(parts[key])
    while rows and (text := parts.get(_piece_key(key, len(rows)))):
        rows += adapter.validate_json(text)
    return rows


def _piece_key(key: str, first_row: int) -> str:
    return f"{key} {first_row}" if first_row else key


def _records(rows: list[tuple[Any, ...]], kind: Any, analysis: Analysis) -> list[Any]:
    if kind is Label:
        # A trace has only a few different ones.
        return list(starmap(cache(Label), rows))
    if kind in _WITH_STEP:
        place, steps = _columns(kind).index("step"), analysis.steps
        return [kind(*row[:place], steps[row[place] - 1], *row[place + 1 :]) for row in rows]
    return list(starmap(kind, rows))


def _row_getter(kind: type) -> Callable[[Any], Any]:
    return attrgetter(*("step.number" if name == "step" and kind in _WITH_STEP else name for name in _columns(kind)))


def _key(name: str, layout: object) -> str:
    return f"{name.strip('_')} {stable_id(layout, length=8)}"


@cache
def _columns(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if field.name != _LEFT_OUT)


@cache
def _rows_adapter(kind: type) -> TypeAdapter[list[tuple[Any, ...]]]:
    hints = get_type_hints(kind) | {"step": int}
    row: Any = GenericAlias(tuple, tuple(hints[name] for name in _columns(kind)))
    return TypeAdapter(list[row])


@cache
def _sizes_adapter() -> TypeAdapter[list[tuple[int, int | None]]]:
    return TypeAdapter(list[tuple[int, int | None]])
