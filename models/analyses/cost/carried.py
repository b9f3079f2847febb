"""What each artifact and each large payload cost to carry, in figures that add up across traces."""

from collections import defaultdict
from dataclasses import dataclass

from inview.models.analyses.cost.idle import LARGE, PAYLOAD_KINDS, IdlePayload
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


def carried_tokens(facts: Reconstruction, number: int) -> int:
    """A block's tokens, once for each call that held it."""
    return facts.size(number) * facts.residency.calls_holding(number)


def artifact_costs(facts: Reconstruction) -> list[ArtifactCost]:
    """What each artifact cost to carry. A block that holds several is shared evenly among them."""
    shares: dict[str, dict[int, int]] = defaultdict(dict)
    for number, artifacts in _artifacts_by_block(facts).items():
        if carried := carried_tokens(facts, number):
            for artifact in artifacts:
                shares[artifact][number] = carried // len(artifacts)
    return [ArtifactCost(artifact, sum(blocks.values()), list(blocks)) for artifact, blocks in shares.items()]


def large_payloads(facts: Reconstruction, idle: list[IdlePayload]) -> list[LargePayload]:
    """Every large payload, idle or not, in the window of the agent that first held it."""
    idle_by_block = {payload.block: payload for payload in idle}
    artifacts_by_block = _artifacts_by_block(facts)
    last_steps = {step.call.agent: step.number for step in facts.steps}
    found = []
    for number, first_step in facts.first_step_by_block.items():
        block = facts.trace.blocks[number]
        agent = first_step.call.agent
        as_idle = idle_by_block.get(number)
        if not as_idle and (block.kind not in PAYLOAD_KINDS or facts.size(number) < LARGE):
            continue
        held = facts.residency.steps_holding(agent, number)
        if not held:
            continue
        start, end = (facts.steps[step - 1].call.time for step in (held[0], held[-1]))
        artifacts = artifacts_by_block.get(number, set())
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
                idle_calls=as_idle.idle_calls if as_idle else 0,
                needed_again=as_idle.needed_again if as_idle else 0,
                net_saving=as_idle.net_with_cue if as_idle else 0,
            )
        )
    return found


def _artifacts_by_block(facts: Reconstruction) -> dict[int, set[str]]:
    artifacts_by_block = defaultdict(set)
    for delivery in facts.deliveries:
        if delivery.has_content:
            artifacts_by_block[delivery.block].add(short(delivery.artifact, facts.trace.project))
    return artifacts_by_block
