"""The changes that would have saved most money. They overlap, so their savings do not add up."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from inview.models.analyses.cost.duplicates import Duplicate
from inview.models.analyses.cost.idle import CUE_TOKENS, IdlePayload
from inview.models.analyses.cost.money import Bill, total_of_bills
from inview.models.analyses.cost.replay import CacheReplay, LeftOutTokens
from inview.models.analyses.cost.tools import ToolCost, never_called
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.plurals import counted

RESULT_CAP = 2000
_STALE_CALLS = 20
_LEAST_SHARE = 0.01

ChangeKind = Literal["unused_tools", "externalise", "one_copy", "cap_results", "clear_reasoning", "clear_arguments"]


@dataclass(frozen=True, slots=True)
class Saving:
    """A change, and what it would have saved. Its blocks come largest saving first."""

    change: str
    kind: ChangeKind
    tool: str | None
    """The tool whose results are capped."""
    tokens: int
    """Input tokens, summed over all calls."""
    share: float
    """Of all input tokens."""
    dollars: float | None
    """At list prices, less the cache that the change breaks. None if the run has no price."""
    replay_error: float | None
    """How far the replay's prediction for the unchanged run is from the run's bill, as a share of the bill."""
    blocks: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class _Change:
    words: str
    kind: ChangeKind
    removals: list[LeftOutTokens]
    tool: str | None = None


def best_savings(
    facts: Reconstruction,
    tools: list[ToolCost],
    idle: list[IdlePayload],
    duplicates: list[Duplicate],
    bills: list[Bill],
) -> list[Saving]:
    """The three best changes, of those that would have saved at least a hundredth of what the input cost."""
    changes = [
        _leave_out_unused_tools(facts, tools),
        _externalise_idle_results(facts, idle),
        _keep_one_copy(facts, duplicates),
        *_cap_results(facts, tools),
        _clear_when_stale(facts, "reasoning", "reasoning", "clear_reasoning"),
        _clear_when_stale(facts, "tool_call", "tool arguments", "clear_arguments"),
    ]
    if not any(change.removals for change in changes):
        return []
    replay = CacheReplay(facts)
    gains = [(replay.saving(change.removals), change) for change in changes]
    gains = [(gain, change) for gain, change in gains if gain > _LEAST_SHARE * replay.cost]
    bill = total_of_bills(bills).dollars if gains and replay.priced else None
    error = abs(replay.predicted_cost - replay.cost) / bill if bill else None
    total = sum(step.input_tokens for step in facts.steps) or 1
    savings = []
    for gain, change in sorted(gains, key=lambda found: -found[0])[:3]:
        saved = _tokens_by_block(facts, change.removals)
        tokens = min(saved.total(), total)
        blocks = tuple(number for number, _ in saved.most_common())
        dollars = gain if replay.priced else None
        savings.append(Saving(change.words, change.kind, change.tool, tokens, tokens / total, dollars, error, blocks))
    return savings


def externalising_dollars(facts: Reconstruction, idle: list[IdlePayload]) -> float | None:
    """What externalising idle results would have saved, or lost if negative. None with none of them, or no price."""
    removals = _externalise_idle_results(facts, idle).removals
    if not removals:
        return None
    replay = CacheReplay(facts)
    return replay.saving(removals) if replay.priced else None


def _leave_out_unused_tools(facts: Reconstruction, tools: list[ToolCost]) -> _Change:
    unused = never_called(tools)
    sizes = {number: facts.size(number) for tool in unused for number in tool.blocks}
    words = f"Leave out the {counted(len(unused), 'tool')} that no call used"
    return _Change(words, "unused_tools", _never_sent(facts, sizes))


def _externalise_idle_results(facts: Reconstruction, idle: list[IdlePayload]) -> _Change:
    paying = [payload for payload in idle if payload.net_with_cue > 0]
    removals = []
    for payload in paying:
        stays = facts.residency.stays(payload.agent, payload.block)
        for first, last in payload.spells:
            for start, end in facts.residency.stays_within(payload.agent, payload.block, first, last):
                tokens = payload.tokens - CUE_TOKENS
                removals.append(
                    LeftOutTokens(payload.agent, payload.block, tokens, start, end, end == last < stays[-1][1])
                )
    words = f"Externalise {counted(len(paying), 'large result')} once idle, behind a pointer with a cue"
    return _Change(words, "externalise", removals)


def _keep_one_copy(facts: Reconstruction, duplicates: list[Duplicate]) -> _Change:
    removals = []
    for copy in duplicates:
        for stay in facts.residency.stays_together(copy.agent, copy.block, copy.copy_of):
            removals.append(LeftOutTokens(copy.agent, copy.block, copy.tokens, *stay))
    return _Change(f"Keep one copy of {counted(len(duplicates), 'text')} held twice", "one_copy", removals)


def _cap_results(facts: Reconstruction, tools: list[ToolCost]) -> Iterator[_Change]:
    for tool in tools:
        results = [number for number in tool.blocks if facts.trace.blocks[number].kind == "tool_result"]
        excess = {number: facts.size(number) - RESULT_CAP for number in results if facts.size(number) > RESULT_CAP}
        if excess:
            words = f"Cap the results of {tool.name} at {RESULT_CAP:,} tokens"
            yield _Change(words, "cap_results", _never_sent(facts, excess), tool.name)


def _clear_when_stale(facts: Reconstruction, block_kind: str, what: str, kind: ChangeKind) -> _Change:
    removals = []
    for agent, steps in _steps_by_agent(facts).items():
        places = {step: place for place, step in enumerate(steps)}
        for number in facts.residency.blocks(agent):
            if facts.trace.blocks[number].kind != block_kind or not facts.size(number):
                continue
            stays = facts.residency.stays(agent, number)
            stale_from = places[stays[0][0]] + _STALE_CALLS
            if stale_from < len(steps):
                stale = facts.residency.stays_within(agent, number, steps[stale_from], steps[-1])
                removals += [LeftOutTokens(agent, number, facts.size(number), *stay) for stay in stale]
    return _Change(f"Clear {what} after {_STALE_CALLS} calls", kind, removals)


def _never_sent(facts: Reconstruction, tokens_by_block: dict[int, int]) -> list[LeftOutTokens]:
    removals = [
        LeftOutTokens(agent, number, tokens, first, last)
        for number, tokens in tokens_by_block.items()
        for agent in facts.residency.agents_holding(number)
        for first, last in facts.residency.stays(agent, number)
    ]
    places = {agent.id: place for place, agent in enumerate(facts.trace.agents)}
    return sorted(removals, key=lambda removal: places[removal.agent])


def _steps_by_agent(facts: Reconstruction) -> dict[str, list[int]]:
    steps: dict[str, list[int]] = {}
    for step in facts.steps:
        steps.setdefault(step.call.agent, []).append(step.number)
    return steps


def _tokens_by_block(facts: Reconstruction, removals: list[LeftOutTokens]) -> Counter[int]:
    saved = Counter[int]()
    for removal in removals:
        calls = facts.residency.calls_between(removal.agent, removal.first, removal.last)
        saved[removal.block] += removal.tokens * calls
    return saved
