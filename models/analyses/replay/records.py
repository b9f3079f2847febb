"""What is kept of a replay. Blocks and calls are named by id, so that it outlives a log that grows."""

import re
from collections.abc import Sequence
from typing import Literal

from inview.models.analyses.replay.rates import Rate
from inview.models.context.search import spellings_of
from inview.models.facts.trace import Fact, Time

Condition = Literal["as it was", "without", "put back", "summary", "pointer with a cue", "bare pointer"]
Purpose = Literal["control", "variant", "halving", "check"]
"""Why a trial was run. A check is a fresh trial that tests what the halving found."""


class Variant(Fact):
    """One change to a call's input."""

    condition: Condition = "as it was"
    blocks: tuple[str, ...] = ()
    stand_in: str = ""
    """The summary or pointer that takes the block's place."""


class CalledTool(Fact):
    name: str
    arguments: str


class Reply(Fact):
    text: str = ""
    calls: tuple[CalledTool, ...] = ()
    cut_off: bool = False
    """It reached the limit on its length."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    dollars: float | None = None


class Expectation(Fact):
    """The behaviour to count: a text, a call of a tool, or a call of that tool with that text in its arguments."""

    text: str | None = None
    tool: str | None = None
    ignore_case: bool = False

    def met_by(self, reply: Reply) -> bool:
        places = [call.arguments for call in reply.calls if self.tool in (None, call.name)]
        if self.tool is None:
            places.append(reply.text)
        if self.text is None:
            return bool(places)
        pattern = re.compile(spellings_of(self.text), re.IGNORECASE if self.ignore_case else 0)
        return any(map(pattern.search, places))

    def rate(self, replies: Sequence[Reply]) -> Rate:
        return Rate(len(list(filter(self.met_by, replies))), len(replies))


class Trial(Fact):
    """One variant, and the replies that it got."""

    purpose: Purpose
    variant: Variant
    replies: tuple[Reply, ...] = ()


class Cause(Fact):
    """Blocks whose removal changes the behaviour. Where there are several, all must go before it changes."""

    blocks: tuple[str, ...]
    control: Rate
    without: Rate


class SearchOutcome(Fact):
    causes: tuple[Cause, ...] = ()
    unconfirmed: int = 0
    """How many suspects did not hold on fresh samples."""
    out_of_calls: bool = False
    narrowed_to: tuple[str, ...] = ()
    """The blocks that were under suspicion when the calls ran out."""


class ReplayPlan(Fact):
    """What to send, and where. A run that was interrupted is taken up by the next with an equal plan."""

    invocation: str
    endpoint: str
    """The address, without its query."""
    model: str
    max_tokens: int
    temperature: float | None = None
    samples: int
    expectation: Expectation | None = None
    variants: tuple[Variant, ...] = ()
    candidates: tuple[str, ...] = ()
    """The blocks to search among. Empty if there is no search."""
    max_calls: int
    approximations: tuple[str, ...] = ()
    """How the control differs from what was really sent. Empty if it does not."""
    request_hash: str
    """Of the control's request."""


class Replay(Fact):
    id: str
    started_at: Time
    plan: ReplayPlan
    trials: tuple[Trial, ...] = ()
    """In the order run. The first is the control."""
    search: SearchOutcome | None = None
    finished: bool = False

    @property
    def invocation(self) -> str:
        return self.plan.invocation

    @property
    def replies(self) -> list[Reply]:
        return [reply for trial in self.trials for reply in trial.replies]
