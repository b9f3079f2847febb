"""One agent's context, for logs that record what was said and leave each request to be worked out.

Every reader of such a log replays it on a Transcript: it adds messages, declares cuts and records calls. Where a log
is a tree, the reader keeps a `branch` of the transcript at each place that a later record may continue from.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Literal, Self

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.usage import with_pass
from inview.ingest.files.anomalies import Place
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import CutKind, Kind
from inview.models.facts.trace import MAIN, Agent, Block, Cut, Invocation, Usage

Unrecorded = tuple[Literal["system", "tools"], ...]


class Transcript:
    def __init__(self, builder: TraceBuilder, agent: str = MAIN) -> None:
        self.builder = builder
        self.agent = agent
        self.head: Runs = ()
        """The system prompt and the tools, where the log keeps them apart from the history."""
        self.history: Runs = ()
        """The messages that the next call will be given."""
        self.parent: str | None = None
        """The call that the next one continues."""
        self.cuts: list[Cut] = []
        """The cuts that the log has declared since that call."""
        self.unbilled_summary = False
        """A model has written a summary since that call, and the log lacks its usage."""
        self.partial = False
        """The history is known to lack something that the model was given."""
        self.kinds: frozenset[Kind] = frozenset()
        """The kinds of block that the transcript has had."""
        self.subagents: dict[str, Place] = {}
        """The subagents that its tool results name, each with the place of the first. Branches share it."""
        self.start: Place | None = None
        """Where it starts in the current file. Damage after this place makes later calls partial."""

    @property
    def input(self) -> Runs:
        """Everything that the next call will be given."""
        return runs.join(self.head, self.history) if self.head else self.history

    def members(self) -> list[int]:
        """The block numbers of the history, in order."""
        return list(runs.members(self.history))

    def changes_since(self, before: Runs) -> tuple[dict[int, Block], dict[int, Block]]:
        """The blocks that have entered the history since it was `before`, and those that have left, by number."""
        entered = runs.members(runs.minus(self.history, before))
        left = runs.members(runs.minus(before, self.history))
        return {number: self.builder[number] for number in entered}, {number: self.builder[number] for number in left}

    def branch(self, agent: str | None = None) -> Self:
        """A copy that goes on from here by itself, as `agent` if one is given."""
        other = copy(self)
        other.agent = agent or self.agent
        other.cuts = list(self.cuts)
        return other

    def begin(self, place: Place) -> None:
        """Sets `start`, unless the transcript has already begun in this file."""
        if self.start is None or self.start.file != place.file:
            self.start = place

    def write(self, parts: Iterable[Part], place: Place) -> list[int]:
        """Makes blocks of the parts, and leaves the history as it is."""
        numbers = self.builder.add(self.agent, parts, place)
        self._saw(numbers, place)
        return numbers

    def extend(self, numbers: Iterable[int]) -> None:
        """Puts existing blocks at the end of the history."""
        self.history = runs.join(self.history, runs.of(numbers))

    def add(self, parts: Iterable[Part], place: Place) -> list[int]:
        """Makes blocks of the parts, and puts them at the end of the history."""
        numbers = self.write(parts, place)
        self.extend(numbers)
        return numbers

    def keep(self, numbers: Iterable[int]) -> None:
        """Replaces the history with these blocks."""
        self.history = runs.join(runs.of(numbers))

    def resend(self, parts: Sequence[Part], place: Place, after: int = 0) -> None:
        """Replaces the history, but for its first `after` blocks, with these parts. Those it held keep their blocks."""
        known = list(runs.members(runs.between(self.history, after)))
        numbers = self.builder.align(self.agent, parts, known, place)
        self._saw(numbers, place)
        self.history = runs.join(runs.between(self.history, 0, after), runs.of(numbers))

    def clear(self, result: list[int], stand_in: Part, place: Place) -> int:
        """Makes a block of the stand-in, and puts it in place of the result if the history still holds that."""
        (new,) = self.builder.add(self.agent, [stand_in], place)
        self.history = runs.replaced(self.history, result, [new])
        return new

    def cut(self, kind: CutKind, trigger: str | None = None, gone: Iterable[int] = ()) -> None:
        """Declares that content left before the next call. `gone` names the blocks, where they are known."""
        self.cuts.append(Cut(kind=kind, trigger=trigger, blocks=tuple(self.builder[number].id for number in gone)))

    def rewind(self, is_undone: Callable[[Invocation], bool], trigger: str) -> None:
        """Declares a rewind. The next call continues the last one that is not undone."""
        while self.parent and is_undone(self.builder.calls[self.parent]):
            self.parent = self.builder.calls[self.parent].parent
        self.cut("rewound", trigger)

    def parent_input(self) -> Runs:
        return self.builder.calls[self.parent].input if self.parent else ()

    def call(self, identity: str | None, reply: Iterable[Part], place: Place, **facts: Any) -> Invocation:
        """Records a call on the current input. Its reply then joins the history."""
        given = self.input
        return self.record(identity, given, self.add(reply, place), place, **facts)

    def record(self, identity: str | None, given: Runs, output: list[int], place: Place, **facts: Any) -> Invocation:
        """Records a call whose reply is blocks already, and leaves the history. `facts` overrule what is inferred."""
        if not identity:
            fresh = runs.members(runs.minus(given, self.parent_input()))
            identity = stable_id(self.parent, *(self.builder[number].id for number in (*fresh, *output)))
        damaged = self.builder.anomalies.lost_between(self.start or place, place)
        lacks_tools = "tool_call" in self.kinds and "tool_definition" not in self.kinds
        inferred = {
            "agent": self.agent,
            "parent": self.parent,
            "input": given,
            "output": runs.of(output),
            "fidelity": "partial" if self.partial or damaged else "replayed",
            "unrecorded": unrecorded(system="system_prompt" not in self.kinds, tools=lacks_tools),
            "cuts": tuple(self.cuts),
        }
        if self.unbilled_summary:
            facts["usage"] = with_pass(facts.get("usage", Usage()), "compaction", Usage())
            self.unbilled_summary = False
        call = self.builder.call(identity, place, **(inferred | facts))
        self.parent = call.id
        self.cuts = []
        return call

    def aside(self, name: str, identity: str) -> "Transcript":
        """An empty transcript for a call that the harness makes outside this window, such as one for a summary."""
        agent = Agent(id=f"{name}-{identity}", name=name, parent=self.agent)
        self.builder.agents[agent.id] = agent
        return Transcript(self.builder, agent.id)

    def record_aside(self, name: str, identity: str, place: Place, **facts: Any) -> Invocation:
        """Records such a call, where the log has its usage and not its input."""
        return self.aside(name, identity).record(identity, (), [], place, fidelity="usage_only", **facts)

    def _saw(self, numbers: list[int], place: Place) -> None:
        for number in numbers:
            block = self.builder[number]
            if block.kind not in self.kinds:
                self.kinds |= {block.kind}
            if block.kind == "tool_result" and block.author:
                self.subagents.setdefault(block.author, place)
        self.begin(place)


def unrecorded(*, system: bool, tools: bool) -> Unrecorded:
    """Names the parts of a request that were sent and that the log leaves out."""
    names: Unrecorded = ("system",) if system else ()
    return (*names, "tools") if tools else names
