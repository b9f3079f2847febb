"""The call whose input grew most."""

from collections.abc import Iterable
from typing import NamedTuple

from inview.models.context.steps import Step


class Growth(NamedTuple):
    step: Step
    tokens: int
    estimated: bool


def largest_growth(steps: Iterable[Step]) -> Growth | None:
    """The largest rise from a call's parent to the call. None if no input grew."""
    rises = []
    for step in steps:
        parent = step.parent
        if parent is None:
            continue
        if step.reported_tokens and parent.reported_tokens:
            rises.append(Growth(step, step.reported_tokens - parent.reported_tokens, estimated=False))
        else:
            # A total set against an estimate would count all that the log lacks as growth.
            rises.append(Growth(step, step.estimated_tokens - parent.estimated_tokens, estimated=True))
    return max((rise for rise in rises if rise.tokens > 0), key=lambda rise: rise.tokens, default=None)
