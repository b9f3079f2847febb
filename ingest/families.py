"""Sorts sessions into families: one that a person started, and the subagents' sessions below it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Member = TypeVar("Member", bound=Hashable)


def families(members: Iterable[Member], parent_of: Callable[[Member], Member | None]) -> list[list[Member]]:
    """Each family opens with its root. A member whose parent is absent, or its own descendant, is a root."""
    found: dict[Member, list[Member]] = defaultdict(list)
    for member in members:
        line = [member]
        while (parent := parent_of(line[-1])) is not None and parent not in line:
            line.append(parent)
        root = line[-1] if parent is None else member
        found[root].insert(0 if member is root else len(found[root]), member)
    return list(found.values())
