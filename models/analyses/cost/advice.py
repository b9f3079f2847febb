"""The changes that would have saved most. They overlap, so their savings do not add up."""

from collections import defaultdict
from dataclasses import dataclass

from inview.models.analyses.cost.duplicates import Duplicate
from inview.models.analyses.cost.idle import USABLE_FORM, IdlePayload
from inview.models.analyses.cost.tools import ToolCost
from inview.models.context.reconstruction import Reconstruction

_CAP, _STALE_CALLS, _LEAST_SHARE = 2000, 20, 0.01


@dataclass(frozen=True, slots=True)
class Saving:
    change: str
    tokens: int
    """Input tokens, summed over all calls."""
    share: float
    blocks: tuple[int, ...]


def best_savings(
    facts: Reconstruction, tools: list[ToolCost], idle: list[IdlePayload], duplicates: list[Duplicate]
) -> list[Saving]:
    """Up to three, each worth at least a hundredth of all input."""
    blocks, held = facts.trace.blocks, facts.residency.calls_holding
    options: dict[str, dict[int, int]] = defaultdict(dict)
    unused = [tool for tool in tools if not tool.calls]
    for number in (number for tool in unused for number in tool.blocks):
        options[f"Leave out the {_some(len(unused), 'tool')} that no call used"][number] = facts.size(number) * held(
            number
        )
    worthwhile = {p.block: o.net for p in idle for o in p.options if o.form == USABLE_FORM and o.net > 0}
    options[f"Externalise {_some(len(worthwhile), 'large result')} once idle, behind a pointer with a cue"] = worthwhile
    options[f"Keep one copy of {_some(len(duplicates), 'text')} held twice"] = {
        d.block: d.tokens * d.calls for d in duplicates
    }
    for tool in tools:
        for number in tool.blocks:
            if blocks[number].kind == "tool_result" and facts.size(number) > _CAP:
                options[f"Cap the results of {tool.name} at {_CAP:,} tokens"][number] = (
                    facts.size(number) - _CAP
                ) * held(number)
    for number in facts.first_step_by_block:
        if blocks[number].kind in ("reasoning", "tool_call") and held(number) > _STALE_CALLS:
            what = "reasoning" if blocks[number].kind == "reasoning" else "tool arguments"
            options[f"Clear {what} after {_STALE_CALLS} calls"][number] = facts.size(number) * (
                held(number) - _STALE_CALLS
            )

    total = sum(step.input_tokens for step in facts.steps) or 1
    savings = [
        Saving(change, sum(saved.values()), sum(saved.values()) / total, tuple(sorted(saved, key=lambda n: -saved[n])))
        for change, saved in options.items()
    ]
    return sorted((saving for saving in savings if saving.share >= _LEAST_SHARE), key=lambda saving: -saving.tokens)[:3]


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
