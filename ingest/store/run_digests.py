"""Digests of calls' inputs that depend on the runs alone, and not on the shape of the trees that hold them.

The runs are read as the digits of one large number, and the digest is its remainder by a prime. That of a node follows
from those of its halves, so what inputs share is worked out once.
"""

from itertools import chain
from typing import NamedTuple

from inview.models.facts.run_trees import RunTree
from inview.models.facts.runs import Runs

_PRIME = 2**127 - 1
# A power of two would repeat itself every 127 digits.
_BASE = 3**80


class _Remainders(NamedTuple):
    number: int
    shift: int
    """That of the base to the power of the count of digits."""


class RunDigests:
    def __init__(self) -> None:
        # Each entry keeps its node alive, so that no other can take its id.
        self._by_node: dict[int, tuple[RunTree, _Remainders]] = {}

    def of(self, runs: Runs) -> int:
        return self._remainders(runs).number

    def _remainders(self, runs: Runs) -> _Remainders:
        if not isinstance(runs, RunTree):
            number = 0
            for digit in chain.from_iterable(runs):
                number = (number * _BASE + digit) % _PRIME
            return _Remainders(number, pow(_BASE, 2 * len(runs), _PRIME))
        if id(runs) not in self._by_node:
            self._by_node[id(runs)] = runs, self._of_node(runs)
        return self._by_node[id(runs)][1]

    def _of_node(self, node: RunTree) -> _Remainders:
        if not node.halves:
            return self._remainders(node.runs)
        left, right = map(self._remainders, node.halves)
        return _Remainders((left.number * right.shift + right.number) % _PRIME, left.shift * right.shift % _PRIME)
