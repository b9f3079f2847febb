"""One agent's view: the events that its next call is given."""

from collections import Counter, deque
from dataclasses import dataclass

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.parts import Part
from inview.ingest.files.records import Json
from inview.ingest.readers.openhands.event import ViewEvent
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Cut


@dataclass(slots=True, eq=False)
class ViewEntry:
    event: ViewEvent
    blocks: list[int]
    masked: bool = False


class AgentView:
    def __init__(self, builder: TraceBuilder, agent: str) -> None:
        self.builder = builder
        self.agent = agent
        self.entries: list[ViewEntry] = []
        self._forgotten_calls: set[str | None] = set()
        """The tool calls that a condensation listed. A result that it did not list stays without its call."""
        self._settled: list[tuple[int, Runs]] = [(0, ())]
        """What is sent for the first so many entries, at each length at which that was worked out."""
        self._examined = Counter[str]()
        """How many entries each masking condenser has looked at."""
        self._pages = deque[int]()
        """The places of the browsed pages that are not masked yet."""
        self._is_trimmed = False
        self._before: dict[ViewEntry, list[ViewEntry]] = {}
        """The entries that each condensation found, for a branch that takes it back."""

    def apply(self, entry: ViewEntry) -> None:
        event = entry.event
        if event.forgets is None:
            self.entries.append(entry)
            return
        # Only the latest summary is shown, and the log does not give the id by which an earlier one is forgotten.
        kept = []
        for earlier in self.entries:
            is_summary = earlier.event.forgets is not None
            if is_summary and (entry.blocks or f"{earlier.event.id}-summary" in event.forgets):
                continue
            if earlier.event.pinned or earlier.event.id not in event.forgets:
                kept.append(earlier)
            else:
                self._forgotten_calls.update(part.call_id for part in earlier.event.parts if part.kind == "tool_call")
        if entry.blocks:
            kept.insert(min(max(event.offset, 0), len(kept)), entry)
        self._before[entry] = self.entries
        self.replace(kept)

    def replace(self, entries: list[ViewEntry]) -> None:
        self.entries = entries
        self._unsettle(0)
        self._examined.clear()
        self._pages.clear()

    def undo(self, undone: list[ViewEntry]) -> bool:
        """Takes back the latest entries, given the last first. False if a condenser that leaves no event has run."""
        if self._is_trimmed or self._examined:
            return False
        for entry in undone:
            if entry in self._before:
                self.replace(self._before.pop(entry))
                continue
            while self.entries.pop() is not entry:
                pass
        self._unsettle(len(self.entries))
        return True

    def input(self) -> Runs:
        """The next call's input. A tool call is sent only with its result, and a result only if its call was made."""
        return self._settle(len(self.entries))

    def _unsettle(self, place: int) -> None:
        """Forgets what was worked out from the entry at `place` or a later one."""
        while self._settled[-1][0] > place:
            self._settled.pop()

    def _settle(self, stop: int) -> Runs:
        """What is sent for the entries before `stop`. A late result makes it start again from the first."""
        asked, answered = self._call_ids(stop)
        if len(self._settled) > 1 and answered - asked:
            self._unsettle(0)
            asked, answered = self._call_ids(stop)
        start, earlier = self._settled[-1]
        paired = (answered & asked) | (answered & self._forgotten_calls)
        sent: list[int] = []
        for entry in self.entries[start:stop]:
            ids = [self.builder[number].call_id for number in entry.blocks]
            if not any(ids) or paired.intersection(ids):
                sent += (n for n, call in zip(entry.blocks, ids, strict=True) if not call or call in paired)
        self._settled.append((stop, runs.join(earlier, runs.of(sent))))
        return self._settled[-1][1]

    def condense(self, config: Json) -> list[Cut]:
        """Applies a condenser that works as the prompt is built, and so leaves no event."""
        kind = config.get("type")
        window = config.get("attention_window") or 0
        if kind == "pipeline":
            return [cut for inner in config["condensers"] for cut in self.condense(inner)]
        if kind == "recent":
            first = config.get("keep_first", 1)
            stop = max(first, len(self.entries) - (config["max_events"] - first))
            gone = [entry for entry in self.entries[first:stop] if not entry.event.pinned]
            self._is_trimmed = True
            self.replace([entry for n, entry in enumerate(self.entries) if entry.event.pinned or not first <= n < stop])
            return [Cut(kind="dropped", trigger=kind)] if any(entry.blocks for entry in gone) else []
        if kind == "observation_masking":
            old = self._newly_observed(kind, len(self.entries) - max(0, window))
            return self._mask(old, "<MASKED>", kind)
        if kind == "browser_output_masking":
            observed = self._newly_observed(kind, len(self.entries))
            self._pages += (place for place in observed if self.entries[place].event.type == "browse")
            old = [self._pages.popleft() for _ in range(len(self._pages) - max(0, window))]
            return self._mask(old, "Visited URL {}\nContent omitted", kind)
        return []

    def _newly_observed(self, condenser: str, stop: int) -> list[int]:
        """The places, before `stop`, of the observations that the condenser has not looked at yet."""
        start = self._examined[condenser]
        self._examined[condenser] = max(start, stop)
        return [place for place in range(start, stop) if self.entries[place].event.observed]

    def _mask(self, places: list[int], placeholder: str, trigger: str) -> list[Cut]:
        """Puts a placeholder in each entry's place. It answers no call, so the call is no longer sent either."""
        fresh = [place for place in places if not self.entries[place].masked]
        if not fresh:
            return []
        for place in fresh:
            entry = self.entries[place]
            part = Part("notice", "user", placeholder.format(entry.event.url), "placeholder")
            # A lane of their own keeps the placeholders one run.
            entry.blocks = self.builder.add(f"{self.agent}/masked", [part], entry.event.place)
            entry.masked = True
        self._unsettle(fresh[0])
        # The next observation to be masked comes after this one, so the work goes on from here.
        self._settle(fresh[-1] + 1)
        return [Cut(kind="cleared", trigger=trigger)]

    def _call_ids(self, stop: int) -> tuple[set[str | None], set[str | None]]:
        entries = self.entries[self._settled[-1][0] : stop]
        blocks = [self.builder[number] for entry in entries for number in entry.blocks]
        asked = {block.call_id for block in blocks if block.kind == "tool_call"}
        return asked, {block.call_id for block in blocks if block.kind == "tool_result" and block.call_id}
