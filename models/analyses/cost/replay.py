"""What a run's input would have cost with some content taken out.

A cache holds a prefix. Content that never enters makes every input cheaper, but taking out content that was already
sent means that all after it is paid for again. So the calls are replayed in order, each split anew into tokens that
are read from the cache, written to it, and neither.

There are two accounts of how much each call could read: the provider's figures, and a prediction from the blocks
and the pauses alone. The prediction's distance from the bill shows how well this model fits the run.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from inview.models.analyses.cost.money import LEAST_CACHED
from inview.models.analyses.cost.prices import tariff_for
from inview.models.analyses.cost.tariffs import InputRates, Tariff
from inview.models.context.memory import carried
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.run_weights import ChangingWeights, Weights

# For a run with no price: the usual proportions, which tell a gain from a loss.
_USUAL_RATES = InputRates(fresh=1, read=0.1, written=1.25, written_for_an_hour=2)
_NO_RATES = InputRates(0, 0, 0, 0)
_LEAST_PRICED_SHARE = 0.9
# A cache that bills its writes looks only this many blocks back for an earlier entry.
_LOOKBACK_BLOCKS = 20


@dataclass(frozen=True, slots=True)
class LeftOutTokens:
    """Some of a block's tokens are left out of an agent's calls, from step `first` to step `last`."""

    agent: str
    block: int
    tokens: int
    first: int
    last: int
    fetched_again: bool = False
    """The agent then spends a call on getting it back."""


class _Prefix(NamedTuple):
    """The start of an input."""

    blocks: int
    tokens: int


class _CacheHabits(NamedTuple):
    """How one agent's calls used the cache."""

    used: bool
    """Also true where the log does not say, since that is the case in which an edit can lose money."""
    bills_writes: bool
    share_for_an_hour: float
    unrecorded_head: int
    """The first call's unrecorded tokens, taken to be instructions and tools at the start of each input."""

    @property
    def lifetime(self) -> timedelta:
        if self.bills_writes and self.share_for_an_hour < 0.5:
            return timedelta(minutes=5)
        return timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class _ReplayedCall:
    """What is the same for a call in every replay."""

    step: Step
    habits: _CacheHabits
    tariff: Tariff | None
    input_tokens: int
    logged_read: _Prefix
    predicted_read: _Prefix
    appended_at: int | None
    """The place from which its input has only the blocks that entered, and all of them. None if there is none."""
    most_uncached: int
    """What the real call sent after its last cache mark stays uncached."""
    share_for_an_hour: float

    def cost(self, rates: InputRates, size: int, read: int) -> float:
        """The cost of an input of this size, of which so much is read from the cache."""
        fresh = min(size - read, self.most_uncached)
        write_rate = self.share_for_an_hour * rates.written_for_an_hour + (1 - self.share_for_an_hour) * rates.written
        return read * rates.read + fresh * rates.fresh + (size - read - fresh) * write_rate


class _RemovedTokens:
    """The tokens that are left out of each block, as a replay goes from call to call."""

    def __init__(self, blocks: int) -> None:
        self.total = 0
        self._by_block = ChangingWeights(blocks)

    def add(self, block: int, tokens: int) -> None:
        self.total += tokens
        self._by_block.add(block, tokens)

    def left_of(self, prefix: _Prefix, call: _ReplayedCall) -> int:
        """How many tokens of a prefix of the call's input are not removed."""
        if not self.total:
            return prefix.tokens
        if prefix.blocks == call.appended_at:
            return prefix.tokens - self.total + self._by_block.total(call.step.entered)
        return prefix.tokens - self._by_block.before(call.step.call.input, prefix.blocks)


class CacheReplay:
    """The cost of a run's input: in dollars if `priced`, and otherwise in tokens of uncached input."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._sizes = Weights(facts.size(number) for number in range(len(facts.trace.blocks)))
        self._instruction_blocks: dict[Step, int] = {}
        steps_by_agent = defaultdict(list)
        for step in facts.steps:
            steps_by_agent[step.call.agent].append(step)
        self._calls = {agent: self._prepared(steps) for agent, steps in steps_by_agent.items()}
        calls = [call for own in self._calls.values() for call in own]
        billed = [call for call in calls if call.step.reported_tokens or not call.step.call.error]
        priced_tokens = sum(call.input_tokens for call in billed if call.tariff)
        self.priced = priced_tokens > _LEAST_PRICED_SHARE * sum(call.input_tokens for call in billed)
        self._unchanged = {agent: self._replay(agent, [], _RemovedTokens(0)) for agent in self._calls}
        self.cost = sum(logged for logged, _ in self._unchanged.values())
        self.predicted_cost = sum(predicted for _, predicted in self._unchanged.values())

    def saving(self, removals: list[LeftOutTokens]) -> float:
        """What the removals would have saved, by the less hopeful of the two accounts. A loss is negative."""
        by_agent = defaultdict(list)
        for removal in removals:
            by_agent[removal.agent].append(removal)
        removed = _RemovedTokens(len(self._facts.trace.blocks))
        by_log = by_prediction = 0.0
        for agent, own in by_agent.items():
            logged, predicted = self._replay(agent, own, removed)
            by_log += self._unchanged[agent][0] - logged
            by_prediction += self._unchanged[agent][1] - predicted
        return min(by_log, by_prediction)

    def _prepared(self, steps: list[Step]) -> list[_ReplayedCall]:
        habits, pasts = _habits(steps), self._facts.timeline.pasts
        return [self._replayed_call(step, pasts[step.number - 1], habits) for step in steps]

    @carried
    def _replayed_call(self, step: Step, _past: object, habits: _CacheHabits) -> _ReplayedCall:
        usage = step.call.usage
        shared = runs.shared_start(step.parent.call.input, step.call.input) if step.parent else 0
        only_appends = shared + runs.size(step.entered) == runs.size(step.call.input)
        predicted = self._predicted_read(step, habits, shared)
        uncached = step.input_tokens
        if habits.bills_writes:
            uncached -= (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
        for_an_hour = habits.share_for_an_hour
        if usage.cache_write_tokens:
            for_an_hour = (usage.cache_write_1h_tokens or 0) / usage.cache_write_tokens
        return _ReplayedCall(
            step=step,
            habits=habits,
            tariff=tariff_for(step.call) if step.reported_tokens else None,
            input_tokens=step.input_tokens,
            logged_read=self._logged_read(step, habits, shared) or predicted,
            predicted_read=predicted,
            appended_at=shared if only_appends else None,
            most_uncached=max(uncached, 0),
            share_for_an_hour=for_an_hour,
        )

    def _logged_read(self, step: Step, habits: _CacheHabits, shared: int) -> _Prefix | None:
        """`shared` is how many blocks the input starts with in common with its parent's."""
        if step.reported_tokens is None:
            return None
        read = min(step.call.usage.cache_read_tokens or 0, step.input_tokens)
        if not read:
            return _Prefix(0, 0)
        if step.parent and read >= step.parent.input_tokens - LEAST_CACHED:
            return _Prefix(shared, read)
        blocks = self._blocks_within(step, habits, read)
        return _Prefix(min(blocks, shared) if step.parent else blocks, read)

    def _predicted_read(self, step: Step, habits: _CacheHabits, shared: int) -> _Prefix:
        """What the call has in common with its parent, unless the cache had expired or belongs to another model."""
        parent = step.parent
        if not habits.used:
            return _Prefix(0, 0)
        if parent is None:
            # Whether an earlier run left the instructions in the cache is only in the provider's figures.
            return self._logged_read(step, habits, shared) or _Prefix(0, 0)
        now, then = step.call.time, parent.call.time
        if parent.call.model != step.call.model or (now and then and now - then > habits.lifetime):
            return _Prefix(0, 0)
        prefix = _Prefix(shared, parent.input_tokens)
        if shared < runs.size(parent.call.input):
            prefix = self._kept_after_edit(parent, habits, shared)
        if prefix.tokens < LEAST_CACHED:
            return _Prefix(0, 0)
        return _Prefix(prefix.blocks, min(prefix.tokens, step.input_tokens))

    def _kept_after_edit(self, step: Step, habits: _CacheHabits, place: int) -> _Prefix:
        """What can still be read from the cache when the block at `place` in this input has changed."""
        if habits.bills_writes and runs.size(step.call.input) - place > _LOOKBACK_BLOCKS:
            if step not in self._instruction_blocks:
                self._instruction_blocks[step] = self._count_instruction_blocks(step)
            place = min(place, self._instruction_blocks[step])
        return _Prefix(place, self._tokens_before(step, habits, place))

    def _count_instruction_blocks(self, step: Step) -> int:
        """How many blocks of instructions and tools the input starts with. They have a cache entry of their own."""
        count = 0
        for start, stop in step.call.input:
            for number in range(start, stop):
                block = self._facts.trace.blocks[number]
                if block.role != "system" and block.kind not in ("tool_definition", "tool_preamble"):
                    return count
                count += 1
        return count

    def _tokens_before(self, step: Step, habits: _CacheHabits, place: int) -> int:
        """Where a block starts in the provider's count. Later unrecorded tokens are spread over the blocks."""
        before = self._sizes.before(step.call.input, place)
        head = min(habits.unrecorded_head, step.input_tokens)
        return head + (step.input_tokens - head) * before // max(self._sizes.total(step.call.input), 1)

    def _blocks_within(self, step: Step, habits: _CacheHabits, tokens: int) -> int:
        """How many blocks lie within the first `tokens` of the provider's count. The reverse of `_tokens_before`."""
        if tokens >= step.input_tokens:
            return runs.size(step.call.input)
        head = habits.unrecorded_head
        if tokens < head:
            return 0
        recorded = max(self._sizes.total(step.call.input), 1)
        most = ((tokens + 1 - head) * recorded - 1) // (step.input_tokens - head)
        return self._sizes.count_within(step.call.input, most)

    def _replay(self, agent: str, removals: list[LeftOutTokens], removed: _RemovedTokens) -> tuple[float, float]:
        """The cost of one agent's input by the logged reads, and by the predicted ones. It leaves `removed` empty."""
        starting = defaultdict(list)
        ending = defaultdict(list)
        for removal in removals:
            starting[removal.first].append(removal)
            ending[removal.last].append(removal)
        fetches = fetched_tokens = 0
        costs = [0.0, 0.0]
        for call in self._calls[agent]:
            number = call.step.number
            intact = None
            if number in starting:
                intact = self._intact_prefix(call, starting[number])
                for removal in starting[number]:
                    removed.add(removal.block, removal.tokens)
            size = max(call.input_tokens - removed.total, 0)
            rates = self._rates(call, size)
            last_kept = None
            for account, prefix in enumerate((call.logged_read, call.predicted_read)):
                kept = intact if intact and intact.tokens < prefix.tokens else prefix
                if kept != last_kept:
                    read = min(max(removed.left_of(kept, call) - fetched_tokens, 0), size)
                    cost = call.cost(rates, size, read)
                    last_kept = kept
                costs[account] += cost
                if fetches:
                    # A recovery is one more call with the whole input.
                    costs[account] += fetches * size * (rates.read if call.habits.used else rates.fresh)
            fetches = fetched_tokens = 0
            for removal in ending.get(number, ()):
                removed.add(removal.block, -removal.tokens)
                if removal.fetched_again:
                    fetches += 1
                    fetched_tokens += removal.tokens
        return costs[0], costs[1]

    def _intact_prefix(self, call: _ReplayedCall, starting: list[LeftOutTokens]) -> _Prefix | None:
        """What the cache still holds after these removals. None if they touch nothing that was already sent."""
        step = call.step
        if step.parent is None:
            return None
        sent = (removal.block for removal in starting if not runs.holds(step.entered, removal.block))
        places = (runs.place_of(step.parent.call.input, number) for number in sent)
        first = min((place for place in places if place is not None), default=None)
        return None if first is None else self._kept_after_edit(step.parent, call.habits, first)

    def _rates(self, call: _ReplayedCall, input_tokens: int) -> InputRates:
        if self.priced:
            return call.tariff.input_rates(input_tokens) if call.tariff else _NO_RATES
        return _NO_RATES if call.step.call.error else _USUAL_RATES


def _habits(steps: list[Step]) -> _CacheHabits:
    usages = [step.call.usage for step in steps]
    written = sum(usage.cache_write_tokens or 0 for usage in usages)
    reads = [usage.cache_read_tokens for usage in usages if usage.cache_read_tokens is not None]
    return _CacheHabits(
        used=bool(written) or any(reads) or not reads,
        bills_writes=bool(written),
        share_for_an_hour=sum(usage.cache_write_1h_tokens or 0 for usage in usages) / max(written, 1),
        unrecorded_head=max(next((step.unrecorded_tokens or 0 for step in steps if step.reported_tokens), 0), 0),
    )
