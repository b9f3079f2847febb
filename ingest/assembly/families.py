"""Sorts sessions into families: one that a person started, and the subagents' sessions below it."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import TypeVar

from inview.ingest.files.anomalies import Anomalies, Place

Member = TypeVar("Member", bound=Hashable)


def families(members: Iterable[Member], parent_of: Callable[[Member], Member | None]) -> list[list[Member]]:
    """Each family opens with its root: the member whose parent is absent, or one of a circle of parents."""
    roots: dict[Member, Member] = {}
    found: dict[Member, list[Member]] = defaultdict(list)
    for member in members:
        visited = {member}
        top = member
        while top not in roots and (parent := parent_of(top)) is not None:
            top = parent
            if top in visited:
                break
            visited.add(top)
        root = roots.get(top, top)
        roots |= dict.fromkeys(visited, root)
        if member is root:
            found[root].insert(0, member)
        else:
            found[root].append(member)
    return list(found.values())


def note_missing_subagents(started: Mapping[str, Place], loaded: Container[str], anomalies: Anomalies) -> None:
    """Counts the subagents that a session started and whose files were not read with it."""
    for subagent, place in started.items():
        if subagent not in loaded:
            anomalies.note("subagent", place, "whose file is missing")
