"""What an agent has of one artifact, kept up to date from claim to claim.

A file can be read thousands of times in one run. So each claim takes in only the deliveries that entered since the last
one, and the totals are made afresh only when one has left.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.facts import runs

# How many blocks a verdict points to. All of them count towards it.
_EVIDENCE_SHOWN = 10


def held_among(numbers: list[int], held: runs.Runs) -> Iterator[int]:
    """Those of the sorted block numbers that the runs hold, the last first."""
    for start, stop in reversed(held):
        for place in reversed(range(bisect_left(numbers, start), bisect_left(numbers, stop))):
            yield numbers[place]


def latest_blocks(deliveries: list[Delivery]) -> list[int]:
    return [delivery.block for delivery in islice(reversed(deliveries), _EVIDENCE_SHOWN)]


class Content:
    """Deliveries of an artifact's content, and what they add up to."""

    def __init__(self) -> None:
        self.parts: list[Delivery] = []
        self.ways: dict[How, None] = {}
        self.may_be_whole = False
        self.all_numbered = True
        self.latest_whole: Delivery | None = None
        self._total: int | None = None
        self._pages: set[tuple[int, int]] = set()
        self._fewest_pages: int | None = None
        # Sorted spans of lines that do not touch.
        self._spans: list[tuple[int, int]] = []
        self._line_count = 0

    def add(self, part: Delivery) -> None:
        self.parts.append(part)
        self.ways[part.how] = None
        self.may_be_whole = self.may_be_whole or part.may_be_whole
        self.all_numbered = self.all_numbered and bool(part.lines)
        self._total = part.total_lines or self._total
        if part.extent == "whole":
            self.latest_whole = part
        if part.page:
            self._pages.add(part.page)
            self._fewest_pages = min(part.page[1], self._fewest_pages or part.page[1])
        for first, last in part.lines:
            if first <= last:
                self._add_lines(first, last)

    @property
    def is_whole(self) -> bool:
        if self.latest_whole or (self._fewest_pages and len(self._pages) >= self._fewest_pages):
            return True
        return bool(self._total and self._spans and self._spans[0][0] <= 1 and self._spans[0][1] >= self._total)

    def touches(self, first: int, last: int) -> bool:
        """Whether any of these lines was delivered."""
        place = self._place_of(first)
        return place < len(self._spans) and self._spans[place][0] <= last

    def described(self) -> str:
        ways = ", ".join(self.ways)
        count = self._line_count
        if not count:
            return f"a part ({ways})"
        if self._total:
            return f"{count:,} of its {self._total:,} lines ({ways})"
        noun = "lines" if count > 1 else "line"
        return f"{count:,} {noun} ({ways})"

    def _place_of(self, line: int) -> int:
        """The place of the first span that ends at the line or after it."""
        return bisect_left(self._spans, line, key=lambda span: span[1])

    def _add_lines(self, first: int, last: int) -> None:
        place = self._place_of(first - 1)
        while place < len(self._spans) and self._spans[place][0] <= last + 1:
            start, end = self._spans.pop(place)
            self._line_count -= end - start + 1
            first, last = min(first, start), max(last, end)
        self._spans.insert(place, (first, last))
        self._line_count += last - first + 1


class Resident:
    """The deliveries of an artifact that one input holds, by what they give."""

    def __init__(self) -> None:
        self.content = Content()
        self.digests: list[Delivery] = []
        self.derived: list[Delivery] = []
        self.changed_unseen = False
        """The agent changed it with text that the log does not show."""

    def add(self, delivery: Delivery) -> None:
        if delivery.has_content:
            self.content.add(delivery)
            return
        self.changed_unseen = self.changed_unseen or delivery.changes
        if delivery.extent == "digest":
            self.digests.append(delivery)
        elif delivery.extent == "derived":
            self.derived.append(delivery)


class Holding:
    """What one agent has of one artifact, and what it has ever had. It is moved through the steps in order."""

    def __init__(self, deliveries: list[Delivery], first_step: Callable[[int], int | None]) -> None:
        """`first_step` gives the first step at which the agent's input held a block."""
        self.resident = Resident()
        self.ever = Resident()
        self.failures: list[Delivery] = []
        self.spellings: set[str] = set()
        """The names under which its content came."""
        self.edited = False
        self._by_block: dict[int, list[Delivery]] = defaultdict(list)
        for delivery in deliveries:
            self._by_block[delivery.block].append(delivery)
        self._numbers = sorted(self._by_block)
        self._held: runs.Runs = ()
        self._met: set[int] = set()
        arrivals = ((first_step(number), number) for number in self._numbers)
        self._to_come = sorted(((step, number) for step, number in arrivals if step is not None), reverse=True)

    def move_to(self, step: int, held: runs.Runs) -> None:
        while self._to_come and self._to_come[-1][0] < step:
            self._meet(self._to_come.pop()[1])
        if any(True for _ in held_among(self._numbers, runs.minus(self._held, held))):
            self.resident = Resident()
            self._held = ()
        for number in sorted(held_among(self._numbers, runs.minus(held, self._held))):
            self._meet(number)
            for delivery in self._by_block[number]:
                self.resident.add(delivery)
        self._held = runs.union(held)

    def _meet(self, number: int) -> None:
        if number in self._met:
            return
        self._met.add(number)
        for delivery in self._by_block[number]:
            self.ever.add(delivery)
            self.edited = self.edited or delivery.changes
            if delivery.has_content:
                self.spellings.add(delivery.artifact)
            elif delivery.extent == "nothing":
                self.failures.append(delivery)
