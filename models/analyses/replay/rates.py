"""How often a behaviour appeared, how sure that figure is, and whether two such figures differ."""

from dataclasses import dataclass
from math import comb, sqrt
from statistics import NormalDist

SIGNIFICANCE = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)


@dataclass(frozen=True, slots=True)
class Rate:
    hits: int
    samples: int

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.hits + other.hits, self.samples + other.samples)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest at none and at all."""
        if not self.samples:
            return 0, 1
        centre = self.hits + _Z**2 / 2
        spread = _Z * sqrt(self.hits * (self.samples - self.hits) / self.samples + _Z**2 / 4)
        scale = self.samples + _Z**2
        return max(0, (centre - spread) / scale), min(1, (centre + spread) / scale)

    def exceeds(self, other: "Rate") -> bool:
        return self.hits * other.samples > other.hits * self.samples


def p_value(one: Rate, other: Rate) -> float:
    """The chance of so large a gap if both had the same true rate: Fisher's exact test, two-sided."""
    hits = one.hits + other.hits
    ways = [comb(one.samples, own) * comb(other.samples, hits - own) for own in range(hits + 1)]
    return sum(count for count in ways if count <= ways[one.hits]) / sum(ways)


def differ(one: Rate, other: Rate, significance: float = SIGNIFICANCE) -> bool:
    return p_value(one, other) <= significance
