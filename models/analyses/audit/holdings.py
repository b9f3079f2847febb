"""What an agent has of one artifact, kept up to date from claim to claim.

A file can be read thousands of times in one run. So each claim takes in only the deliveries that entered since the last
one, and takes out those that left.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice

from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.facts import runs

# How many blocks a verdict points to. All of them count towards it.
_EVIDENCE_SHOWN = 10
# Up to this many blocks, to look for each in an input is quicker than to compare two inputs.
_FEW_BLOCKS = 16


def latest_blocks(*lists: list[Delivery]) -> list[int]:
    """The blocks at the end of the lists taken together, the last first."""
    backwards = (delivery for deliveries in reversed(lists) for delivery in reversed(deliveries))
    return [delivery.block for delivery in islice(backwards, _EVIDENCE_SHOWN)]


class Content:
    """Deliveries of an artifact's content, and what they add up to."""

    def __init__(self) -> None:
        self.parts: list[Delivery] = []
        self._blocks_by_way: dict[How, dict[int, None]] = {}
        self._flags = Counter[str]()
        self._places: list[int] = []
        """The block of each part."""
        self._located: list[Delivery] = []
        """The parts that say how much of the artifact they are."""
        self._reset_extent()

    def _reset_extent(self) -> None:
        self.latest_whole: Delivery | None = None
        self._total: int | None = None
        self._pages: set[tuple[int, int]] = set()
        self._fewest_pages: int | None = None
        # Sorted spans of lines that do not touch.
        self._spans: list[tuple[int, int]] = []
        self._line_count = 0

    @property
    def ways(self) -> list[How]:
        """How the parts came, in order of the first of each."""
        return sorted(self._blocks_by_way, key=lambda how: next(iter(self._blocks_by_way[how])))

    @property
    def may_be_whole(self) -> bool:
        return self._flags["may be whole"] > 0

    @property
    def all_numbered(self) -> bool:
        return self._flags["unnumbered"] == 0

    def add(self, part: Delivery) -> None:
        self.parts.append(part)
        self._places.append(part.block)
        self._blocks_by_way.setdefault(part.how, {})[part.block] = None
        self._flags.update(_flags_of(part))
        if _is_located(part):
            self._located.append(part)
            self._extend(part)

    def remove(self, gone: list[Delivery]) -> None:
        """Takes out the parts of some blocks. What the rest cover is worked out again only if it can have changed."""
        for part in gone:
            place = self._places.index(part.block)
            del self.parts[place], self._places[place]
            blocks = self._blocks_by_way.get(part.how, {})
            blocks.pop(part.block, None)
            if not blocks:
                self._blocks_by_way.pop(part.how, None)
            self._flags.subtract(_flags_of(part))
        if left := {part.block for part in gone if _is_located(part)}:
            self._located = [part for part in self._located if part.block not in left]
            self._reset_extent()
            for part in self._located:
                self._extend(part)

    def _extend(self, part: Delivery) -> None:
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


def _is_located(part: Delivery) -> bool:
    return bool(part.extent == "whole" or part.lines or part.page or part.total_lines)


def _flags_of(part: Delivery) -> list[str]:
    flags = [] if part.lines else ["unnumbered"]
    return [*flags, "may be whole"] if part.may_be_whole else flags


class Resident:
    """The deliveries of an artifact that one input holds, by what they give."""

    def __init__(self) -> None:
        self.content = Content()
        self.digests: list[Delivery] = []
        self._unseen_changes: set[int] = set()

    @property
    def changed_unseen(self) -> bool:
        """The agent changed it with text that the log does not show."""
        return bool(self._unseen_changes)

    def remove(self, gone: list[Delivery]) -> None:
        """Takes out all the deliveries of some blocks."""
        self.content.remove([delivery for delivery in gone if delivery.has_content])
        blocks = {delivery.block for delivery in gone}

        self._unseen_changes -= blocks
        if any(delivery.extent == "digest" for delivery in gone):
            self.digests = [delivery for delivery in self.digests if delivery.block not in blocks]

    def add(self, delivery: Delivery) -> None:
        if delivery.has_content:
            self.content.add(delivery)
            return
        if delivery.changes:
            self._unseen_changes.add(delivery.block)
        if delivery.extent == "digest":
            self.digests.append(delivery)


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
        if left:
            self.resident.remove([delivery for number in left for delivery in self.by_block[number]])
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
