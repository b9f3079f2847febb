"""Each call's price, and where the cache stopped helping."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import zip_longest

from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.trace import TokenCounts

# Providers cache no prefix shorter than this.
_LEAST_CACHED = 1024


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

    @property
    def input_parts(self) -> tuple[int, int, int]:
        """The input tokens that were read from the cache, written to it, and neither."""
        read = self.step.call.usage.cache_read_tokens or 0
        written = self.step.call.usage.cache_write_tokens or 0
        return read, written, self.step.input_tokens - read - written


def bills(steps: list[Step]) -> list[Bill]:
    caching = any(step.call.usage.cache_read_tokens or step.call.usage.cache_write_tokens for step in steps)
    return [Bill(step, _price(step), _miss(step) if caching else None) for step in steps]


def _price(step: Step) -> float | None:
    """The list price. It is unknown without the provider's usage or a listing for the model."""
    from genai_prices import Usage, calc_price

    call = step.call
    usage = call.usage
    if not call.model or usage.input_tokens is None:
        return None
    counts = usage.model_dump(include=set(TokenCounts.model_fields) - {"reasoning_tokens"}, exclude_none=True)
    try:
        price = calc_price(Usage(**counts), call.model.rpartition("/")[2], genai_request_timestamp=call.time)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)


def _miss(step: Step) -> CacheMiss | None:
    parent = step.parent
    read = step.call.usage.cache_read_tokens
    if not parent or read is None or not parent.reported_tokens or not step.reported_tokens:
        return None
    expected = min(parent.reported_tokens, step.reported_tokens)
    if expected - read < max(_LEAST_CACHED, expected / 4):
        return None
    pause = step.call.time - parent.call.time if step.call.time and parent.call.time else None
    return CacheMiss(expected - read, _first_difference(parent, step), pause)


def _first_difference(parent: Step, step: Step) -> int | None:
    for was, now in zip_longest(runs.members(parent.call.input), runs.members(step.call.input)):
        if was is not None and was != now:
            return was if now is None else now
    return None
