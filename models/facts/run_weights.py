"""Sums of a weight for each member of some runs. A node that several trees share is added up once."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from inview.models.facts.run_trees import Run, RunTree
from inview.models.facts.runs import Runs, members

_NUMBERS_IN_GROUP = 256


class _RunSums:
    def __init__(self) -> None:
        # Each entry keeps its node alive, so that no other can take its id.
        self._totals: dict[int, tuple[RunTree, int]] = {}

    def total(self, runs: Runs) -> int:
        if not isinstance(runs, RunTree):
            total = 0
            for start, stop in runs:
                total += self._of_run(start, stop)
            return total
        if id(runs) not in self._totals:
            self._totals[id(runs)] = runs, self._of_node(runs)
        return self._totals[id(runs)][1]

    def before(self, runs: Runs, place: int) -> int:
        """The weight of the first `place` members."""
        total = 0
        while isinstance(runs, RunTree):
            if not runs.halves:
                runs = runs.runs
            elif place <= runs.halves[0].size:
                runs = runs.halves[0]
            else:
                left, runs = runs.halves
                total += self.total(left)
                place -= left.size
        for start, stop in runs:
            if place <= stop - start:
                return total + self._of_run(start, start + place)
            total += self._of_run(start, stop)
            place -= stop - start
        return total

    def _of_node(self, node: RunTree) -> int:
        return sum(map(self.total, node.halves)) if node.halves else self.total(node.runs)

    def _of_run(self, start: int, stop: int) -> int:
        raise NotImplementedError


class Weights(_RunSums):
    """A fixed weight for each number from 0 on. None is negative."""

    def __init__(self, weights: Iterable[int]) -> None:
        super().__init__()
        self._ends = [0, *accumulate(weights)]

    def count_within(self, runs: Runs, weight: int) -> int:
        """The most members, from the first on, that together weigh no more than this."""
        count = 0
        while isinstance(runs, RunTree):
            if not runs.halves:
                runs = runs.runs
            elif weight < self.total(runs.halves[0]):
                runs = runs.halves[0]
            else:
                left, runs = runs.halves
                weight -= self.total(left)
                count += left.size
        for start, stop in runs:
            if weight < self._of_run(start, stop):
                return count + bisect_right(self._ends, self._ends[start] + weight) - 1 - start
            weight -= self._of_run(start, stop)
            count += stop - start
        return count

    def outermost(self, runs: Runs) -> list[int]:
        """The first and the last member that weigh something, which may be the same. Empty if none does."""
        if not self.total(runs):
            return []
        start, _ = self._outer_run(runs, 0)
        _, stop = self._outer_run(runs, -1)
        return [bisect_right(self._ends, self._ends[start]) - 1, bisect_left(self._ends, self._ends[stop]) - 1]

    def _outer_run(self, runs: Runs, side: int) -> Run:
        """Of the runs that weigh something, the first if `side` is 0, and the last if it is -1."""
        while isinstance(runs, RunTree):
            runs = [half for half in runs.halves if self.total(half)][side] if runs.halves else runs.runs
        return [run for run in runs if self._of_run(*run)][side]

    def _of_run(self, start: int, stop: int) -> int:
        return self._ends[stop] - self._ends[start]


class ChangingWeights(_RunSums):
    """A weight for each of `count` numbers, 0 at first. A change forgets the sums of the nodes that hold its number."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._weights = [0] * count
        self._by_group = [0] * (count // _NUMBERS_IN_GROUP + 1)
        self._known: dict[int, RunTree] = {}
        self._leaves_by_number: dict[int, list[int]] = defaultdict(list)
        self._parents: dict[int, list[int]] = defaultdict(list)

    def add(self, number: int, weight: int) -> None:
        self._weights[number] += weight
        self._by_group[number // _NUMBERS_IN_GROUP] += weight
        stale = list(self._leaves_by_number.get(number, ()))
        while stale:
            node_id = stale.pop()
            self._totals.pop(node_id, None)
            stale += self._parents.pop(node_id, ())

    def _of_node(self, node: RunTree) -> int:
        node_id = id(node)
        for half in node.halves:
            self._parents[id(half)].append(node_id)
        if node_id not in self._known:
            self._known[node_id] = node
            for number in members(node.runs):
                self._leaves_by_number[number].append(node_id)
        return super()._of_node(node)

    def _of_run(self, start: int, stop: int) -> int:
        if stop - start < _NUMBERS_IN_GROUP:
            return sum(self._weights[start:stop])
        first = start // _NUMBERS_IN_GROUP
        last = stop // _NUMBERS_IN_GROUP
        before_start = sum(self._weights[first * _NUMBERS_IN_GROUP : start])
        return sum(self._by_group[first:last]) - before_start + sum(self._weights[last * _NUMBERS_IN_GROUP : stop])
