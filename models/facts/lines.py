"""Sets of an artifact's lines, as inclusive pairs."""

from inview.models.facts import runs
from inview.models.facts.trace import Lines


def as_lines(numbers: list[int]) -> Lines:
    return tuple((start, stop - 1) for start, stop in runs.of(sorted(set(numbers))))


def merged(*sets: Lines) -> Lines:
    joined = runs.union((first, last + 1) for lines in sets for first, last in lines if first <= last)
    return tuple((start, stop - 1) for start, stop in joined)


def uncovered(wanted: Lines, held: Lines) -> Lines:
    missing = runs.minus(((first, last + 1) for first, last in wanted), ((first, last + 1) for first, last in held))
    return tuple((start, stop - 1) for start, stop in missing)
