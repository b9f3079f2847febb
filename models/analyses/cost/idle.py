"""Large payloads that sat idle, and what keeping them in another form would have saved. It is hindsight."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from inview.models.analyses.cost.use import BlockUse
from inview.models.analyses.recovery.attempts import Recovery
from inview.models.analyses.recovery.checks import Observation
from inview.models.context.reconstruction import Reconstruction
from inview.models.facts import runs

LARGE = 1000
IDLE_CALLS = 3
CUE_TOKENS = 60
PAYLOAD_KINDS = ("tool_result", "file", "report", "command_output")
# With hindsight a bare pointer always wins. One with a cue is what an agent could really work with.
_USABLE_FORM = "pointer with a cue"
# What stands for the payload in each form: a share of it, and a number of tokens.
_FORMS = {"compact form": (0.25, 0), "anchor": (0, 150), _USABLE_FORM: (0, CUE_TOKENS), "pointer": (0, 20)}
# The shares of all input that externalising must save to be worth building, and to be marginal.
WORTH_BUILDING_SHARE = 0.10
MARGINAL_SHARE = 0.03
_OTHER_CONTENT = ("corrupted bytes", "wrong object", "wrong version", "wrong representation", "not interpretable")

Worth = Literal["worth building", "marginal", "not worth building"]


@dataclass(frozen=True, slots=True)
class FormSaving:
    """What keeping a payload in another form would spare and cost, in tokens summed over calls."""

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
    """A large block that several calls in a row held without using it."""

    block: int
    agent: str
    tokens: int
    agent_calls: int
    resident_calls: int
    idle_calls: int
    needed_again: int
    """How often it was needed after a spell of idleness."""
    options: list[FormSaving]
    spells: list[tuple[int, int]]
    """The first and last step of each spell of idleness."""

    @property
    def net_with_cue(self) -> int:
        return next(option.net for option in self.options if option.form == _USABLE_FORM)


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
    """The idle payloads, the greatest saving first. Each is taken alone, as if nothing else had changed."""
    calls = Counter(step.call.agent for step in facts.steps)
    cached = any(step.call.usage.cache_read_tokens for step in facts.steps)
    agents = {
        number: first_step.call.agent
        for number, first_step in facts.first_step_by_block.items()
        if facts.trace.blocks[number].kind in PAYLOAD_KINDS and facts.size(number) >= LARGE
    }
    uses = _later_uses(facts, use, agents)
    found = []
    for number, agent in agents.items():
        size = facts.size(number)
        held = facts.residency.steps_holding(agent, number)
        needed = [0, *(bisect_left(held, step) for step in uses[number])]
        spells = [range(start + 1, end) for start, end in pairwise([*needed, len(held)]) if end - start > IDLE_CALLS]
        if not spells:
            continue
        idle_calls = sum(map(len, spells))
        needed_again = sum(spell.stop < len(held) for spell in spells)
        options = _form_savings(facts, size, spells, held, cached=cached)
        steps = [(held[spell[0]], held[spell[-1]]) for spell in spells]
        found.append(
            IdlePayload(number, agent, size, calls[agent], len(held), idle_calls, needed_again, options, steps)
        )
    return sorted(found, key=lambda payload: -payload.options[-1].net)


def _later_uses(facts: Reconstruction, use: BlockUse, agents: dict[int, str]) -> dict[int, list[int]]:
    """For each block, the steps of its agent that held it and drew on it, apart from the first that held it."""
    stays = (stay for number, agent in agents.items() for stay in facts.residency.stays(agent, number))
    uses = defaultdict(list)
    for step in runs.members(runs.union((first, last + 1) for first, last in stays)):
        agent = facts.steps[step - 1].call.agent
        for number in use.drawn_on(step):
            is_held = agents.get(number) == agent and facts.residency.arrival(facts.steps[step - 1], number)
            if is_held and step != facts.residency.first_step(agent, number):
                uses[number].append(step)
    return uses


def _form_savings(
    facts: Reconstruction, size: int, spells: list[range], held: list[int], *, cached: bool
) -> list[FormSaving]:
    """The saving of each form. `held` are the steps that held the payload, and `spells` index them."""

    def input_at(place: int) -> int:
        return facts.steps[held[place] - 1].input_tokens

    idle_calls = sum(map(len, spells))
    # A recovery is one more call with the whole input.
    recoveries = sum(input_at(spell.stop) - size for spell in spells if spell.stop < len(held))
    # Taking a block out breaks the cache for all that came after it.
    added_after = 0
    entered = 0
    for spell in spells:
        added_after += max(0, input_at(spell.start - 1) - input_at(entered))
        entered = spell.stop

    savings = [FormSaving("full copy", 0, 0, 0, 0)]
    for form, (share, tokens) in _FORMS.items():
        kept = round(size * share) + tokens
        lost_cache = added_after + kept * len(spells) if cached else 0
        savings.append(FormSaving(form, size * idle_calls, kept * idle_calls, recoveries, lost_cache))
    return savings


def totals_by_form(idle: list[IdlePayload]) -> list[tuple[FormSaving, int]]:
    """For each form, its saving over all the payloads, and its net saving over only those where it pays."""
    totals = []
    for options in zip(*(payload.options for payload in idle), strict=True):
        total = FormSaving(
            form=options[0].form,
            spared=sum(option.spared for option in options),
            reference=sum(option.reference for option in options),
            recoveries=sum(option.recoveries for option in options),
            lost_cache=sum(option.lost_cache for option in options),
        )
        totals.append((total, sum(option.net for option in options if option.net > 0)))
    return totals


def worth_of_externalising(saved: float, whole: float) -> Worth:
    if saved >= WORTH_BUILDING_SHARE * whole:
        return "worth building"
    if saved >= MARGINAL_SHARE * whole:
        return "marginal"
    return "not worth building"


def externalised(facts: Reconstruction, recoveries: list[Recovery]) -> list[Externalised]:
    return [_externalised(facts, recovery) for recovery in recoveries if recovery.payload.promise == "externalised"]


def _externalised(facts: Reconstruction, recovery: Recovery) -> Externalised:
    contract = recovery.payload.contract
    copies = sorted(recovery.presence.copies)
    agents = {phase.agent for phase in recovery.presence.phases}
    steps = [step for step in facts.steps if step.call.agent in agents]
    events = [event for event in facts.trace.events if event.artifact == contract.pointer]
    costs = [event.tokens for event in events if event.tokens is not None]
    return Externalised(
        pointer=contract.pointer,
        tokens=contract.payload_tokens or max(map(facts.size, copies), default=0) or None,
        agent_calls=len(steps),
        resident_calls=sum(runs.holds_any(step.call.input, copies) for step in steps),
        attempts=len(recovery.attempts),
        successes=sum(1 for attempt in recovery.attempts if _recovered(recovery, attempt)),
        write_tokens=contract.write_tokens,
        recovery_tokens=sum(costs) if costs else None,
    )


def _recovered(recovery: Recovery, attempt: Observation) -> bool:
    """Whether the promised content reached the model. Other bytes in its place are no recovery."""
    faults = [fault for fault in recovery.outcome.faults if (fault.step, fault.block) == (attempt.step, attempt.block)]
    return attempt.admitted and not any(fault.diagnosis in _OTHER_CONTENT for fault in faults)
