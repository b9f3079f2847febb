"""What one block gave the model of one artifact."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from inview.models.facts.lines import merged, uncovered
from inview.models.facts.trace import Lines

Extent = Literal["whole", "part", "digest", "derived", "name", "nothing"]


class How(StrEnum):
    """The way that a delivery came. Logic compares the members; the values are only for people to read."""

    READ = "a read"
    CUT_READ = "a read that was cut"
    PAGE = "one page"
    FAILED_READ = "a failed read"
    NOTICE = "a notice in place of the content"
    REFUSAL = "a refusal"
    METADATA = "facts such as its size and date"
    EMPTY = "an empty result"
    ATTACHMENT = "an attachment"
    CUT_ATTACHMENT = "an attachment that was cut"
    PASTED = "pasted text"
    DIGEST = "a digest"
    COMMAND = "a command"
    CUT_COMMAND = "a command, with its output cut"
    PROGRAM_OUTPUT = "a program's output"
    SEARCH = "a search"
    SEARCH_HITS = "search hits"
    NAME_MATCH = "a search that gave only names"
    SEARCH_RESULT = "a search result"
    PASSAGE = "a retrieved passage"
    DIFF = "a diff"
    FILTERED_DIFF = "a filtered diff"
    CHANGED_PART = "a changed part"
    OWN_WRITE = "its own write"
    OWN_EDIT = "its own edit"
    OWN_CHANGE = "its own change"
    EDIT_ECHO = "the edit's echo"
    BEFORE_MOVE = "the content before it was moved"


@dataclass(frozen=True, slots=True)
class Delivery:
    """What one block gave the model of one artifact.

    The extent `digest` is someone's description. `derived` is a program's output, which may tell of the content.
    """

    artifact: str
    """Canonical. It has wildcards where a command named its files by a pattern or a variable."""
    block: int
    extent: Extent
    how: How
    lines: Lines = ()
    total_lines: int | None = None
    may_be_whole: bool = False
    """Only a part can be proved, but nothing shows that the artifact has more."""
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
    """Whether the parts add up to all of the artifact, by their lines or by their pages."""
    if any(part.extent == "whole" for part in parts):
        return True
    total = latest_total(parts)
    if total and not uncovered(((1, total),), merged(*(part.lines for part in parts))):
        return True
    pages = {part.page for part in parts if part.page}
    return any(len(pages) >= count for _, count in pages)


def latest_total(parts: list[Delivery]) -> int | None:
    """The artifact's length in lines, by the last delivery that states one."""
    return next((part.total_lines for part in reversed(parts) if part.total_lines), None)
