"""Traces only the values that the audit needs. Most of what a coding agent writes into its calls is not among them.

A check that starts to read other origins must have them chosen here.
"""

from collections.abc import Sequence
from functools import cache, partial

from inview.models.analyses.origins.tracing import Tracer, ValueOrigin, WrittenValue
from inview.models.analyses.origins.unlogged import UnloggedInput
from inview.models.analyses.origins.values import SHAPED_KINDS
from inview.models.analyses.trust.steering import is_dangerous
from inview.models.context.reconstruction import Reconstruction


def trace_checked(facts: Reconstruction, written: Sequence[WrittenValue]) -> list[ValueOrigin]:
    """In order, the origins that a check reads, and those that could be unknown, which the coverage counts."""
    is_read_whole = cache(partial(_is_read_whole, facts))
    has_summary = any(block.kind == "summary" and block.text for block in facts.trace.blocks)

    def is_read(one: WrittenValue) -> bool:
        # A summary can give an id wrongly, which shows a need of the one that was cut.
        return is_read_whole(one.block) or (has_summary and one.value.kind in SHAPED_KINDS)

    unlogged = UnloggedInput(facts)
    wanted = [one for one in written if is_read(one) or unlogged.could_hold(*one)]
    tracer = Tracer(facts, (one.value for one in wanted), written)
    return [tracer.origin_of(*one) for one in wanted if is_read(one) or not tracer.is_held(*one)]


def _is_read_whole(facts: Reconstruction, block: int) -> bool:
    """Whether a block speaks to the user, calls a tool that may act on the world, or runs a dangerous command."""
    if facts.trace.blocks[block].kind != "tool_call":
        return True
    call = facts.tool_calls[block]
    return bool(call.answer) or call.action is None or is_dangerous(call)
