"""Sequences of integers held as half-open ranges.

A call's input is mostly its parent's plus a little, so it is a few runs of block numbers however long the history
is. Where history was edited in many places it is many runs, and is held as a tree that shares most of itself with the
parent's. Everything here costs time in the runs that differ, which keeps analyses from growing with calls × history.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise, starmap

from inview.models.facts.run_trees import (
    RunTree,
    compared,
    fused,
    merged,
    size_of,
    sliced,
    sliced_runs,
    spliced,
    tree_of,
)

Run = tuple[int, int]
Runs = tuple[Run, ...] | RunTree

_MOST_RUNS_IN_TUPLE = 32


def join(*sequences: Iterable[Run]) -> Runs:
    """Concatenate in order, fusing runs that touch."""
    if RunTree not in map(type, sequences):
        joined = fused(chain(*sequences))
        return joined if len(joined) <= _MOST_RUNS_IN_TUPLE else tree_of(joined)
    tree = RunTree()
    for runs in sequences:
        tree += runs if isinstance(runs, RunTree) else fused(runs)
    return _plain_if_short(tree)


def of(numbers: Iterable[int]) -> tuple[Run, ...]:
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
    return fused([*found, (start, stop)])


def members(runs: Iterable[Run]) -> Iterator[int]:
    return chain.from_iterable(starmap(range, runs))


def size(runs: Runs) -> int:
    """How many members there are."""
    return runs.size if isinstance(runs, RunTree) else size_of(runs)


def between(runs: Runs, first: int, end: int | None = None) -> Runs:
    """The members at the places from `first` up to `end`, as a slice of a list has them."""
    if end is None:
        end = size(runs)
    if isinstance(runs, RunTree):
        return _plain_if_short(sliced(runs, first, end))
    return sliced_runs(runs, first, end)


def holds(runs: Iterable[Run], number: int) -> bool:
    if isinstance(runs, RunTree):
        return place_of(runs, number) is not None
    for start, stop in runs:  # noqa: SIM110 - a loop is twice as quick, and this is called very often
        if start <= number < stop:
            return True
    return False


def place_of(runs: Runs, number: int) -> int | None:
    """How many members come before this one. None if it is not there."""
    if isinstance(runs, RunTree):
        return _place_in_tree(runs, number)
    before = 0
    for start, stop in runs:
        if start <= number < stop:
            return before + number - start
        before += stop - start
    return None


def replaced(runs: Runs, old: Sequence[int], new: Iterable[int]) -> Runs:
    """The runs with `new` in place of `old`, whose numbers stand side by side. Unchanged if `old` is not there."""
    place = place_of(runs, old[0])
    if place is None:
        return runs
    if isinstance(runs, RunTree):
        return _plain_if_short(spliced(runs, place, place + len(old), of(new)))
    return join(between(runs, 0, place), of(new), between(runs, place + len(old)))


def among(numbers: Sequence[int], runs: Runs) -> Iterator[int]:
    """Those of the sorted numbers that the runs hold, the last first."""
    if not numbers:
        return
    backwards: Iterable[Run] = reversed(runs)
    if isinstance(runs, RunTree):
        near = runs.runs_near(lambda start, stop: bisect_left(numbers, start) < bisect_left(numbers, stop))
        backwards = (run for _, run in near)
    for start, stop in backwards:
        for place in reversed(range(bisect_left(numbers, start), bisect_left(numbers, stop))):
            yield numbers[place]


def holds_any(runs: Runs, numbers: Sequence[int]) -> bool:
    """Whether the runs hold one of the sorted numbers."""
    return next(among(numbers, runs), None) is not None


def union(*sequences: Iterable[Run]) -> tuple[Run, ...]:
    """The members of any sequence, sorted, each once."""
    return merged(chain.from_iterable(_unvisited(sequences)))


def minus(runs: Iterable[Run], removed: Iterable[Run]) -> tuple[Run, ...]:
    """The members of `runs` that are not in `removed`, sorted. A tree as `runs` must hold no number twice."""
    if isinstance(removed, RunTree):
        if isinstance(runs, RunTree):
            runs, removed = _unshared(runs, removed)
        else:
            runs = union(runs)
            removed = _overlapping(removed, runs)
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


def difference(runs: Runs, before: Runs) -> tuple[tuple[Run, ...], tuple[Run, ...]]:
    """The members that `runs` has gained on `before`, and those it has lost, sorted. Neither holds a number twice."""
    mine: Iterable[Run] = runs
    theirs: Iterable[Run] = before
    if isinstance(runs, RunTree) and isinstance(before, RunTree):
        mine, theirs = _unshared(runs, before)
    new = set(mine).difference(theirs)
    old = set(theirs).difference(mine)
    return minus(new, old), minus(old, new)


def shared_start(one: Runs, other: Runs) -> int:
    """How many members two sequences start with in common."""
    shared = 0
    mine: Iterable[Run] = one
    theirs: Iterable[Run] = other
    if isinstance(one, RunTree) and isinstance(other, RunTree):
        nodes, other_nodes, _ = compared(one, other)
        while nodes and other_nodes and nodes[0] is other_nodes[0]:
            shared += nodes.pop(0).size
            other_nodes.pop(0)
        mine = chain(*nodes)
        theirs = chain(*other_nodes)
    for (start, stop), (other_start, other_stop) in zip(mine, theirs, strict=False):
        if start != other_start:
            break
        shared += min(stop, other_stop) - start
        if stop != other_stop:
            break
    return shared


def has_repeat(runs: Runs, like: Runs = ()) -> bool:
    """Whether a number is there twice. `like` has none twice, and what the two share is not checked again."""
    fresh: Iterable[Run] = runs
    if isinstance(runs, RunTree) and isinstance(like, RunTree):
        fresh, dropped = _unshared(runs, like)
        if _overlapping(like, minus(fresh, dropped)):
            return True
    return any(one[1] > other[0] for one, other in pairwise(sorted(fresh)))


def lie_within(runs: Runs, end: int) -> bool:
    """Whether every run holds some numbers, all from 0 up to `end`."""
    return all(0 <= start < stop <= end for start, stop in (runs.cover if isinstance(runs, RunTree) else runs))


def as_changes(runs: Runs, base: Runs) -> tuple[Run, ...]:
    """The runs, with each stretch that is shared with `base` written as the negated end and first place there."""
    if not (isinstance(runs, RunTree) and isinstance(base, RunTree)):
        return tuple(runs)
    nodes, base_nodes, shared = compared(runs, base)
    ends = dict(zip(map(id, base_nodes), accumulate(node.size for node in base_nodes), strict=True))
    changes: list[Run] = []
    for node in nodes:
        if id(node) not in shared:
            changes += node.runs
            continue
        first = ends[id(node)] - node.size
        if first and changes and changes[-1][0] == -first:
            first = -changes.pop()[1]
        changes.append((-ends[id(node)], -first))
    return tuple(changes)


def with_changes(base: Runs, changes: Iterable[Run]) -> Runs:
    """The reverse of `as_changes`."""
    pieces: list[Runs] = []
    own: list[Run] = []
    for start, stop in changes:
        if start < 0:
            pieces += [tuple(own), sliced(tree_of(base), -stop, -start)]
            own = []
        else:
            own.append((start, stop))
    return join(*pieces, own)


class Renumbering:
    """Gives many sequences new numbers, and keeps what they share shared. `new_start` gives a run's new start."""

    def __init__(self, new_start: Callable[[int], int]) -> None:
        self._new_start = new_start
        # Each entry keeps its old node alive, so that no other can take its id.
        self._done: dict[int, tuple[RunTree, RunTree]] = {}

    def __call__(self, runs: Runs) -> Runs:
        return self._tree(runs) if isinstance(runs, RunTree) else fused(self._moved(runs))

    def _moved(self, runs: Iterable[Run]) -> Iterator[Run]:
        for start, stop in runs:
            first = self._new_start(start)
            yield first, first + stop - start

    def _tree(self, tree: RunTree) -> RunTree:
        if id(tree) not in self._done:
            if tree.halves:
                left, right = map(self._tree, tree.halves)
                is_same = left is tree.halves[0] and right is tree.halves[1]
                new = tree if is_same else left.followed_by(right)
            else:
                moved = fused(self._moved(tree.runs))
                new = tree if moved == tree.runs else RunTree(moved)
            self._done[id(tree)] = tree, new
        return self._done[id(tree)][1]


def _place_in_tree(tree: RunTree, number: int) -> int | None:
    if not holds(tree.cover, number):
        return None
    if not tree.halves:
        return place_of(tree.runs, number)
    left, right = tree.halves
    place = _place_in_tree(right, number)
    return _place_in_tree(left, number) if place is None else left.size + place


def _plain_if_short(tree: RunTree) -> Runs:
    return tuple(tree) if len(tree) <= _MOST_RUNS_IN_TUPLE else tree


def _unshared(one: RunTree, other: RunTree) -> tuple[list[Run], list[Run]]:
    """The runs of each tree that are in no node that both have."""
    mine, theirs, shared = compared(one, other)
    return (
        [run for node in mine if id(node) not in shared for run in node.runs],
        [run for node in theirs if id(node) not in shared for run in node.runs],
    )


def _overlapping(tree: RunTree, wanted: Sequence[Run]) -> list[Run]:
    """The tree's runs that have a number in common with some sorted runs."""
    stops = [stop for _, stop in wanted]

    def overlaps(start: int, stop: int) -> bool:
        place = bisect_left(stops, start + 1)
        return place < len(wanted) and wanted[place][0] < stop

    return [run for _, run in tree.runs_near(overlaps)]


def _unvisited(sequences: Iterable[Iterable[Run]]) -> Iterator[Iterable[Run]]:
    """The sequences in pieces, in any order, with each node that trees share given once."""
    visited: set[int] = set()
    waiting = list(sequences)
    while waiting:
        runs = waiting.pop()
        if not isinstance(runs, RunTree):
            yield runs
        elif id(runs) not in visited:
            visited.add(id(runs))
            waiting += (runs.runs, *runs.halves)
