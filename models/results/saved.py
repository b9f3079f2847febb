"""The slow parts of an analysis as JSON, so that a stored trace opens without being counted and audited again.

They hold block and step numbers, so they fit only the same facts under the same policy and `analysis.VERSION`.
"""

from dataclasses import fields
from functools import cache
from types import GenericAlias
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from inview.models.analyses.audit.verdicts import Judgement
from inview.models.analyses.cost.money import Bill
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.budget import Budget
from inview.models.context.classification import Label
from inview.models.context.deliveries.delivery import Delivery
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
_LEFT_OUT = "all_holders"
_WITH_STEP = (ValueOrigin, Judgement, Bill)
"""These hold a whole step, which is saved as its number."""


def saved_parts(analysis: Analysis) -> dict[str, str]:
    """Each part's JSON, by its key. A key also stands for the part's layout, so no other layout is ever read."""
    parts = {}
    for name, kind in _RECORDS.items():
        rows = [_row(record, kind) for record in getattr(analysis, name)]
        parts[_key(name, _columns(kind))] = _rows_adapter(kind).dump_json(rows, exclude_defaults=True).decode()
    for profile, sizes in analysis.estimator.sizes_by_profile.items():
        parts[_key("sizes", profile)] = _sizes_adapter().dump_json(sizes).decode()
    return parts


def restore(analysis: Analysis, parts: dict[str, str]) -> None:
    """Gives a new analysis its saved parts. One that is missing is worked out when it is asked for, as usual."""
    # A call that names no model has the profile of the call before it, or the default.
    for profile in map(profile_for, {None, *(call.model for call in analysis.trace.invocations)}):
        if text := parts.get(_key("sizes", profile)):
            analysis.estimator.sizes_by_profile[profile] = _sizes_adapter().validate_json(text)
    for name, kind in _RECORDS.items():
        if text := parts.get(_key(name, _columns(kind))):
            # A cached property keeps its value in the instance's dictionary.
            vars(analysis)[name] = [_record(row, kind, analysis) for row in _rows_adapter(kind).validate_json(text)]


def _row(record: Any, kind: type) -> tuple[Any, ...]:
    values = {name: getattr(record, name) for name in _columns(kind)}
    if kind in _WITH_STEP:
        values["step"] = record.step.number
    return tuple(values.values())


def _record(row: tuple[Any, ...], kind: type, analysis: Analysis) -> Any:
    values = dict(zip(_columns(kind), row, strict=True))
    if kind in _WITH_STEP:
        values["step"] = analysis.steps[values["step"] - 1]
    return kind(**values)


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
def _sizes_adapter() -> TypeAdapter[dict[int, int | None]]:
    return TypeAdapter(dict[int, int | None])
