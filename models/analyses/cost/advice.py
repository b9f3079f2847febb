"""The changes that would have saved most. They overlap, so their savings do not add up."""

from collections import defaultdict
from dataclasses import dataclass

from inview.models.analyses.cost.carried import carried_tokens
from inview.models.analyses.cost.duplicates import Duplicate
from inview.models.analyses.cost.idle import IdlePayload
from inview.models.analyses.cost.tools import ToolCost, never_called
from inview.models.context.reconstruction import Reconstruction

_RESULT_CAP = 2000
_STALE_CALLS = 20
_LEAST_SHARE = 0.01

# For each change, in words, the tokens that it would save of each block.
_Changes = dict[str, dict[int, int]]


@dataclass(frozen=True, slots=True)
class Saving:
    """A change, and what it would have saved. Its blocks come largest saving first."""

    change: str
    tokens: int
    """Input tokens, summed over all calls."""
    share: float
    blocks: tuple[int, ...]


def best_savings(
    facts: Reconstruction, tools: list[ToolCost], idle: list[IdlePayload], duplicates: list[Duplicate]
) -> list[Saving]:
    """The three best changes, of those worth at least a hundredth of all input."""
    changes = {
        **_leave_out_unused_tools(facts, tools),
        **_externalise_idle_results(idle),
        **_keep_one_copy(duplicates),
        **_cap_results(facts, tools),
        **_clear_stale_output(facts),
    }
    total = sum(step.input_tokens for step in facts.steps) or 1
    savings = []
    for change, saved in changes.items():
        tokens = sum(saved.values())
        if tokens / total >= _LEAST_SHARE:
            blocks = sorted(saved, key=saved.__getitem__, reverse=True)
            savings.append(Saving(change, tokens, tokens / total, tuple(blocks)))
    return sorted(savings, key=lambda saving: -saving.tokens)[:3]


def _leave_out_unused_tools(facts: Reconstruction, tools: list[ToolCost]) -> _Changes:
    unused = never_called(tools)
    saved = {number: carried_tokens(facts, number) for tool in unused for number in tool.blocks}
    return {f"Leave out the {_counted(len(unused), 'tool')} that no call used": saved}


def _externalise_idle_results(idle: list[IdlePayload]) -> _Changes:
    saved = {payload.block: payload.net_with_cue for payload in idle if payload.net_with_cue > 0}
    return {f"Externalise {_counted(len(saved), 'large result')} once idle, behind a pointer with a cue": saved}


def _keep_one_copy(duplicates: list[Duplicate]) -> _Changes:
    saved = {duplicate.block: duplicate.tokens * duplicate.calls for duplicate in duplicates}
    return {f"Keep one copy of {_counted(len(duplicates), 'text')} held twice": saved}


def _cap_results(facts: Reconstruction, tools: list[ToolCost]) -> _Changes:
    changes: _Changes = defaultdict(dict)
    for tool in tools:
        change = f"Cap the results of {tool.name} at {_RESULT_CAP:,} tokens"
        for number in tool.blocks:
            excess = facts.size(number) - _RESULT_CAP
            if facts.trace.blocks[number].kind == "tool_result" and excess > 0:
                changes[change][number] = excess * facts.residency.calls_holding(number)
    return changes


def _clear_stale_output(facts: Reconstruction) -> _Changes:
    changes: _Changes = defaultdict(dict)
    for number in facts.first_step_by_block:
        kind = facts.trace.blocks[number].kind
        if kind not in ("reasoning", "tool_call"):
            continue
        stale_calls = facts.residency.calls_holding(number) - _STALE_CALLS
        if stale_calls > 0:
            what = "reasoning" if kind == "reasoning" else "tool arguments"
            changes[f"Clear {what} after {_STALE_CALLS} calls"][number] = facts.size(number) * stale_calls
    return changes


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
