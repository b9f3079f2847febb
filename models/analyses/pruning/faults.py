"""Cuts that should not have been made. Each pattern is reported once a trace, where it first shows."""

from collections.abc import Iterator
from dataclasses import dataclass

from inview.models.analyses.pruning.shrinking import Shrinker, decisions
from inview.models.analyses.pruning.survival import Survival
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.departures import Departure
from inview.models.context.reconstruction import Reconstruction
from inview.models.facts import runs
from inview.models.facts.lines import uncovered
from inview.models.rules.findings import Finding

# Fewer tokens than this are not worth a finding.
_LEAST = 200


@dataclass(frozen=True, slots=True)
class Refetch:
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
    found: dict[int, Refetch] = {}
    for reference in facts.references if cut else ():
        reads = [
            (e, e.delivery)
            for e in reference.admitted
            if e.delivery and e.delivery.how not in (How.SEARCH_HITS, How.DIFF)
        ]
        for again, new in reads:
            for first, old in reversed(reads if new.asked is not None else []):
                gone = old.block in cut and first.stays[-1][1] < again.step and _overlap(old, new)
                if gone and not any(first.step < step <= again.step for step, _ in reference.changes):
                    refetch = Refetch(
                        reference.artifact, reference.agent, again.step, new.block, old.block, facts.size(new.block)
                    )
                    found.setdefault(new.block, refetch)
    return sorted(found.values(), key=lambda refetch: refetch.step)


def _overlap(old: Delivery, new: Delivery) -> bool:
    return "whole" in (old.extent, new.extent) or uncovered(new.lines, old.lines) != new.lines


def pruning_findings(facts: Reconstruction, shrinker: Shrinker, refetches: list[Refetch]) -> Iterator[Finding]:
    cuts = [cut for cut in facts.cuts if cut.kind != "rewound" and cut.blocks and not _starts_afresh(facts, cut)]
    for find in (_protected, _out_of_order):
        if found := [finding for cut in cuts if (finding := find(facts, shrinker, cut))]:
            yield found[0].once_of(len(found), "cut")
    if sum(refetch.tokens for refetch in refetches) >= _LEAST:
        tokens, largest = (
            sum(refetch.tokens for refetch in refetches),
            max(refetches, key=lambda refetch: refetch.tokens),
        )
        count = "One read" if len(refetches) == 1 else f"{len(refetches)} reads"
        message = (
            f"{count} fetched again what had been cut, at about {tokens:,} tokens; the largest is {largest.artifact}."
        )
        evidence = tuple(refetch.block for refetch in refetches[:8])
        yield Finding.at(facts.steps[refetches[0].step - 1], "pruning.refetched", message, evidence=evidence)


def _starts_afresh(facts: Reconstruction, cut: Departure) -> bool:
    """A call under new rules that keeps none of its parent's input has another job, as a worker has after a planner."""
    step = facts.steps[cut.step - 1]
    new_rules = any(facts.trace.blocks[number].kind == "system_prompt" for number in runs.members(step.entered))
    return cut.basis == "diff" and cut.kind == "dropped" and new_rules and not runs.minus(step.call.input, step.entered)


def _protected(facts: Reconstruction, shrinker: Shrinker, cut: Departure) -> Finding | None:
    """Protected content may be reworded, by a summary or a new copy. It is lost if nothing mentions it any more."""
    step, blocks = facts.steps[cut.step - 1], facts.trace.blocks
    budget, survival = facts.budgets[(step.parent or step).number - 1], Survival(facts, cut)
    objective = budget.objective_blocks
    if budget.objective_guessed:
        # After an earlier compaction, the first request that is left is just one from the middle.
        resumed = step.parent and any(blocks[n].kind == "summary" for n in runs.members(step.parent.call.input))
        objective = () if resumed else objective[:1]
    openings = {blocks[number].text[:30] for number in runs.members(step.call.input)}
    # A compaction leaves rules out for the harness to send again, under wording that can differ.
    reissued = cut.kind == "compacted"
    for number in cut.blocks:
        block, label, what, quote = blocks[number], facts.labels[number], None, None
        if block.kind == "user_message" and shrinker.is_approval(number):
            lost = (item.text for item in survival.said_in(number) if item.mentioned is False and decisions(item.text))
            what = "What the user allowed or refused" if (quote := next(lost, None)) else None
        if not what and number in objective:
            items = survival.said_in(number)
            what = "The objective" if items and all(item.mentioned is False for item in items) else None
            quote = items[0].text if items else None
        elif not what and label.tier in ("SYSTEM", "ORGANIZATION") and block.text[:30] not in openings and not reissued:
            what = "A system or organisation rule"
        elif not what and label.shrink == "protected" and not reissued:
            what = "Content that your policy protects"
        if what:
            message = f"{what} was cut ({cut.kind}), and nothing left in the input mentions it."
            return Finding.at(step, "pruning.protected", message, quote=quote, evidence=(number, *cut.replaced_by[:1]))
    return None


def _out_of_order(facts: Reconstruction, shrinker: Shrinker, cut: Departure) -> Finding | None:
    step = facts.steps[cut.step - 1]
    history = [number for number in cut.blocks if shrinker.usual_class(number) in ("history", "working_memory")]
    if not history or not step.parent:
        return None
    classes, kept = shrinker.classes(step), list(runs.members(runs.minus(step.call.input, step.entered)))
    if cut.kind == "compacted":
        # The tail that a compaction keeps is the work in hand, and the history before it is summarised, not lost.
        places = {number: place for place, number in enumerate(runs.members(step.parent.call.input))}
        newest = max(places.get(number, 0) for number in history)
        kept = [number for number in kept if places.get(number, newest) < newest]
    stayed = [
        number
        for number in kept
        if classes[number] == "debug" and facts.trace.blocks[number].kind in ("tool_result", "command_output")
    ]
    gone, debug = (sum(map(facts.size, numbers)) for numbers in (history, stayed))
    if debug < max(_LEAST, gone / 2):
        return None
    message = f"About {gone:,} tokens of history were cut while {debug:,} of older logs and command output stayed."
    return Finding.at(
        step, "pruning.order", message, evidence=(*history[:3], *sorted(stayed, key=facts.size)[::-1][:3])
    )
