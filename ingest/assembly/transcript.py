"""Replays one agent's history, for logs that record what was said and leave each request to be worked out."""

from collections.abc import Iterable, Sequence
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Place
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import MAIN, Cut, Invocation


class Transcript:
    def __init__(self, builder: TraceBuilder, agent: str = MAIN) -> None:
        self.builder, self.agent = builder, agent
        self.history: Runs = ()
        """What the next call will be given."""
        self.parent: str | None = None
        """The call that the next one continues."""
        self.cuts: list[Cut] = []
        """What the log has declared since that call."""
        self._kinds: set[Kind] = set()
        self._start: Place | None = None

    def add(self, parts: Iterable[Part], place: Place) -> list[int]:
        numbers = self.builder.add(self.agent, parts, place)
        self._saw(numbers, place)
        self.history = runs.join(self.history, runs.of(numbers))
        return numbers

    def clear(self, result: list[int], stand_in: Part, place: Place) -> int:
        """Puts a stand-in where a result is in the history, if it still is."""
        (new,), first, end = self.builder.add(self.agent, [stand_in], place), result[0], result[-1] + 1
        self.history = runs.join(
            *(
                ((start, first), (new, new + 1), (end, stop)) if start <= first < stop else ((start, stop),)
                for start, stop in self.history
            )
        )
        return new

    def resend(self, parts: Sequence[Part], place: Place) -> list[int]:
        """The history is now just these parts. Those that it held before keep their blocks."""
        numbers = self.builder.align(self.agent, parts, list(runs.members(self.history)), place)
        self._saw(numbers, place)
        self.history = runs.of(numbers)
        return numbers

    def call(self, identity: str | None, reply: Iterable[Part], place: Place, **facts: Any) -> Invocation:
        """A call on the history as it stands, whose reply then joins the history. `facts` overrule what is inferred."""
        given = self.history
        return self.record(identity, given, self.add(reply, place), place, **facts)

    def record(self, identity: str | None, given: Runs, output: list[int], place: Place, **facts: Any) -> Invocation:
        """A call whose reply is blocks already. The history stays as it is, with or without them."""
        builder = self.builder
        if not identity:
            fresh = runs.members(runs.minus(given, builder.calls[self.parent].input if self.parent else ()))
            identity = stable_id(self.parent, *(builder[number].id for number in (*fresh, *output)))
        lacks_tools = "tool_call" in self._kinds and "tool_definition" not in self._kinds
        inferred = {
            "agent": self.agent,
            "parent": self.parent,
            "input": given,
            "output": runs.of(output),
            "fidelity": "partial" if builder.anomalies.lost_between(self._start or place, place) else "replayed",
            "unrecorded": ("system",) * ("system_prompt" not in self._kinds) + ("tools",) * lacks_tools,
            "cuts": tuple(self.cuts),
        }
        call = builder.call(identity, place, **(inferred | facts))
        self.parent, self.cuts = call.id, []
        return call

    def rewind(self, parts: Sequence[Part], place: Place, trigger: str | None = None) -> None:
        """Goes back to when the history was these parts. The next call continues the last that is not undone."""
        before = self.history
        self.resend(parts, place)
        undone = runs.minus(before, self.history)
        while self.parent:
            call = self.builder.calls[self.parent]
            if runs.minus(undone, call.input + call.output) == undone:
                break
            self.parent = call.parent
        self.cuts.append(Cut(kind="rewound", trigger=trigger))

    def _saw(self, numbers: list[int], place: Place) -> None:
        self._kinds.update(self.builder[number].kind for number in numbers)
        if self._start is None or self._start.file != place.file:
            self._start = place
