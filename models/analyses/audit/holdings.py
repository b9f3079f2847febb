"""What an agent has of one artifact, kept up to date from claim to claim.

A file can be read thousands of times in one run. So each claim takes in only the deliveries that entered since the last
one, and takes out those that left.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Reversible
from itertools import islice
from typing import Any, Literal

from inview.models.analyses.audit.line_cover import LineCover
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.plurals import counted
from inview.models.facts import runs

# How many blocks a verdict points to. All of them count towards it.
_EVIDENCE_SHOWN = 10
# Up to this many blocks, to look for each in an input is quicker than to compare two inputs.
_FEW_BLOCKS = 16

_Flag = Literal["whole", "may be whole", "unnumbered", "has total"]


def latest_blocks(*lists: Reversible[Delivery]) -> list[int]:
    """The blocks at the end of the lists taken together, the last first."""
    backwards = (delivery for deliveries in reversed(lists) for delivery in reversed(deliveries))
    return [delivery.block for delivery in islice(backwards, _EVIDENCE_SHOWN)]


class Content:
    """Deliveries of an artifact's content, and what they add up to. Each dictionary of them is an ordered set."""

    def __init__(self) -> None:
        self.parts: dict[Delivery, None] = {}
        self.lines = LineCover()
        self._by_way: dict[How, dict[Delivery, None]] = defaultdict(dict)
        self._by_flag: dict[_Flag, dict[Delivery, None]] = defaultdict(dict)
        self._by_page: dict[tuple[int, int], dict[Delivery, None]] = defaultdict(dict)
        self._by_page_count: dict[int, dict[Delivery, None]] = defaultdict(dict)

    def add(self, part: Delivery) -> None:
        self.parts[part] = None
        for groups, key in self._groups_of(part):
            groups[key][part] = None
        for first, last in part.lines:
            self.lines.add(first, last)

    def remove(self, part: Delivery) -> None:
        del self.parts[part]
        for groups, key in self._groups_of(part):
            del groups[key][part]
            if not groups[key]:
                del groups[key]
        for first, last in part.lines:
            self.lines.remove(first, last)

    def _groups_of(self, part: Delivery) -> Iterator[tuple[dict[Any, dict[Delivery, None]], object]]:
        yield self._by_way, part.how
        if part.extent == "whole":
            yield self._by_flag, "whole"
        if part.may_be_whole:
            yield self._by_flag, "may be whole"
        if not part.lines:
            yield self._by_flag, "unnumbered"
        if part.total_lines:
            yield self._by_flag, "has total"
        if part.page:
            yield self._by_page, part.page
            yield self._by_page_count, part.page[1]

    def _latest(self, flag: _Flag) -> Delivery | None:
        return next(reversed(self._by_flag.get(flag, {})), None)

    @property
    def latest_whole(self) -> Delivery | None:
        return self._latest("whole")

    @property
    def _total(self) -> int | None:
        latest = self._latest("has total")
        return latest.total_lines if latest else None

    @property
    def ways(self) -> list[How]:
        """How the parts came, in order of the first of each."""
        return sorted(self._by_way, key=lambda how: next(iter(self._by_way[how])).block)

    @property
    def may_be_whole(self) -> bool:
        return "may be whole" in self._by_flag

    @property
    def all_numbered(self) -> bool:
        return "unnumbered" not in self._by_flag

    @property
    def is_whole(self) -> bool:
        if self.latest_whole or (self._by_page and len(self._by_page) >= min(self._by_page_count)):
            return True
        return bool(self._total and self.lines.has_all(1, self._total))

    def described(self) -> str:
        ways = ", ".join(self.ways)
        count = self.lines.count
        if not count:
            return f"a part ({ways})"
        if self._total:
            return f"{count:,} of its {self._total:,} lines ({ways})"
        return f"{counted(count, 'line')} ({ways})"


class Resident:
    """The deliveries of an artifact that one input holds, by what they give."""

    def __init__(self) -> None:
        self.content = Content()
        self.digests: dict[Delivery, None] = {}
        self._unseen_changes: set[int] = set()

    @property
    def changed_unseen(self) -> bool:
        """The agent changed it with text that the log does not show."""
        return bool(self._unseen_changes)

    def remove(self, delivery: Delivery) -> None:
        """Takes out a delivery whose whole block has left."""
        if delivery.has_content:
            self.content.remove(delivery)
        self._unseen_changes.discard(delivery.block)
        self.digests.pop(delivery, None)

    def add(self, delivery: Delivery) -> None:
        if delivery.has_content:
            self.content.add(delivery)
            return
        if delivery.changes:
            self._unseen_changes.add(delivery.block)
        if delivery.extent == "digest":
            self.digests[delivery] = None


class Holding:
    """What one agent has of one artifact, and what it has ever had. It is moved through the steps in order."""

    def __init__(self, deliveries: list[Delivery], stays: Callable[[int], list[tuple[int, int]]]) -> None:
        """`stays` gives the first and last step of each time that the agent's input held a block."""
        self.resident = Resident()
        self.ever = Resident()
        self.failures: list[Delivery] = []
        self.names: set[str] = set()
        """The names under which its content came, without any that is only the end of another."""
        self._name_ends: set[str] = set()
        self.edited = False
        self.had_derived = False
        """It has had the output of a program that was run on the artifact."""
        self.by_block: dict[int, list[Delivery]] = defaultdict(list)
        for delivery in deliveries:
            self.by_block[delivery.block].append(delivery)
        self._numbers = sorted(self.by_block)
        self._held: runs.Runs = ()
        self._met: set[int] = set()
        self._present: set[int] = set()
        arrivals = ((stays(number)[0][0], number) for number in self._numbers if stays(number))
        self._to_come = sorted(arrivals, reverse=True)
        telling = {one.block for one in deliveries if one.has_content or one.extent == "digest"}
        self._last_steps = sorted(last for number in telling for _, last in stays(number))

    def last_held_before(self, step: int) -> int | None:
        """The latest earlier step after which its content or a digest of it left the input."""
        place = bisect_left(self._last_steps, step)
        return self._last_steps[place - 1] if place else None

    def move_to(self, step: int, held: runs.Runs) -> None:
        while self._to_come and self._to_come[-1][0] < step:
            self._meet(self._to_come.pop()[1])
        if self._held and len(self._numbers) > _FEW_BLOCKS:
            left = set(runs.among(self._numbers, runs.minus(self._held, held)))
            entered = set(runs.among(self._numbers, runs.minus(held, self._held)))
        else:
            present = set(runs.among(self._numbers, held))
            left, entered = self._present - present, present - self._present
        for number in left:
            for delivery in self.by_block[number]:
                self.resident.remove(delivery)
        self._present -= left
        self._present |= entered
        for number in sorted(entered):
            self._meet(number)
            for delivery in self.by_block[number]:
                self.resident.add(delivery)
        self._held = held

    def _add_name(self, name: str) -> None:
        components = name.split("/")
        ends = {"/".join(components[start:]) for start in range(1, len(components))}
        self._name_ends |= ends
        self.names -= ends
        if name not in self._name_ends:
            self.names.add(name)

    def _meet(self, number: int) -> None:
        if number in self._met:
            return
        self._met.add(number)
        for delivery in self.by_block[number]:
            self.ever.add(delivery)
            self.edited = self.edited or delivery.changes
            self.had_derived = self.had_derived or delivery.extent == "derived"
            if delivery.has_content:
                self._add_name(delivery.artifact)
            elif delivery.extent == "nothing":
                self.failures.append(delivery)
