"""A figure that knows how far it can be trusted."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Figure:
    value: float | None
    estimated: bool = False
    incomplete: bool = False
    """Some of its terms are unknown, so it is a lower bound."""
    traces: int = 1
    """How many traces it is the mean of. Those in which it is unknown are left out."""
    low: float | None = None
    high: float | None = None


UNKNOWN = Figure(None, traces=0)


def total(terms: Iterable[float | None], *, estimated: bool = False) -> Figure:
    """The sum of the known terms. With no terms it is 0, and with only unknown ones it is unknown."""
    given = list(terms)
    known = [term for term in given if term is not None]
    if given and not known:
        return UNKNOWN
    return Figure(sum(known), estimated=estimated and any(known), incomplete=len(known) < len(given))


def mean(figures: Sequence[Figure]) -> Figure:
    values = [figure.value for figure in figures if figure.value is not None]
    if len(figures) == 1 or not values:
        return figures[0]
    estimated = any(one.estimated for one in figures)
    incomplete = any(one.incomplete for one in figures)
    return Figure(statistics.mean(values), estimated, incomplete, len(values), min(values), max(values))
