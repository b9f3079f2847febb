"""Judges all the claims of a trace, apart from those whose verdicts the last analysis gave and that still hold.

What an agent has of an artifact is kept up to date from claim to claim. So one agent's claims on one name are judged
again together, or not at all.
"""

from collections import defaultdict
from typing import NamedTuple

from inview.models.analyses.audit.claims import Claim
from inview.models.analyses.audit.records import Records, name_of
from inview.models.analyses.audit.verdicts import Judge, Judgement
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.memory import hand_over
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step


class MadeClaim(NamedTuple):
    """A claim, with all that its verdict needs to know of where it was made."""

    claim: Claim
    step: Step
    block: int
    made_up: set[str]
    """The values of the reply that no input had held."""
    fall: int | None
    """The agent's latest unexplained fall."""


class _Series(NamedTuple):
    """One agent's claims on one name."""

    claims: list[MadeClaim]
    deliveries: list[Delivery]
    """Those of the name in the whole trace. A verdict can turn on a later one, as when the agent writes the file."""
    judgements: list[Judgement]


def judge_all(facts: Reconstruction, made: list[MadeClaim]) -> list[Judgement]:
    """A judgement for each claim. They come in order of step."""
    records = Records(facts, (one.claim for one in made))
    keys = [(one.step.call.agent, name_of(one.claim, facts)) for one in made]
    claims = defaultdict(list)
    for key, one in zip(keys, made, strict=True):
        claims[key].append(one)
    judge = Judge(facts, records)
    all_series: dict[tuple[str, str], _Series] = {}
    earlier = hand_over(judge_all, all_series) or {}
    for (agent, name), own in claims.items():
        deliveries = records.deliveries_of(name)
        series = earlier.get((agent, name))
        if not (series and series.claims == own and series.deliveries == deliveries and _still_holds(series, facts)):
            series = _Series(own, deliveries, [judge.judge(*one) for one in own])
        all_series[agent, name] = series
    to_come = {key: iter(series.judgements) for key, series in all_series.items()}
    return [next(to_come[key]) for key in keys]


def _still_holds(series: _Series, facts: Reconstruction) -> bool:
    """Whether the name's deliveries are in unchanged blocks, and no verdict tells what another agent has had so far."""
    same_blocks, blocks = facts.timeline.same_blocks, facts.trace.blocks
    if any(max(delivery.block, delivery.asked or 0) >= same_blocks for delivery in series.deliveries):
        return False
    evidence = (number for judgement in series.judgements for number in judgement.evidence)
    return not any(number >= same_blocks or blocks[number].author for number in evidence)
