"""Finds the blocks that a behaviour depends on, by removing half of them at a time.

Halving makes many comparisons on few samples, so some look real by chance. It therefore only names suspects, and is
lenient. A suspect is blamed once a strict test on fresh samples, against a fresh control, agrees.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from inview.models.analyses.replay.rates import Rate, differ, p_value
from inview.models.analyses.replay.records import Cause, Purpose, SearchOutcome

BlockIds = tuple[str, ...]
Measure = Callable[[Purpose, BlockIds, int], Rate]
"""Samples the call so many times without these blocks. It raises `OutOfCalls` if that would pass the budget."""

FEWEST_SAMPLES = 4
_SUSPICION = 0.15
# A check goes on for another round while the gap is promising. Each round is a further chance to blame wrongly, so the
# test is strict enough that all of them together stay within 1.5%.
_PROMISE = 0.3
_PROOF = 0.005
_ROUNDS = 3
_CHECK_FACTOR = 2


class OutOfCalls(Exception):
    pass


def calls_to_find_one(candidates: int, samples: int) -> int:
    """The calls that it takes to find a block with a clear effect: the control, both halves at each level, a check."""
    levels = (candidates - 1).bit_length()
    return samples * (1 + max(1, 2 * levels) + 2 * _CHECK_FACTOR)


def find_causes(candidates: BlockIds, control: Rate, measure: Measure) -> SearchOutcome:
    search = _Halving(control, control.samples, measure)
    causes = []
    unconfirmed = 0
    try:
        if 0 < control.hits < control.samples:
            # Every half is compared with the control, so further samples of an unsteady one help most.
            search.control += measure("halving", (), _CHECK_FACTOR * control.samples)
        for suspect in search.suspects(candidates):
            if cause := search.check(suspect):
                causes.append(cause)
            else:
                unconfirmed += 1
    except OutOfCalls:
        return SearchOutcome(
            causes=tuple(causes), unconfirmed=unconfirmed, out_of_calls=True, narrowed_to=search.narrowed_to
        )
    return SearchOutcome(causes=tuple(causes), unconfirmed=unconfirmed)


@dataclass
class _Halving:
    control: Rate
    samples: int
    measure: Measure
    narrowed_to: BlockIds = ()
    _rates: dict[frozenset[str], Rate] = field(default_factory=dict)
    _fresh_controls: list[Rate] = field(default_factory=list)

    def suspects(self, group: BlockIds, gone: BlockIds = ()) -> Iterator[BlockIds]:
        """The smallest parts of the group whose removal seems to matter, when the blocks in `gone` are out too."""
        if len(group) == 1:
            if self._matters(gone + group):
                yield group
            return
        left, right = group[: len(group) // 2], group[len(group) // 2 :]
        either_matters = False
        # The clearer half goes first, so that weak leads cannot use up the calls before it.
        for half in sorted((left, right), key=lambda half: self._p_value(gone + half)):
            if self._matters(gone + half):
                either_matters = True
                self.narrowed_to = half
                yield from self.suspects(half, gone)
        # Each half may hold a copy of the same fact, and then only the loss of both shows.
        if not either_matters and self._matters(gone + group):
            self.narrowed_to = group
            in_left = next(self.suspects(left, gone + right), left)
            in_right = next(self.suspects(right, gone + in_left), right)
            yield in_left + in_right

    def check(self, suspect: BlockIds) -> Cause | None:
        """The cause, if fresh samples bear the suspect out. A block that the others do not need is let go."""
        self.narrowed_to = suspect
        cause = self._proved(suspect)
        if cause and len(suspect) > 1:
            for block in suspect:
                others = tuple(other for other in suspect if other != block)
                if not differ(self.measure("check", others, cause.without.samples), cause.without):
                    return self.check(others)
        self.narrowed_to = ()
        return cause

    def _proved(self, suspect: BlockIds) -> Cause | None:
        samples = _CHECK_FACTOR * self.samples
        control = without = Rate(0, 0)
        for number in range(_ROUNDS):
            if number == len(self._fresh_controls):
                self._fresh_controls.append(self.measure("check", (), samples))
            control += self._fresh_controls[number]
            without += self.measure("check", suspect, samples)
            if differ(control, without, _PROOF):
                return Cause(blocks=suspect, control=control, without=without)
            if not differ(control, without, _PROMISE):
                break
        return None

    def _matters(self, removed: BlockIds) -> bool:
        return self._p_value(removed) <= _SUSPICION

    def _p_value(self, removed: BlockIds) -> float:
        key = frozenset(removed)
        if key not in self._rates:
            self._rates[key] = self.measure("halving", removed, self.samples)
        return p_value(self.control, self._rates[key])
