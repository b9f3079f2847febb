"""Long sequences of runs, as balanced trees that share whatever they have in common.

Where old results are replaced one by one, an input alternates between old blocks and new ones, and no numbering makes
it a few runs. A copy for each call would grow with calls × history. A tree is never changed: an edit makes new nodes
on one path and keeps the rest, and two inputs are compared by passing over the nodes that both have.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, starmap
from operator import sub

Run = tuple[int, int]

_RUNS_IN_LEAF = 16
_RUNS_IN_COVER = 4


class RunTree:
    """A sequence of runs that reads like a tuple of them. A leaf has `runs`, and any other node has two `halves`."""

    __slots__ = ("_cover", "halves", "height", "run_count", "runs", "size")

    def __init__(self, runs: tuple[Run, ...] = (), halves: "tuple[RunTree, ...]" = ()) -> None:
        self.runs = runs
        self.halves = halves
        self._cover: tuple[Run, ...] | None = None
        self.height: int = 0
        self.run_count: int = len(runs)
        self.size: int
        """How many numbers it holds."""
        if halves:
            left, right = halves
            self.height = max(left.height, right.height) + 1
            self.run_count = left.run_count + right.run_count
            self.size = left.size + right.size
        else:
            self.size = size_of(runs)

    @property
    def cover(self) -> tuple[Run, ...]:
        """A few sorted runs that hold all of its numbers, and maybe more. A search passes over a node by them."""
        if self._cover is None:
            inner = self.halves[0].cover + self.halves[1].cover if self.halves else self.runs
            self._cover = _bridged(merged(inner))
        return self._cover

    def runs_near(self, is_wanted: Callable[[int, int], bool]) -> Iterator[tuple[int, Run]]:
        """Each run that is wanted, with how many numbers precede it, the last first.

        `is_wanted` is given a start and a stop. It must hold for any range around one for which it holds.
        """
        waiting = [(self, self.size)]
        while waiting:
            node, end = waiting.pop()
            if not any(is_wanted(start, stop) for start, stop in node.cover):
                continue
            if node.halves:
                left, right = node.halves
                waiting += [(left, end - right.size), (right, end)]
            for start, stop in reversed(node.runs):
                end -= stop - start
                if is_wanted(start, stop):
                    yield end, (start, stop)

    def followed_by(self, other: "RunTree") -> "RunTree":
        """As `+`, but it keeps the leaves of both unless their runs touch."""
        if next(reversed(self))[1] == next(iter(other))[0]:
            return self + other
        return _linked(self, other)

    def _leaves(self, *, backwards: bool = False) -> "Iterator[RunTree]":
        waiting = [self]
        while waiting:
            node = waiting.pop()
            if node.halves:
                waiting += node.halves if backwards else reversed(node.halves)
            else:
                yield node

    def __iter__(self) -> Iterator[Run]:
        return chain.from_iterable(leaf.runs for leaf in self._leaves())

    def __reversed__(self) -> Iterator[Run]:
        return chain.from_iterable(reversed(leaf.runs) for leaf in self._leaves(backwards=True))

    def __len__(self) -> int:
        return self.run_count

    def __add__(self, other: Iterable[Run]) -> "RunTree":
        return _concatenated(self, tree_of(other))

    def __radd__(self, other: Iterable[Run]) -> "RunTree":
        return _concatenated(tree_of(other), self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RunTree | tuple) and len(self) == len(other) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))


def tree_of(runs: Iterable[Run]) -> RunTree:
    if isinstance(runs, RunTree):
        return runs
    listed = tuple(runs)
    if len(listed) <= _RUNS_IN_LEAF:
        return RunTree(listed)
    middle = len(listed) // 2
    return _linked(tree_of(listed[:middle]), tree_of(listed[middle:]))


def size_of(runs: Iterable[Run]) -> int:
    """How many numbers the runs hold: each start less its stop is minus its length."""
    return -sum(starmap(sub, runs))


def fused(runs: Iterable[Run]) -> tuple[Run, ...]:
    """The runs in their order, with those that touch made one."""
    joined: list[Run] = []
    for start, stop in runs:
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], stop)
        elif start < stop:
            joined.append((start, stop))
    return tuple(joined)


def merged(runs: Iterable[Run]) -> tuple[Run, ...]:
    """The runs sorted, with those that touch or overlap made one."""
    found: list[Run] = []
    for start, stop in sorted(runs):
        if found and start <= found[-1][1]:
            found[-1] = (found[-1][0], max(stop, found[-1][1]))
        else:
            found.append((start, stop))
    return tuple(found)


def sliced_runs(runs: Iterable[Run], first: int, end: int) -> tuple[Run, ...]:
    """The numbers at the places from `first` up to `end`."""
    kept = []
    place = 0
    for start, stop in runs:
        if place >= end:
            break
        following = place + stop - start
        if following > first and first < end:
            kept.append((start + max(first - place, 0), stop - max(following - end, 0)))
        place = following
    return tuple(kept)


def sliced(tree: RunTree, first: int, end: int) -> RunTree:
    """The numbers at the places from `first` up to `end`."""
    if first <= 0 and end >= tree.size:
        return tree
    if not tree.halves:
        return RunTree(sliced_runs(tree.runs, first, end))
    left, right = tree.halves
    if end <= left.size:
        return sliced(left, first, end)
    if first >= left.size:
        return sliced(right, first - left.size, end - left.size)
    return _linked(sliced(left, first, end), sliced(right, 0, end - left.size))


def spliced(tree: RunTree, first: int, end: int, new: Iterable[Run]) -> RunTree:
    """The tree with `new` at the places from `first` up to `end`. Only the path down to them is made anew."""
    if tree.halves:
        left, right = tree.halves
        # An edit at the edge of a half can make runs touch across it.
        if end < left.size:
            return _linked(spliced(left, first, end, new), right)
        if first > left.size:
            return _linked(left, spliced(right, first - left.size, end - left.size, new))
        return sliced(tree, 0, first) + new + sliced(tree, end, tree.size)
    return tree_of(fused((*sliced_runs(tree.runs, 0, first), *new, *sliced_runs(tree.runs, end, tree.size))))


def compared(one: RunTree, other: RunTree) -> tuple[list[RunTree], list[RunTree], set[int]]:
    """Each tree as a list of nodes in order, and the `id` of every node that both have. The other nodes are leaves."""
    mine = [one]
    theirs = [other]
    for height in range(max(one.height, other.height), 0, -1):
        shared = set(map(id, mine)).intersection(map(id, theirs))
        mine = _opened(mine, height, shared)
        theirs = _opened(theirs, height, shared)
    return mine, theirs, set(map(id, mine)).intersection(map(id, theirs))


def _opened(nodes: list[RunTree], height: int, shared: set[int]) -> list[RunTree]:
    opened: list[RunTree] = []
    for node in nodes:
        if node.height == height and id(node) not in shared:
            opened += node.halves
        else:
            opened.append(node)
    return opened


def _concatenated(left: RunTree, right: RunTree) -> RunTree:
    """Joins two trees. The leaves that meet are made anew if their runs touch, or if they fit in one."""
    if not left.run_count or not right.run_count:
        return left if left.run_count else right
    last = left
    while last.halves:
        last = last.halves[1]
    first = right
    while first.halves:
        first = first.halves[0]
    if last.runs[-1][1] != first.runs[0][0] and last.run_count + first.run_count > _RUNS_IN_LEAF:
        return _linked(left, right)
    seam = tree_of(fused(last.runs + first.runs))
    return _linked(_with_last_leaf(left, seam), sliced(right, first.size, right.size))


def _with_last_leaf(tree: RunTree, new: RunTree) -> RunTree:
    return _linked(tree.halves[0], _with_last_leaf(tree.halves[1], new)) if tree.halves else new


def _linked(left: RunTree, right: RunTree) -> RunTree:
    """One tree after the other, with the heights of any node's halves at most 1 apart."""
    if not left.run_count or not right.run_count:
        return left if left.run_count else right
    if left.height > right.height + 1:
        return _rotated(left.halves[0], _linked(left.halves[1], right))
    if right.height > left.height + 1:
        return _rotated(_linked(left, right.halves[0]), right.halves[1])
    return _node(left, right)


def _rotated(left: RunTree, right: RunTree) -> RunTree:
    """Links two trees whose heights are at most 2 apart."""
    if left.height > right.height + 1:
        outer, inner = left.halves
        if outer.height >= inner.height:
            return _node(outer, _node(inner, right))
        return _node(_node(outer, inner.halves[0]), _node(inner.halves[1], right))
    if right.height > left.height + 1:
        inner, outer = right.halves
        if outer.height >= inner.height:
            return _node(_node(left, inner), outer)
        return _node(_node(left, inner.halves[0]), _node(inner.halves[1], outer))
    return _node(left, right)


def _node(left: RunTree, right: RunTree) -> RunTree:
    return RunTree((), (left, right))


def _bridged(runs: tuple[Run, ...]) -> tuple[Run, ...]:
    """Sorted runs with all but the widest gaps filled."""
    if len(runs) <= _RUNS_IN_COVER:
        return runs
    by_gap = sorted(range(1, len(runs)), key=lambda place: runs[place - 1][1] - runs[place][0])
    starts = [0, *sorted(by_gap[: _RUNS_IN_COVER - 1])]
    return tuple((runs[first][0], runs[end - 1][1]) for first, end in zip(starts, [*starts[1:], 0], strict=True))
