"""Sequences of integers held as half-open ranges.

A call's input is mostly its parent's plus a little, so it is a few runs of block numbers however long the history
is. Everything here costs time in the number of runs, which keeps analyses from growing with calls × history.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

Run = tuple[int, int]
Runs = tuple[Run, ...]


def join(*sequences: Iterable[Run]) -> Runs:
    """Concatenate in order, fusing runs that touch."""
    joined: list[Run] = []
    for start, stop in chain(*sequences):
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], stop)
        elif start < stop:
            joined.append((start, stop))
    return tuple(joined)


def of(numbers: Iterable[int]) -> Runs:
    """The numbers as runs, in the order given."""
    # The usual case, one unbroken run, is far quicker to test than to walk.
    if isinstance(numbers, list) and numbers and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return ((numbers[0], numbers[-1] + 1),)
    found: list[Run] = []
    start = stop = 0
    for number in numbers:
        if number != stop:
            found.append((start, stop))
            start = number
        stop = number + 1
    return join(found, [(start, stop)])


def members(runs: Iterable[Run]) -> Iterator[int]:
    return chain.from_iterable(range(start, stop) for start, stop in runs)


def holds(runs: Iterable[Run], number: int) -> bool:
    return any(start <= number < stop for start, stop in runs)


def union(*sequences: Iterable[Run]) -> Runs:
    """The members of any sequence, sorted, each once."""
    merged: list[Run] = []
    for start, stop in sorted(chain(*sequences)):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return tuple(merged)


def minus(runs: Iterable[Run], removed: Iterable[Run]) -> Runs:
    """The members of `runs` that are not in `removed`, sorted."""
    holes = union(removed)
    next_hole = 0
    kept: list[Run] = []
    for start, stop in union(runs):
        while next_hole < len(holes) and holes[next_hole][0] < stop:
            hole_start, hole_stop = holes[next_hole]
            if hole_start > start:
                kept.append((start, hole_start))
            start = max(start, hole_stop)
            if hole_stop > stop:
                break
            next_hole += 1
        if start < stop:
            kept.append((start, stop))
    return tuple(kept)
