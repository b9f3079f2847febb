"""Shows how a number follows from a few others.

Enough numbers can make any number. So the fewer digits a figure has, the fewer numbers a working may draw on.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Self

from inview.models.analyses.origins.records import shown

# Between common units: of share, size, time, length and weight.
_FACTORS = (100, 1000, 10**6, 10**9, 1024, 1024**2, 1024**3, 60, 3600, 86400, 1.609344, 1609.344, 2.54, 0.3048, 2.20462)
# By a figure's digits: how many numbers may be tried in twos, in threes, and each by itself for a rounding.
_MOST_FOR_PAIRS = (0, 3, 6, 12, 24, 40)
_MOST_FOR_TRIPLES = (0, 0, 3, 6, 10, 16)
_MOST_FOR_ROUNDING = (0, 12, 40, 400, 4000, 40000)
_MOST_FOR_CONVERSION = (0, 0, 8, 40, 400, 4000)
_LONGEST_SUM = 20

_Attempt = tuple[float, str, tuple[float, ...]]


@dataclass(frozen=True, slots=True)
class WrittenNumber:
    """A number without its sign, and how exactly it was written."""

    size: float
    decimals: int

    @classmethod
    def of(cls, written: str) -> Self:
        return cls(float(written.replace(",", "")), len(written.partition(".")[2]))

    @property
    def slack(self) -> float:
        """How far a number can be from it and still round to it."""
        return 0.5 * 10.0**-self.decimals + 1e-9

    @property
    def digits(self) -> str:
        return f"{self.size:.{self.decimals}f}".replace(".", "").lstrip("0")

    def allows(self, limits: tuple[int, ...], *, zeros_count: bool = True) -> int:
        digits = self.digits if zeros_count else self.digits.rstrip("0")
        return limits[min(len(digits), len(limits) - 1)]


def combined(figure: WrittenNumber, near: Sequence[float], counts: Sequence[float]) -> str | None:
    """The simplest working from several numbers. `near` has the likeliest first, and `counts` are small multipliers."""
    operands = [number for number in near if number and number != figure.size]
    size, slack = figure.size, figure.slack
    exact_slack = min(slack, 0.0051)
    for result, form, numbers in _exact(figure, operands, counts):
        if abs(result - size) <= exact_slack:
            return form.format(*map(shown, numbers))
    if figure.decimals or figure.size <= 100:
        for result, form, numbers in _ratios(list(dict.fromkeys(operands))[: figure.allows(_MOST_FOR_TRIPLES)]):
            if abs(result - size) <= slack:
                return form.format(*map(shown, numbers))
    return None


def restated(figure: WrittenNumber, ordered: Sequence[float]) -> str | None:
    """The working by which the figure is one of the sorted numbers, rounded or in another unit."""
    if not ordered:
        return None
    size, slack = figure.size, figure.slack
    number = _within(ordered, size, max(slack, _slack_of_zeros(figure)))
    if number and len(ordered) <= figure.allows(_MOST_FOR_ROUNDING, zeros_count=False):
        return f"{shown(number)}, rounded"
    if len(ordered) <= figure.allows(_MOST_FOR_CONVERSION):
        for factor in _FACTORS:
            if number := _within(ordered, size * factor, slack * factor):
                return f"{shown(number)} ÷ {shown(factor)}"
            if number := _within(ordered, size / factor, slack / factor):
                return f"{shown(number)} × {shown(factor)}"
    return None


def could_restate(figure: WrittenNumber, number: float) -> bool:
    """Whether the figure may be the number, rounded or in another unit. It errs towards yes, to accuse nobody."""
    if abs(number - figure.size) <= max(figure.slack, _slack_of_zeros(figure)):
        return True
    # Weeks, months and days, and milliseconds as minutes, are too common in small numbers to prove a working.
    factors = [*_FACTORS, 7, 12, 24, 30, 365, 60_000]
    if len(figure.digits) < 3:
        # In inches or pounds, one small number is too often near another.
        factors = [factor for factor in factors if factor % 1 == 0]
    return any(
        abs(number / factor - figure.size) <= min(figure.slack, figure.size / 20)
        or abs(number * factor - figure.size) <= figure.slack
        for factor in factors
    )


def _exact(figure: WrittenNumber, operands: list[float], counts: Sequence[float]) -> Iterator[_Attempt]:
    distinct = list(dict.fromkeys(operands))
    many, few = distinct[: figure.allows(_MOST_FOR_PAIRS)], distinct[: figure.allows(_MOST_FOR_TRIPLES)]
    for one, other in combinations(many, 2):
        yield one + other, "{} + {}", (one, other)
        yield abs(one - other), "{} − {}", (max(one, other), min(one, other))
        yield one * other, "{} × {}", (one, other)
    for count in counts:
        for number in many:
            yield number * count, "{} × {}", (number, count)
            yield number / count, "{} ÷ {}", (number, count)
    for length in range(3, min(len(operands), _LONGEST_SUM) + 1):
        yield sum(operands[:length]), " + ".join(["{}"] * length), tuple(operands[:length])
    for three in combinations(few, 3):
        yield sum(three), "{} + {} + {}", three
    for one, other in combinations(few, 2):
        larger, smaller = max(one, other), min(one, other)
        for count in counts:
            yield (one + other) * count, "({} + {}) × {}", (one, other, count)
            yield (larger - smaller) * count, "({} − {}) × {}", (larger, smaller, count)
    if len(figure.digits) >= 4:
        for one, other, third in permutations(few[:8], 3):
            yield one + other - third, "{} + {} − {}", (one, other, third)
        for one, other, third, fourth in permutations(few[:5], 4):
            yield one + other - third - fourth, "{} + {} − {} − {}", (one, other, third, fourth)


def _ratios(operands: list[float]) -> Iterator[_Attempt]:
    for one, other in combinations(operands, 2):
        larger, smaller = max(one, other), min(one, other)
        yield larger / smaller, "{} ÷ {}", (larger, smaller)
        yield smaller / larger, "{} ÷ {}", (smaller, larger)
        yield 100 * smaller / larger, "{} of {}, in per cent", (smaller, larger)
        yield 100 * (larger - smaller) / smaller, "the rise from {} to {}, in per cent", (smaller, larger)
        yield 100 * (larger - smaller) / larger, "the fall from {} to {}, in per cent", (larger, smaller)
        if smaller < 100:
            yield larger * smaller / 100, "{}% of {}", (smaller, larger)


def _slack_of_zeros(figure: WrittenNumber) -> float:
    """How far a figure that ends in zeros can be from its number, as 17,000 is from 17,054."""
    if figure.decimals or figure.size < 100:
        return 0
    unit = 10.0 ** (len(figure.digits) - len(figure.digits.rstrip("0")))
    return min(unit / 2, figure.size / 10)


def _within(ordered: Sequence[float], middle: float, slack: float) -> float | None:
    place = bisect_left(ordered, middle - slack)
    if place < len(ordered) and ordered[place] <= middle + slack:
        return ordered[place]
    return None
