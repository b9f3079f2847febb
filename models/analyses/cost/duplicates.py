"""Content that was in one input twice."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from inview.models.context.reconstruction import Reconstruction

_LEAST_TOKENS = 100


@dataclass(frozen=True, slots=True)
class Duplicate:
    agent: str
    block: int
    copy_of: int
    tokens: int
    calls: int
    """How many calls held both."""


def find_duplicates(facts: Reconstruction) -> list[Duplicate]:
    """The same text, or the whole of the same artifact read again. The most carried first."""
    whole = _whole_artifacts(facts)
    found = [duplicate for agent in facts.trace.agents for duplicate in _duplicates_of(agent.id, whole, facts)]
    return sorted(found, key=lambda duplicate: -duplicate.tokens * duplicate.calls)


def _whole_artifacts(facts: Reconstruction) -> dict[int, str]:
    """The artifact of each block that holds one whole, and no other."""
    artifacts = defaultdict(set)
    for delivery in facts.deliveries:
        artifacts[delivery.block].add(delivery.artifact)
    return {
        delivery.block: delivery.artifact
        for delivery in facts.deliveries
        if delivery.extent == "whole" and not delivery.changes and len(artifacts[delivery.block]) == 1
    }


def _duplicates_of(agent: str, whole: dict[int, str], facts: Reconstruction) -> Iterator[Duplicate]:
    latest_by_text: dict[str, int] = {}
    latest_by_artifact: dict[str, int] = {}
    for number in facts.residency.blocks(agent):
        text = facts.trace.blocks[number].text
        if not text or facts.size(number) < _LEAST_TOKENS:
            continue
        earlier = latest_by_text.get(text)
        latest_by_text[text] = number
        if number in whole:
            if earlier is None:
                earlier = latest_by_artifact.get(whole[number])
            latest_by_artifact[whole[number]] = number
        if earlier is None:
            continue
        if together := facts.residency.stays_together(agent, number, earlier):
            calls = sum(facts.residency.calls_between(agent, *stay) for stay in together)
            yield Duplicate(agent, number, earlier, min(facts.size(number), facts.size(earlier)), calls)
