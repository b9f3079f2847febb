"""Shows how a number follows from a few others. Enough numbers can make any number, so callers give few."""

from collections.abc import Iterator, Sequence
from itertools import combinations

# Between common units: of size, time, share, length and weight.
_FACTORS = (100, 1000, 10**6, 10**9, 1024, 1024**2, 1024**3, 60, 3600, 1.609344, 1609.344, 2.54, 0.3048, 2.20462)
_MOST_FOR_TRIPLES = 14


def working(target: float, decimals: int, near: Sequence[float]) -> str | None:
    """The simplest working that gives the target, as it was rounded. `near` has the likeliest numbers first."""
    slack = 0.5 * 10**-decimals + 1e-9
    operands = [number for number in dict.fromkeys(near) if number and number != target]
    for result, form, numbers in _exact(operands):
        if abs(result - target) < 0.005:
            return form.format(*map(_shown, numbers))
    for result, form, numbers in _rounded(operands):
        if abs(result - target) <= slack:
            return form.format(*map(_shown, numbers))
    return _round_figure(target, operands)


def _exact(operands: list[float]) -> Iterator[tuple[float, str, tuple[float, ...]]]:
    for one, other in combinations(operands, 2):
        larger, smaller = max(one, other), min(one, other)
        yield one + other, "{} + {}", (one, other)
        yield larger - smaller, "{} − {}", (larger, smaller)
        yield one * other, "{} × {}", (one, other)
        yield larger / smaller, "{} ÷ {}", (larger, smaller)
    for three in combinations(operands[:_MOST_FOR_TRIPLES], 3):
        yield sum(three), "{} + {} + {}", three
    for count in range(4, len(operands) + 1):
        yield sum(operands[:count]), " + ".join(["{}"] * count), tuple(operands[:count])


def _rounded(operands: list[float]) -> Iterator[tuple[float, str, tuple[float, ...]]]:
    for number in operands:
        yield number, "{}, rounded", (number,)
    for number in operands:
        for factor in _FACTORS:
            yield number / factor, "{} ÷ {}", (number, factor)
            yield number * factor, "{} × {}", (number, factor)
    for one, other in combinations(operands[:_MOST_FOR_TRIPLES], 2):
        larger, smaller = max(one, other), min(one, other)
        yield 100 * smaller / larger, "{} of {}, in per cent", (smaller, larger)


def _round_figure(target: float, operands: list[float]) -> str | None:
    """A figure that ends in zeros, such as 17,000 for 17,054."""
    if not target or not target.is_integer():
        return None
    digits = str(int(target))
    unit = 10 ** (len(digits) - len(digits.rstrip("0")))
    for number in operands:
        if unit > 1 and abs(number - target) <= min(unit / 2, target / 10):
            return f"{_shown(number)}, rounded"
    return None


def _shown(number: float) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")
