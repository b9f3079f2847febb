"""What a call was given that the log does not show. A value that it could hold has an unknown origin."""

import re
from functools import cache

from inview.models.analyses.origins.values import Value
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.trace import Block

# What a system prompt tells an agent of its setting.
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_PROMPT_KINDS = ("amount", "date", "time", "address", "phone", "url")
# A smaller gap to the provider's total is the estimate's own error.
_SMALLEST_PROMPT = 300


class UnloggedInput:
    """What the log lacks of the calls of one trace. A `block` is the one that has the value, if any does."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        blocks = facts.trace.blocks
        self._unreadable = [number for number, block in enumerate(blocks) if _hides_content(block)]
        self._unreadable_texts = [number for number in self._unreadable if not blocks[number].media]
        self._agents_without_prompt = _agents_with_unlogged_prompt(facts)
        self._latest = cache(self._latest_unreadable)

    def could_hold(self, value: Value, step: Step, block: int | None) -> bool:
        if step.call.fidelity in ("partial", "usage_only") or self.unreadable_block(value, step, block) is not None:
            return True
        return step.call.agent in self._agents_without_prompt and self._fits_prompt(value, step)

    def unreadable_block(self, value: Value, step: Step, block: int | None) -> int | None:
        """The latest block of the input that cannot be read, and that could hold the value."""
        if not self._unreadable:
            return None
        return self._latest(step, block, value.kind == "code" and value.argument is not None)

    def _fits_prompt(self, value: Value, step: Step) -> bool:
        """Whether a system prompt could hold the value. That of an agent in a folder has no ids but commits'."""
        if value.kind != "id":
            return value.kind in _PROMPT_KINDS
        in_folder = step.call.cwd or re.search(r"[/\\]", self._facts.trace.project or "")
        return not in_folder or bool(_COMMIT.fullmatch(value.text))

    def _latest_unreadable(self, step: Step, block: int | None, is_written_code: bool) -> int | None:
        # One screenshot is not the source of all the code that an agent writes afterwards.
        unreadable = self._unreadable_texts if is_written_code else self._unreadable
        return next(runs.among(unreadable, input_for(self._facts, step, block)), None)


def input_for(facts: Reconstruction, step: Step, block: int | None) -> runs.Runs:
    """The call's input, and the results of server-side tools, which count for the text that follows them."""
    served = [n for n in facts.trace.of_kind(step.call.output, "tool_result") if block is None or n < block]
    return runs.join(step.call.input, runs.of(served)) if served else step.call.input


def _hides_content(block: Block) -> bool:
    """Whether the model got something that could hold a value, and that the log does not show."""
    # Hidden reasoning is the model's own, and so is no source.
    if not block.opaque or block.kind in ("reasoning", "reply", "tool_call", "tool_definition", "tool_listing"):
        return False
    # An opaque result that has a text stands for a tool's schema, which it names.
    return bool(block.media) or block.kind != "tool_result" or not block.text


def _agents_with_unlogged_prompt(facts: Reconstruction) -> set[str]:
    """The agents whose first call has no system prompt in the log, and was billed for more than the log holds."""
    return {
        step.call.agent
        for step in facts.steps
        if step.previous is None
        and step.call.fidelity != "exact"
        and (step.unrecorded_tokens or 0) >= _SMALLEST_PROMPT
        and not any(facts.trace.blocks[number].kind == "system_prompt" for number in runs.members(step.call.input))
    }
