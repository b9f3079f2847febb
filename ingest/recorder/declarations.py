"""What the agent's author says of a text. It is tied to blocks by content, so it holds whichever thread sends it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from inview.ingest.decoders.parts import Part
from inview.models.facts.trace import Block, Cut, ReferenceEvent

# A shorter text can turn up inside another by chance, so it counts only as a whole message.
DISTINCT = 40


@dataclass(frozen=True)
class Wanted:
    """A text to be looked for in what is sent."""

    text: str

    @cached_property
    def _spellings(self) -> set[str]:
        text = self.text.strip()
        return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}

    def is_in(self, sent: str) -> bool:
        if len(self.text) < DISTINCT:
            return sent.strip() == self.text.strip()
        return any(spelling in sent for spelling in self._spellings)


@dataclass(slots=True)
class Marking:
    facts: dict[str, Any] = field(default_factory=dict)
    objective: bool = False
    used: bool = False


@dataclass(frozen=True, eq=False)
class AwaitedCut:
    cut: Cut
    texts: tuple[Wanted, ...]
    """Empty means whatever leaves next."""
    stand_in: str | None = None
    """The summary or the pointer that takes their place."""

    def names(self, block: Block) -> bool:
        return not self.texts or any(text.is_in(block.text) for text in self.texts)


@dataclass(frozen=True, eq=False)
class AwaitedEvent:
    """An event whose call is not known yet."""

    event: ReferenceEvent
    text: Wanted | None
    call_id: str | None


class Markings:
    def __init__(self) -> None:
        self.by_text: dict[str, Marking] = {}
        self._pieces: dict[str, list[str]] = {}

    def add(self, text: str, facts: dict[str, Any], objective: bool) -> None:
        marking = self.by_text.setdefault(text.strip(), Marking())
        marking.facts |= facts
        marking.objective |= objective

    def split(self, parts: list[Part]) -> list[Part]:
        """A prompt that embeds a declared text mixes origins, and only that text gets what was declared of it."""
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
        embedded = [declared for declared in self.by_text if len(declared) >= DISTINCT and declared in text]
        for declared in sorted(embedded, key=len, reverse=True):
            pieces = [
                cut for piece in pieces for cut in ([piece] if piece.strip() in self.by_text else _at(piece, declared))
            ]
        return pieces


def _at(text: str, declared: str) -> list[str]:
    """The text, cut around each occurrence. Blank gaps stay with a neighbour, so nothing is lost."""
    first, *rest = text.split(declared)
    pieces = [first]
    for piece in (piece for after in rest for piece in (declared, after)):
        if piece.strip() and pieces[-1].strip():
            pieces.append(piece)
        else:
            pieces[-1] += piece
    return pieces
