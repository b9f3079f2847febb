"""One agent's view: the events that its next call is given."""

from dataclasses import dataclass

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.parts import Part
from inview.ingest.files.records import Json
from inview.ingest.readers.openhands.event import Event
from inview.models.facts import runs
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Cut


@dataclass(slots=True, eq=False)
class Entry:
    event: Event
    blocks: list[int]
    masked: bool = False


class View:
    def __init__(self, builder: TraceBuilder, agent: str) -> None:
        self.builder, self.agent = builder, agent
        self.entries: list[Entry] = []
        self._sent: Runs = ()
        self._settled = 0
        """How many entries `_sent` stands for."""
        self._past: tuple[int, Runs] = (0, ())
        """The same, as far as observations are masked. Nothing before that changes again."""

    def apply(self, entry: Entry) -> None:
        event = entry.event
        if event.forgets is None:
            self.entries.append(entry)
            return
        # Only the latest summary is shown, and the log does not give the id by which an earlier one is forgotten.
        stale = [e for e in self.entries if e.event.forgets is not None]
        stale = [e for e in stale if entry.blocks or f"{e.event.id}-summary" in event.forgets]
        kept = [e for e in self.entries if e not in stale and (e.event.pinned or e.event.id not in event.forgets)]
        if entry.blocks:
            kept.insert(min(max(event.offset, 0), len(kept)), entry)
        self.replace(kept)

    def replace(self, entries: list[Entry]) -> None:
        self.entries, self._sent, self._settled = entries, (), 0
        self._past = (0, ())

    def input(self) -> Runs:
        """A tool call is sent only with its result, and a result only with its call."""
        return self._settle(len(self.entries))

    def _settle(self, stop: int) -> Runs:
        asked, answered = self._call_ids(stop)
        if self._settled and answered - asked:
            self.replace(self.entries)
            asked, answered = self._call_ids(stop)
        paired, sent = asked & answered, list[int]()
        for entry in self.entries[self._settled : stop]:
            ids = [self.builder[number].call_id for number in entry.blocks]
            if not any(ids) or paired.intersection(ids):
                sent += (n for n, call in zip(entry.blocks, ids, strict=True) if not call or call in paired)
        self._sent, self._settled = runs.join(self._sent, runs.of(sent)), stop
        return self._sent

    def condense(self, config: Json) -> list[Cut]:
        """Applies a condenser that works as the prompt is built, and so leaves no event."""
        kind, window = config.get("type"), config.get("attention_window")
        if kind == "pipeline":
            return [cut for inner in config["condensers"] for cut in self.condense(inner)]
        if kind == "recent":
            first = config.get("keep_first", 1)
            stop = max(first, len(self.entries) - (config["max_events"] - first))
            gone = [entry for entry in self.entries[first:stop] if not entry.event.pinned]
            self.replace([e for n, e in enumerate(self.entries) if e.event.pinned or not first <= n < stop])
            return [Cut(kind="dropped", trigger=kind)] if any(entry.blocks for entry in gone) else []
        if kind == "observation_masking":
            return self._mask_before(len(self.entries) - max(0, window or 0), kind)
        if kind == "browser_output_masking":
            pages = [entry for entry in self.entries if entry.event.type == "browse" and entry.event.observed]
            if cuts := self._mask(pages[: max(0, len(pages) - (window or 0))], "Visited URL {}\nContent omitted", kind):
                self.replace(self.entries)
            return cuts
        return []

    def _mask_before(self, stop: int, trigger: str) -> list[Cut]:
        old = [n for n in range(self._past[0], stop) if self.entries[n].event.observed]
        if cuts := self._mask([self.entries[n] for n in old], "<MASKED>", trigger):
            self._settled, self._sent = self._past
            self._past = old[-1] + 1, self._settle(old[-1] + 1)
        return cuts

    def _mask(self, entries: list[Entry], placeholder: str, trigger: str) -> list[Cut]:
        """The placeholder answers no call, so the call goes too."""
        fresh = [entry for entry in entries if not entry.masked]
        for entry in fresh:
            part = Part("notice", "user", placeholder.format(entry.event.url), "placeholder")
            # A lane of their own keeps the placeholders one run.
            entry.blocks, entry.masked = self.builder.add(f"{self.agent}/masked", [part], entry.event.place), True
        return [Cut(kind="cleared", trigger=trigger)] if fresh else []

    def _call_ids(self, stop: int) -> tuple[set[str | None], set[str | None]]:
        blocks = [self.builder[number] for entry in self.entries[self._settled : stop] for number in entry.blocks]
        asked = {block.call_id for block in blocks if block.kind == "tool_call"}
        return asked, {block.call_id for block in blocks if block.kind == "tool_result" and block.call_id}
