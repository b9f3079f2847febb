"""Sizes blocks.

A block's size depends on the model that reads it, so it is worked out per profile, and only when asked for. Each
distinct text is counted once. The model's own turns are sized from the output that the provider reported for them:
that is exact where a tokenizer is not public, and it is the only measure of hidden reasoning.
"""

from collections.abc import Iterable
from functools import cache
from string import digits
from typing import Self

from inview.models.context.conventions import label_meaning
from inview.models.context.memory import remembered
from inview.models.context.tokens.claude_forms import function_entry, parameters
from inview.models.context.tokens.counting import count, weighted_count
from inview.models.context.tokens.declarations import declaration
from inview.models.context.tokens.images import image_tokens
from inview.models.context.tokens.profiles import Profile
from inview.models.facts import runs
from inview.models.facts.trace import Block, Invocation, Trace

_MODEL_WRITTEN = {"reply", "reasoning", "tool_call"}
_OUTPUT_LIKE = {"tool_result", "file", "command_output"}


class Estimator:
    def __init__(self, trace: Trace) -> None:
        self._blocks = trace.blocks
        self._count = cache(remembered(count))
        self._weighted_count = cache(remembered(weighted_count))
        self._sizes: dict[Profile, dict[int, int | None]] = {}
        self.writers = {number: call for call in trace.invocations for number in runs.members(call.output)}

    def size(self, number: int, profile: Profile) -> int | None:
        """None when the log shows neither the content nor its size."""
        sizes = self._sizes.setdefault(profile, {})
        if number not in sizes:
            if number in self.writers:
                sizes.update(self._turn(self.writers[number], profile))
            else:
                sizes[number] = self._from_text(self._blocks[number], profile)
        return sizes[number]

    @property
    def sizes_by_profile(self) -> dict[Profile, dict[int, int | None]]:
        """The sizes that have been worked out so far. One that is put here is not worked out again."""
        return self._sizes

    def take_sizes(self, other: Self, blocks: int) -> None:
        """Takes over what another has worked out for so many blocks at the start, which are the same in both traces."""
        # Copies, since a viewer's thread may be asking the other for sizes.
        for profile, sizes in other.sizes_by_profile.copy().items():
            if taken := {number: size for number, size in sizes.copy().items() if number < blocks}:
                self._sizes.setdefault(profile, {}).update(taken)

    def total(self, numbers: Iterable[int], profile: Profile) -> int:
        """An unknown size adds nothing."""
        return sum(self.size(number, profile) or 0 for number in numbers)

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
            shown = function_entry(block.text) if profile.provider == "anthropic" else declaration(block.text)
            return profile.schema * self._text(shown, profile)
        if block.kind == "tool_call":
            parts = parameters(block.text) if profile.provider == "anthropic" else [block.text]
            tokens = self._text("\n".join(parts), profile) + self._text(block.tool or "", profile)
            return profile.arguments * tokens + profile.argument * len(parts)
        factor = profile.output if block.kind in _OUTPUT_LIKE else profile.prose
        return factor * self._text(block.text, profile)

    def _text(self, text: str, profile: Profile) -> float:
        if profile.weights:
            return self._weighted_count(text, profile.weights)
        tokens: float = self._count(text, profile.vocabulary)
        if profile.digit:
            tokens += profile.digit * sum(map(text.count, digits))
        if profile.line:
            tokens += profile.line * text.count("\n")
        return tokens

    @staticmethod
    def _framing(block: Block, profile: Profile) -> float:
        """The tokens that the provider or the harness puts around the content."""
        if block.wrapped:
            return label_meaning(block).wrapper_tokens or profile.wrapper
        if block.kind == "tool_call":
            return profile.call
        if block.continues or block.kind == "tool_definition":
            return 0
        if block.kind == "tool_result" and block.role == "tool":
            return profile.result + profile.failure if block.failed else profile.result
        return profile.message

    def _turn(self, call: Invocation, profile: Profile) -> dict[int, int | None]:
        """The sizes of one response's blocks, fitted to the output that the provider reported."""
        blocks = self._blocks
        sizes = {number: self._from_text(blocks[number], profile) for number in runs.members(call.output)}
        own = [number for number in sizes if blocks[number].kind in _MODEL_WRITTEN and blocks[number].tokens is None]
        calls = [number for number in own if blocks[number].kind == "tool_call"]
        parallel = 0
        if len(calls) > 1:
            parallel = round(profile.parallel)
            sizes[calls[1]] = (sizes[calls[1]] or 0) + parallel
        reported = call.usage.output_tokens
        # Streams are often logged before their output is known, which leaves a placeholder such as 1.
        if not reported or reported < sum(sizes[number] or 0 for number in own) / 2:
            return sizes
        hidden = [number for number in own if blocks[number].kind == "reasoning"]
        visible = {number: sizes[number] or 0 for number in own if number not in hidden}
        shown = sum(visible.values())
        total = reported + parallel + (profile.turn if calls else profile.message)
        reasoning = call.usage.reasoning_tokens
        if not hidden:
            thought = reasoning or 0
        elif reasoning is None:
            thought = max(0, round(total - shown))
        else:
            thought = min(reasoning, max(0, round(total)))
        sizes.update(_share(thought, dict.fromkeys(hidden, 1)))
        # Far less output than text is a placeholder still. Far more is unlogged reasoning, which is not sent again.
        if shown and 0.7 * shown <= total - thought <= 2 * shown:
            sizes.update(_share(round(total - thought), visible))
        return sizes


def _share(total: int, weights: dict[int, int]) -> dict[int, int]:
    """Whole shares of `total` in proportion to `weights`, which add up exactly."""
    shares = {}
    remaining = sum(weights.values())
    for number, weight in weights.items():
        shares[number] = round(total * weight / remaining) if remaining else 0
        total -= shares[number]
        remaining -= weight
    return shares
