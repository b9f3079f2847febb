"""Each call's price, and where the cache stopped helping."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from inview.models.analyses.cost.prices import price_of
from inview.models.context.memory import remembered
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Invocation, Trace

# Providers cache no prefix shorter than this.
LEAST_CACHED = 1024


@dataclass(frozen=True, slots=True)
class CacheMiss:
    tokens: int
    """How much of the parent's input was not read from the cache."""
    first_difference: int | None
    """The first block that is not where the parent had it. None if no recorded block differs."""
    pause: timedelta | None


@dataclass(frozen=True, slots=True)
class Bill:
    """One call's list price, and its cache miss if it had one."""

    step: Step
    dollars: float | None
    miss: CacheMiss | None
    unpriced: tuple[str, ...] = ()
    """The parts of a priced call that `dollars` leaves out, in words."""

    @property
    def input_parts(self) -> tuple[int, int, int]:
        """The input tokens that were read from the cache, written to it, and neither."""
        read = self.step.call.usage.cache_read_tokens or 0
        written = self.step.call.usage.cache_write_tokens or 0
        return read, written, self.step.input_tokens - read - written


@dataclass(frozen=True, slots=True)
class BillTotal:
    """The price of some calls, and what it leaves out."""

    dollars: float | None
    unpriced_calls: int
    partly_priced_calls: int
    unpriced_parts: tuple[str, ...]


def bills(steps: list[Step]) -> list[Bill]:
    caching = any(step.call.usage.cache_read_tokens or step.call.usage.cache_write_tokens for step in steps)
    return [_bill(step, caching) for step in steps]


@remembered
def _bill(step: Step, caching: bool) -> Bill:
    price = price_of(step.call)
    return Bill(step, price.dollars, _miss(step) if caching else None, price.unpriced)


def total_of_bills(some: Sequence[Bill]) -> BillTotal:
    prices = [bill.dollars for bill in some if bill.dollars is not None]
    return BillTotal(
        dollars=sum(prices) if prices else None,
        unpriced_calls=len(some) - len(prices),
        partly_priced_calls=sum(1 for bill in some if bill.unpriced),
        unpriced_parts=tuple(dict.fromkeys(part for bill in some for part in bill.unpriced)),
    )


def payment_key(trace: Trace, call: Invocation) -> str | None:
    """The same for a call and for its copy in a resumed or forked session. None where the log cannot show that.

    A fork may give its copies new ids, so they are known by their time, usage and response. A recorded request is
    never copied like that, and its id keeps apart twins that were sent at the same moment.
    """
    usage = call.usage
    if call.time is None or usage.input_tokens is None:
        return None
    response = [(trace.blocks[number].text, trace.blocks[number].call_id) for number in runs.members(call.output)]
    counts = (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens)
    request = call.id if call.fidelity == "exact" else None
    return stable_id(call.model, call.time.isoformat(), request, *counts, *response)


def _miss(step: Step) -> CacheMiss | None:
    parent = step.parent
    read = step.call.usage.cache_read_tokens
    if not parent or read is None or not parent.reported_tokens or not step.reported_tokens:
        return None
    expected = min(parent.reported_tokens, step.reported_tokens)
    if expected - read < max(LEAST_CACHED, expected / 4):
        return None
    pause = step.call.time - parent.call.time if step.call.time and parent.call.time else None
    return CacheMiss(expected - read, _first_difference(parent, step), pause)


def _first_difference(parent: Step, step: Step) -> int | None:
    place = runs.shared_start(parent.call.input, step.call.input)
    if place == runs.size(parent.call.input):
        return None
    longer = step if place < runs.size(step.call.input) else parent
    return next(runs.members(runs.between(longer.call.input, place, place + 1)))
