"""Sizes blocks.

A block's size depends on the model that reads it, so it is worked out per profile, and only when asked for. Each
distinct text is counted once. The model's own turns are sized from the output that the provider reported for them:
that is exact where a tokenizer is not public, and it is the only measure of hidden reasoning.
"""

import re
from functools import cache

from inview.models.context.tokens.counting import count
from inview.models.context.tokens.declarations import declaration
from inview.models.context.tokens.images import image_tokens
from inview.models.context.tokens.profiles import LONG_WRAPPERS, Profile
from inview.models.facts import runs
from inview.models.facts.trace import Block, Invocation, Trace

_ARROW_PREFIX = re.compile(r"^ {0,6}\d+→", re.MULTILINE)
_TAB_PREFIX = re.compile(r"^\d+\t", re.MULTILINE)
_MODEL_WRITTEN = {"reply", "reasoning", "tool_call"}
_OUTPUT_LIKE = {"tool_result", "file", "command_output"}


class Estimator:
    def __init__(self, trace: Trace) -> None:
        self._blocks = trace.blocks
        self._count = cache(count)
        self._sizes: dict[Profile, dict[int, int | None]] = {}
        self._writers = {number: call for call in trace.invocations for number in runs.members(call.output)}

    def size(self, number: int, profile: Profile) -> int | None:
        """None when the log shows neither the content nor its size."""
        sizes = self._sizes.setdefault(profile, {})
        if number not in sizes:
            if number in self._writers:
                sizes.update(self._turn(self._writers[number], profile))
            else:
                sizes[number] = self._from_text(self._blocks[number], profile)
        return sizes[number]

    def _from_text(self, block: Block, profile: Profile) -> int | None:
        if block.tokens is not None:
            return block.tokens
        if block.kind == "tool_preamble":
            return round(profile.preamble)
        if block.media:
            content = image_tokens(block.media, profile)
            return None if content is None else content + round(self._framing(block, profile))
        if block.opaque and not block.text:
            return None
        return max(0, round(self._content(block, profile) + self._framing(block, profile)))

    def _content(self, block: Block, profile: Profile) -> float:
        if block.kind == "tool_definition":
            shown = declaration(block.text) if profile.provider == "openai" else block.text
            return profile.schema * self._count(shown, profile.vocabulary)
        tokens = self._count(block.text, profile.vocabulary)
        if block.kind == "tool_call":
            return profile.arguments * (tokens + self._count(block.tool or "", profile.vocabulary))
        if block.kind not in _OUTPUT_LIKE:
            return profile.prose * tokens
        prefixes = ((profile.arrow_prefix, _ARROW_PREFIX), (profile.tab_prefix, _TAB_PREFIX))
        return profile.output * tokens + sum(each * len(p.findall(block.text)) for each, p in prefixes if each)

    @staticmethod
    def _framing(block: Block, profile: Profile) -> float:
        if block.wrapped:
            return LONG_WRAPPERS.get(block.label or "", profile.wrapper)
        if block.kind == "tool_call":
            return profile.call
        if block.continues or block.kind == "tool_definition":
            return 0
        return profile.result if block.kind == "tool_result" and block.role == "tool" else profile.message

    def _turn(self, call: Invocation, profile: Profile) -> dict[int, int | None]:
        sizes = {number: self._from_text(self._blocks[number], profile) for number in runs.members(call.output)}
        own = [n for n in sizes if self._blocks[n].kind in _MODEL_WRITTEN and self._blocks[n].tokens is None]
        hidden = [n for n in own if self._blocks[n].kind == "reasoning"]
        visible = {n: sizes[n] or 0 for n in own if n not in hidden}
        shown, reported = sum(visible.values()), call.usage.output_tokens
        # Streams are often logged before their output is known, which leaves a placeholder such as 1.
        if not reported or reported < sum(sizes[n] or 0 for n in own) / 2:
            return sizes
        reasoning = call.usage.reasoning_tokens
        total = reported + (profile.turn if any(self._blocks[n].kind == "tool_call" for n in own) else profile.message)
        if hidden:
            thought = max(0, round(total - shown)) if reasoning is None else min(reasoning, max(0, round(total)))
            sizes.update(_share(thought, dict.fromkeys(hidden, 1)))
        else:
            thought = reasoning or 0
        # Far less output than text is a placeholder still. Far more is unlogged reasoning, which is not sent again.
        if shown and 0.7 * shown <= total - thought <= 2 * shown:
            sizes.update(_share(round(total - thought), visible))
        return sizes


def _share(total: int, weights: dict[int, int]) -> dict[int, int]:
    """Whole shares of `total` in proportion to `weights`, which add up exactly."""
    shares, remaining = {}, sum(weights.values())
    for number, weight in weights.items():
        shares[number] = round(total * weight / remaining) if remaining else 0
        total, remaining = total - shares[number], remaining - weight
    return shares
