"""One model's list prices as rates for each kind of token.

genai-prices checks its whole table each time that it prices a call, which is slow. Within a tier a price is linear in
the counts, so the library is asked once what one more token of each kind costs, and calls are priced from that.
"""

from bisect import bisect_left
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from inview.models.facts.trace import TokenCounts

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

_MILLION = 1_000_000
_PRICED_COUNTS = set(TokenCounts.model_fields) - {"reasoning_tokens"}


@dataclass(frozen=True, slots=True)
class InputRates:
    """Dollars for one token of input."""

    fresh: float
    read: float
    written: float
    written_for_an_hour: float


class _Tier:
    """Dollars for a request, and for one token of each kind, where the input is of this size or a little more."""

    def __init__(self, prices: "ModelPrice", size: int) -> None:
        least = _listed_total(prices, input_tokens=size)

        def extra(**counts: int) -> Decimal:
            return _listed_total(prices, **{"input_tokens": size, **counts}) - least

        self.fresh = extra(input_tokens=size + 1)
        self.read = self.fresh + extra(cache_read_tokens=1)
        self.written = self.fresh + extra(cache_write_tokens=1)
        self.written_for_an_hour = self.fresh + extra(cache_write_tokens=1, cache_write_1h_tokens=1)
        self.output = extra(output_tokens=1)
        self.request = least - size * self.fresh
        rates = (self.fresh, self.read, self.written, self.written_for_an_hour)
        self.input_rates = InputRates(*(float(rate * _MILLION) / _MILLION for rate in rates))


class Tariff:
    """What a model charges on one day and on one set of terms. A long input has higher rates for all of its tokens."""

    def __init__(self, prices: "ModelPrice") -> None:
        self._prices = prices
        self._thresholds = sorted({tier.start for rate in vars(prices).values() for tier in getattr(rate, "tiers", ())})
        self._tiers = [_Tier(prices, threshold + 1) for threshold in (0, *self._thresholds)]

    def lists(self, rate: str) -> bool:
        """Whether it has the rate that genai-prices calls by this name."""
        return vars(self._prices).get(rate) is not None

    def input_rates(self, input_tokens: int) -> InputRates:
        return self._tiers[bisect_left(self._thresholds, input_tokens)].input_rates

    def token_price(self, counts: TokenCounts) -> float | None:
        """None if the counts contradict each other."""
        size = counts.input_tokens or 0
        read = counts.cache_read_tokens or 0
        written = counts.cache_write_tokens or 0
        for_an_hour = counts.cache_write_1h_tokens or 0
        if counts.input_audio_tokens or counts.output_audio_tokens or read + written > size or for_an_hour > written:
            # Whether counts that may overlap can be priced depends on which rates are listed.
            try:
                given = counts.model_dump(include=_PRICED_COUNTS, exclude_none=True)
                return float(_listed_total(self._prices, **given))
            except ValueError:
                return None
        tier = self._tiers[bisect_left(self._thresholds, size)]
        return float(
            tier.request
            + tier.fresh * (size - read - written)
            + tier.read * read
            + tier.written * (written - for_an_hour)
            + tier.written_for_an_hour * for_an_hour
            + tier.output * (counts.output_tokens or 0)
        )

    def fee(self, unit: str, count: int) -> float | None:
        """The price of so many uses of a tool that the provider runs. None if it is not listed."""
        from genai_prices.types import calc_unit_price

        rate = vars(self._prices).get(f"{unit}_kcount")
        return None if rate is None else count * float(calc_unit_price(rate, 1, 0, 1)) / 1000


# A tariff keeps its rates alive, so no other can take their ids.
_TARIFFS: dict[tuple[object, ...], Tariff] = {}


def tariff_of(prices: "ModelPrice") -> Tariff | None:
    """None if genai-prices cannot apply these prices."""
    rates = vars(prices)
    # The prices cannot be hashed, and those of a service tier are a new copy each time, with the same rates in it.
    key = (*rates, *map(id, rates.values()))
    if key not in _TARIFFS:
        try:
            _TARIFFS[key] = Tariff(prices)
        except ValueError:
            return None
    return _TARIFFS[key]


def _listed_total(prices: "ModelPrice", **counts: int) -> Decimal:
    from genai_prices import Usage

    return prices.calc_price(Usage(**counts))["total_price"]
