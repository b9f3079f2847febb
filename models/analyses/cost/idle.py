"""Large payloads that sat idle, and what keeping them in another form would have saved. It is hindsight."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from inview.models.analyses.cost.use import BlockUse
from inview.models.analyses.recovery.attempts import Recovery
from inview.models.context.reconstruction import Reconstruction
from inview.models.facts import runs

LARGE, IDLE_CALLS = 1000, 3
PAYLOAD_KINDS = ("tool_result", "file", "report", "command_output")
# With hindsight a bare pointer always wins. One with a cue is what an agent could really work with.
USABLE_FORM = "pointer with a cue"
# What stands for the payload in each form: a share of it, and a number of tokens.
FORMS = {"compact form": (0.25, 0), "anchor": (0, 150), USABLE_FORM: (0, 60), "pointer": (0, 20)}


@dataclass(frozen=True, slots=True)
class Option:
    """Tokens, summed over calls and not weighted by price."""

    form: str
    spared: int
    reference: int
    recoveries: int
    lost_cache: int

    @property
    def net(self) -> int:
        return self.spared - self.reference - self.recoveries - self.lost_cache


@dataclass(frozen=True, slots=True)
class IdlePayload:
    block: int
    agent: str
    tokens: int
    agent_calls: int
    resident_calls: int
    idle_calls: int
    needed_again: int
    """How often it was needed after a spell of idleness."""
    options: list[Option]


@dataclass(frozen=True, slots=True)
class Externalised:
    """What really happened to a payload that was externalised."""

    pointer: str
    tokens: int | None
    agent_calls: int
    resident_calls: int
    attempts: int
    successes: int
    write_tokens: int | None
    recovery_tokens: int | None


def idle_payloads(facts: Reconstruction, use: BlockUse) -> list[IdlePayload]:
    """The greatest saving first. Each is taken alone, as if nothing else had changed."""
    calls, found = Counter(step.call.agent for step in facts.steps), []
    cached = any(step.call.usage.cache_read_tokens for step in facts.steps)
    for number, home in facts.first_step_by_block.items():
        size, agent = facts.size(number), home.call.agent
        if size < LARGE or facts.trace.blocks[number].kind not in PAYLOAD_KINDS:
            continue
        held = facts.residency.steps_holding(agent, number)
        needed = [place for place, step in enumerate(held) if place == 0 or number in use.drawn_on(step)]
        spells = [(start + 1, end) for start, end in pairwise([*needed, len(held)]) if end - start > IDLE_CALLS]
        if not spells:
            continue
        idle = sum(end - start for start, end in spells)
        # A recovery is one more call with the whole input. Taking a block out breaks the cache from there on.
        sizes = [facts.steps[step - 1].input_tokens for step in held]
        recoveries = [sizes[end] - size for _, end in spells if end < len(held)]
        entries = [0, *(end for _, end in spells)]
        grown = (sizes[start - 1] - sizes[entry] for (start, _), entry in zip(spells, entries, strict=False))
        broken = sum(max(0, tokens) for tokens in grown) * cached
        options = [Option("full copy", 0, 0, 0, 0)]
        for form, (share, tokens) in FORMS.items():
            kept = round(size * share) + tokens
            options.append(
                Option(form, size * idle, kept * idle, sum(recoveries), broken + kept * len(spells) * cached)
            )
        found.append(IdlePayload(number, agent, size, calls[agent], len(held), idle, len(recoveries), options))
    return sorted(found, key=lambda payload: -payload.options[-1].net)


def externalised(facts: Reconstruction, recoveries: list[Recovery]) -> list[Externalised]:
    rows = []
    for recovery in recoveries:
        contract, presence = recovery.payload.contract, recovery.presence
        if recovery.payload.promise == "externalised":
            steps = [step for step in facts.steps if step.call.agent in {phase.agent for phase in presence.phases}]
            costs = [e.tokens for e in facts.trace.events if e.artifact == contract.pointer and e.tokens is not None]
            rows.append(
                Externalised(
                    contract.pointer,
                    contract.payload_tokens or max(map(facts.size, presence.copies), default=0) or None,
                    len(steps),
                    sum(any(runs.holds(step.call.input, number) for number in presence.copies) for step in steps),
                    len(recovery.attempts),
                    sum(attempt.admitted for attempt in recovery.attempts),
                    contract.write_tokens,
                    sum(costs) if costs else None,
                )
            )
    return rows
