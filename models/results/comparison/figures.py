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
    """No terms add up to 0. Terms that are all unknown do not."""
    given = list(terms)
    known = [term for term in given if term is not None]
    return Figure(sum(known), estimated and any(known), len(known) < len(given)) if known or not given else UNKNOWN


def mean(figures: Sequence[Figure]) -> Figure:
    values = [figure.value for figure in figures if figure.value is not None]
    if len(figures) == 1 or not values:
        return figures[0]
    estimated, incomplete = any(one.estimated for one in figures), any(one.incomplete for one in figures)
    return Figure(statistics.mean(values), estimated, incomplete, len(values), min(values), max(values))
