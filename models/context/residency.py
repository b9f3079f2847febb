"""When each block was in each agent's input."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable

from inview.models.context.steps import Step
from inview.models.facts import runs


class Residency:
    """The stays of each block in each agent's input.

    A stay is the first and last step of an unbroken series. A row for each step would grow with calls × history.
    """

    def __init__(self, steps: Iterable[Step]) -> None:
        self._stays: dict[str, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        self._steps: dict[str, list[int]] = defaultdict(list)
        self._agents: dict[int, set[str]] = defaultdict(set)
        arrivals: dict[str, dict[int, int]] = defaultdict(dict)
        for step in steps:
            agent = step.call.agent
            entered, left = step.entered, step.left
            if step.previous is not step.parent:
                before = step.previous.call.input if step.previous else ()
                entered, left = runs.difference(step.call.input, before)
            for number in runs.members(left):
                self._end_stay(agent, number, arrivals[agent].pop(number))
            for number in runs.members(entered):
                arrivals[agent][number] = step.number
            self._steps[agent].append(step.number)
        for agent, present in arrivals.items():
            for number, arrival in present.items():
                self._end_stay(agent, number, arrival)

    def _end_stay(self, agent: str, number: int, arrival: int) -> None:
        """Ends a stay at the agent's latest step so far."""
        self._stays[agent][number].append((arrival, self._steps[agent][-1]))
        self._agents[number].add(agent)

    def blocks(self, agent: str) -> list[int]:
        """Every block that the agent was ever given."""
        return sorted(self._stays[agent])

    def stays(self, agent: str, number: int) -> list[tuple[int, int]]:
        return self._stays[agent].get(number, [])

    def steps_holding(self, agent: str, number: int) -> list[int]:
        steps = self._steps[agent]
        holding = []
        for first, last in self.stays(agent, number):
            holding += steps[bisect_left(steps, first) : bisect_right(steps, last)]
        return holding

    def agents_holding(self, number: int) -> set[str]:
        return self._agents.get(number, set())

    def calls_between(self, agent: str, first: int, last: int) -> int:
        """How many calls the agent made from one step to another, both included."""
        return bisect_right(self._steps[agent], last) - bisect_left(self._steps[agent], first)

    def calls_holding(self, number: int) -> int:
        """How many calls, of any agent, held the block."""
        calls = 0
        for agent in self.agents_holding(number):
            for first, last in self.stays(agent, number):
                calls += self.calls_between(agent, first, last)
        return calls

    def stays_within(self, agent: str, number: int, first: int, last: int) -> list[tuple[int, int]]:
        """The parts of a block's stays that lie between two steps."""
        stays = self.stays(agent, number)
        return [(max(start, first), min(end, last)) for start, end in stays if start <= last and end >= first]

    def stays_together(self, agent: str, number: int, other: int) -> list[tuple[int, int]]:
        """The first and last step of each series in which the agent held both blocks."""
        return [both for stay in self.stays(agent, other) for both in self.stays_within(agent, number, *stay)]

    def first_step(self, agent: str, number: int) -> int | None:
        stays = self.stays(agent, number)
        return stays[0][0] if stays else None

    def last_step(self, agent: str, number: int) -> int | None:
        stays = self.stays(agent, number)
        return stays[-1][1] if stays else None

    def arrival(self, step: Step, number: int) -> int | None:
        """The step at which a resident block entered; None if it is not resident."""
        for first, last in self.stays(step.call.agent, number):
            if first <= step.number <= last:
                return first
        return None
