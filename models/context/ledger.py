"""The reference ledger: for each agent and artifact, how far up the ladder it came, and when."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Literal

from inview.models.context.deliveries.delivery import Delivery, How, is_whole
from inview.models.context.residency import Residency
from inview.models.context.steps import Step
from inview.models.context.text.names import NameIndex, canonical, fits, mentions, short
from inview.models.facts import runs
from inview.models.facts.lines import merged
from inview.models.facts.taxonomy import RUNGS, Rung
from inview.models.facts.trace import Lines, Trace

# A name inside a file's content, a schema or the model's own words is not something that the agent was pointed to.
_NAMING = {"user_message", "task", "tool_result", "summary", "report", "notice", "command_output", "memory", "plan"}

Standing = Literal["whole", "part", "out of date", "digest", "evicted", "asked for", "named"]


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


@dataclass(slots=True)
class Reference:
    artifact: str
    """Relative to the project, where it lies inside it."""
    agent: str
    history: list[LedgerEntry] = field(default_factory=list)
    changes: list[tuple[int, int]] = field(default_factory=list)
    """For each change to it, the first step whose input shows the change, and the block that does."""

    def outdated_from(self, entry: LedgerEntry) -> int | None:
        """The step from which a copy that was still resident no longer matched the artifact."""
        if not (entry.delivery and entry.delivery.has_content) or entry.came_as(How.OWN_EDIT):
            return None
        later = (
            step
            for step, block in self.changes
            if (step, block) > (entry.step, entry.delivery.block) and block != entry.delivery.asked
        )
        return next((step for step in later if any(first <= step <= last for first, last in entry.stays)), None)

    def rungs(self) -> dict[Rung, bool | None]:
        """Passed, failed, or None where the log does not show it. Reaching a higher rung passes no lower one."""
        shown = {rung: [entry.ok for entry in self.history if entry.rung == rung] for rung in RUNGS}
        if any(entry.delivery and entry.delivery.asked is not None for entry in self.admitted):
            shown["returned"].append(True)
        return {rung: any(outcomes) if outcomes else None for rung, outcomes in shown.items()}

    def spans(self, last_step: int) -> list[tuple[int, int, Standing]]:
        """Its standing over the steps, as first step, last step and standing."""
        turns = {entry.step for entry in self.history} | {step for step, _ in self.changes}
        turns |= {edge for entry in self.admitted for first, last in entry.stays for edge in (first, last + 1)}
        starts = [(step, self._standing(step)) for step in sorted(turns) if step <= last_step]
        starts = [next(series) for _, series in groupby(starts, lambda start: start[1])]
        ends = [step - 1 for step, _ in starts[1:]] + [last_step]
        return [(first, last, standing) for (first, standing), last in zip(starts, ends, strict=False) if standing]

    def _standing(self, step: int) -> Standing | None:
        so_far = [entry for entry in self.history if entry.step <= step]
        copies = [entry for entry in so_far if entry.rung == "admitted" and entry.ok]
        resident = [entry for entry in copies if any(first <= step <= last for first, last in entry.stays)]
        current = [entry for entry in resident if (self.outdated_from(entry) or step + 1) > step]
        if resident and len(current) < len(resident) and all(entry.came_as(How.OWN_EDIT) for entry in current):
            return "out of date"
        if current:
            return "whole" if is_whole([entry.delivery for entry in current if entry.delivery]) else "part"
        if copies:
            return "evicted"
        if any(entry.delivery and entry.delivery.extent == "digest" for entry in so_far):
            return "digest"
        return "asked for" if any(entry.rung != "rendered" for entry in so_far) else "named" if so_far else None

    @property
    def state(self) -> Rung:
        """The highest rung reached."""
        return max((entry.rung for entry in self.history if entry.ok), key=RUNGS.index, default="attempted")

    @property
    def admitted(self) -> list[LedgerEntry]:
        return [entry for entry in self.history if entry.rung == "admitted" and entry.ok]

    @property
    def seen_whole(self) -> bool:
        return is_whole([entry.delivery for entry in self.admitted if entry.delivery])

    @property
    def lines(self) -> Lines:
        return merged(*(entry.delivery.lines for entry in self.admitted if entry.delivery))

    @property
    def total_lines(self) -> int | None:
        totals = (entry.delivery.total_lines for entry in reversed(self.history) if entry.delivery)
        total = next(filter(None, totals), None)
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


def build_ledger(trace: Trace, steps: list[Step], deliveries: list[Delivery], residency: Residency) -> list[Reference]:
    written = {number: step for step in steps for number in runs.members(step.call.output)}
    carrying: dict[int, list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        if delivery.extent != "derived" and "*" not in delivery.artifact:
            carrying[delivery.block].append(delivery)

    @cache
    def names_in(text: str) -> list[str]:
        return list(dict.fromkeys(canonical(mention.name) for mention in mentions(text)))

    responses: dict[str, set[int]] = defaultdict(set)
    for number, found in carrying.items():
        for source in written.keys() & {number, *(d.asked for d in found if d.asked is not None)}:
            responses[written[source].call.agent].add(number)

    changes = [delivery for delivery in deliveries if delivery.changes]
    ledger: list[Reference] = []
    for agent in trace.agents:
        book, held = _Book(trace, agent.id), residency.blocks(agent.id)
        for number in sorted(responses[agent.id].union(held) & carrying.keys()):
            for delivery in carrying[number]:
                for entry in _entries(delivery, tuple(residency.stays(agent.id, number)), written, trace):
                    book.reference(delivery.artifact).history.append(entry)
        for delivery in changes:
            if (first := residency.first_step(agent.id, delivery.block)) is not None:
                for reference in book.index.fitting(delivery.artifact).values():
                    reference.changes.append((first, delivery.block))
        for artifact, entry in _declared(trace, steps, agent.id):
            book.reference(artifact).history.append(entry)
        for number in held:
            if trace.blocks[number].kind in _NAMING and not any(d.has_content for d in carrying.get(number, ())):
                stays = tuple(residency.stays(agent.id, number))
                for name in names_in(trace.blocks[number].text):
                    book.named(name, LedgerEntry(stays[0][0], "rendered", "named", number, stays=stays))
        ledger += book.finished()
    return ledger


def _declared(trace: Trace, steps: list[Step], agent: str) -> Iterator[tuple[str, LedgerEntry]]:
    """An admission that names its block is a delivery, and is entered as one."""
    for event in trace.events:
        number, block = trace.step_numbers.get(event.invocation), trace.block_numbers.get(event.block or "")
        admitted = event.rung == "admitted" and event.ok
        if number and steps[number - 1].call.agent == agent and not (admitted and block is not None):
            stays = ((number, number),) if admitted else ()
            yield (
                canonical(event.artifact),
                LedgerEntry(number, event.rung, event.detail or "declared", block, event.ok, stays=stays),
            )


def find_reference(ledger: list[Reference], artifact: str, agent: str) -> Reference | None:
    """By its own name, or by a spelling that fits it alone."""
    fitting = [r for r in ledger if r.agent == agent and fits(artifact, r.artifact)]
    return next((r for r in fitting if r.artifact == artifact or len(fitting) == 1), None)


class _Book:
    def __init__(self, trace: Trace, agent: str) -> None:
        self.project, self.agent = trace.project, agent
        self.index = NameIndex[Reference]()
        self.references: list[Reference] = []

    def reference(self, artifact: str) -> Reference:
        """A spelling that fits exactly one known artifact is that artifact, unless both are absolute."""
        fitting = self.index.fitting(artifact)
        if artifact in fitting:
            return fitting[artifact]
        if len(fitting) == 1:
            return next(iter(fitting.values()))
        rooted = canonical(artifact, self.project)
        if rooted in fitting:
            return fitting[rooted]
        self.references.append(Reference(short(artifact, self.project), self.agent))
        return self.index.setdefault(artifact, self.references[-1])

    def named(self, name: str, entry: LedgerEntry) -> None:
        fitting = self.index.fitting(name)
        if len(fitting) < 2 or name in fitting or canonical(name, self.project) in fitting:
            self.reference(name).history.append(entry)

    def finished(self) -> list[Reference]:
        for reference in self.references:
            reference.history.sort(key=lambda entry: (entry.step, RUNGS.index(entry.rung)))
        return sorted(self.references, key=lambda reference: (reference.history[0].step, reference.artifact))


def _entries(
    delivery: Delivery, stays: tuple[tuple[int, int], ...], written: dict[int, Step], trace: Trace
) -> Iterator[LedgerEntry]:
    block, asker = delivery.block, written.get(delivery.asked) if delivery.asked is not None else None
    if asker and block in written and block != delivery.asked:
        # A server-side tool's result is read within the response that holds it.
        stays = ((asker.number, asker.number), *stays)
    if delivery.extent == "name":
        if stays:
            yield LedgerEntry(stays[0][0], "rendered", delivery.how, block, stays=stays)
        return
    if asker:
        yield LedgerEntry(
            asker.number, "attempted", f"asked for with {trace.blocks[delivery.asked or 0].tool}", delivery.asked
        )
    if block == delivery.asked and not delivery.has_content:
        return
    if delivery.has_content and stays:
        yield LedgerEntry(stays[0][0], "admitted", delivery.how, block, delivery=delivery, stays=stays)
    elif stays or asker:
        step = stays[0][0] if stays else asker.number if asker else 0
        how = f"{delivery.how} that reached no call" if delivery.has_content else delivery.how
        yield LedgerEntry(step, "returned", how, block, not delivery.failed, delivery, stays)
