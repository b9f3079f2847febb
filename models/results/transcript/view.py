"""Where each block of a run stood for one model call."""

from typing import Literal

from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Block

Presence = Literal["held", "written", "left", "unknown", "later", "elsewhere", "unsent"]

_SHORTEST_COPY = 60


class StepView:
    """The blocks by their presence at one step.

    `held` is the input and `written` the response. The agent once had what has `left`, and gets `later` what is still
    to come. `elsewhere` is only ever in other agents' windows, and `unsent` in none. `unknown` is what may have left.
    """

    def __init__(self, facts: Reconstruction, step: Step) -> None:
        call = step.call
        own = [other for other in facts.steps if other.call.agent == call.agent]
        had = _given_or_written([other for other in own if other.number < step.number])
        gone = runs.minus(had, call.input + call.output)
        resent = _sent_again(facts.trace.blocks, gone, call.input)
        gone = runs.minus(gone, resent)
        held = runs.union(call.input, resent)
        doubtful: Runs = ()
        if fall := facts.unexplained_fall(step):
            before_fall = [other.call.input for other in own if other.number < fall][-1:]
            doubtful = runs.minus(held, runs.minus(held, runs.union(*before_fall)))
        if call.fidelity in ("partial", "usage_only"):
            declared = runs.of(n for cut in facts.cuts if _is_before(cut.agent, cut.step, step) for n in cut.blocks)
            doubtful = runs.union(doubtful, runs.minus(gone, declared))
        ever_own = _given_or_written(own)
        ever_sent = _given_or_written(facts.steps)
        self.step = step
        self.blocks: dict[Presence, Runs] = {
            "held": runs.minus(held, doubtful),
            "written": runs.minus(call.output, held),
            "left": runs.minus(gone, doubtful),
            "unknown": doubtful,
            "later": runs.minus(ever_own, had + call.input + call.output),
            "elsewhere": runs.minus(ever_sent, ever_own),
            "unsent": runs.minus([(0, len(facts.trace.blocks))], ever_sent),
        }

    def presence(self, number: int) -> Presence:
        return next(presence for presence, held in self.blocks.items() if runs.holds(held, number))


def _is_before(agent: str, number: int, step: Step) -> bool:
    return agent == step.call.agent and number <= step.number


def _given_or_written(steps: list[Step]) -> Runs:
    return runs.union(*(step.call.input + step.call.output for step in steps))


def _sent_again(blocks: tuple[Block, ...], gone: Runs, held: Runs) -> Runs:
    """Those of the blocks that are gone of which the input holds a copy, as when a harness restates its rules."""
    if not gone:
        return ()
    copies = {_content(blocks[number]) for number in runs.members(held)}
    return runs.of(n for n in runs.members(gone) if _is_distinctive(blocks[n]) and _content(blocks[n]) in copies)


def _is_distinctive(block: Block) -> bool:
    """Whether an equal block is a copy of it. A second "Go on." is another message."""
    return bool(block.call_id) or len(block.text) >= _SHORTEST_COPY


def _content(block: Block) -> tuple[str, str | None, str]:
    return block.kind, block.call_id, block.text
