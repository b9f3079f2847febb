"""What the agent's author says of a text. It is tied to blocks by content, so it holds whichever thread sends it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from inview.ingest.decoders.parts import Part
from inview.models.facts.trace import Block, Cut, ReferenceEvent

# A shorter text can turn up inside another by chance, so it counts only as a whole message.
DISTINCT_LENGTH = 40


@dataclass(frozen=True)
class SoughtText:
    """A text to be looked for in what is sent."""

    text: str

    @cached_property
    def _spellings(self) -> set[str]:
        text = self.text.strip()
        return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}

    def is_in(self, sent: str) -> bool:
        if len(self.text) < DISTINCT_LENGTH:
            return sent.strip() == self.text.strip()
        return any(spelling in sent for spelling in self._spellings)


@dataclass(slots=True)
class Marking:
    """What was declared of one text."""

    facts: dict[str, Any] = field(default_factory=dict)
    objective: bool = False
    used: bool = False


@dataclass(frozen=True, eq=False)
class AwaitedCut:
    """A cut that was declared, and that no call has shown yet."""

    cut: Cut
    texts: tuple[SoughtText, ...]
    """Empty means whatever leaves next."""
    stand_in: str | None = None
    """The summary or the pointer that takes their place."""

    def names(self, block: Block) -> bool:
        return not self.texts or any(text.is_in(block.text) for text in self.texts)


@dataclass(frozen=True, eq=False)
class AwaitedEvent:
    """An event whose call is not known yet."""

    event: ReferenceEvent
    text: SoughtText | None
    call_id: str | None

    @property
    def needs_input(self) -> bool:
        """Whether it is written only once a call's input bears it out."""
        return self.event.rung in ("rendered", "admitted") and self.event.ok

    def is_shown_by(self, block: Block) -> bool:
        if self.call_id and (block.kind, block.call_id) != ("tool_result", self.call_id):
            return False
        if self.text:
            return self.text.is_in(block.text)
        return self.event.rung == "admitted" or self.event.artifact in block.text


class Markings:
    """All the declared texts."""

    def __init__(self) -> None:
        self.by_text: dict[str, Marking] = {}
        self._pieces: dict[str, list[str]] = {}

    def add(self, text: str, facts: dict[str, Any], objective: bool) -> None:
        marking = self.by_text.setdefault(text.strip(), Marking())
        marking.facts |= facts
        marking.objective |= objective

    def split(self, parts: list[Part]) -> list[Part]:
        """Cuts each prompt around the declared texts in it, so that only they get what was declared."""
        pieces: list[Part] = []
        for part in parts:
            if part.kind not in ("system_prompt", "user_message") or not part.text or part.artifact:
                pieces.append(part)
                continue
            # Cut once and remembered, so that a later declaration does not make old history look new.
            if part.text not in self._pieces:
                self._pieces[part.text] = self._cut(part.text)
            first, *rest = self._pieces[part.text]
            pieces += [part._replace(text=first), *(part._replace(text=text, continues=True) for text in rest)]
        return pieces

    def _cut(self, text: str) -> list[str]:
        pieces = [text]
        embedded = [declared for declared in self.by_text if len(declared) >= DISTINCT_LENGTH and declared in text]
        for declared in sorted(embedded, key=len, reverse=True):
            smaller = []
            for piece in pieces:
                if piece.strip() in self.by_text:
                    smaller.append(piece)
                else:
                    smaller += _cut_around(piece, declared)
            pieces = smaller
        return pieces


def _cut_around(text: str, declared: str) -> list[str]:
    """The text, cut around each occurrence. Blank gaps stay with a neighbour, so nothing is lost."""
    first, *rest = text.split(declared)
    pieces = [first]
    for after in rest:
        for piece in (declared, after):
            if piece.strip() and pieces[-1].strip():
                pieces.append(piece)
            else:
                pieces[-1] += piece
    return pieces
