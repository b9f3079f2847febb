"""Reads a log again and again as it is written, at little more than the cost of what is new."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from inview.ingest.files.log_files import Bookmark
from inview.ingest.loading.scan import FileGroup, LoadedTrace, Problem
from inview.models.facts.run_trees import RunTree
from inview.models.facts.trace import Block, Invocation, Trace

Member = TypeVar("Member", Block, Invocation)


class Rereader:
    """Reads one group of files, and remembers how far it got and what it gave."""

    def __init__(self) -> None:
        self._bookmark = Bookmark()
        self._traces: dict[str, tuple[Trace, Trace]] = {}
        """Each trace as its reader made it, and as it was given out, by its id."""

    def read(self, group: FileGroup) -> Iterator[LoadedTrace | Problem]:
        """What `group.read()` gives. A block or call that is as it was at the last read is the same object.

        A call whose input is a tree is so only if it was not read again, since trees are compared by their nodes.
        """
        first = replace(group.files[0], bookmark=self._bookmark)
        earlier, self._traces = self._traces, {}
        for result in replace(group, files=[first, *group.files[1:]]).read():
            if isinstance(result, Problem):
                yield result
                continue
            made = given = self._bookmark.trace = result.trace
            if made.id in earlier:
                given = _with_earlier_objects(made, *earlier[made.id])
            self._traces[made.id] = made, given
            yield replace(result, trace=given)


def _with_earlier_objects(trace: Trace, made: Trace, given: Trace) -> Trace:
    blocks = _reused(trace.blocks, made.blocks, given.blocks)
    invocations = _reused(trace.invocations, made.invocations, given.invocations)
    return trace.model_copy(update={"blocks": blocks, "invocations": invocations})


def _reused(members: tuple[Member, ...], made: tuple[Member, ...], given: tuple[Member, ...]) -> tuple[Member, ...]:
    """The members, each replaced by its equal in `given`. Those that are in `made` need no comparing."""
    stand_ins = dict(zip(map(id, made), given, strict=True))
    kept = [stand_ins.pop(id(member), None) for member in members]
    others = {member.id: member for member in stand_ins.values()}
    return tuple([old or _equal_or_same(new, others.get(new.id)) for old, new in zip(kept, members, strict=True)])


def _equal_or_same(new: Member, old: Member | None) -> Member:
    if old is None or (isinstance(new, Invocation) and isinstance(new.input, RunTree)):
        return new
    return old if old == new else new
