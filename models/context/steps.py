"""Each call's composition, from what entered and left since its parent and a running sum."""

from collections import Counter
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
        totals = dict.fromkeys(SOURCES, 0)
        for (source, _), tokens in self.tokens.items():
            totals[source] += tokens
        return {source: tokens for source, tokens in totals.items() if tokens}

    @property
    def by_tier(self) -> dict[Tier, int]:
        totals = dict.fromkeys(TIERS, 0)
        for (_, tier), tokens in self.tokens.items():
            totals[tier] += tokens
        return {tier: tokens for tier, tokens in totals.items() if tokens}


def build_steps(trace: Trace, labels: list[Label], estimator: Estimator, earlier: dict[int, Step]) -> list[Step]:
    """`earlier` has, by number, the steps of an earlier analysis whose new blocks are unchanged."""

    def add(tokens: Counter[tuple[Source, Tier]], held: Runs, profile: Profile, sign: int = 1) -> None:
        for number in runs.members(held):
            label = labels[number]
            tokens[label.source, label.tier] += sign * (estimator.size(number, profile) or 0)

    steps: list[Step] = []
    latest: dict[str, Step] = {}
    for number, call in enumerate(trace.invocations, 1):
        parent = steps[trace.step_numbers[call.parent] - 1] if call.parent else None
        previous = latest.get(call.agent)
        old = earlier.get(number)
        if old and old.call is call and old.parent is parent and old.previous is previous:
            latest[call.agent] = old
            steps.append(old)
            continue
        profile = previous.profile if previous and not call.model else profile_for(call.model)
        entered, left = runs.difference(call.input, parent.call.input if parent else ())
        if parent and parent.profile is profile:
            tokens = parent.tokens.copy()
            add(tokens, entered, profile)
            add(tokens, left, profile, sign=-1)
            if 0 in tokens.values():
                tokens = +tokens
        else:
            tokens = Counter()
            add(tokens, call.input, profile)
        latest[call.agent] = Step(number, call, parent, previous, profile, entered, left, tokens)
        steps.append(latest[call.agent])
    return steps
