"""The reference ledger: for each agent and artifact, how far up the ladder it came, and when."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from inview.models.context.deliveries.delivery import Delivery, How, is_whole, latest_total
from inview.models.context.text.names import fits
from inview.models.facts.lines import merged
from inview.models.facts.taxonomy import RUNGS, Rung
from inview.models.facts.trace import Lines

Standing = Literal["whole", "part", "uncertain", "out of date", "digest", "evicted", "asked for", "named"]


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    """One thing that happened to an artifact."""

    step: int
    rung: Rung
    description: str
    block: int | None
    ok: bool = True
    delivery: Delivery | None = None
    stays: tuple[tuple[int, int], ...] = ()
    """The spans of steps during which its block was in the input."""

    def came_as(self, *ways: How) -> bool:
        return self.delivery is not None and self.delivery.how in ways

    def resident_at(self, step: int) -> bool:
        return any(first <= step <= last for first, last in self.stays)


@dataclass(slots=True)
class Reference:
    """All that happened to one artifact, for one agent."""

    artifact: str
    """Relative to the project, where it lies inside it."""
    agent: str
    history: list[LedgerEntry] = field(default_factory=list)
    changes: list[tuple[int, int]] = field(default_factory=list)
    """For each change to it, the first step whose input shows the change, and the block that does."""
    falls: list[int] = field(default_factory=list)
    """The steps at which the agent's total fell with no marker. Whatever had entered before one may be gone."""

    def outdated_from(self, entry: LedgerEntry) -> int | None:
        """The step from which a copy that was still resident no longer matched the artifact."""
        if not (entry.delivery and entry.delivery.has_content) or entry.came_as(How.OWN_EDIT):
            return None
        for step, block in self.changes:
            is_later = (step, block) > (entry.step, entry.delivery.block)
            if is_later and block != entry.delivery.asked and entry.resident_at(step):
                return step
        return None

    def rungs(self) -> dict[Rung, bool | None]:
        """For each rung: passed, failed, or None where the log does not show it. A higher rung implies no lower one."""
        shown = {rung: [entry.ok for entry in self.history if entry.rung == rung] for rung in RUNGS}
        if any(delivery.asked is not None for delivery in _deliveries(self.admitted)):
            shown["returned"].append(True)
        return {rung: any(outcomes) if outcomes else None for rung, outcomes in shown.items()}

    def spans(self, last_step: int) -> list[tuple[int, int, Standing]]:
        """Its standing over the steps, as first step, last step and standing."""
        turning_points = {entry.step for entry in self.history} | {step for step, _ in self.changes}
        turning_points.update(self.falls if self.admitted else ())
        for entry in self.admitted:
            for first, last in entry.stays:
                turning_points |= {first, last + 1}
        steps = sorted(step for step in turning_points if step <= last_step)
        starts = [(next(series), standing) for standing, series in groupby(steps, self._standing)]
        ends = [step - 1 for step, _ in starts[1:]] + [last_step]
        return [(first, last, standing) for (first, standing), last in zip(starts, ends, strict=False) if standing]

    def _standing(self, step: int) -> Standing | None:
        so_far = [entry for entry in self.history if entry.step <= step]
        copies = [entry for entry in self.admitted if entry.step <= step]
        resident = [entry for entry in copies if entry.resident_at(step)]
        current = [entry for entry in resident if not self._outdated_at(entry, step)]
        if len(current) < len(resident) and all(entry.came_as(How.OWN_EDIT) for entry in current):
            return "out of date"
        if current:
            sure = [entry for entry in current if not self._doubted_since(entry, step)]
            if sure and is_whole(_deliveries(sure)):
                return "whole"
            return "part" if sure else "uncertain"
        if copies:
            return "evicted"
        if any(delivery.extent == "digest" for delivery in _deliveries(so_far)):
            return "digest"
        if any(entry.rung != "rendered" for entry in so_far):
            return "asked for"
        return "named" if so_far else None

    def _doubted_since(self, entry: LedgerEntry, step: int) -> int | None:
        """The first unexplained fall, up to this step, since a resident copy entered."""
        arrival = next(first for first, last in entry.stays if first <= step <= last)
        return next((fall for fall in self.falls if arrival < fall <= step), None)

    def _outdated_at(self, entry: LedgerEntry, step: int) -> bool:
        since = self.outdated_from(entry)
        return since is not None and since <= step

    @property
    def state(self) -> Rung:
        """The highest rung reached."""
        return max((entry.rung for entry in self.history if entry.ok), key=RUNGS.index, default="attempted")

    @property
    def admitted(self) -> list[LedgerEntry]:
        return [entry for entry in self.history if entry.rung == "admitted" and entry.ok]

    @property
    def seen_whole(self) -> bool:
        return is_whole(_deliveries(self.admitted))

    @property
    def lines(self) -> Lines:
        return merged(*(delivery.lines for delivery in _deliveries(self.admitted)))

    @property
    def total_lines(self) -> int | None:
        total = latest_total(_deliveries(self.history))
        # Lines beyond it show that the artifact has had more than one length.
        return None if total and any(last > total for _, last in self.lines) else total

    @property
    def first_step(self) -> int:
        """When it reached its state."""
        state = self.state
        return next((entry for entry in self.history if entry.rung == state and entry.ok), self.history[0]).step

    @property
    def last_resident_step(self) -> int | None:
        return max((last for entry in self.admitted for _, last in entry.stays), default=None)

    @property
    def uncertain_from(self) -> int | None:
        """The unexplained fall from which all that the log shows at `last_resident_step` may have been gone."""
        last = self.last_resident_step or 0
        falls = [self._doubted_since(entry, last) for entry in self.admitted if entry.resident_at(last)]
        return max(filter(None, falls), default=None) if all(falls) else None


def _deliveries(entries: list[LedgerEntry]) -> list[Delivery]:
    return [entry.delivery for entry in entries if entry.delivery]


def find_reference(ledger: list[Reference], artifact: str, agent: str) -> Reference | None:
    """An agent's reference to an artifact, by its own name or by a spelling that fits no other."""
    fitting = [reference for reference in ledger if reference.agent == agent and fits(artifact, reference.artifact)]
    if len(fitting) == 1:
        return fitting[0]
    return next((reference for reference in fitting if reference.artifact == artifact), None)
