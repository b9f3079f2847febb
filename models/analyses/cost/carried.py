"""What each artifact and each large payload cost to carry, in figures that add up across traces."""

from collections import defaultdict
from dataclasses import dataclass

from inview.models.analyses.cost.idle import LARGE, PAYLOAD_KINDS, USABLE_FORM, IdlePayload
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.names import short
from inview.models.facts.ids import stable_id


@dataclass(frozen=True, slots=True)
class ArtifactCost:
    artifact: str
    carried: int
    blocks: list[int]


@dataclass(frozen=True, slots=True)
class LargePayload:
    block: int
    agent: str
    artifact: str | None
    digest: str | None
    """The same for the same text. None where the log does not show all of the content."""
    tokens: int
    resident_calls: int
    resident_seconds: float | None
    stayed: bool
    """Its agent's last call held it, so its life was not seen to end."""
    idle_calls: int
    needed_again: int
    net_saving: int


def artifact_costs(facts: Reconstruction) -> list[ArtifactCost]:
    """A block that holds several artifacts is shared evenly among them."""
    shares: dict[str, dict[int, int]] = defaultdict(dict)
    for number, artifacts in _contents(facts).items():
        if carried := facts.size(number) * facts.residency.calls_holding(number):
            for artifact in artifacts:
                shares[artifact][number] = carried // len(artifacts)
    return [ArtifactCost(artifact, sum(blocks.values()), list(blocks)) for artifact, blocks in shares.items()]


def large_payloads(facts: Reconstruction, idle: list[IdlePayload]) -> list[LargePayload]:
    """Those that sat idle and those that did not, each in the window of the agent that first held it."""
    idlers, contents, found = {payload.block: payload for payload in idle}, _contents(facts), []
    last_steps = {step.call.agent: step.number for step in facts.steps}
    for number, home in facts.first_step_by_block.items():
        block, agent, idler = facts.trace.blocks[number], home.call.agent, idlers.get(number)
        if not idler and (block.kind not in PAYLOAD_KINDS or facts.size(number) < LARGE):
            continue
        if not (held := facts.residency.steps_holding(agent, number)):
            continue
        start, end = (facts.steps[step - 1].call.time for step in (held[0], held[-1]))
        artifacts = contents.get(number, set())
        found.append(
            LargePayload(
                block=number,
                agent=agent,
                artifact=min(artifacts) if len(artifacts) == 1 else None,
                digest=stable_id(block.text, length=32) if block.text and not block.opaque else None,
                tokens=facts.size(number),
                resident_calls=len(held),
                resident_seconds=(end - start).total_seconds() if start and end and end >= start else None,
                stayed=held[-1] == last_steps[agent],
                idle_calls=idler.idle_calls if idler else 0,
                needed_again=idler.needed_again if idler else 0,
                net_saving=next(option.net for option in idler.options if option.form == USABLE_FORM) if idler else 0,
            )
        )
    return found


def _contents(facts: Reconstruction) -> dict[int, set[str]]:
    contents = defaultdict(set)
    for delivery in facts.deliveries:
        if delivery.has_content:
            contents[delivery.block].add(short(delivery.artifact, facts.trace.project))
    return contents
