"""What each check of values reports."""

from dataclasses import dataclass

from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step


@dataclass(frozen=True, slots=True)
class ValueFault:
    """One place where a value is at fault."""

    step: Step
    block: int
    quote: str
    message: str
    evidence: tuple[int, ...] = ()
    """The blocks that show the fault, apart from the one that has it."""


def source_name(facts: Reconstruction, block: int) -> str:
    """A block of the input, as a message names it."""
    call = facts.tool_calls.get(block)
    step = facts.first_step_by_block.get(call.block) if call else None
    if call and step:
        return f"the result of {call.tool} at step {step.number}"
    return facts.trace.blocks[block].artifact or "its input"
