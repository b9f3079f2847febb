"""What a check of a report finds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FalseReport:
    message: str
    evidence: tuple[int, ...] = ()
    """The calls and results that speak against the report."""
