"""Cuts that should not have been made. Each pattern is reported once a trace, where it first shows."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from inview.models.analyses.pruning.shrinking import Shrinker, decisions
from inview.models.analyses.pruning.survival import Survival
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.departures import Departure
from inview.models.context.ledger import Reference
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.lines import merged, uncovered
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Lines
from inview.models.rules.findings import Finding

# Fewer tokens than this are not worth a finding.
_LEAST_TOKENS = 200
# To read a file again after a cut is what an agent should do. It is a fault only at this size, or this often.
_WASTEFUL_TOKENS = 20_000
_WASTEFUL_TIMES = 3


@dataclass(frozen=True, slots=True)
class Refetch:
    """A read of content that the agent had before, and that was cut."""

    artifact: str
    agent: str
    step: int
    """The first call that had it again."""
    block: int
    earlier: int
    tokens: int


def find_refetches(facts: Reconstruction) -> list[Refetch]:
    """Reads of content that had been cut, and that the agent had not changed in between."""
    cut = {number for departure in facts.cuts if departure.kind != "rewound" for number in departure.blocks}
    if not cut:
        return []
    found: dict[int, Refetch] = {}
    for reference in facts.references:
        for refetch in _refetches_of(reference, cut, facts):
            found.setdefault(refetch.block, refetch)
    return sorted(found.values(), key=lambda refetch: refetch.step)


def _refetches_of(reference: Reference, cut: set[int], facts: Reconstruction) -> Iterator[Refetch]:
    reads = [
        (entry, entry.delivery)
        for entry in reference.admitted
        if entry.delivery and not entry.came_as(How.SEARCH_HITS, How.DIFF)
    ]
    lost = [(entry, delivery) for entry, delivery in reads if delivery.block in cut]
    changes = [0, *sorted(step for step, _ in reference.changes)]
    earlier = 0
    lost_lines: Lines = ()
    lost_whole = False
    for again, new in reads:
        while earlier < len(lost) and lost[earlier][0].step < again.step:
            lost_lines = merged(lost_lines, lost[earlier][1].lines)
            lost_whole = lost_whole or lost[earlier][1].extent == "whole"
            earlier += 1
        may_overlap = lost_whole or new.extent == "whole" or uncovered(new.lines, lost_lines) != new.lines
        if new.asked is None or not may_overlap:
            continue
        last_change = changes[bisect_right(changes, again.step) - 1]
        for place in reversed(range(bisect_left(lost, last_change, key=lambda read: read[0].step), earlier)):
            first, old = lost[place]
            if first.stays[-1][1] < again.step and _overlap(old, new):
                size = facts.size(new.block)
                yield Refetch(reference.artifact, reference.agent, again.step, new.block, old.block, size)
                break


def _overlap(old: Delivery, new: Delivery) -> bool:
    return "whole" in (old.extent, new.extent) or uncovered(new.lines, old.lines) != new.lines


def pruning_findings(facts: Reconstruction, shrinker: Shrinker, refetches: list[Refetch]) -> Iterator[Finding]:
    cuts = [cut for cut in facts.cuts if cut.kind != "rewound" and cut.blocks and not _starts_afresh(facts, cut)]
    logs: dict[str, _HeldLogs] = defaultdict(lambda: _HeldLogs(facts, shrinker))
    protected = [_protected(facts, shrinker, cut) for cut in cuts]
    out_of_order = [_out_of_order(facts, shrinker, cut, logs[cut.agent]) for cut in cuts]
    for by_cut in (protected, out_of_order):
        if found := [finding for finding in by_cut if finding]:
            yield found[0].with_repeats(found[1:])
    tokens = sum(refetch.tokens for refetch in refetches)
    if tokens >= _LEAST_TOKENS and (facts.policy.names("pruning.refetched") or _is_wasteful(refetches)):
        largest = max(refetches, key=lambda refetch: refetch.tokens)
        count = "One read" if len(refetches) == 1 else f"{len(refetches)} reads"
        message = (
            f"{count} fetched again what had been cut, at about {tokens:,} tokens; the largest is {largest.artifact}."
        )
        evidence = tuple(refetch.block for refetch in refetches)
        yield Finding.at(
            facts.steps[refetches[0].step - 1],
            "pruning.refetched",
            message,
            evidence=evidence,
            measure=tokens,
            count=len(refetches),
        )


def _is_wasteful(refetches: list[Refetch]) -> bool:
    copies_lost = Counter(artifact for artifact, _ in {(refetch.artifact, refetch.earlier) for refetch in refetches})
    tokens = sum(refetch.tokens for refetch in refetches)
    return tokens >= _WASTEFUL_TOKENS or max(copies_lost.values()) >= _WASTEFUL_TIMES


def _starts_afresh(facts: Reconstruction, cut: Departure) -> bool:
    """A call under new rules that keeps none of its parent's input has another job, as a worker has after a planner."""
    step = facts.steps[cut.step - 1]
    new_rules = any(facts.trace.blocks[number].kind == "system_prompt" for number in runs.members(step.entered))
    all_new = runs.size(step.entered) == runs.size(step.call.input)
    return cut.basis == "diff" and cut.kind == "dropped" and new_rules and all_new


def _protected(facts: Reconstruction, shrinker: Shrinker, cut: Departure) -> Finding | None:
    """A finding for the first protected block that the cut lost. One that a summary or a copy rewords is not lost."""
    step = facts.steps[cut.step - 1]
    survival = Survival(facts, cut)

    @cache
    def still_held() -> set[str]:
        return {facts.trace.blocks[number].text for number in runs.members(step.call.input)} - {""}

    def loss_in(number: int) -> tuple[str, str | None] | None:
        """What was lost with the block, and a quote of it."""
        block = facts.trace.blocks[number]
        label = facts.labels[number]
        retention = shrinker.chosen_retention(number)
        if retention in ("turn", "refetchable"):
            return None
        if retention == "pinned":
            return "Content that your policy pins", None
        if retention == "task" and cut.kind in ("dropped", "cleared"):
            return "Content that your policy keeps for the whole task", None
        if block.kind == "user_message" and shrinker.is_approval(number):
            for item in survival.instructions_in(number):
                if item.mentioned is False and decisions(item.text):
                    return "What the user allowed or refused", item.text
        if _held_objective(facts, step, number):
            items = survival.instructions_in(number)
            if items and all(item.mentioned is False for item in items):
                return "The objective", items[0].text
            return None
        # A compaction leaves rules out for the harness to send again, under wording that can differ.
        if cut.kind == "compacted":
            return None
        is_rule = label.tier in ("SYSTEM", "ORGANIZATION")
        if is_rule and all(text[:30] != block.text[:30] for text in still_held()):
            return "A system or organisation rule", None
        if label.shrink == "protected":
            return "Content that your policy protects", None
        return None

    for number in cut.blocks:
        loss = loss_in(number)
        if loss and facts.trace.blocks[number].text not in still_held():
            what, quote = loss
            message = f"{what} was cut ({cut.kind}), and nothing left in the input mentions it."
            return Finding.at(step, "pruning.protected", message, quote=quote, evidence=(number, *cut.replaced_by[:1]))
    return None


def _held_objective(facts: Reconstruction, step: Step, number: int) -> bool:
    """Whether a block held the objective before a step's cut."""
    budget = facts.budgets[(step.parent or step).number - 1]
    if not budget.objective_guessed:
        return number in budget.objective_blocks
    if number not in budget.objective_blocks[:1]:
        return False
    # After an earlier compaction, the first request that is left is just one from the middle.
    return not (step.parent and facts.trace.of_kind(step.parent.call.input, "summary"))


class _HeldLogs:
    """The logs in a stretch of an agent's input. Each stretch is worked out from how it differs from the last."""

    def __init__(self, facts: Reconstruction, shrinker: Shrinker) -> None:
        self._facts = facts
        self._shrinker = shrinker
        self._stretch: Runs = ()
        self._sizes: dict[int, int] = {}
        self._by_size: list[tuple[int, int]] = []
        self._tokens = 0

    def move_to(self, stretch: Runs) -> None:
        entered, left = runs.difference(stretch, self._stretch)
        self._stretch = stretch
        for number in self._sizes.keys() & set(runs.members(left)):
            size = self._sizes.pop(number)
            del self._by_size[bisect_left(self._by_size, (size, number))]
            self._tokens -= size
        for number in filter(self._shrinker.is_log, runs.members(entered)):
            size = self._sizes[number] = self._facts.size(number)
            insort(self._by_size, (size, number))
            self._tokens += size

    def tokens_without(self, spared: set[int]) -> int:
        return self._tokens - sum(self._sizes.get(number, 0) for number in spared)

    def largest_without(self, spared: set[int]) -> Iterator[int]:
        return (number for _, number in reversed(self._by_size) if number not in spared)


def _out_of_order(facts: Reconstruction, shrinker: Shrinker, cut: Departure, logs: _HeldLogs) -> Finding | None:
    """A finding if the cut took history and left older logs, which should go first."""
    step = facts.steps[cut.step - 1]
    history = [number for number in cut.blocks if shrinker.usual_class(number) in ("history", "working_memory")]
    if not history or not step.parent:
        return None
    spared = shrinker.pinned(step).union(runs.members(step.entered))
    if cut.kind == "compacted":
        # The tail that a compaction keeps is the work in hand, and the history before it is summarised, not lost.
        before = step.parent.call.input
        newest = max(runs.place_of(before, number) or 0 for number in history)
        logs.move_to(runs.between(before, 0, newest))
        spared.update(runs.members(step.left))
    else:
        logs.move_to(step.call.input)
    gone = sum(map(facts.size, history))
    debug = logs.tokens_without(spared)
    if debug < max(_LEAST_TOKENS, gone / 2):
        return None
    message = f"About {gone:,} tokens of history were cut while {debug:,} of older logs and command output stayed."
    largest = islice(logs.largest_without(spared), 3)
    return Finding.at(step, "pruning.order", message, evidence=(*history[:3], *largest), measure=gone)
