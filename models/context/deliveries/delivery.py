"""What one block gave the model of one artifact."""

from dataclasses import dataclass
from typing import Literal

from inview.models.facts.lines import merged, uncovered
from inview.models.facts.trace import Lines

Extent = Literal["whole", "part", "digest", "derived", "name", "nothing"]


@dataclass(frozen=True, slots=True)
class Delivery:
    """A `digest` is someone's description. `derived` is a program's output, which may tell of the content."""

    artifact: str
    """Canonical. It has wildcards where a command named its files by a pattern or a variable."""
    block: int
    extent: Extent
    how: str
    """For people: a read, search hits, a diff."""
    lines: Lines = ()
    total_lines: int | None = None
    may_be_whole: bool = False
    """It is a part for all that can be proved, and nothing shows that there was more."""
    page: tuple[int, int] | None = None
    asked: int | None = None
    """The tool call that asked for it."""
    failed: bool = False
    changes: bool = False
    """The agent changed the artifact, so earlier copies are out of date."""
    is_id: bool = False
    """The name is a document id, which prose gives no sign of being."""

    @property
    def has_content(self) -> bool:
        return self.extent in ("whole", "part")


def is_whole(parts: list[Delivery]) -> bool:
    """Parts add up, by their lines or by their pages."""
    total = next((part.total_lines for part in reversed(parts) if part.total_lines), None)
    pages = {part.page for part in parts if part.page}
    return (
        any(part.extent == "whole" for part in parts)
        or (total is not None and not uncovered(((1, total),), merged(*(part.lines for part in parts))))
        or any(len(pages) >= count for _, count in pages)
    )
