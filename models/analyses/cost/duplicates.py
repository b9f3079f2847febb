"""Content that was in one input twice."""

from collections import defaultdict
from dataclasses import dataclass

from inview.models.context.reconstruction import Reconstruction

_LEAST = 100


@dataclass(frozen=True, slots=True)
class Duplicate:
    block: int
    copy_of: int
    tokens: int
    calls: int
    """How many calls held both."""


def find_duplicates(facts: Reconstruction) -> list[Duplicate]:
    """The same text, or the whole of the same artifact read again. The most carried first."""
    whole = {
        delivery.block: delivery.artifact
        for delivery in facts.deliveries
        if delivery.extent == "whole" and not delivery.changes
    }
    carried = defaultdict(set)
    for delivery in facts.deliveries:
        carried[delivery.block].add(delivery.artifact)
    found = []
    for agent in facts.trace.agents:
        latest: dict[tuple[str, str], int] = {}
        for number in facts.residency.blocks(agent.id):
            text = facts.trace.blocks[number].text
            if not text or facts.size(number) < _LEAST:
                continue
            keys = [("text", text)] + (
                [("artifact", whole[number])] if number in whole and len(carried[number]) == 1 else []
            )
            if (earlier := next((latest[key] for key in keys if key in latest), None)) is not None:
                both = set(facts.residency.steps_holding(agent.id, number)).intersection(
                    facts.residency.steps_holding(agent.id, earlier)
                )
                found += [Duplicate(number, earlier, min(facts.size(number), facts.size(earlier)), len(both))] * bool(
                    both
                )
            latest.update(dict.fromkeys(keys, number))
    return sorted(found, key=lambda duplicate: -duplicate.tokens * duplicate.calls)
