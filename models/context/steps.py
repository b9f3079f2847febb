"""Each call's composition, from what entered and left since its parent and a running sum."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from inview.models.context.classification import Label
from inview.models.context.tokens.estimator import Estimator
from inview.models.context.tokens.profiles import Profile, profile_for
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import SOURCES, TIERS, Source, Tier
from inview.models.facts.trace import Invocation, Trace


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Step:
    """One invocation, with its number and what its input is made of."""

    number: int
    call: Invocation
    parent: Self | None
    previous: Self | None
    """The same agent's call before this one. On a branch it is not the parent."""
    profile: Profile
    entered: Runs
    left: Runs
    """The blocks that the parent's input had and this one lacks. `entered` is the reverse."""
    tokens: Counter[tuple[Source, Tier]]

    @property
    def estimated_tokens(self) -> int:
        return self.tokens.total()

    @property
    def reported_tokens(self) -> int | None:
        return self.call.usage.input_tokens

    @property
    def unrecorded_tokens(self) -> int | None:
        return None if self.reported_tokens is None else self.reported_tokens - self.estimated_tokens

    @property
    def input_tokens(self) -> int:
        """The provider's total where there is one, else the estimate."""
        return self.estimated_tokens if self.reported_tokens is None else self.reported_tokens

    @property
    def by_source(self) -> dict[Source, int]:
        totals = Counter[Source]()
        for (source, _), tokens in self.tokens.items():
            totals[source] += tokens
        return {source: totals[source] for source in SOURCES if totals[source]}

    @property
    def by_tier(self) -> dict[Tier, int]:
        totals = Counter[Tier]()
        for (_, tier), tokens in self.tokens.items():
            totals[tier] += tokens
        return {tier: totals[tier] for tier in TIERS if totals[tier]}


def build_steps(trace: Trace, labels: list[Label], estimator: Estimator) -> list[Step]:
    def tally(numbers: Iterable[int], profile: Profile) -> Counter[tuple[Source, Tier]]:
        tokens = Counter[tuple[Source, Tier]]()
        for number in numbers:
            tokens[labels[number].source, labels[number].tier] += estimator.size(number, profile) or 0
        return tokens

    steps: list[Step] = []
    latest: dict[str, Step] = {}
    for number, call in enumerate(trace.invocations, 1):
        parent = steps[trace.step_numbers[call.parent] - 1] if call.parent else None
        previous = latest.get(call.agent)
        profile = previous.profile if previous and not call.model else profile_for(call.model)
        before = parent.call.input if parent else ()
        entered = runs.minus(call.input, before)
        left = runs.minus(before, call.input)
        if parent and parent.profile is profile:
            tokens = parent.tokens + tally(runs.members(entered), profile) - tally(runs.members(left), profile)
        else:
            tokens = tally(runs.members(call.input), profile)
        latest[call.agent] = Step(number, call, parent, previous, profile, entered, left, tokens)
        steps.append(latest[call.agent])
    return steps
