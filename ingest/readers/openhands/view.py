"""One agent's view: the events that its next call is given."""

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
        self._sent: Runs = ()
        self._settled = 0
        """How many entries `_sent` stands for."""
        self._past: tuple[int, Runs] = (0, ())
        """The same, as far as observations are masked. Nothing before that changes again."""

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
        self.replace(kept)

    def replace(self, entries: list[ViewEntry]) -> None:
        self.entries = entries
        self._sent = ()
        self._settled = 0
        self._past = (0, ())

    def input(self) -> Runs:
        """The next call's input. A tool call is sent only with its result, and a result only if its call was made."""
        return self._settle(len(self.entries))

    def _settle(self, stop: int) -> Runs:
        """Brings `_sent` up to the entry before `stop`. A late result makes it start again from the first."""
        asked, answered = self._call_ids(stop)
        if self._settled and answered - asked:
            self.replace(self.entries)
            asked, answered = self._call_ids(stop)
        paired = answered & (asked | self._forgotten_calls)
        sent: list[int] = []
        for entry in self.entries[self._settled : stop]:
            ids = [self.builder[number].call_id for number in entry.blocks]
            if not any(ids) or paired.intersection(ids):
                sent += (n for n, call in zip(entry.blocks, ids, strict=True) if not call or call in paired)
        self._sent = runs.join(self._sent, runs.of(sent))
        self._settled = stop
        return self._sent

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
            self.replace([entry for n, entry in enumerate(self.entries) if entry.event.pinned or not first <= n < stop])
            return [Cut(kind="dropped", trigger=kind)] if any(entry.blocks for entry in gone) else []
        if kind == "observation_masking":
            return self._mask_before(len(self.entries) - max(0, window), kind)
        if kind == "browser_output_masking":
            pages = [entry for entry in self.entries if entry.event.type == "browse" and entry.event.observed]
            if cuts := self._mask(pages[: max(0, len(pages) - window)], "Visited URL {}\nContent omitted", kind):
                self.replace(self.entries)
            return cuts
        return []

    def _mask_before(self, stop: int, trigger: str) -> list[Cut]:
        old = [n for n in range(self._past[0], stop) if self.entries[n].event.observed]
        if cuts := self._mask([self.entries[n] for n in old], "<MASKED>", trigger):
            self._settled, self._sent = self._past
            self._past = old[-1] + 1, self._settle(old[-1] + 1)
        return cuts

    def _mask(self, entries: list[ViewEntry], placeholder: str, trigger: str) -> list[Cut]:
        """Puts a placeholder in each entry's place. It answers no call, so the call is no longer sent either."""
        fresh = [entry for entry in entries if not entry.masked]
        for entry in fresh:
            part = Part("notice", "user", placeholder.format(entry.event.url), "placeholder")
            # A lane of their own keeps the placeholders one run.
            entry.blocks = self.builder.add(f"{self.agent}/masked", [part], entry.event.place)
            entry.masked = True
        return [Cut(kind="cleared", trigger=trigger)] if fresh else []

    def _call_ids(self, stop: int) -> tuple[set[str | None], set[str | None]]:
        blocks = [self.builder[number] for entry in self.entries[self._settled : stop] for number in entry.blocks]
        asked = {block.call_id for block in blocks if block.kind == "tool_call"}
        return asked, {block.call_id for block in blocks if block.kind == "tool_result" and block.call_id}
